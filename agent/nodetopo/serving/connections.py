"""The bounds on what clients can hold: connections, header bytes and time."""

import asyncio
import contextlib
import logging
import socket
import ssl
from http import HTTPStatus

from aiohttp import web

from nodetopo.serving.options import IDLE_SECONDS, MAX_HEADER_BYTES, REQUEST_SECONDS
from nodetopo.serving.tls import HANDSHAKE_BYTE

log = logging.getLogger(__name__)

_ANSWER_SECONDS = 60
_LINGER_SECONDS = 1  # closing on unread bytes resets the connection, and the client may lose the refusal

# aiohttp would log a malformed request with its bytes, which may be a token.
_SILENT = logging.Logger("silent", logging.CRITICAL + 1)


class BoundedConnection(web.RequestHandler):
    def __init__(self, server: web.Server) -> None:
        super().__init__(
            server,
            loop=asyncio.get_running_loop(),
            logger=_SILENT,
            access_log=_SILENT,
            max_line_size=MAX_HEADER_BYTES,
            max_field_size=MAX_HEADER_BYTES,
            lingering_time=_LINGER_SECONDS,
            auto_decompress=False,
        )
        self.closed = asyncio.Event()
        self.deadline: asyncio.Timeout | None = None  # until its handshake and request, or else its answer, are over
        self.dawdling = True  # it has not sent a whole request
        self._idle = False  # between two requests
        self._head: bytes | None = b""
        self._refused = False

    def request_arrived(self) -> None:
        if self.dawdling:
            self.dawdling = False
            self._allow(_ANSWER_SECONDS)

    def await_next_request(self) -> None:
        self.dawdling, self._idle, self._head = True, True, b""
        self._allow(IDLE_SECONDS)

    def refuse(self, status: HTTPStatus) -> None:
        if self.transport and not (self._refused or self._idle):
            self._refused = True
            head = f"HTTP/1.1 {status.value} {status.phrase}\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"
            self.transport.write(head.encode())

    def data_received(self, data: bytes) -> None:
        if self._idle:
            self._idle = False
            self._allow(REQUEST_SECONDS)
        if self._head is not None:
            head, ended, _ = (self._head + data).partition(b"\r\n\r\n")
            self._head = None if ended or len(head) > MAX_HEADER_BYTES else head
            if len(head) > MAX_HEADER_BYTES:
                self.refuse(HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE)
                self._allow(_LINGER_SECONDS)
        if not self._refused:
            super().data_received(data)

    def connection_lost(self, exc: BaseException | None) -> None:
        super().connection_lost(exc)
        self.closed.set()

    def _allow(self, seconds: float) -> None:
        if self.deadline and not self.deadline.expired():
            self.deadline.reschedule(asyncio.get_running_loop().time() + seconds)


async def serve(listener: socket.socket, context: ssl.SSLContext | None, server: web.Server, most: int) -> None:
    """Serve until cancelled. It accepts by itself so that connections count from before their TLS handshake."""
    loop = asyncio.get_running_loop()
    opened: dict[asyncio.Task[None], BoundedConnection] = {}  # oldest first
    listener.setblocking(False)
    while True:
        try:
            client, _ = await loop.sock_accept(listener)
        except OSError as error:  # such as too many open files
            log.warning("cannot accept a connection: %s", error.strerror)
            await asyncio.sleep(0.1)
            continue
        if len(opened) >= most:
            # Idle clients must not lock out a probe, so the one that has dawdled longest makes room.
            idle = next((task for task, each in opened.items() if each.dawdling), None)
            if idle is None:
                client.close()
                continue
            del opened[idle]
            idle.cancel()
        connection = BoundedConnection(server)
        task = asyncio.create_task(_converse(connection, client, context))
        opened[task] = connection
        task.add_done_callback(lambda done: opened.pop(done, None))
        await asyncio.sleep(0)  # sock_accept does not yield while connections are queued


async def _converse(connection: BoundedConnection, client: socket.socket, context: ssl.SSLContext | None) -> None:
    transport = None
    try:
        with contextlib.suppress(OSError):  # a failed handshake, or the deadline
            async with asyncio.timeout(REQUEST_SECONDS) as connection.deadline:
                loop = asyncio.get_running_loop()
                if context and await _first_byte(client) != HANDSHAKE_BYTE:
                    context = None  # a probe; the application refuses any other route
                transport, _ = await loop.connect_accepted_socket(lambda: connection, client, ssl=context)
                await connection.closed.wait()
        if connection.dawdling:
            connection.refuse(HTTPStatus.REQUEST_TIMEOUT)
    finally:
        connection.deadline = None
        if transport and not connection.closed.is_set():
            transport.abort()


async def _first_byte(client: socket.socket) -> bytes:
    """What the client sends first, which stays unread. The socket is closed if that never comes."""
    loop, readable = asyncio.get_running_loop(), asyncio.Event()
    with contextlib.ExitStack() as on_failure:
        on_failure.callback(client.close)
        loop.add_reader(client, readable.set)
        try:
            await readable.wait()
        finally:
            loop.remove_reader(client)
        byte = client.recv(1, socket.MSG_PEEK)
        on_failure.pop_all()
    return byte
