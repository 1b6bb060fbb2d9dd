"""Makes a server distant: a socket that passes all bytes on, late."""

from __future__ import annotations

import queue
import socket
import socketserver
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Iterator

from ..harness.server import Cluster


def _relay(source: socket.socket, sink: socket.socket, seconds: float) -> None:
    """Each piece is late by the same time, however many are on their way."""
    pieces: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()

    def receive() -> None:
        with suppress(OSError):
            while piece := source.recv(65536):
                pieces.put((time.monotonic() + seconds, piece))
        pieces.put((0, b""))

    threading.Thread(target=receive, daemon=True).start()
    with suppress(OSError):
        for due, piece in iter(pieces.get, (0, b"")):
            time.sleep(max(due - time.monotonic(), 0))
            sink.sendall(piece)
        sink.shutdown(socket.SHUT_WR)


@contextmanager
def distant(cluster: Cluster, round_trip_ms: float) -> Iterator[str]:
    """Yield a host at which every round trip to the cluster takes so much longer."""
    real = next(cluster.home.glob(".s.PGSQL.*[0-9]"))
    delay = round_trip_ms / 2000

    class Handler(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            with socket.socket(socket.AF_UNIX) as server:
                server.connect(str(real))
                answers = threading.Thread(target=_relay, args=(server, self.request, delay))
                answers.start()
                _relay(self.request, server, delay)
                answers.join()

    with tempfile.TemporaryDirectory(dir=cluster.home) as host, \
            socketserver.ThreadingUnixStreamServer(str(Path(host, real.name)), Handler) as proxy:
        threading.Thread(target=proxy.serve_forever).start()
        try:
            yield host
        finally:
            proxy.shutdown()
