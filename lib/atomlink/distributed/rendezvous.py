"""Where Horovod's ranks first meet, for the launchers that do without horovodrun."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from horovod.runner.http.http_server import RendezvousHandler, RendezvousHTTPServer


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
