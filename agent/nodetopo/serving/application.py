"""The aiohttp application that the aggregator and the extender add their routes to: probes, bounds and errors."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from http import HTTPStatus

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from nodetopo.kube.api import JSON
from nodetopo.model.base.errors import InputError, UnavailableError, printable, quoted
from nodetopo.model.base.yaml_documents import DocumentError
from nodetopo.serving.connections import BoundedConnection, serve
from nodetopo.serving.errors import StatusError
from nodetopo.serving.options import PROBES, ServerOptions, listen
from nodetopo.serving.tls import NEEDS_TLS, server_tls

log = logging.getLogger(__name__)

_HEADERS = {"Cache-Control": "no-store", "Server": "nodetopo", "X-Content-Type-Options": "nosniff"}


@dataclass(frozen=True, kw_only=True)
class Program:
    """What one program's server does differently from another's."""

    name: str
    failures: Callable[[], Sequence[str]]  # the reasons to restart the process
    unready: Callable[[], str]  # why it cannot answer just now
    most_body_bytes: int
    most_connections: int = 256
    keep_alive: bool = False  # otherwise a connection carries one request
    headers: Mapping[str, str] = field(default_factory=dict)  # for every answer


class HttpServer:
    def __init__(self, program: Program, options: ServerOptions) -> None:
        """Listen on `port` at once, and answer in `run`. Add routes and middlewares to `app` in between."""
        self._program = program
        tls = server_tls(options)
        self._context = tls.context if tls else None
        self.app = web.Application(middlewares=[self._bound, self._explain], client_max_size=program.most_body_bytes)
        self.app.on_response_prepare.append(self._add_headers)
        self.app.router.add_get("/healthz", _probe(program.failures))
        self.app.router.add_get("/readyz", _probe(lambda: [*filter(None, [program.unready()])]))
        self._listener = listen(options)
        self.port: int = self._listener.getsockname()[1]

    def add_post(self, path: str, handler: Handler) -> None:
        """The handler calls `read_body`. Until then a client that expects "100 Continue" is not told to send it."""

        async def leave_waiting(_: web.Request) -> None:
            return None

        self.app.router.add_post(path, handler, expect_handler=leave_waiting)

    async def run(self) -> None:
        """Serve until cancelled."""
        runner = web.AppRunner(self.app, handler_cancellation=True, shutdown_timeout=0.1)
        try:
            await runner.setup()
            assert runner.server
            await serve(self._listener, self._context, runner.server, self._program.most_connections)
        finally:
            self._listener.close()
            await runner.cleanup()

    @web.middleware
    async def _bound(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        connection = _connection(request)
        if request.method != "POST":
            connection.request_arrived()
        response = await handler(request)
        connection.request_arrived()
        if self._program.keep_alive and request.content.at_eof():
            connection.await_next_request()
        else:
            response.force_close()
        return response

    @web.middleware
    async def _explain(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if self._context and not request.secure and request.path not in PROBES:
            return _failure(HTTPStatus.BAD_REQUEST, NEEDS_TLS)
        try:
            return await handler(request)
        except web.HTTPNotFound:
            return _failure(HTTPStatus.NOT_FOUND, f"there is no route {quoted(request.path)}")
        except web.HTTPMethodNotAllowed as error:
            allowed = sorted(error.allowed_methods)
            return _failure(error.status, f"use {allowed[0]}", {"Allow": ", ".join(allowed)})
        except web.HTTPRequestEntityTooLarge as error:
            limit = self._program.most_body_bytes >> 20
            return _failure(error.status, f"the request's body is larger than the limit of {limit} MiB")
        except web.RequestPayloadError:
            return _failure(HTTPStatus.BAD_REQUEST, "the request's body is cut short or wrongly chunked")
        except StatusError as error:
            return _failure(error.status, str(error), error.headers)
        except DocumentError as error:
            return _failure(HTTPStatus.BAD_REQUEST, str(error), line=error.line)
        except InputError as error:
            return _failure(HTTPStatus.BAD_REQUEST, str(error))
        except UnavailableError as error:
            return _failure(HTTPStatus.SERVICE_UNAVAILABLE, str(error))
        except Exception:
            log.exception("cannot answer %s", request.path)
            return _failure(HTTPStatus.INTERNAL_SERVER_ERROR, f"the {self._program.name} failed; its log has the cause")

    async def _add_headers(self, _: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(_HEADERS)
        response.headers.update(self._program.headers)


async def read_body(request: web.Request) -> bytes:
    """The body of a POST. One that is too large is refused before it ends."""
    if (announced := request.content_length or 0) > request.client_max_size:
        raise web.HTTPRequestEntityTooLarge(request.client_max_size, announced)
    if request.headers.get("Expect", "").lower() == "100-continue" and request.transport:
        request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
    body = await request.read()
    _connection(request).request_arrived()
    return body


def _connection(request: web.Request) -> BoundedConnection:
    assert isinstance(request.protocol, BoundedConnection)
    return request.protocol


def _probe(reasons: Callable[[], Sequence[str]]) -> Handler:
    async def answer(_: web.Request) -> web.Response:
        found = reasons()
        text = "".join(f"{printable(line)}\n" for line in found or ["ok"])
        return web.Response(status=HTTPStatus.SERVICE_UNAVAILABLE if found else HTTPStatus.OK, text=text)

    return answer


def _failure(status: int, message: str, headers: Mapping[str, str] | None = None, **more: int) -> web.Response:
    text = message.encode(errors="backslashreplace").decode()  # a query may hold bytes that are no UTF-8
    body = msgspec.json.encode({"message": text, **more})
    return web.Response(status=status, body=body, content_type=JSON, headers=headers)
