"""The command line. Each command is a thin call of a function in `atomlink.api`."""

import io
import os
import sys
from collections.abc import Sequence

from atomlink.cli import core_commands, experiment_commands, link_commands  # noqa: F401
from atomlink.cli.options import app
from atomlink.console import asking
from atomlink.errors import AtomlinkError


def main(arguments: Sequence[str] | None = None) -> None:
    for stream in (sys.stdout, sys.stderr):  # Names stay intact in any locale.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        with asking():
            app(arguments, prog_name="atomlink")
    except (AtomlinkError, OSError) as error:
        if os.environ.get("ATOMLINK_TRACEBACK"):
            raise
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(error.exit_status if isinstance(error, AtomlinkError) else 1)
