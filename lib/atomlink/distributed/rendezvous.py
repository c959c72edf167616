"""Where Horovod's ranks first meet, for the launchers that do without horovodrun."""

import os
import socket
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from horovod.runner.http.http_server import RendezvousHandler, RendezvousHTTPServer

from atomlink.errors import AtomlinkError


@contextmanager
def serving(address: str, port: int, slots: Sequence[Any]) -> Iterator[int]:
    """Yields the port, which for 0 is a free one."""
    with RendezvousHTTPServer((address, port), RendezvousHandler, verbose=0) as server:
        server.init(slots)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


def wait_until_served(seconds: float) -> None:
    """Under srun, a rank can be ready before the one that serves. Horovod would give up at once."""
    host, port = (os.environ.get(f"HOROVOD_GLOO_RENDEZVOUS_{part}") for part in ("ADDR", "PORT"))
    if not (host and port):
        return
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(OSError), socket.create_connection((host, int(port)), timeout=5):
            return
        time.sleep(0.5)
    raise AtomlinkError(f"Horovod's rendezvous at {host}:{port} did not answer within {seconds} seconds.")
