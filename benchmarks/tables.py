"""How long the commands take, as whole processes, on the answers of a large cluster."""

import argparse
import resource
import statistics
import subprocess
import sys

import msgspec

from nodetopo.api.documents import AgentDocument, Items, PodPage, ZoneDocument
from tests.cli.canned import GI, Canned, detail, node, pod

_PAGE = 5000
_COMMANDS = (
    "describe n0",
    "top nodes",
    "top zones --sort-by cpu-idle",
    "top nodes -o json",
    "top nodes -o yaml",
    "top pods",
    "doctor",
)


def fill(server, nodes, pods):
    supply = {"cpu": 32, "memory": 256 * GI, "hugepages-1Gi": 16 * GI, "nvidia.com/gpu": 4}
    policies = {"topology_manager_policy": "single-numa-node", "agent": AgentDocument(True)}
    listed = []
    for number in range(nodes):
        used = {"cpu": number % 977 / 31, "memory": number * 7919 << 12}
        zones = [ZoneDocument(f"node-{zone}", supply, supply, supply, used, number % 89 / 7) for zone in range(2)]
        listed.append(node(f"node-{number:05}", zones=zones, used=used, requested=used, **policies))
    everyone = [pod(f"pod-{number:06}", requested=supply, used=listed[number % nodes].used) for number in range(pods)]
    pages = {
        str(start or ""): msgspec.json.encode(
            PodPage(everyone[start : start + _PAGE], pods, str(start + _PAGE) if start + _PAGE < pods else "")
        )
        for start in range(0, pods, _PAGE)
    }
    server.answers |= {
        "nodes": msgspec.json.encode(Items(listed)),
        "nodes/n0": detail(64),
        "pods": lambda query: PodPage([], 0) if "state" in query else pages[query.get("continue", "")],
    }


def cpu_seconds(words):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, "-m", "nodetopo", *words], stdout=subprocess.DEVNULL, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--pods", type=int, default=150_000)
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    print(f"{args.nodes:,} nodes of two zones, {args.pods:,} pods; CPU seconds, the median of {args.runs} runs")
    with Canned() as server:
        fill(server, args.nodes, args.pods)
        for command in _COMMANDS:
            runs = [cpu_seconds([*command.split(), "--aggregator", server.url]) for _ in range(args.runs)]
            print(f"{statistics.median(runs):6.2f}  nodetopo {command}", flush=True)


if __name__ == "__main__":
    main()
