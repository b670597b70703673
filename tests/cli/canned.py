"""An aggregator that gives the answers that a test sets, and builders for them."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

import msgspec

from nodetopo.api import documents
from nodetopo.model.topology.currency import TopologyCounts
from nodetopo.model.topology.hardware import Core, Hardware, NumaZone
from nodetopo.model.topology.inventory import Inventory, ZoneMemory
from nodetopo.model.topology.policies import Policies
from nodetopo.model.topology.report import build_report
from nodetopo.model.topology.snapshot import Options, build_snapshot
from tests.cli.running import run

GI = 1 << 30
PINNING = Policies("single-numa-node", cpu_manager_policy="static", memory_manager_policy="Static")


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        self.server.requests.append((url.path, query := dict(parse_qsl(url.query)), dict(self.headers)))
        answer = self.server.answers.get(url.path.removeprefix("/api/v1/"), (404, documents.Failure("no such thing")))
        answer = answer(query) if callable(answer) else answer
        status, answer, *headers = answer if isinstance(answer, tuple) else (200, answer)
        self.send_response(status)
        for header in (("Location", "/api/v1/elsewhere"), *headers):
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(answer if isinstance(answer, bytes) else msgspec.json.encode(answer))

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.do_GET()

    def log_message(self, *_):
        pass


class Canned(HTTPServer):
    """`answers` has, by route, a document, a status with a document and headers, or a function that gives either."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answers, self.requests = {"cluster": cluster()}, []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def run(self, *words, **terminal):
        return run(*words, "--aggregator", self.url, **terminal)


def cluster(*missing):
    counts = documents.NodeCounts(0, 0, 0), documents.PodCounts(0, 0)
    rest = documents.Coverage(0, None), TopologyCounts(0, 0, 0), [], [*missing], 0, True, "0"
    return documents.Cluster(*counts, *[{}] * 8, *rest)


def node(name, kind=documents.NodeDocument, **fields):
    amounts = {
        "allocatable": {"cpu": 15, "memory": 31 * GI},
        "requested": {},
        "limits": {},
        "estimated": {},
        "used": {},
    }
    usual = {"ready": True, "cordoned": False, "pods": 0, "topology": "current", "zones": [], **amounts}
    return kind(name=name, **{"free": amounts["allocatable"], **usual, **fields})


def pod(name, **fields):
    amounts = {each: {} for each in ("requested", "limits", "used", "peak", "cumulative")}
    usual = {"namespace": "default", "uid": name, "node": "n0", "phase": "Running", "qos": "", "restarts": 0}
    return documents.PodDocument(name=name, **{**usual, **amounts, **fields})


def detail(cores, *holdings, zones=2, devices=(), policies=PINNING, interleaved=False):
    """A node with `cores` in each zone, of two threads each. CPU 0 and 1Gi of the first zone are reserved."""
    count = cores * zones
    homes = [each % zones if interleaved else each // cores for each in range(count)]
    hardware = Hardware(
        tuple(NumaZone(zone, {"memory": 16 * GI}) for zone in range(zones)),
        tuple(Core(zone, zone, (each, each + count)) for each, zone in enumerate(homes)),
    )
    memory = []
    for zone in range(zones * policies.pins_memory):
        size = (16 - (zone == 0)) * GI
        held = sum(block.size // len(block.zones) for each in holdings for block in each.memory if zone in block.zones)
        memory.append(ZoneMemory(zone, {"memory": size}, {"memory": size - held}))
    cpus = tuple(range(1, 2 * count * policies.pins_cpus))
    inventory = Inventory(hardware, policies, cpus, tuple(memory), tuple(devices), holdings)
    report = build_report(build_snapshot("n0", inventory, [], None, Options()), 0)
    copied = ("policies", "hardware", "allocatable_cpus", "memory", "devices", "containers")
    return node(
        "n0",
        documents.NodeDetail,
        labels={},
        zones=[
            documents.ZoneDocument(each.name, each.capacity, each.allocatable, each.available) for each in report.zones
        ],
        **{name: getattr(report, name) for name in copied},
    )
