"""The aggregator's HTTP routes. Answers are rendered on worker threads, so probes never wait for one."""

import asyncio
import contextlib
import logging
import zlib
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from typing import NamedTuple

import msgspec
from aiohttp import web

from nodetopo.aggregator import connections, metrics, static_files
from nodetopo.aggregator.exposition import CONTENT_TYPE
from nodetopo.aggregator.routes import PREFIX, NotFoundError, Routes
from nodetopo.api.documents import Failure
from nodetopo.kube.api import JSON, Api
from nodetopo.model.base.errors import InputError, UnavailableError, printable
from nodetopo.model.base.yaml_documents import MAX_BYTES
from nodetopo.serving.access import TOKEN_HEADER, Access
from nodetopo.serving.options import PROBES, ServerOptions, listen
from nodetopo.serving.tls import server_context

log = logging.getLogger(__name__)

_FIT = f"{PREFIX}fit"
_TEXT = "text/plain; charset=utf-8"
_MOST_WAITING = 32  # for each kind of work
_MOST_UNSENT_BYTES = 64 << 20
_PIECE_BYTES = 256 << 10
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": static_files.POLICY,
    "Referrer-Policy": "no-referrer",
    "Server": "nodetopo",
    "X-Content-Type-Options": "nosniff",
}


class _Reply(NamedTuple):
    status: HTTPStatus
    body: Sequence[bytes]
    type: str = JSON
    headers: dict[str, str] | None = None


class _Queue:
    """One kind of work has its own threads, so that it cannot hold up the others."""

    def __init__(self, name: str, threads: int) -> None:
        self.pool = ThreadPoolExecutor(threads, name)
        self._waiting = 0

    async def run(self, work: Callable[[], _Reply | None]) -> _Reply | None:
        if self._waiting >= _MOST_WAITING:
            return _busy()
        self._waiting += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self.pool, work)
        finally:
            self._waiting -= 1


