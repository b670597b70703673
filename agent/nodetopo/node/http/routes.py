"""The agent's routes."""

import threading
from collections.abc import Sequence
from email.message import Message
from http import HTTPStatus

import msgspec
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from nodetopo.kube.api import JSON, Api
from nodetopo.model.base.errors import InputError, printable
from nodetopo.model.topology.report import Report
from nodetopo.node.agent import Agent
from nodetopo.node.http.server import ReadOnlyServer, Response
from nodetopo.serving.access import TOKEN_HEADER, Access
from nodetopo.serving.options import REQUEST_SECONDS, ServerOptions

_ALLOWED_SECONDS = 600  # every node asks the API server about each reader this often


class AgentServer:
    def __init__(self, agent: Agent, options: ServerOptions, api: Api | None = None) -> None:
        """Listen at once, and answer after `start`. `api` checks tokens."""
        if options.auth == "kubernetes" and not api:
            raise InputError("checking tokens needs an API server; to serve without one, pass --auth=none")
        self._agent = agent
        self._access = Access(api, allowed_seconds=_ALLOWED_SECONDS) if api and options.auth == "kubernetes" else None
        self._rendering = threading.Lock()
        self._http = ReadOnlyServer(options, self._route)
        self.port = self._http.port
        if self._http.tls and self._http.tls.own_digest:
            agent.publish_certificate(self._http.tls.own_digest)

    def start(self) -> None:
        self._agent.workers.start("HTTP server", self._http.run)

    def stop(self) -> None:
        self._http.stop()

    def _route(self, path: str, headers: Message) -> Response:
        if path == "/healthz":
            return _probe(self._agent.failures())
        if path == "/readyz":
            return _probe(self._agent.problems())
        authorization = str(headers.get(TOKEN_HEADER) or headers.get("Authorization", ""))
        if self._access and (refusal := self._access.check(authorization, path)):
            return _text(refusal.status, [refusal.message])
        if path not in ("/metrics", "/api/v1/node"):
            return _text(HTTPStatus.NOT_FOUND, ["try /api/v1/node, /metrics, /healthz or /readyz"])
        if path == "/api/v1/node" and "no-cache" in str(headers.get("Cache-Control")):
            return self._reply(self._agent.fresh_report())
        # One at a time: each rendering competes with the scanner for the interpreter.
        if not self._rendering.acquire(timeout=REQUEST_SECONDS):
            return _text(HTTPStatus.TOO_MANY_REQUESTS, ["too many requests"])
        try:
            return self._render(path)
        finally:
            self._rendering.release()

    def _render(self, path: str) -> Response:
        if path == "/metrics":
            return Response(HTTPStatus.OK, generate_latest(self._agent.registry), CONTENT_TYPE_PLAIN_0_0_4)
        return self._reply(self._agent.report())

    def _reply(self, report: Report | None) -> Response:
        if report:
            return Response(HTTPStatus.OK, msgspec.json.encode(report), JSON)
        return _text(HTTPStatus.SERVICE_UNAVAILABLE, self._agent.problems())


def _probe(reasons: Sequence[str]) -> Response:
    return _text(HTTPStatus.SERVICE_UNAVAILABLE, reasons) if reasons else _text(HTTPStatus.OK, ["ok"])


def _text(status: HTTPStatus, lines: Sequence[str]) -> Response:
    return Response(status, "".join(f"{printable(line)}\n" for line in lines).encode())
