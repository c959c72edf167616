"""Files at a local path or a URI, without a JVM."""

import fcntl
import hashlib
import os
import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import IO, BinaryIO
from urllib.parse import unquote, urlsplit

import pyarrow as pa
from pyarrow import fs

from atomlink.errors import InputError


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

    def resolve(self) -> tuple[fs.FileSystem, str]:
        if self.is_local:
            return fs.LocalFileSystem(), self.uri
        if self.uri.startswith("s3a://"):
            return _s3(tuple(sorted(self.options.items()))), self.uri.removeprefix("s3a://")
        try:
            system, path = fs.FileSystem.from_uri(self.uri)
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"{self} cannot be opened: {error}") from None
        return system, path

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
        except BaseException:
            if system.get_file_info(draft).type == fs.FileType.File:
                system.delete_file(draft)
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

    def write(self, data: bytes) -> None:
        with self.replacing() as stream:
            stream.write(data)

    def download(self, target: Path) -> None:
        with self.open() as source, target.open("wb") as copy:
            shutil.copyfileobj(source, copy)

    def delete(self) -> None:
        system, path = self.resolve()
        if self.is_folder():
            system.delete_dir(path)
        elif self.is_file():
            system.delete_file(path)


def try_lock(file: IO[str]) -> bool:
    """Whether no other process holds the file. The lock ends with the process, however that ends."""
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:
        pass  # Some cluster file systems have no locks.
    return True


@cache
def _s3(options: tuple[tuple[str, str], ...]) -> fs.FileSystem:
    """Translate delta-rs's option names, so that users give one set for both libraries."""
    named = {key.lower().removeprefix("aws_"): value for key, value in options}
    return fs.S3FileSystem(
        access_key=named.get("access_key_id"),
        secret_key=named.get("secret_access_key"),
        session_token=named.get("session_token"),
        region=named.get("region"),
        endpoint_override=named.get("endpoint_url", named.get("endpoint")),
    )
