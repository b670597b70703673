"""One simulator with a thousand nodes on the lab's API server, watched over by the real node lifecycle controller."""

import argparse
import json
import logging
import re
import statistics
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import requests
import yaml

from benchmarks.fleet.meters import cpu_seconds, peak_mib
from nodetopo.kube.api import NODES, PODS, TOPOLOGIES
from nodetopo.kube.login.loading import connect
from nodetopo.kube.watch import Store, Watch
from nodetopo.model.objects.nodes import NodeJson, to_node
from nodetopo.model.objects.pod_json import PodJson, to_pod
from tests.lab import isolation
from tests.lab.cluster import ROOT, Cluster
from tests.lab.pods import pod
from tests.lab.processes import Process
from tests.lab.waiting import until

_PATIENCE = 900


class Observer:
    """When each pod was first seen running, and which nodes were ever not Ready."""

    def __init__(self, api) -> None:
        self.started: dict[str, float] = {}
        self.unready: set[str] = set()
        self._nodes = Store(lambda: self.unready.update(n.name for n in self._nodes.items.values() if not n.ready))
        for watch in (Watch(api, NODES, NodeJson, to_node, self._nodes), Watch(api, PODS, PodJson, to_pod, self)):
            threading.Thread(target=watch.run, daemon=True).start()

    def replace(self, items: dict) -> None:
        for uid, item in items.items():
            self.update(uid, item)

    def update(self, _uid: str, item) -> None:
        if item and item.phase == "Running":
            self.started.setdefault(item.name, time.monotonic())


class Phase:
    """Prints the wall time, and the simulator's CPU time, of a `with` block."""

    def __init__(self, simulator: Process, title: str) -> None:
        self._pid, self._title = simulator.pid, title

    def __enter__(self) -> None:
        self._wall, self._cpu = time.monotonic(), cpu_seconds(self._pid)

    def __exit__(self, *_: object) -> None:
        wall, cpu = time.monotonic() - self._wall, cpu_seconds(self._pid) - self._cpu
        print(f"{self._title}: {wall:.1f} s, {cpu:.1f} CPU s ({cpu / wall:.2f} cores)", flush=True)


def start(lab: Cluster, nodes: int) -> Process:
    """The example's GPU nodes and its usage, which is drawn at random for each container."""
    described, usage = yaml.safe_load_all((ROOT / "examples/simulated-nodes.yaml").read_text())
    file = lab.dir / "nodes.yaml"
    file.write_text(yaml.safe_dump_all([{"nodes": [described["nodes"][0] | {"name": "n", "count": nodes}]}, usage]))
    return lab.spawn("simulate", [sys.executable, "-m", "nodetopo", "simulate", file, "--kubeconfig", lab.kubeconfig])


def measure(lab: Cluster, nodes: int, pods_per_node: int, quiet: float) -> None:
    api = connect(str(lab.kubeconfig))
    observer, simulator, pods = Observer(api), start(lab, nodes), nodes * pods_per_node

    def bind(name: str, node: int) -> None:
        manifest = pod(name, {"cpu": 2, "memory": "4Gi"}, nodeName=f"n-{node % nodes}")
        api.request("POST", PODS.path(namespace="default"), body=json.dumps(manifest).encode())

    def latency(index: int) -> float:
        began = time.monotonic()
        bind(f"single-{index}", index)
        return until(lambda: observer.started.get(f"single-{index}"), "a pod", every=0.005) - began

    with Phase(simulator, f"{nodes:,} nodes Ready and published"):
        url = simulator.until(lambda: re.search(r"--agent-url '(.*)'", simulator.log), "the nodes", _PATIENCE)[1]
    with Phase(simulator, "idle without pods"):
        time.sleep(quiet)
    with Phase(simulator, f"{pods:,} pods created and running"), ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda index: bind(f"p{index}", index), range(pods)))
        simulator.until(lambda: len(observer.started) == pods, "the pods", _PATIENCE)
    with Phase(simulator, "idle with their usage varying"):
        time.sleep(quiet)
    waits = [1000 * latency(index) for index in range(min(nodes, 50))]
    print(f"one more pod, from creation to Running: median {statistics.median(waits):.0f} ms, at most {max(waits):.0f}")
    with Phase(simulator, "every report read"), requests.Session() as http:
        http.trust_env = False
        reports = [http.get(url.format(name=f"n-{node}") + "/api/v1/node", timeout=60).json() for node in range(nodes)]
    assert sum(len(report["containers"]) for report in reports) == pods + len(waits)
    print(f"peak memory: {peak_mib(simulator.pid):.0f} MiB; nodes that were ever not Ready: {len(observer.unready)}")

    began = time.monotonic()
    simulator.terminate()
    assert simulator.wait(_PATIENCE) == 0, simulator.tail()
    left = sum(len(lab.get(kind.path())["items"]) for kind in (NODES, TOPOLOGIES))
    print(f"exit: {time.monotonic() - began:.1f} s, leaving {left} nodes and objects")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=1000)
    parser.add_argument("--pods-per-node", type=int, default=5, choices=range(1, 30), metavar="N")
    parser.add_argument("--quiet", type=float, default=30, metavar="SECONDS", help="for each of the two idle phases")
    args = parser.parse_args()
    isolation.isolate()
    logging.disable()  # the observer's watches would complain of the API server's end
    with Cluster() as lab:
        lab.install_crd()
        lab.start_controller_manager("nodelifecycle")
        measure(lab, args.nodes, args.pods_per_node, args.quiet)


if __name__ == "__main__":
    main()
