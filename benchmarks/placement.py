"""`fit` beside the real API server and scheduler, on random pods with volumes, affinity, spread, quotas and classes."""

import argparse
from collections import Counter

from tests.lab import isolation
from tests.lab.cluster import Cluster
from tests.model.placement.against_scheduler import compare_pods


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clusters", type=int, default=10)
    parser.add_argument("--pods", type=int, default=100, help="in each cluster")
    parser.add_argument("--first-seed", type=int, default=100)
    args = parser.parse_args()
    isolation.isolate()
    counts = Counter()
    for seed in range(args.first_seed, args.first_seed + args.clusters):
        with Cluster() as lab:
            counts += compare_pods(lab, seed, args.pods)
        print(f"up to seed {seed}, no verdict differs or is unknown: {dict(counts.most_common())}", flush=True)


if __name__ == "__main__":
    main()
