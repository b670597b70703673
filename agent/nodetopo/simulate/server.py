"""One port for all simulated nodes: under /nodes/NAME, the agent's report and the kubelet's two forms of usage."""

import asyncio
import socket
from collections.abc import Awaitable, Callable

import msgspec
from aiohttp import web

from nodetopo.aggregator.exposition import CONTENT_TYPE
from nodetopo.kube.api import JSON
from nodetopo.kube.credentials import host_port
from nodetopo.model.topology.report import Report
from nodetopo.simulate.simulator import Simulator

_Handler = Callable[[web.Request], Awaitable[web.Response]]


class NodeServer:
    def __init__(self, listener: socket.socket, simulator: Simulator, report: Callable[[str], Report | None]) -> None:
        self._listener, self._simulator, self._report = listener, simulator, report

    @property
    def agent_url(self) -> str:
        """The template for the aggregator's --agent-url."""
        return f"{http_url(*self._listener.getsockname()[:2])}/nodes/{{name}}"

    def run(self) -> None:
        """Serve for the life of the process."""
        asyncio.run(self._serve())

    async def _serve(self) -> None:
        simulator, app = self._simulator, web.Application()
        app.router.add_get("/healthz", _probe(lambda: list(simulator.workers.crashes)))
        app.router.add_get("/readyz", _probe(simulator.problems))
        app.router.add_get("/nodes/{name}/api/v1/node", self._of_node(self._encode_report, JSON))
        app.router.add_get("/nodes/{name}/stats/summary", self._of_node(simulator.usage.summary, JSON))
        app.router.add_get(
            "/nodes/{name}/metrics/resource", self._of_node(simulator.usage.resource_metrics, CONTENT_TYPE)
        )
        runner = web.AppRunner(app, access_log=None)
        await runner.setup()
        await web.SockSite(runner, self._listener).start()
        await asyncio.Event().wait()

    def _of_node(self, render: Callable[[str], bytes], content_type: str) -> _Handler:
        async def handle(request: web.Request) -> web.Response:
            name = request.match_info["name"]
            if name not in self._simulator.states:
                raise web.HTTPNotFound(text="no such simulated node\n")
            return web.Response(body=render(name), headers={"Content-Type": content_type})

        return handle

    def _encode_report(self, name: str) -> bytes:
        if not (report := self._report(name)):
            raise web.HTTPServiceUnavailable(text="the node is not set up yet\n")
        return msgspec.json.encode(report)


def http_url(host: str, port: int) -> str:
    """At which this machine reaches a server that listens there."""
    host = "127.0.0.1" if host in ("", "0.0.0.0", "::") else host
    return f"http://{host_port(host, port)}"


def _probe(problems: Callable[[], list[str]]) -> _Handler:
    async def handle(_: web.Request) -> web.Response:
        found = problems()
        return web.Response(status=503 if found else 200, text="\n".join(found or ["ok"]) + "\n")

    return handle
