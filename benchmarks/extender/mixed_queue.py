"""The mixed queue on four real kubelets: how many jobs each scheduler gets rejected."""

import argparse
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from benchmarks.extender import schedulers
from tests.extender import scenarios
from tests.lab import isolation
from tests.lab.cluster import Cluster


def run_cluster(runs: list[tuple[str, int]], args: argparse.Namespace) -> list[tuple[str, Counter]]:
    results = []
    with Cluster() as lab:
        lab.install_crd()
        nodes = scenarios.add_nodes(lab)
        for name, seed in runs:
            with lab.scope():
                schedulers.start(name, lab, nodes)
                began = time.monotonic()
                ended = scenarios.run_jobs(lab, scenarios.mixed_jobs(seed, args.jobs), args.timeout)
                outcomes = Counter(ended.values())
                print(f"{name}, seed {seed}: {dict(outcomes)} in {time.monotonic() - began:.0f} s", flush=True)
                results.append((name, outcomes))
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--jobs", type=int, default=60)
    parser.add_argument("--clusters", type=int, default=1, help="that run at once, and share the seeds")
    parser.add_argument("--schedulers", nargs="+", choices=schedulers.available(), default=schedulers.available())
    parser.add_argument("--timeout", type=float, default=400, metavar="SECONDS", help="for one queue")
    args = parser.parse_args()
    isolation.isolate()
    runs = [(name, seed) for name in args.schedulers for seed in range(args.seeds)]
    totals = {name: Counter() for name in args.schedulers}
    with ThreadPoolExecutor(args.clusters) as pool:
        shares = [runs[first :: args.clusters] for first in range(args.clusters)]
        for results in pool.map(lambda share: run_cluster(share, args), shares):
            for name, outcomes in results:
                totals[name] += outcomes
    for name, outcomes in totals.items():
        ran, waiting = outcomes["Succeeded"], outcomes["Pending"]
        print(f"{name}: {ran} ran, {outcomes.total() - ran - waiting} were rejected, {waiting} were not done in time")


if __name__ == "__main__":
    main()
