"""The aggregator on a cluster that is replayed over HTTP: first without agents, then collecting from all of them."""

import argparse
import contextlib
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import requests

from benchmarks.fleet import objects
from benchmarks.fleet.meters import cpu_seconds, peak_mib
from tests.lab.pods import pod
from tests.lab.processes import Server, free_port
from tests.lab.waiting import until


def session() -> requests.Session:
    http = requests.Session()
    http.trust_env = False
    return http


def show(what: str, value: float, unit: str, wanted: str = "") -> None:
    print(f"{what:58} {value:10,.1f} {unit:9} {f'wanted: {wanted}' if wanted else ''}", flush=True)


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


class Run:
    def __init__(self, aggregator: Server, replay: str, nodes: int) -> None:
        self.aggregator, self.replay, self.nodes, self.pid = aggregator, replay, nodes, aggregator.pid
        self.markers = 0

    def tell(self, command: str, **query: object) -> requests.Response:
        return session().post(f"{self.replay}/{command}", params=query)

    def get(self, path: str) -> requests.Response:
        reply = session().get(self.aggregator.url + path)
        reply.raise_for_status()
        return reply

    def cluster(self) -> dict:
        return self.get("/api/v1/cluster").json()

    def watching(self) -> None:
        until(lambda: (told := self.tell("status").json())["watches"] == told["kinds"], "the watches", 300)

    def caught_up(self, every: float) -> None:
        """Wait until an event that is sent now has been counted."""
        self.markers += 1
        self.tell("add_marker", uid=f"marker-{self.markers}")
        until(lambda: self.cluster()["pending"].get("example.com/marker") == self.markers, "an event", 300, every)

    def sync(self) -> None:
        seconds = timed(lambda: self.aggregator.until(lambda: self.aggregator.get("/readyz").ok, "the sync", 300))
        assert self.cluster()["pods"]["bound"] == self.nodes * objects.PODS_PER_NODE
        show("synced", seconds, "s", "30")
        show("  CPU", cpu_seconds(self.pid), "s")
        show("  peak memory", peak_mib(self.pid), "MiB")
        self.watching()

    def relist(self) -> None:
        self.tell("expire")
        show("every kind listed again", timed(self.watching), "s")

    def events(self, count: int) -> None:
        self.tell("prepare", events=count)
        before, requested = cpu_seconds(self.pid), self.cluster()["requested"]
        seconds = timed(lambda: (self.tell("play"), self.caught_up(0.05)))
        assert self.cluster()["requested"] == requested
        show("pod events, each changing the accounts", count / seconds, "a second", "10,000")
        show("  for each CPU second", count / (cpu_seconds(self.pid) - before), "")

    def routes(self) -> None:
        for path, repeats, wanted in (
            ("cluster", 51, "10"),
            (f"nodes/{objects.node_name(0)}", 11, ""),
            ("nodes", 3, ""),
            ("namespaces", 3, ""),
            ("pods?sortBy=used.cpu", 3, ""),
            ("outdated", 3, ""),
        ):
            median = statistics.median(timed(lambda p=path: self.get(f"/api/v1/{p}")) for _ in range(repeats))
            show(f"/api/v1/{path}, median", 1000 * median, "ms", wanted)
        nodes = self.get("/api/v1/nodes")
        show("/api/v1/nodes, size", len(nodes.content) / 1024, "KiB")
        show("  with gzip", int(nodes.headers["Content-Length"]) / 1024, "KiB")

    def metrics(self) -> None:
        series = self.get("/metrics").content.count(b"\nnodetopo_")
        median = statistics.median(timed(lambda: self.get("/metrics")) for _ in range(3))
        show(f"/metrics of {series:,} series, median", 1000 * median, "ms", "2,000")
        probes, events = [], []
        with ThreadPoolExecutor(1) as pool:
            scrapes = pool.submit(lambda: [self.get("/metrics").ok for _ in range(3)])
            while not scrapes.done():
                probes.append(timed(lambda: self.get("/healthz")))
                events.append(timed(lambda: self.caught_up(0.005)))
                time.sleep(0.05)
        assert all(scrapes.result())
        show("  meanwhile, the slowest probe", 1000 * max(probes), "ms")
        show("  meanwhile, the slowest event to show in /api/v1/cluster", 1000 * max(events), "ms")

    def collection(self, seconds: float) -> None:
        covered = timed(lambda: until(lambda: self.cluster()["usage"]["nodes"] == self.nodes, "all agents", 300, 0.5))
        show("every agent read, after the sync", covered, "s")
        cpu, reads = cpu_seconds(self.pid), self.tell("status").json()["reads"]
        time.sleep(seconds)
        show(f"reports read, over {seconds:g} s", (self.tell("status").json()["reads"] - reads) / seconds, "a second")
        show("  CPU", 1000 * (cpu_seconds(self.pid) - cpu) / seconds, "millicores", "under 500")
        cluster = self.cluster()
        assert (cluster["usage"]["nodes"], cluster["topology"]["current"]) == (self.nodes, self.nodes)
        show("  the oldest sample", cluster["usage"]["age"], "s")

    def fit(self) -> None:
        manifest = pod("probe", {"cpu": 8, "memory": "1Gi"})
        url = f"{self.aggregator.url}/api/v1/fit"
        for what, wanted in (("/api/v1/fit", "1,000"), ("  the same question again", "100")):
            show(what, 1000 * timed(lambda: session().post(url, json=manifest).raise_for_status()), "ms", wanted)


