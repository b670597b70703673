"""The web page on loopback. Its questions go to the aggregator with the credentials of the user who started it."""

from functools import partial
from http import HTTPStatus
from urllib.parse import quote

from aiohttp import web
from aiohttp.typedefs import Handler

from nodetopo.aggregator import static_files
from nodetopo.client.remote import Remote
from nodetopo.kube.api import JSON, RefusedError
from nodetopo.model.base.errors import quoted
from nodetopo.model.base.yaml_documents import MAX_BYTES
from nodetopo.serving.application import HttpServer, Program, read_body
from nodetopo.serving.errors import NotFoundError, StatusError
from nodetopo.serving.options import ServerOptions
from nodetopo.serving.queues import BoundedQueue

_ROUTES = "/api/v1/{route:.+}"
_OF_CREDENTIALS = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)  # for these the page would ask for a token


class Dashboard:
    def __init__(self, aggregator: Remote, options: ServerOptions) -> None:
        """Listen at once, and answer in `run`."""
        self._aggregator, self._queue = aggregator, BoundedQueue("requests", threads=8)
        program = Program(
            name="dashboard", failures=tuple, unready=str, most_body_bytes=MAX_BYTES, headers=static_files.HEADERS
        )
        server = HttpServer(program, options)
        self.run, self.url = server.run, f"http://{options.address}:{server.port}"
        self._hosts = {f"{host}:{server.port}".removesuffix(":80") for host in (options.address, "localhost")}
        server.app.middlewares.append(self._guard)
        static_files.add_routes(server.app)
        server.app.router.add_get(_ROUTES, self._forward)
        server.add_post(_ROUTES, self._forward)

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """Any site can make a browser call loopback, also under a name of its own that resolves to it."""
        host = request.headers.get("Host", "").lower()
        from_another_site = request.headers.get("Origin", f"http://{host}") != f"http://{host}" or (
            request.path != "/" and request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
        )
        if host not in self._hosts or from_another_site:
            raise StatusError(HTTPStatus.FORBIDDEN, f"the dashboard answers only its own page, at {self.url}")
        return await handler(request)

    async def _forward(self, request: web.Request) -> web.Response:
        parts = request.match_info["route"].split("/")
        if any(not part.strip(".") or "%" in part for part in parts):  # or it could lead out of the service proxy
            raise NotFoundError(f"there is no route {quoted(request.path)}")
        body = await read_body(request) if request.method == "POST" else None
        ask = partial(self._aggregator.forward, f"/api/v1/{'/'.join(map(quote, parts))}", dict(request.query), body)
        try:
            return web.Response(body=await self._queue.run(ask), content_type=JSON)
        except RefusedError as error:
            if error.by_api_server or error.status in _OF_CREDENTIALS:
                raise StatusError(HTTPStatus.BAD_GATEWAY, str(self._aggregator.explained(error))) from None
            return web.Response(status=error.status, body=error.body, content_type=JSON)
