"""A proxy before the API server that can refuse requests and let watches go silent."""

import contextlib
import http.client
import json
import socket
import ssl
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.lab.cluster import Cluster


def status(code: int, message: str = "refused by the proxy") -> bytes:
    return json.dumps(
        {"kind": "Status", "status": "Failure", "code": code, "message": message, "metadata": {}}
    ).encode()


class Proxy(ThreadingHTTPServer):
    """While `refuse(method, path)` gives a code and a message, that is the answer. `seen` has every request."""

    def __init__(self, cluster: Cluster) -> None:
        super().__init__((cluster.ip, 0), _Handler)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(cluster.cert, cluster.key)
        self.socket = context.wrap_socket(self.socket, server_side=True)
        self.cluster, self.url = cluster, f"https://{cluster.ip}:{self.server_port}"
        self.refuse = lambda method, path: None
        self.seen: list[tuple[float, str, str]] = []
        self.watches: list[_Handler] = []
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.end_watches()
        self.shutdown()
        self.server_close()

    def silence_watches(self) -> None:
        """Those now open stay open, and never send another byte."""
        for watch in self.watches:
            watch.silent = True

    def end_watches(self, event: bytes = b"") -> None:
        """`event` is their last line."""
        ending, self.watches = self.watches, []
        for watch in ending:
            watch.silent = True
            with contextlib.suppress(OSError, ValueError):
                if event:
                    watch.send_chunk(event + b"\n")
                watch.send_chunk(b"")
                watch.upstream.sock.shutdown(socket.SHUT_RDWR)

    def handle_error(self, *_: object) -> None:
        """Clients hang up all the time."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    silent = False

    def forward(self) -> None:
        proxy = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        proxy.seen.append((time.monotonic(), self.command, self.path))
        if refusal := proxy.refuse(self.command, self.path):
            self.answer(refusal[0], status(*refusal))
            return
        context = ssl.create_default_context(cafile=proxy.cluster.cert)
        self.upstream = http.client.HTTPSConnection(proxy.cluster.ip, 6443, context=context)
        with contextlib.closing(self.upstream):
            self.upstream.request(self.command, self.path, body, dict(self.headers))
            reply = self.upstream.getresponse()
            if "watch=true" not in self.path or reply.status != 200:
                self.answer(reply.status, reply.read())
                return
            self.close_connection = True
            self.send_response(200)
            self.send_header("Transfer-Encoding", "chunked")
            self.send_header("Connection", "close")
            self.end_headers()
            proxy.watches.append(self)
            while line := reply.readline():
                if not self.silent:
                    self.send_chunk(line)

    do_GET = do_PATCH = do_POST = forward

    def answer(self, code: int, body: bytes) -> None:
        self.send_response(code)
        self.send_header("Content-Length", str(len(body)))
        if code == 429:
            self.send_header("Retry-After", "1")
        self.end_headers()
        self.wfile.write(body)

    def send_chunk(self, data: bytes) -> None:
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def log_message(self, *_: object) -> None:
        pass
