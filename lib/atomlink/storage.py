"""Files at a local path or a URI, without a JVM."""

import glob
import hashlib
import os
import re
import shutil
import signal
import stat
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import BinaryIO
from urllib.parse import unquote, urlsplit

import pyarrow as pa
from pyarrow import fs

from atomlink.errors import InputError
from atomlink.locks import HAS_LOCKS, folder_locked, is_abandoned, try_lock
from atomlink.stores import open_store

_LOCKED_WITHIN = 1  # seconds, after which even an empty draft has its lock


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
            return cls(os.path.abspath(os.path.expanduser(text)).replace(os.sep, "/"), options or {})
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
        with replacing_together() as draft:
            yield draft(self)

    @contextmanager
    def locked(self, stage: str, waits: bool = False) -> Iterator[None]:
        """Refuse a second writer to this folder, unless it `waits`, where the file system has locks."""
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
            while not try_lock(lock):
                if not waits:
                    raise InputError(f"Another `{stage}` is writing {self}. Wait for it to end.")
                time.sleep(0.1)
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


class _Draft:
    """A file's next content, beside it. A link keeps its target, and the file its permissions."""

    def __init__(self, file: Location) -> None:
        self.file, (self.system, path) = file, file.resolve()
        self.target = os.path.realpath(path).replace(os.sep, "/") if file.is_local else path
        self.path = f"{self.target}.{uuid.uuid4().hex}.partial"
        if not file.uri.startswith("s3a://"):
            self.system.create_dir(self.target.rpartition("/")[0])
        if not file.is_local:
            self.stream: BinaryIO = self.system.open_output_stream(self.path, compression=None)
            return
        _clear_drafts(Path(self.target))
        self.stream = open(self.path, "wb")  # noqa: SIM115
        try_lock(self.stream)
        with suppress(FileNotFoundError):
            old = os.stat(self.target)
            os.chmod(self.path, stat.S_IMODE(old.st_mode))
            if hasattr(os, "chown"):
                with suppress(PermissionError):  # Only the owner's own groups can be given.
                    os.chown(self.path, -1, old.st_gid)

    def finish(self) -> None:
        """A local draft stays open, and so locked, until it has taken its place."""
        if self.file.is_local:
            self.stream.flush()
            os.fsync(self.stream.fileno())
        if not (self.file.is_local and HAS_LOCKS):
            self.stream.close()

    def take_place(self) -> None:
        self.system.move(self.path, self.target)

    def discard(self) -> None:
        with suppress(OSError):  # What could not be written has been reported.
            self.stream.close()
        if self.system.get_file_info(self.path).type == fs.FileType.File:
            self.system.delete_file(self.path)


def _clear_drafts(file: Path) -> None:
    """Those of killed runs, which hold no lock any more."""
    for draft in file.parent.glob(f"{glob.escape(file.name)}.{'[0-9a-f]' * 32}.partial"):
        with suppress(OSError):
            has_had_its_lock = time.time() - draft.stat().st_mtime > _LOCKED_WITHIN or draft.stat().st_size
            if has_had_its_lock and is_abandoned(draft):
                draft.unlink()


@contextmanager
def replacing_together(check: Callable[[], None] | None = None) -> Iterator[Callable[[Location], BinaryIO]]:
    """Yields a function that opens the next file. None takes its place before all are whole.

    A `check` runs just before that, while no other checked writer can change the same folders.
    """
    drafts: list[_Draft] = []
    current: Location | None = None

    def draft(file: Location) -> BinaryIO:
        nonlocal current
        if drafts:
            drafts[-1].finish()
        current = file
        drafts.append(_Draft(file))
        stack.callback(drafts[-1].discard)
        return drafts[-1].stream

    with ExitStack() as stack:
        try:
            yield draft
            if drafts:
                drafts[-1].finish()
        except OSError as error:
            is_of_a_draft = error.filename is None or str(error.filename).endswith(".partial")
            if error.errno and current and is_of_a_draft:
                raise OSError(error.errno, error.strerror, current.uri) from None
            raise
        if check:
            for folder in sorted({os.path.dirname(own.target) for own in drafts if own.file.is_local}):
                stack.enter_context(folder_locked(folder))
            check()
        if hasattr(signal, "pthread_sigmask"):  # Stop signals wait until the last file has its place.
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGINT, signal.SIGTERM))
            stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
        for own in drafts:
            own.take_place()
