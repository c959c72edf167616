"""Locks that end with their process, however that ends.

Windows and some cluster file systems have none. Every writer still renames a draft of its own into
place, so two at once only repeat each other's work.
"""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

try:
    import fcntl

    HAS_LOCKS = True
except ImportError:
    HAS_LOCKS = False


def try_lock(file: IO[Any]) -> bool:
    """Whether no other process holds the file."""
    try:
        if HAS_LOCKS:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return not isinstance(error, BlockingIOError)
    return True


def is_abandoned(file: Path) -> bool:
    """Whether its writer is known to be gone. Windows itself refuses to delete a file that is open."""
    try:
        if HAS_LOCKS:
            with file.open("ab") as stream:
                fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return False
    return True


@contextmanager
def folder_locked(folder: str) -> Iterator[None]:
    """It waits for any other holder."""
    with ExitStack() as stack:
        if HAS_LOCKS:
            stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
            with suppress(OSError):
                fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
