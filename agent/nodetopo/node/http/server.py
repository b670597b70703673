"""A small read-only HTTP server with bounds on everything. aiohttp would cost each node a quarter more memory."""

import contextlib
import io
import logging
import socket
import threading
import time
from collections.abc import Callable, Iterator
from email.message import Message
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import NamedTuple

from nodetopo.serving.options import IDLE_SECONDS, MAX_HEADER_BYTES, PROBES, REQUEST_SECONDS, ServerOptions, listen
from nodetopo.serving.tls import HANDSHAKE_BYTE, NEEDS_TLS, server_tls

log = logging.getLogger(__name__)

MAX_CONNECTIONS = 32
_RESPONSE_SECONDS = 15


class Response(NamedTuple):
    status: HTTPStatus
    body: bytes
    content_type: str = "text/plain; charset=utf-8"


Route = Callable[[str, Message], Response]  # from the path and the headers


class ReadOnlyServer:
    """Each connection has a thread of its own. It stays open between requests, as a TLS handshake is costly."""

    def __init__(self, options: ServerOptions, route: Route) -> None:
        self.tls, self._route = server_tls(options), route
        self._listener = listen(options)
        self.port: int = self._listener.getsockname()[1]
        self._slots = threading.Semaphore(MAX_CONNECTIONS)
        self._lock = threading.Lock()
        self._waiting_on_client: dict[socket.socket, None] = {}  # oldest first

    def run(self) -> None:
        """Serve until `stop`."""
        while self._listener.fileno() >= 0:
            try:
                connection = self._listener.accept()[0]
            except OSError:  # stopped, reset by the client, or out of descriptors
                time.sleep(0.05)
                continue
            if self._slots.acquire(blocking=False) or self._make_room():
                threading.Thread(target=self._serve, args=(connection,), daemon=True).start()
            else:
                connection.close()

    def stop(self) -> None:
        _hang_up(self._listener)
        self._listener.close()
        with self._lock:
            for connection in self._waiting_on_client:
                _hang_up(connection)

    def _make_room(self) -> bool:
        """Drop the slowest client, so that such clients cannot lock out probes and scrapes."""
        with self._lock:
            if slowest := next(iter(self._waiting_on_client), None):
                del self._waiting_on_client[slowest]
                _hang_up(slowest)
        return self._slots.acquire(timeout=0.5)

    def _serve(self, connection: socket.socket) -> None:
        deadline, route = time.monotonic() + REQUEST_SECONDS, self._route
        try:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # TLS sends a long answer in pieces
            connection.settimeout(REQUEST_SECONDS)
            if self.tls:
                with self._waiting(connection):
                    secure = connection.recv(1, socket.MSG_PEEK) == HANDSHAKE_BYTE
                if secure:
                    connection = self.tls.context.wrap_socket(connection, True, do_handshake_on_connect=False)
                else:
                    route = self._probes_only
            self._converse(connection, route, deadline)
        except OSError as error:
            log.debug("dropped a connection: %s", error)
        finally:
            connection.close()
            self._slots.release()

    def _converse(self, connection: socket.socket, route: Route, deadline: float) -> None:
        with self._waiting(connection):
            head = _read_head(connection, b"", deadline)
        while True:
            handler = _Handler(head, route)
            with self._waiting(connection):
                connection.settimeout(_RESPONSE_SECONDS)
                connection.sendall(handler.wfile.getvalue())
                if handler.close_connection:
                    _linger(connection)
                    return
                connection.settimeout(IDLE_SECONDS)
                if not (begun := handler.rfile.read() or connection.recv(MAX_HEADER_BYTES)):
                    return
                head = _read_head(connection, begun, time.monotonic() + REQUEST_SECONDS)

    def _probes_only(self, path: str, headers: Message) -> Response:
        if path in PROBES:
            return self._route(path, headers)
        return Response(HTTPStatus.BAD_REQUEST, f"{NEEDS_TLS}\n".encode())

    @contextlib.contextmanager
    def _waiting(self, connection: socket.socket) -> Iterator[None]:
        with self._lock:
            self._waiting_on_client[connection] = None
        try:
            yield
        finally:
            with self._lock:
                self._waiting_on_client.pop(connection, None)


def _hang_up(connection: socket.socket) -> None:
    with contextlib.suppress(OSError):
        socket.socket.shutdown(connection, socket.SHUT_RDWR)  # beneath TLS, which another thread is using


def _read_head(connection: socket.socket, head: bytes, deadline: float) -> bytes | HTTPStatus:
    """The request that begins with `head`, or the status that refuses it. The first read makes the TLS handshake."""
    while b"\r\n\r\n" not in head and b"\n\n" not in head:
        if len(head) >= MAX_HEADER_BYTES:
            return HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE
        try:
            connection.settimeout(max(deadline - time.monotonic(), 1e-6))
            piece = connection.recv(MAX_HEADER_BYTES - len(head))
        except TimeoutError:
            return HTTPStatus.REQUEST_TIMEOUT
        if not piece:
            raise ConnectionError("the client left")
        head += piece
    return head


def _linger(connection: socket.socket) -> None:
    """Closing with input unread resets the connection, and the client would lose our refusal."""
    with contextlib.suppress(OSError):
        connection.settimeout(0.1)
        connection.shutdown(socket.SHUT_WR)
        for _ in range(16):
            if not connection.recv(1 << 16):
                return


class _Handler(BaseHTTPRequestHandler):
    """The standard library's parser and writer, from bytes to bytes."""

    wfile: io.BytesIO
    protocol_version = "HTTP/1.1"
    server_version, sys_version = "nodetopo", ""
    default_request_version = request_version = "HTTP/1.0"
    error_content_type, error_message_format = "text/plain; charset=utf-8", "%(explain)s\n"
    requestline = command = ""

    def __init__(self, head: bytes | HTTPStatus, route: Route) -> None:
        self.wfile, self._route = io.BytesIO(), route
        if isinstance(head, HTTPStatus):
            self.send_error(head)
        else:
            self.rfile = io.BytesIO(head)
            self.handle_one_request()

    def do_GET(self) -> None:
        if self.headers.get("Content-Length", "0") != "0" or "Transfer-Encoding" in self.headers:
            self.send_error(HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
            return
        response = self._route(self.path.partition("?")[0], self.headers)
        self.send_response(response.status)
        self.send_header("Content-Type", response.content_type)
        self.send_header("Content-Length", str(len(response.body)))
        self.send_header("X-Content-Type-Options", "nosniff")
        if response.status == HTTPStatus.UNAUTHORIZED:
            self.send_header("WWW-Authenticate", "Bearer")
        if self.close_connection or response.status != HTTPStatus.OK:
            self.send_header("Connection", "close")
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(response.body)

    def _refuse_method(self) -> None:
        self.send_error(HTTPStatus.METHOD_NOT_ALLOWED)

    do_HEAD = do_GET
    do_POST = do_PUT = do_PATCH = do_DELETE = _refuse_method

    def log_message(self, format: str, *args: object) -> None:
        """A request line may hold anything, a token included."""
