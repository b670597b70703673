"""The aggregator against the stock Python client's Watch, each reading the same pods from the lab's API server."""

import argparse
import json
import statistics
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version

from benchmarks.fleet import objects
from benchmarks.fleet.meters import cpu_seconds, peak_mib
from nodetopo.kube.api import NODES, PODS, Kind
from nodetopo.kube.login.loading import connect
from tests.aggregator.process import get, install
from tests.lab import isolation
from tests.lab.cluster import Cluster
from tests.lab.node import Node
from tests.lab.workloads import run_workload

# It keeps each object, as a program must that tracks a cluster, or else drops it. It prints its CPU seconds and MiB.
_STOCK = """
import itertools, os, sys, time
from kubernetes import client, config, watch
kubeconfig, habit, *counts = sys.argv[1:]
config.load_kube_config(kubeconfig)
api, known = client.CoreV1Api(), {}
for listing, count in zip((api.list_node, api.list_pod_for_all_namespaces), map(int, counts)):
    for event in itertools.islice(watch.Watch().stream(listing, resource_version="0"), count):
        known[event["object"].metadata.uid] = event["object"] if habit == "keep" else None
assert len(known) == sum(map(int, counts))
print(time.process_time(), int(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0]) / 1024, flush=True)
os._exit(0)
"""


def fill(lab: Cluster, nodes: int) -> None:
    api = connect(str(lab.kubeconfig))

    def create(kind: Kind, manifest: dict) -> dict:
        for own in ("uid", "resourceVersion", "managedFields"):
            manifest.get("metadata").pop(own, None)
        path = kind.path(namespace=manifest["metadata"].get("namespace", ""))
        return json.loads(api.request("POST", path, body=objects.encode(manifest)))

    def add_node(index: int) -> None:
        create(NODES, objects.node(index))
        for slot in range(objects.PODS_PER_NODE):
            pod = json.loads(objects.pod(index, slot))
            stored = create(PODS, pod)
            stored["status"] |= pod["status"]
            path = PODS.path(pod["metadata"]["name"], pod["metadata"]["namespace"])
            api.request("PUT", f"{path}/status", body=objects.encode(stored))

    for index in range(objects.NAMESPACES):
        create(Kind("v1", "namespaces"), {"metadata": {"name": f"team-{index}"}})
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(add_node, range(nodes)))


def measure(lab: Cluster, host: Node, nodes: int, pods: int) -> list[float]:
    """The aggregator runs as its Deployment does, with TLS and token checks."""
    aggregator = run_workload(host, lab.get("/apis/apps/v1/namespaces/nodetopo/deployments/nodetopo-aggregator"))
    aggregator.until(lambda: aggregator.get("/readyz").ok, "the aggregator to sync", 120)
    assert get(aggregator, "cluster")["pods"]["bound"] == pods
    aggregator.get("/metrics").raise_for_status()
    pid = aggregator.pid
    ours = cpu_seconds(pid), peak_mib(pid)
    aggregator.stop()
    commands = (
        [sys.executable, "-c", _STOCK, lab.kubeconfig, habit, str(nodes), str(pods)] for habit in ("keep", "drop")
    )
    return [*ours, *(float(word) for command in commands for word in subprocess.check_output(command).split())]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=500, help=f"of {objects.PODS_PER_NODE} pods each")
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    isolation.isolate()
    pods = args.nodes * objects.PODS_PER_NODE
    with Cluster() as lab:
        lab.install_crd()
        install(lab)
        host = lab.add_node("host")
        fill(lab, args.nodes)
        runs = [measure(lab, host, args.nodes + 1, pods) for _ in range(args.repeats)]
    cpu, memory, *peers = map(statistics.median, zip(*runs, strict=True))
    print(f"{pods:,} pods on {args.nodes:,} nodes; medians of {args.repeats} runs")
    print(f"aggregator, from its start to a first /metrics: {cpu:.2f} CPU s, {memory:.0f} MiB at peak (wanted: 60)")
    for habit, (stock, peak) in ("keeping", peers[:2]), ("dropping", peers[2:]):
        cost = f"{stock:.2f} CPU s, {stock / cpu:.1f} times as much, and {peak:.0f} MiB"
        print(f"stock Watch {version('kubernetes')}, {habit} the objects: {cost}")
    print("wanted: 8 times")


if __name__ == "__main__":
    main()
