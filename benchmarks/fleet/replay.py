"""A process that plays the API server and every agent of a large cluster. Prints its port once it listens."""

import asyncio
import sys
import time
from collections import Counter, defaultdict

from aiohttp import web

from benchmarks.fleet import objects
from benchmarks.fleet.objects import PODS_PER_NODE, encode
from nodetopo.cluster.agents.fetching import allow_many_connections
from nodetopo.serving.options import ServerOptions
from nodetopo.serving.tls import server_tls
from tests.model.placement import objects as rules

AGENT_PORTS = {"http": 8080, "https": 8443}
_EXPIRED = b'{"type":"ERROR","object":{"code":410,"message":"too old resource version"}}\n'


class Replay:
    def __init__(self, nodes: int, *, dra: bool = False, certificate: str = "") -> None:
        views = [objects.agents_view(index, dra=dra, certificate=certificate) for index in range(nodes)]
        places = [(index, slot) for slot in range(PODS_PER_NODE) for index in range(nodes)]
        self.reports = {objects.node_name(index): report for index, (_, report) in enumerate(views)}
        self.lists = {
            "nodes": [encode(objects.node(index)) for index in range(nodes)],
            "pods": [objects.pod(*place) for place in places],
            "noderesourcetopologies": [topology for topology, _ in views],
            "resourcequotas": [encode(objects.quota(index)) for index in range(objects.NAMESPACES)],
            "daemonsets": [encode(objects.daemon_set(slot)) for slot in range(objects.DAEMON_SETS)],
            "controllerrevisions": [encode(objects.revision(slot)) for slot in range(objects.DAEMON_SETS)],
        }
        volumes = [objects.storage(index, slot) for index in range(nodes) for slot in objects.WITH_VOLUME]
        for position, plural in enumerate(("persistentvolumeclaims", "persistentvolumes", "volumeattachments")):
            self.lists[plural] = [encode(each[position]) for each in volumes]
        others = {
            "namespaces": [rules.namespace(f"team-{index}") for index in range(objects.NAMESPACES)],
            "csinodes": [rules.csi_node(objects.node_name(index), 25, keys=[rules.ZONE]) for index in range(nodes)],
            "csidrivers": [rules.csi_driver()],
            "storageclasses": [rules.storage_class("zonal", default=True)],
        }
        self.lists |= {plural: [encode(objects.stored(each)) for each in items] for plural, items in others.items()}
        if dra:  # every other device is claimed
            held = [(index, number) for index in range(nodes) for number in range(0, 8, 2)]
            self.lists["resourceslices"] = [encode(objects.resource_slice(index)) for index in range(nodes)]
            self.lists["resourceclaims"] = [encode(objects.resource_claim(*each)) for each in held]
        self.nodes, self.reads = nodes, 0
        self.read = defaultdict(Counter)  # by scheme and node
        self.watches: dict[str, web.StreamResponse] = {}
        self.churn: list[bytes] = []
        self.writes: list[list[str]] = []

    async def api(self, request: web.Request) -> web.StreamResponse:
        plural, query = request.path.rpartition("/")[2], request.query
        if plural not in self.lists and plural != "poddisruptionbudgets":
            raise web.HTTPNotFound
        items = [] if "labelSelector" in query else self.lists.get(plural, [])  # the agents' pods
        if "watch" in query:
            response = web.StreamResponse()
            await response.prepare(request)
            if items:
                self.watches[plural] = response
            await asyncio.Event().wait()
        start = int(query.get("continue", 0))
        end = start + int(query["limit"])
        metadata = encode({"resourceVersion": "1", "continue": str(end) if end < len(items) else ""})
        return web.Response(body=b'{"metadata":%s,"items":[%s]}' % (metadata, b",".join(items[start:end])))

    async def agent(self, request: web.Request) -> web.Response:
        self.reads += 1
        self.read[request.scheme][request.match_info["name"]] += 1
        return web.Response(body=self.reports[request.match_info["name"]] % time.time())

    async def status(self, _: web.Request) -> web.Response:
        told = {"watches": len(self.watches), "kinds": len(self.lists), "reads": self.reads}
        return web.json_response(told | {scheme: [len(each), each.total()] for scheme, each in self.read.items()})

    async def expire(self, _: web.Request) -> web.Response:
        ending, self.watches = self.watches, {}
        for watch in ending.values():
            await watch.write(_EXPIRED)
        return web.Response()

    async def prepare(self, request: web.Request) -> web.Response:
        """Pods' lives, in which every event changes the accounts: pending, bound, finished and deleted."""
        self.churn = []
        for life in range(int(request.query["events"]) // 4):
            index = life * 7 % self.nodes
            bound = objects.pod(index, PODS_PER_NODE - 1 - life % 20, 1 + life)
            pending = bound.replace(objects.node_name(index).encode(), b"").replace(b'"Running"', b'"Pending"')
            finished = bound.replace(b'"Running"', b'"Succeeded"')
            steps = (b"ADDED", pending), (b"MODIFIED", bound), (b"MODIFIED", finished), (b"DELETED", finished)
            self.churn += [b'{"type":"%s","object":%s}\n' % step for step in steps]
        return web.Response()

    async def play(self, _: web.Request) -> web.Response:
        """Each event is a chunk of its own, as the API server sends them."""
        for event in self.churn:
            await self.watches["pods"].write(event)
        return web.Response()

    async def send_pods(self, request: web.Request) -> web.Response:
        for pod in await request.json():
            await self.watches["pods"].write(encode({"type": request.query["type"], "object": pod}) + b"\n")
        return web.Response()

    async def take_write(self, request: web.Request) -> web.Response:
        """It is noted, and changes nothing. The answer is a pod with the fields that were written."""
        self.writes.append([request.method, request.path, await request.text()])
        fields = await request.json() if request.path.endswith("/status") else {}
        return web.json_response({"metadata": {"uid": "new"}, "spec": {"containers": [{"name": "app"}]}} | fields)

    async def written(self, _: web.Request) -> web.Response:
        writes, self.writes = self.writes, []
        return web.json_response(writes)

    async def add_marker(self, request: web.Request) -> web.Response:
        containers = [{"name": "app", "resources": {"requests": {"example.com/marker": 1}}}]
        pod = encode({"metadata": {"uid": request.query["uid"]}, "spec": {"containers": containers}})
        await self.watches["pods"].write(b'{"type":"ADDED","object":%s}\n' % pod)
        return web.Response()


async def main(nodes: int, *, dra: bool, tls: bool) -> None:
    """With `tls`, each agent also answers at its node's address on AGENT_PORTS. That is for the lab's namespaces."""
    context, digest = server_tls(ServerOptions(auth="kubernetes")) if tls else (None, "")
    replay, app = Replay(nodes, dra=dra, certificate=digest), web.Application()
    app.router.add_get("/agents/{name}/api/v1/node", replay.agent)
    app.router.add_get("/api{path:.*}", replay.api)
    for method in ("POST", "PATCH", "DELETE"):
        app.router.add_route(method, "/api{path:.*}", replay.take_write)
    controls = replay.status, replay.expire, replay.prepare, replay.play, replay.add_marker
    for control in (*controls, replay.send_pods, replay.written):
        app.router.add_post(f"/{control.__name__}", control)
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start()
    port = runner.addresses[0][1]
    if tls:
        allow_many_connections()
        await web.TCPSite(runner, "0.0.0.0", AGENT_PORTS["http"], backlog=1024).start()
        await web.TCPSite(runner, "0.0.0.0", AGENT_PORTS["https"], backlog=1024, ssl_context=context).start()
    print(port, flush=True)
    await asyncio.to_thread(sys.stdin.read)  # until the benchmark ends, however it does


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1]), dra="dra" in sys.argv[2:], tls="tls" in sys.argv[2:]))
