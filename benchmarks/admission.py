"""The admission model: agreement with real kubelets on seeded random pods, and its speed on many zones.

Agreement covers the verdict, the reason, each container's CPU ids, memory blocks and devices' zones, and every zone's
free memory and group afterwards. In three places the kubelet walks a Go map, and any result that the model lists as
possible agrees: its pick among equal devices, which of several short resources it names, and the order in which it
returns overlapping memory. Under distribute-cpus-across-numa and prefer-align-cpus-by-uncorecache, CPUs are compared by
zone and not by id. Each kubelet is then restarted with another policy and scope, to compare which pods it rejects.
"""

import argparse
import json
import statistics
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from random import Random

from nodetopo.model.admission import outcomes, release
from nodetopo.model.objects.pod_json import decode_pod
from tests.lab import isolation
from tests.lab.cluster import Cluster
from tests.model.admission.differential import Agreement, Comparison, start_node
from tests.model.admission.randomized import SETTINGS, random_pod, random_setup

ZONES = (2, 4, 2, 3, 4, 1, 4)  # a length that is prime to that of SETTINGS


def agreement(admissions: int, seed: int, kubelets: int, per_node: int, chooser_share: float) -> bool:
    starting = threading.Lock()

    def play(index: int) -> Agreement:
        random = Random(f"{seed}/{index}")
        setup = random_setup(random, index, ZONES[index % len(ZONES)], chooser_share)
        with starting:
            node = start_node(lab, f"n{index}", setup)
        try:
            comparison = Comparison(node, setup)
            result = comparison.play(random, min(per_node, admissions - index * per_node))
            scope, policy = random.choice(SETTINGS)
            return result if result.disagreements else comparison.restart(policy, scope)
        finally:
            node.stop()

    with Cluster() as lab, ThreadPoolExecutor(kubelets) as pool:
        results = list(pool.map(play, range(-(-admissions // per_node))))
    disagreements = [each for result in results for each in result.disagreements]
    for each in disagreements:
        print(f"DISAGREEMENT\n{each}\n")
    for what, count in sorted(sum((result.counts for result in results), Counter()).items()):
        print(f"{count:6} {what}")
    print(f"{len(disagreements):6} disagreements, on {len(results)} kubelets")
    return not disagreements


def speed(seed: int) -> None:
    print("\nzones  policy             pods  admitted  unknown  median ms  p99 ms  worst ms")
    for zones in (2, 8, 16, 32, 64):
        for policy in range(4):
            times, verdicts = [], Counter()
            for index in range(policy, 2 * len(SETTINGS), 4):
                random = Random(f"{seed}/{zones}/{index}")
                setup = random_setup(random, index, zones)
                inventory = setup.inventory()
                for number in range(max(100, 4 * zones)):
                    pod = decode_pod(json.dumps(random_pod(random, f"p{number}", setup.machine)).encode())
                    started = time.process_time()
                    verdict = next(outcomes(inventory, pod))
                    times.append(1000 * (time.process_time() - started))
                    verdicts[verdict.admitted] += 1
                    inventory = verdict.inventory
                    if inventory.holdings and random.random() < 0.3:
                        inventory = release(inventory, random.choice(inventory.holdings).uid)
            print(
                f"{zones:5}  {SETTINGS[policy][1]:17} {len(times):5} {verdicts[True]:9} {verdicts[None]:8}"
                f" {statistics.median(times):10.2f} {statistics.quantiles(times, n=100)[-1]:7.1f} {max(times):9.1f}"
            )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--admissions", type=int, default=1000, help="against real kubelets; 0 for none")
    parser.add_argument("--kubelets", type=int, default=6, help="how many run at once")
    parser.add_argument(
        "--per-node", type=int, default=25, help="admissions before a kubelet restarts with a new policy"
    )
    parser.add_argument(
        "--choosers", type=float, default=0.15, help="the share of nodes with an option that picks CPUs"
    )
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--no-speed", action="store_true")
    args = parser.parse_args()
    agreed = True
    if args.admissions:
        isolation.isolate()
        agreed = agreement(args.admissions, args.seed, args.kubelets, args.per_node, args.choosers)
    if not args.no_speed:
        speed(args.seed)
    return 0 if agreed else 1


if __name__ == "__main__":
    sys.exit(main())
