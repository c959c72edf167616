"""Files at a local path or a URI, without a JVM."""

import fcntl
import hashlib
import os
import re
import shutil
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, BinaryIO
from urllib.parse import unquote, urlsplit

import pyarrow as pa
from pyarrow import fs

from atomlink.errors import InputError
from atomlink.stores import open_store


@dataclass(frozen=True)
class Location:
    """A file or folder, with the options that open it. It can be sent to executors and workers."""

    uri: str
    options: Mapping[str, str] = field(default_factory=dict, repr=False, compare=False)

    @classmethod
    def of(cls, path: str | Path, options: Mapping[str, str] | None = None) -> "Location":
        text = str(path)
        if text.startswith("file:"):
            text = unquote(urlsplit(text).path)
        if text.startswith("dbfs:/"):
            raise InputError(
                f"{text}: only Spark can read dbfs. Give its /dbfs or /Volumes path, or the store's URI."
            )
        text = re.sub(r"^(hdfs|viewfs):/(?!/)", r"\1:///", text)  # on the cluster's own file system
        if "://" not in text:
            return cls(os.path.abspath(os.path.expanduser(text)), options or {})
        # Hadoop knows S3 as s3a; the other libraries accept that name too.
        return cls(text.replace("s3://", "s3a://", 1).rstrip("/"), options or {})

    def __str__(self) -> str:
        return self.uri

    def __truediv__(self, name: str) -> "Location":
        return replace(self, uri=f"{self.uri.rstrip('/')}/{name}")

    @property
    def name(self) -> str:
        return self.uri.rpartition("/")[2]

    @property
    def stem(self) -> str:
        """The name without its extension, or the one before .gz."""
        return Path(self.name.removesuffix(".gz")).stem

    @property
    def parent(self) -> "Location":
        return replace(self, uri=self.uri.rpartition("/")[0] or "/")

    @property
    def is_local(self) -> bool:
        return "://" not in self.uri

    @property
    def hadoop_uri(self) -> str:
        """Spark would look for a plain path on `fs.defaultFS`, which need not be the local one."""
        return f"file:{self.uri}" if self.is_local else self.uri

    def resolve(self) -> tuple[fs.FileSystem, str]:
        return (fs.LocalFileSystem(), self.uri) if self.is_local else open_store(self.uri, self.options)

    def info(self) -> fs.FileInfo:
        system, path = self.resolve()
        try:
            return system.get_file_info(path)
        except OSError as error:
            raise InputError(f"{self} cannot be reached: {error}") from None

    def is_file(self) -> bool:
        return bool(self.info().type == fs.FileType.File)

    def is_folder(self) -> bool:
        return bool(self.info().type == fs.FileType.Directory)

    def check_is_no_file(self, option: str) -> None:
        """For a folder that is about to be written."""
        if self.is_file():
            raise InputError(f"{option}: {self} is a file, not a folder.")

    def children(self) -> list["Location"]:
        if not self.is_folder():
            return []
        system, path = self.resolve()
        names = sorted(entry.base_name for entry in system.get_file_info(fs.FileSelector(path)))
        return [self / name for name in names]

    def open(self) -> pa.NativeFile:
        system, path = self.resolve()
        return system.open_input_file(path)

    def read(self) -> bytes:
        if not self.is_file():
            raise InputError(
                f"{self}: {'this is a folder, not a file' if self.is_folder() else 'no such file'}."
            )
        with self.open() as stream:
            return bytes(stream.read())

    def checksum(self) -> str:
        digest = hashlib.sha256()
        with self.open() as stream:
            while block := stream.read(8 << 20):
                digest.update(block)
        return digest.hexdigest()

    def create(self) -> BinaryIO:
        """For a file that nothing refers to yet. It needs no rename, which S3 limits to 5 GiB."""
        system, path = self.resolve()
        if not self.uri.startswith("s3a://"):
            system.create_dir(path.rpartition("/")[0])
        return system.open_output_stream(path, compression=None)

    @contextmanager
    def replacing(self) -> Iterator[BinaryIO]:
        """Write the file so that readers see the old content or the new, never a part."""
        system, path = self.resolve()
        draft = f"{path}.{uuid.uuid4().hex}.partial"
        if not self.uri.startswith("s3a://"):
            system.create_dir(path.rpartition("/")[0])
        try:
            with (
                open(draft, "wb")
                if self.is_local
                else system.open_output_stream(draft, compression=None) as stream
            ):
                yield stream
                if self.is_local:
                    stream.flush()
                    os.fsync(stream.fileno())
            system.move(draft, path)
        except BaseException as error:
            if system.get_file_info(draft).type == fs.FileType.File:
                system.delete_file(draft)
            if isinstance(error, OSError) and error.errno and error.filename in (None, draft):
                raise OSError(error.errno, error.strerror, self.uri) from None
            raise

    @contextmanager
    def locked(self, stage: str) -> Iterator[None]:
        """Refuse a second writer to this folder at once, where the file system has locks."""
        if not self.is_local:
            yield
            return
        path = Path(self.uri, f".{stage}.lock")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            lock = path.open("w")
        except OSError as error:
            raise InputError(f"{self} cannot be written: {error.strerror}.") from None
        with lock:
            if not try_lock(lock):
                raise InputError(f"Another `{stage}` is writing {self}. Wait for it to end.")
            yield

    @contextmanager
    def scratch(self, kind: str) -> Iterator["Location"]:
        """A new name in this folder, deleted at the end. For a stage that holds its lock."""
        for stale in self.children():
            if stale.name.startswith(f".{kind}-") and stale.is_local:
                stale.delete()  # A killed run left it.
        place = self / f".{kind}-{uuid.uuid4().hex[:8]}"
        try:
            yield place
        finally:
            place.delete()

    def write(self, data: bytes) -> None:
        with self.replacing() as stream:
            stream.write(data)

    def download(self, target: Path) -> None:
        with self.open() as source, target.open("wb") as copy:
            shutil.copyfileobj(source, copy, 8 << 20)  # Each read is a request of its own.

    def rename(self, target: "Location") -> None:
        system, path = self.resolve()
        system.move(path, target.resolve()[1])

    def delete(self) -> None:
        system, path = self.resolve()
        if self.is_folder():
            system.delete_dir(path)
        elif self.is_file():
            system.delete_file(path)


@contextmanager
def replacing_together() -> Iterator[Callable[[Location], BinaryIO]]:
    """Yields a function that opens the next file. A full disk then leaves all of them as they were."""
    streams: list[BinaryIO] = []
    with ExitStack() as drafts:

        def draft(file: Location) -> BinaryIO:
            for stream in streams:
                stream.flush()
            streams.append(drafts.enter_context(file.replacing()))
            return streams[-1]

        yield draft


def write_together(files: Mapping[Location, bytes]) -> None:
    with replacing_together() as draft:
        for file, content in files.items():
            draft(file).write(content)


def try_lock(file: IO[str]) -> bool:
    """Whether no other process holds the file. The lock ends with the process, however that ends."""
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:
        pass  # Some cluster file systems have no locks.
    return True
