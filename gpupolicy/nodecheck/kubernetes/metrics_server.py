"""The agent's HTTP server. It only hands out what the last check left, and never starts a check."""

from __future__ import annotations

import socket
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from threading import Thread
from typing import Any

from gpupolicy.nodecheck.kubernetes import names


class MetricsServer(ThreadingTCPServer):
    """Serves /metrics, and whether the agent is ready, on every address of the pod."""

    allow_reuse_address = True
    daemon_threads = True

    def __init__(self, port: int) -> None:
        self.metrics = ""
        self.is_ready = False  # a check has read the node and reached the API server
        if socket.has_dualstack_ipv6():
            self.address_family = socket.AF_INET6
        super().__init__(("", port), _Handler)

    def start(self) -> None:
        """Answer requests in the background."""
        Thread(target=self.serve_forever, daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    server: MetricsServer
    timeout = 10

    def do_GET(self) -> None:
        """Answer one request."""
        path = self.path.partition("?")[0]
        if path == "/metrics":
            self._send(HTTPStatus.OK, self.server.metrics)
        elif path != names.READY_PATH:
            self._send(HTTPStatus.NOT_FOUND, "The metrics are at /metrics\n")
        elif self.server.is_ready:
            self._send(HTTPStatus.OK, "ready\n")
        else:
            self._send(HTTPStatus.SERVICE_UNAVAILABLE, "no check has worked yet\n")

    def log_message(self, format: str, *args: Any) -> None:
        """Keep scrapes out of the log."""

    def _send(self, status: HTTPStatus, text: str) -> None:
        body = text.encode("utf-8", "backslashreplace")
        self.send_response(status)
        self.send_header("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
