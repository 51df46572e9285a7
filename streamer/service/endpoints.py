"""/metrics, /healthz and /readyz, from a thread of their own so that they answer when the event loop does not."""

import socket
import socketserver
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from typing import Any

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from streamer.errors import StreamerError
from streamer.service.metrics import Metrics
from streamer.service.settings import split_address

STALLED_SECONDS = 90  # longer than any wait of the loop for a broker


class Health:
    def __init__(self) -> None:
        self._last_beat = time.monotonic()
        self.obstacles = {"model": "the model is loading", "broker": "not yet connected to a broker"}

    def beat(self) -> None:
        self._last_beat = time.monotonic()

    def why_stalled(self) -> str:
        silence = time.monotonic() - self._last_beat
        return f"the loop has made no progress for {silence:.0f} s" if silence > STALLED_SECONDS else ""

    def why_unready(self) -> str:
        return self.why_stalled() or "; ".join(self.obstacles.copy().values())


class _Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    health: Health
    metrics: Metrics

    def __init__(self, host: str, port: int) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), _Handler)


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 10

    def do_GET(self) -> None:
        health, metrics = self.server.health, self.server.metrics
        path = self.path.partition("?")[0]
        if path == "/metrics":
            metrics.ready.set(not health.why_unready())
            self._reply(200, metrics.render(), CONTENT_TYPE_PLAIN_0_0_4)
        elif path in ("/healthz", "/readyz"):
            fault = health.why_stalled() if path == "/healthz" else health.why_unready()
            self._reply(503 if fault else 200, f"{fault or 'ok'}\n".encode())
        else:
            self._reply(404, b"there are /metrics, /healthz and /readyz\n")

    do_HEAD = do_GET

    def _reply(self, status: int, body: bytes, content_type: str = "text/plain; charset=utf-8") -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def handle(self) -> None:
        with suppress(ConnectionError):  # a probe that gave up
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        pass


@contextmanager
def serve_http(address: str, health: Health, metrics: Metrics) -> Iterator[int]:
    """Yields the port, which the system chooses if the address gives 0."""
    try:
        server = _Server(*split_address(address, "--http"))
    except OSError as error:
        raise StreamerError(f"cannot listen on {address} ({error.strerror}): choose another with --http") from None
    server.health, server.metrics = health, metrics
    with server:
        threading.Thread(target=server.serve_forever, args=(0.2,), name="http", daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()