class AggregatorServer:
    def __init__(self, routes: Routes, options: ServerOptions, api: Api, failures: Callable[[], Sequence[str]]) -> None:
        """It listens at once, and answers in `run`. `failures` are the reasons to restart the process."""
        self._routes, self._failures = routes, failures
        self._access = Access(api) if options.auth == "kubernetes" else None
        self._context = server_context(options)
        self._files = static_files.static_files()
        self._queues = {name: _Queue(name, 1) for name in ("summaries", "lists", "metrics", "fit")}
        self._queues["tokens"] = _Queue("tokens", 16)
        self._unsent = 0
        self._listener = listen(options)
        self.port: int = self._listener.getsockname()[1]

    async def run(self) -> None:
        """Until it is cancelled."""
        try:
            await connections.serve(self._listener, self._context, self._handle)
        finally:
            self._listener.close()
            for queue in self._queues.values():
                queue.pool.shutdown(wait=False, cancel_futures=True)

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        reply = await self._route(request)
        _arrived(request)
        size = sum(map(len, reply.body))
        headers = {**_HEADERS, "Content-Type": reply.type, "Content-Length": str(size), **(reply.headers or {})}
        response = web.StreamResponse(status=reply.status, headers=headers)
        response.force_close()
        self._unsent += size
        try:
            with contextlib.suppress(ConnectionError):
                await response.prepare(request)
                for part in () if request.method == "HEAD" else reply.body:
                    for start in range(0, len(part), _PIECE_BYTES):
                        await response.write(part[start : start + _PIECE_BYTES])
        finally:
            self._unsent -= size
        return response

    async def _route(self, request: web.BaseRequest) -> _Reply:
        path = request.path
        allowed = ("POST",) if path == _FIT else ("GET", "HEAD")
        if request.method not in allowed:
            return _failure(HTTPStatus.METHOD_NOT_ALLOWED, f"use {allowed[0]}", {"Allow": ", ".join(allowed)})
        if path in PROBES:
            return _probe(self._failures() if path == "/healthz" else [*filter(None, [self._routes.unready()])])
        if file := self._files.get(path):
            return _Reply(HTTPStatus.OK, [file.body], file.type)
        if path != _FIT:
            _arrived(request)
        if self._access and (refusal := await self._check(self._access, request)):
            return refusal
        query = dict(request.query)
        if len(query) < len(request.query):
            return _failure(HTTPStatus.BAD_REQUEST, "a parameter is given more than once")
        if path == "/metrics":
            return await self._render("metrics", request, lambda: metrics.render(self._routes), CONTENT_TYPE)
        if path == _FIT:
            if (manifest := await _body(request)) is None:
                return _failure(HTTPStatus(413), f"the manifest is larger than the limit of {MAX_BYTES >> 20} MiB")
            return await self._render("fit", request, lambda: [msgspec.json.encode(self._routes.fit(manifest, query))])
        queue = "summaries" if path.startswith((f"{PREFIX}cluster", f"{PREFIX}nodes/")) else "lists"
        return await self._render(queue, request, lambda: [msgspec.json.encode(self._routes.get(path, query))])

    async def _check(self, access: Access, request: web.BaseRequest) -> _Reply | None:
        authorization = request.headers.get(TOKEN_HEADER) or request.headers.get("Authorization", "")

        def check() -> _Reply | None:
            if not (refusal := access.check(authorization, request.path)):
                return None
            challenge = {"WWW-Authenticate": "Bearer"} if refusal.status == HTTPStatus.UNAUTHORIZED else None
            return _failure(refusal.status, refusal.message, challenge)

        return await self._queues["tokens"].run(check)

    async def _render(
        self, queue: str, request: web.BaseRequest, parts: Callable[[], Iterable[bytes]], kind: str = JSON
    ) -> _Reply:
        encodings = [each.strip() for each in request.headers.get("Accept-Encoding", "").split(",")]

        def render() -> _Reply:
            if self._unsent > _MOST_UNSENT_BYTES and queue != "summaries":
                return _busy()
            try:
                if "gzip" in encodings:
                    return _Reply(HTTPStatus.OK, _gzip(parts()), kind, {"Content-Encoding": "gzip"})
                return _Reply(HTTPStatus.OK, list(parts()), kind)
            except InputError as error:
                return _failure(HTTPStatus.BAD_REQUEST, str(error))
            except NotFoundError as error:
                return _failure(HTTPStatus.NOT_FOUND, str(error))
            except UnavailableError as error:
                return _failure(HTTPStatus.SERVICE_UNAVAILABLE, str(error))
            except Exception:
                log.exception("cannot answer %s", request.path)
                return _failure(HTTPStatus.INTERNAL_SERVER_ERROR, "the aggregator failed; its log has the cause")

        return await self._queues[queue].run(render) or _busy()


async def _body(request: web.BaseRequest) -> bytes | None:
    """None if it is too large."""
    if (request.content_length or 0) > MAX_BYTES:
        return None
    if request.headers.get("Expect", "").lower() == "100-continue" and request.transport:
        request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
    body = bytearray()
    async for piece in request.content.iter_any():
        body += piece
        if len(body) > MAX_BYTES:
            return None
    _arrived(request)
    return bytes(body)


def _arrived(request: web.BaseRequest) -> None:
    assert isinstance(request.protocol, connections.BoundedConnection)
    request.protocol.request_arrived()


def _gzip(parts: Iterable[bytes]) -> list[bytes]:
    packer = zlib.compressobj(level=1, wbits=31)
    return [b"".join([*map(packer.compress, parts), packer.flush()])]


def _probe(reasons: Sequence[str]) -> _Reply:
    text = "".join(f"{printable(line)}\n" for line in reasons or ["ok"])
    return _Reply(HTTPStatus.SERVICE_UNAVAILABLE if reasons else HTTPStatus.OK, [text.encode()], _TEXT)


def _failure(status: HTTPStatus, message: str, headers: dict[str, str] | None = None) -> _Reply:
    text = message.encode(errors="backslashreplace").decode()  # a query may hold bytes that are no UTF-8
    return _Reply(status, [msgspec.json.encode(Failure(text))], JSON, headers)


def _busy() -> _Reply:
    return _failure(HTTPStatus.TOO_MANY_REQUESTS, "too many requests", {"Retry-After": "1"})