@contextlib.contextmanager
def running(replay: str, nodes: int, *flags: str, command: str = "aggregator") -> Iterator[Run]:
    with tempfile.TemporaryDirectory() as directory:
        kubeconfig, port = Path(directory, "kubeconfig"), free_port()
        config = {"current-context": "replay", "clusters": [{"name": "replay", "cluster": {"server": replay}}]}
        config |= {"contexts": [{"name": "replay", "context": {"cluster": "replay", "user": "replay"}}]}
        kubeconfig.write_text(json.dumps(config | {"users": [{"name": "replay", "user": {}}]}))
        words = [sys.executable, "-m", "nodetopo", command, "--kubeconfig", kubeconfig, "--port", port, *flags]
        aggregator = Server(command, words, Path(directory), f"http://127.0.0.1:{port}", session())
        try:
            yield Run(aggregator, replay, nodes)
        finally:
            aggregator.close()


@contextlib.contextmanager
def replayed(nodes: int, *options: str) -> Iterator[str]:
    """The URL of a cluster of that size."""
    command = [sys.executable, "-m", "benchmarks.fleet.replay", str(nodes), *options]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield f"http://127.0.0.1:{int(process.stdout.readline())}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=5000, help=f"of {objects.PODS_PER_NODE} pods each")
    parser.add_argument("--events", type=int, default=100_000)
    parser.add_argument("--seconds", type=float, default=60, help="of collecting usage")
    args = parser.parse_args()
    with replayed(args.nodes) as replay:
        size = statistics.mean(len(objects.pod(0, slot)) for slot in range(objects.PODS_PER_NODE))
        print(f"{args.nodes * objects.PODS_PER_NODE:,} pods of {size:,.0f} bytes on {args.nodes:,} nodes")
        with running(replay, args.nodes) as run:
            run.sync()
            run.relist()
            run.events(args.events)
            run.routes()
            run.metrics()
            show("peak memory, all of that included", peak_mib(run.pid), "MiB", "300")
        print(f"\nWith usage from {args.nodes:,} agents every 30 s")
        with running(replay, args.nodes, f"--agent-url={replay}/agents/{{name}}") as run:
            run.sync()
            run.collection(args.seconds)
            run.routes()
            run.fit()
            run.metrics()
            run.relist()
            show("peak memory, all of that included", peak_mib(run.pid), "MiB", "450")


if __name__ == "__main__":
    main()
