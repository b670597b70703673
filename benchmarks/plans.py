"""Plans on a large replayed cluster, with the probes and watch events of the same moments; or on real kubelets."""

import argparse
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from benchmarks.aggregator_scale import Run, replayed, running, session, timed
from benchmarks.fleet.meters import cpu_seconds
from benchmarks.fleet.objects import PODS_PER_NODE, node_name
from tests.lab import isolation
from tests.lab.cluster import Cluster
from tests.lab.pods import pod
from tests.lab.waiting import until
from tests.model.planning.on_kubelets import carry_out


def room(*cpus: int) -> tuple[str, dict, dict | None]:
    return "room", {}, pod("wanted", *({"cpu": each, "memory": "1Gi"} for each in cpus))


# Each node has 11 CPUs free in one zone and 32 in the other, and its pinned pods have 2 each.
QUESTIONS = {
    "room, by one move": room(13, 24),
    "room, by three moves": room(17, 20),
    "room, where no move helps": room(36),
    "room, where there is some": room(8),
    "drain of a node": ("drain", {"nodes": node_name(0)}, None),
    "drain of 20 nodes": ("drain", {"nodes": ",".join(map(node_name, range(20)))}, None),
    "policy of a node": ("policy", {"node": node_name(0), "topologyManagerScope": "pod"}, None),
    "policy of a tenth of the nodes": ("policy", {"labelSelector": "pool=pool-0", "topologyManagerScope": "pod"}, None),
}


def ask(run: Run, what: str, plan: str, query: dict, manifest: dict | None) -> None:
    def answer() -> tuple[dict, float]:
        url, started = f"{run.aggregator.url}/api/v1/plan/{plan}", time.perf_counter()
        reply = session().request("POST" if manifest else "GET", url, params=query, json=manifest)
        reply.raise_for_status()
        return reply.json(), time.perf_counter() - started

    probes, events, cpu = [], [], cpu_seconds(run.pid)
    with ThreadPoolExecutor(1) as pool:
        asked = pool.submit(answer)
        while not (probes and asked.done()):
            probes.append(timed(lambda: run.get("/healthz")))
            events.append(timed(lambda: run.caught_up(0.01)))
            time.sleep(0.1)
    document, seconds = asked.result()
    times = f"{seconds:6.2f} {cpu_seconds(run.pid) - cpu:6.2f} {1000 * max(probes):9.0f} {1000 * max(events):9.0f}"
    more = {name: document[name] for name in ("fewest", "largest") if document.get(name)}
    print(f"{what:31} {times}  {document['message']} {more or ''}", flush=True)


def at_scale(nodes: int) -> None:
    with replayed(nodes) as replay, running(replay, nodes, f"--agent-url={replay}/agents/{{name}}") as run:
        run.sync()
        until(lambda: run.cluster()["usage"]["nodes"] == nodes, "all agents", 300, 0.5)
        print(f"{nodes * PODS_PER_NODE:,} pods on {nodes:,} nodes; the slowest probe and event are of the same moments")
        print(f"{'plan':31} {'s':>6} {'CPU s':>6} {'probe ms':>9} {'event ms':>9}  answer")
        for what, question in QUESTIONS.items():
            ask(run, what, *question)


def on_kubelets(seeds: range) -> None:
    isolation.isolate()
    counts = Counter()
    with Cluster() as lab:
        lab.install_crd()
        for seed in seeds:
            with lab.scope():
                counts += carry_out(lab, seed)
            print(f"up to seed {seed}, all as planned: {dict(counts)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--seeds", type=int, help="instead, carry plans out on so many random clusters")
    args = parser.parse_args()
    if args.seeds:
        on_kubelets(range(args.seeds))
    else:
        at_scale(args.nodes)


if __name__ == "__main__":
    main()
