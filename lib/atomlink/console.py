"""Messages and progress bars. They go to stderr, so that stdout holds results alone."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.prompt import Confirm

# Without markup, brackets in users' terms and paths stay text.
_console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
_may_ask = ContextVar("may_ask", default=False)
_SECONDS_BETWEEN_LOG_LINES = 30


def say(message: str) -> None:
    _console.print(message)


def warn(message: str) -> None:
    _console.print(f"Warning: {message}", style="yellow")


@contextmanager
def asking() -> Iterator[None]:
    """Only the command line asks questions, and only at a terminal."""
    token = _may_ask.set(bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()))
    try:
        yield
    finally:
        _may_ask.reset(token)


def confirm(question: str) -> bool:
    """Yes, if nobody can be asked."""
    if not _may_ask.get():
        return True
    try:
        return Confirm.ask(question, console=_console, default=False)
    except EOFError:
        return False


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


class Bar:
    """A bar on a terminal, and an occasional line in a log file."""

    def __init__(self, display: Progress, title: str, shown: bool) -> None:
        self._display = display
        self._title = title
        self._logs = shown and not _console.is_terminal
        self._task = display.add_task(title, total=None, note="")
        self._logged = time.monotonic()

    def update(self, done: float, total: float, note: str = "") -> None:
        self._display.update(self._task, completed=done, total=total, note=note)
        if self._logs and time.monotonic() - self._logged > _SECONDS_BETWEEN_LOG_LINES:
            self._logged = time.monotonic()
            say(f"{self._title}: {note or f'{done / max(total, 1):.0%}'}")


@contextmanager
def progress(title: str, shown: bool = True) -> Iterator[Bar]:
    display = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=20),
        TimeElapsedColumn(),
        TextColumn("{task.fields[note]}", markup=False),
        console=_console,
        transient=True,
        redirect_stdout=False,
        refresh_per_second=2,
        disable=not (shown and _console.is_terminal),
    )
    with display:
        yield Bar(display, title, shown)
