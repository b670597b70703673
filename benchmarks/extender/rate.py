"""Pinned pods bound each second on simulated nodes, by the stock scheduler alone and with the extender.

The pods exist before the scheduler starts, and each run has a cluster of its own.
"""

import argparse
import logging
import random
import time

from benchmarks.extender import simulated
from benchmarks.fleet.meters import cpu_seconds
from nodetopo.kube.login.loading import connect
from tests.extender.scenarios import extender_config
from tests.lab import isolation
from tests.lab.cluster import Cluster
from tests.simulate.running import start_nodes


def measure(args: argparse.Namespace, *, extended: bool) -> tuple[float, float]:
    """Pods each second, from the first binding to the last, and to the last pod's start."""
    chance = random.Random(1)
    sizes = [chance.choice([2, 4, 8, 12]) for _ in range(args.pods)]
    pods = [simulated.tolerant(f"p{index}", {"cpu": cpus, "memory": f"{cpus}Gi"}) for index, cpus in enumerate(sizes)]
    with Cluster() as lab:
        lab.install_crd()
        api = connect(str(lab.kubeconfig))
        simulator, agents = start_nodes(lab, [simulated.group("n", args.nodes)])
        simulated.create(api, pods)
        bindings, programs = simulated.Bindings(api), {"API server": lab.apiserver, "simulator": simulator}
        connection = {"kubeconfig": str(lab.kubeconfig), "qps": args.qps, "burst": args.qps}
        config = {"percentageOfNodesToScore": args.percentage, "clientConnection": connection}
        if extended:
            programs["extender"] = simulated.start_warm_extender(lab, agents)
            config |= extender_config(programs["extender"])
        before = {name: cpu_seconds(each.pid) for name, each in programs.items()}
        programs["scheduler"] = scheduler = lab.start_scheduler(**config)
        scheduler.until(lambda: len(bindings.times) == args.pods, "the bindings", simulated.TIMEOUT)
        scheduler.until(lambda: not bindings.count("Pending"), "the kubelets", simulated.TIMEOUT)
        first, last = min(bindings.times.values()), max(bindings.times.values())
        bound, started = args.pods / (last - first), args.pods / (time.monotonic() - first)
        spent = {name: cpu_seconds(each.pid) - before.get(name, 0) for name, each in programs.items()}
        costs = ", ".join(f"{name} {1000 * seconds / args.pods:.1f}" for name, seconds in spent.items())
        name, rejected = "extender" if extended else "stock", bindings.count("Failed")
        print(f"{name}: {bound:.1f} pods/s bound, {started:.1f} pods/s started, {rejected} rejected")
        print(f"  CPU ms for each pod: {costs}", flush=True)
        if extended:
            lines = programs["extender"].get("/metrics").text.splitlines()
            print(*(f"  {line}" for line in lines if line.startswith("nodetopo_extender_bindings_total")), sep="\n")
        bindings.watch.stop()
    return bound, started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=1000)
    parser.add_argument("--pods", type=int, default=2000)
    parser.add_argument("--percentage", type=int, default=0, help="percentageOfNodesToScore; 0 is the scheduler's own")
    parser.add_argument("--qps", type=int, default=500, help="the scheduler's limit, whose default is 50")
    args = parser.parse_args()
    isolation.isolate()
    logging.disable()  # the watch would complain of the API server's end
    extended, stock = (measure(args, extended=each) for each in (True, False))
    bound, started = (ours / theirs for ours, theirs in zip(extended, stock, strict=True))
    print(f"of the stock scheduler's rate: {bound:.0%} bound, {started:.0%} started; wanted: 50%, toward 90%")


if __name__ == "__main__":
    main()
