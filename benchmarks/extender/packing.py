"""How many pods fit on simulated nodes, with the extender's filter alone and with its scores too.

Random pods arrive until they ask for all of the cluster's CPUs. None ends.
"""

import argparse
import logging
import random
import time
from collections import Counter
from collections.abc import Iterator

from benchmarks.extender import simulated
from nodetopo.kube.login.loading import connect
from tests.extender.scenarios import GPU, extender_config
from tests.lab import isolation
from tests.lab.cluster import Cluster
from tests.simulate.running import start_nodes

_QUIET_SECONDS = 5


def arrivals(seed: int, cpus: int) -> Iterator[dict]:
    chance = random.Random(seed)
    while cpus > 0:
        gpus = chance.choice([0, 0, 0, 0, 0, 0, 1, 1, 2])
        size = 12 * gpus or chance.choice([2, 4, 6, 8, 12, 16, 24, 30])
        yield simulated.tolerant(f"p{cpus}", {"cpu": size, "memory": f"{2 * size}Gi"} | ({GPU: gpus} if gpus else {}))
        cpus -= size


def measure(lab: Cluster, nodes: int, pods: list[dict], *, scored: bool) -> Counter:
    with lab.scope():
        groups = [simulated.group("gpu", nodes // 2, gpus=2), simulated.group("cpu", nodes - nodes // 2)]
        extender = simulated.start_warm_extender(lab, start_nodes(lab, groups)[1])
        lab.start_scheduler(**extender_config(extender, **({} if scored else {"prioritizeVerb": ""})))
        api = connect(str(lab.kubeconfig))
        bindings = simulated.Bindings(api)
        simulated.create(api, pods, threads=1)
        extender.until(
            lambda: bindings.times and time.monotonic() - max(bindings.times.values()) > _QUIET_SECONDS,
            "the last binding",
            simulated.TIMEOUT,
        )
        bindings.watch.stop()
        assert bindings.count("Running") == len(bindings.pods), "a pod was rejected"
        return sum((Counter(each.demand.requested, pods=1) for each in bindings.pods.values()), Counter())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=60, help="half of them with four GPUs")
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    isolation.isolate()
    logging.disable()
    queues = [list(arrivals(seed, 63 * args.nodes)) for seed in range(args.seeds)]
    with Cluster() as lab:
        lab.install_crd()
        for scored in (False, True):
            placed = sum((measure(lab, args.nodes, pods, scored=scored) for pods in queues), Counter())
            print(
                f"{'with' if scored else 'without'} scores: {placed['pods']} of {sum(map(len, queues))} pods fit,",
                f"holding {placed['cpu'] // 1000} CPUs and {placed[GPU]} GPUs",
                flush=True,
            )


if __name__ == "__main__":
    main()
