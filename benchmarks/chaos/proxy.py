"""Stands before an S3 server, and spoils the requests that it is told to."""

import http.client
import socket
import struct
import sys
from collections.abc import Callable
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

_ERRORS = {
    "s3-500": (500, "InternalError"),
    "s3-slowdown": (503, "SlowDown"),
    "s3-outage": (503, "ServiceUnavailable"),
}


class Proxy(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, endpoint: str, fault: Callable[[str, str], str | None]) -> None:
        """`fault` is given each request's method and path, and names a kind of fault or none."""
        super().__init__(("127.0.0.1", 0), _Relay)
        self.upstream, self.fault = urlsplit(endpoint).netloc, fault
        self.url = f"http://127.0.0.1:{self.server_port}"

    def handle_error(self, *arguments: object) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # clients are killed all the time
            super().handle_error(*arguments)


class _Relay(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Proxy

    def relay(self) -> None:
        body = self.rfile.read(size := int(self.headers.get("Content-Length", 0)))
        kind = self.server.fault(self.command, self.path) if len(body) == size else "s3-reset"
        if kind == "s3-reset":
            return self.reset()
        if kind in _ERRORS:
            status, code = _ERRORS[kind]
            text = f"<Error><Code>{code}</Code></Error>".encode()
            return self.answer(status, [("Content-Length", str(len(text)))], text)
        with closing(http.client.HTTPConnection(self.server.upstream)) as upstream:
            headers = {name: value for name, value in self.headers.items() if name != "Expect"}
            upstream.request(self.command, self.path, body, headers)
            reply = upstream.getresponse()
            data = reply.read()
        if kind == "s3-lost-answer":
            return self.reset()
        kept = [each for each in reply.getheaders() if each[0] != "Transfer-Encoding"]
        if reply.getheader("Content-Length") is None:
            kept.append(("Content-Length", str(len(data))))
        self.close_connection = is_cut = kind == "s3-cut-read"
        return self.answer(reply.status, kept, data[: len(data) // 2] if is_cut else data)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

    def answer(self, status: int, headers: list[tuple[str, str]], body: bytes) -> None:
        self.send_response_only(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def reset(self) -> None:
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.close_connection = True
        self.connection.close()

    def log_message(self, *_: object) -> None:
        pass
