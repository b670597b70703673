"""The extender's ports: one for the scheduler, and one that has only probes and metrics."""

import logging
import time
from collections.abc import Awaitable, Callable
from functools import partial
from http import HTTPStatus

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client import generate_latest

from nodetopo.extender.metrics import ExtenderMetrics
from nodetopo.extender.verbs import Verbs
from nodetopo.kube.api import JSON
from nodetopo.model.base.errors import InputError
from nodetopo.serving.application import HttpServer, Program, read_body
from nodetopo.serving.errors import StatusError
from nodetopo.serving.options import ServerOptions

log = logging.getLogger(__name__)

_METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"


def probe_server(program: Program, options: ServerOptions, metrics: ExtenderMetrics) -> HttpServer:
    async def scrape(_: web.Request) -> web.Response:
        return web.Response(body=generate_latest(metrics.registry), headers={"Content-Type": _METRICS_TYPE})

    server = HttpServer(program, options)
    server.app.router.add_get("/metrics", scrape)
    return server


def verb_server(program: Program, options: ServerOptions, metrics: ExtenderMetrics, verbs: Verbs) -> HttpServer:
    async def answer(name: str, verb: Callable[[bytes], Awaitable[object]], request: web.Request) -> web.Response:
        if options.client_authority and not request.get_extra_info("peercert"):
            raise StatusError(HTTPStatus.FORBIDDEN, "a client certificate is required")
        if "Origin" in request.headers:  # any web page can make a browser post to loopback
            raise StatusError(HTTPStatus.FORBIDDEN, "a browser may not call the extender")
        try:
            reply = await verb(await read_body(request))
        except InputError as error:
            log.warning("refused a call of %s: %s", name, error)  # the scheduler shows only the status
            raise
        return web.Response(body=msgspec.json.encode(reply), content_type=JSON)

    @web.middleware
    async def measure(request: web.Request, handler: Handler) -> web.StreamResponse:
        started = time.monotonic()
        response = await handler(request)
        if (name := request.path[1:]) in by_name:
            metrics.requests.labels(name, int(response.status)).inc()
            metrics.durations.labels(name).observe(time.monotonic() - started)
        return response

    by_name = {"filter": verbs.filter, "prioritize": verbs.prioritize, "bind": verbs.bind, "preempt": verbs.preempt}
    server = probe_server(program, options, metrics)
    server.app.middlewares.insert(0, measure)
    for name, verb in by_name.items():
        server.add_post(f"/{name}", partial(answer, name, verb))
    return server
