"""Plans on a large replayed cluster, with the probes and watch events of the same moments; or on real kubelets."""

import argparse
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

from benchmarks.aggregator_scale import Run, replayed, running, session, timed
from benchmarks.fleet.meters import cpu_seconds
from benchmarks.fleet.objects import PODS_PER_NODE, node_name
from tests.lab import isolation
from tests.lab.cluster import Cluster
from tests.lab.pods import pod
from tests.lab.waiting import until
from tests.model.planning.on_kubelets import carry_out
from tests.model.planning.with_controllers import follow_plans

_PLANS_A_CLUSTER, _CLUSTERS_AT_ONCE = 5, 4


def room(*cpus: int) -> tuple[str, dict, dict | None]:
    return "room", {}, pod("wanted", *({"cpu": each, "memory": "1Gi"} for each in cpus))


def replicas(count: int, cpus: int) -> dict:
    spec = {"replicas": count, "template": {"spec": pod("wanted", {"cpu": cpus, "memory": "1Gi"})["spec"]}}
    return {"kind": "Deployment", "metadata": {"name": "wanted"}, "spec": spec}


# Each node has 11 CPUs free in one zone and 32 in the other, and its pinned pods have 2 each.
QUESTIONS = {
    "room, by one move": room(13, 24),
    "room, by three moves": room(17, 20),
    "room, where no move helps": room(36),
    "room, where there is some": room(8),
    "nodes, for 6,000 pods": ("nodes", {"like": node_name(0)}, replicas(6000, 20)),
    "nodes, where none helps": ("nodes", {"like": node_name(0)}, replicas(10, 36)),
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


def follow(seed: int) -> Counter:
    isolation.own_network()
    with Cluster() as lab:
        lab.install_crd()
        return follow_plans(lab, seed, _PLANS_A_CLUSTER)


def with_controllers(plans: int) -> None:
    isolation.isolate()
    counts = Counter()
    with ProcessPoolExecutor(_CLUSTERS_AT_ONCE) as pool:
        for seed, found in enumerate(pool.map(follow, range(plans // _PLANS_A_CLUSTER))):
            counts += found
            print(f"up to seed {seed}, all as planned: {dict(sorted(counts.items()))}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--seeds", type=int, help="instead, carry plans out on so many random clusters")
    parser.add_argument("--follow", type=int, help="instead, follow so many plans with real controllers and kubectl")
    args = parser.parse_args()
    if args.follow:
        with_controllers(args.follow)
    elif args.seeds:
        on_kubelets(range(args.seeds))
    else:
        at_scale(args.nodes)


if __name__ == "__main__":
    main()
