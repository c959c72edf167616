"""The command line. Each command is a thin call of a function in `atomlink.api`."""

import atexit
import gc
import io
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from atomlink.cli import core_commands, experiment_commands, link_commands  # noqa: F401
from atomlink.cli.options import app
from atomlink.console import asking
from atomlink.errors import AtomlinkError
from atomlink.machine import collecting_garbage_rarely


@contextmanager
def _exiting_on_sigterm() -> Iterator[None]:
    """Python's default would end the process without removing its drafts and temporary files."""
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


def main(arguments: Sequence[str] | None = None) -> None:
    atexit.register(gc.freeze)  # Collecting garbage on the way out would take a third of a second.
    for stream in (sys.stdout, sys.stderr):  # Names stay intact in any locale.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        with asking(), collecting_garbage_rarely(), _exiting_on_sigterm():
            app(arguments, prog_name="atomlink")
    except (AtomlinkError, OSError) as error:
        if os.environ.get("ATOMLINK_TRACEBACK"):
            raise
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(error.exit_status if isinstance(error, AtomlinkError) else 1)
