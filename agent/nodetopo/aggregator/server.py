"""The aggregator's HTTP server. Answers are rendered on worker threads, so probes never wait for one."""

import contextlib
import zlib
from collections.abc import Callable, Iterable
from functools import partial
from http import HTTPStatus

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from nodetopo.aggregator import metrics, static_files
from nodetopo.aggregator.exposition import CONTENT_TYPE
from nodetopo.aggregator.questions import SUMMARIES, Route
from nodetopo.aggregator.routes import PREFIX, Routes
from nodetopo.kube.api import JSON, Api
from nodetopo.model.base.errors import InputError
from nodetopo.model.base.yaml_documents import MAX_BYTES
from nodetopo.serving.access import TOKEN_HEADER, Access
from nodetopo.serving.application import HttpServer, Program, read_body
from nodetopo.serving.errors import BusyError, StatusError
from nodetopo.serving.options import PROBES, ServerOptions
from nodetopo.serving.queues import BoundedQueue

_ALLOWED_SECONDS = 120
_MOST_CONNECTIONS = 256
_MOST_UNSENT_BYTES = 64 << 20
_PIECE_BYTES = 256 << 10
_CHALLENGE = {"WWW-Authenticate": 'Bearer realm="nodetopo"'}


class AggregatorServer:
    def __init__(
        self, routes: Routes, options: ServerOptions, api: Api, failures: Callable[[], tuple[str, ...]]
    ) -> None:
        """Listen at once, and answer in `run`. `failures` are the reasons to restart the process."""
        self._routes = routes
        self._access = Access(api, allowed_seconds=_ALLOWED_SECONDS) if options.auth == "kubernetes" else None
        self._queues = {name: BoundedQueue(name) for name in {"metrics", *(route.queue for route in routes.table)}}
        self._queues["tokens"] = BoundedQueue("tokens", threads=16)
        self._unsent = 0
        program = Program(
            name="aggregator",
            failures=failures,
            unready=routes.unready,
            most_body_bytes=MAX_BYTES,
            most_connections=_MOST_CONNECTIONS,
            headers=static_files.HEADERS,
        )
        self._http = HttpServer(program, options)
        self.port = self._http.port
        app = self._http.app
        app.middlewares.append(self._guard)
        app.router.add_get("/metrics", self._metrics)
        self._files = static_files.add_routes(app)
        for route in routes.table:
            add = self._http.add_post if route.method == "POST" else app.router.add_get
            add(f"{PREFIX}{route.path}{{slashes:/*}}", partial(self._answer, route))

    async def run(self) -> None:
        """Serve until cancelled."""
        try:
            await self._http.run()
        finally:
            for queue in self._queues.values():
                queue.close()

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        wrong_method = isinstance(request.match_info.http_exception, web.HTTPMethodNotAllowed)
        if wrong_method or request.path in PROBES or request.path in self._files:
            return await handler(request)
        if self._access:
            authorization = request.headers.get(TOKEN_HEADER) or request.headers.get("Authorization", "")
            if denial := await self._queues["tokens"].run(partial(self._access.check, authorization, request.path)):
                challenge = _CHALLENGE if denial.status == HTTPStatus.UNAUTHORIZED else None
                raise StatusError(denial.status, denial.message, challenge)
        if len(set(request.query)) < len(request.query):
            raise InputError("a parameter is given more than once")
        return await handler(request)

    async def _metrics(self, request: web.Request) -> web.StreamResponse:
        return await self._send(request, "metrics", lambda: metrics.render(self._routes), CONTENT_TYPE)

    async def _answer(self, route: Route, request: web.Request) -> web.StreamResponse:
        body = await read_body(request) if route.method == "POST" else b""
        ask = partial(self._routes.answer, route, dict(request.query), request.match_info.get("name", ""), body)
        return await self._send(request, route.queue, lambda: [msgspec.json.encode(ask())], JSON)

    async def _send(
        self, request: web.Request, queue: str, parts: Callable[[], Iterable[bytes]], kind: str
    ) -> web.StreamResponse:
        """Render the answer in its queue, and write it. Large ones that clients do not read cannot pile up."""
        gzip = "gzip" in (each.strip() for each in request.headers.get("Accept-Encoding", "").split(","))

        def render() -> list[bytes]:
            if self._unsent > _MOST_UNSENT_BYTES and queue != SUMMARIES:
                raise BusyError
            return _gzip(parts()) if gzip else list(parts())

        body = await self._queues[queue].run(render)
        size = sum(map(len, body))
        if self._unsent > _MOST_UNSENT_BYTES and size > _PIECE_BYTES:  # whichever route it came from
            raise BusyError
        response = web.StreamResponse(headers={"Content-Type": kind, **({"Content-Encoding": "gzip"} if gzip else {})})
        response.content_length = size
        response.force_close()
        self._unsent += size
        try:
            with contextlib.suppress(ConnectionError):
                await response.prepare(request)
                for part in () if request.method == "HEAD" else body:
                    for start in range(0, len(part), _PIECE_BYTES):
                        await response.write(part[start : start + _PIECE_BYTES])
        finally:
            self._unsent -= size
        return response


def _gzip(parts: Iterable[bytes]) -> list[bytes]:
    packer = zlib.compressobj(level=1, wbits=31)
    return [b"".join([*map(packer.compress, parts), packer.flush()])]
