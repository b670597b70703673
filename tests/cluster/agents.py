"""Agents that answer as a test tells them to."""

import threading
import time
from collections import defaultdict

import msgspec

from nodetopo.model.objects.nodes import Node
from nodetopo.model.topology.hardware import Core, Hardware, NumaZone
from nodetopo.model.topology.inventory import Holding, Inventory
from nodetopo.model.topology.policies import Policies
from nodetopo.model.topology.report import build_report
from nodetopo.model.topology.snapshot import Options, build_snapshot
from nodetopo.model.usage.amounts import ContainerUsage, PodUsage, Usage, Used
from tests.lab.background import BackgroundServer, QuietHandler

PINNING = Policies("single-numa-node", cpu_manager_policy="static")
HARDWARE = Hardware(
    (NumaZone(0, {"memory": 1 << 35}), NumaZone(1, {"memory": 1 << 35})),
    tuple(Core(cpu // 8, cpu // 8, (cpu,)) for cpu in range(16)),
)


def report(node, used=None, *, held=(), age=0, policies=PINNING, **more):
    """`used` is by pod UID. The pod "u" holds the CPUs `held`."""
    holdings = (Holding("default", "u", "u", "c0", cpus=tuple(held)),) if held else ()
    inventory = Inventory(HARDWARE, policies, tuple(range(16 * policies.pins_cpus)), holdings=holdings)
    pods = tuple(
        PodUsage(uid, "default", uid, each, each, 12.5, (ContainerUsage("c0", each),))
        for uid, each in (used or {}).items()
    )
    usage = Usage(time.time() - age, Used(cpu=9), pods)
    return msgspec.json.encode(
        build_report(build_snapshot(node, inventory, [], Node(node, node, {}, {}), Options()), 0, usage, **more)
    )


class Agents(BackgroundServer):
    """`replies` has each node's body, or a function of the request handler. A node without one hangs."""

    request_queue_size = 512

    def __init__(self, context=None):
        super().__init__(_Handler, context)
        self.template = f"{'https' if context else 'http'}://{{address}}:{self.server_port}/{{name}}"
        self.replies, self.reads, self.authorizations = {}, defaultdict(list), set()
        self.unready = set()  # the nodes whose probe fails
        self.closing = threading.Event()

    def __exit__(self, *_):
        self.closing.set()
        super().__exit__()

    def handle_error(self, *_):
        """The aggregator hangs up on what it refuses."""


class _Handler(QuietHandler):
    def do_GET(self):
        if self.path.endswith("/readyz"):
            return self._probe(self.path.removesuffix("/readyz").strip("/"))
        node = self.path.removesuffix("/api/v1/node").strip("/")
        self.server.reads[node].append(time.monotonic())
        self.server.authorizations.add(self.headers.get("Authorization"))
        reply = self.server.replies.get(node)
        if reply is None:
            self.server.closing.wait()
        elif callable(reply):
            reply(self)
        else:
            self.answer(200, reply)
        return None

    def _probe(self, node):
        if node in self.server.replies:
            self.answer(503 if node in self.server.unready else 200)
        else:
            self.server.closing.wait()

    def answer(self, status, body=b"", **headers):
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
