"""A queue of short pods with mixed DRA claims on real kubelets, by the stock scheduler and with the extender."""

import argparse

from tests.extender import aligning
from tests.extender.scenarios import until_phases
from tests.extender.strategies.room import Scheduling
from tests.lab import isolation
from tests.lab.cluster import Cluster
from tests.model.dra import test_against_scheduler as comparing
from tests.node.observing import metric

_BINDS = 15


def queue(lab: Cluster, args: argparse.Namespace, *, extended: bool) -> None:
    aligning.start_claims(lab)
    nodes = [aligning.add_dra_node(lab, f"n{index}") for index in range(args.nodes)]
    kills = aligning.killing(Scheduling(lab), args.seed, args.kill_every) if extended else None
    if not extended:
        lab.start_scheduler()
    counts = aligning.run_queue(lab, nodes, list(aligning.mixed_claims(args.seed, args.pods)), 900, kills or list)
    print(f"extender, killed {kills.kills} times:" if kills else "stock:", dict(counts), flush=True)


def bind_times(lab: Cluster) -> None:
    """One pod at a time. The scheduler's first pick is always far, so each claim is rewritten."""
    aligning.start_claims(lab)
    aligning.add_dra_node(lab).run(aligning.claiming("resident", 1))
    extender, means = Scheduling(lab).extender, []
    for templates in ((), ("gpu",), ("gpu", "nic")):
        before = metric(extender, "nodetopo_extender_request_duration_seconds_sum", verb="bind") or [0]
        for index in range(_BINDS):
            name = lab.add(aligning.claiming(f"p{len(templates)}-{index}", 4, *templates))["metadata"]["name"]
            until_phases(lab, **{name: "Running"})
            lab.delete_pod(name)
        after = metric(extender, "nodetopo_extender_request_duration_seconds_sum", verb="bind")
        means.append(1000 * (after[0] - before[0]) / _BINDS)
    plain, one, two = means
    print(f"a bind takes {plain:.1f} ms; aligning adds {one - plain:.1f} for one claim and {two - plain:.1f} for two")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["extender", "stock", "binds", "verdicts"])
    parser.add_argument("--pods", type=int, default=200)
    parser.add_argument("--nodes", type=int, default=4)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--kill-every", type=float, default=8, help="seconds, on average")
    parser.add_argument("--clusters", type=int, default=15, help="of 60 random claims each, for the verdicts")
    args = parser.parse_args()
    isolation.isolate()
    for part in args.parts:
        with Cluster() as lab:
            lab.install_crd()
            if part == "binds":
                bind_times(lab)
            elif part == "verdicts":
                lab.restart_apiserver(comparing.NEWER)
                for seed in range(args.clusters):
                    with lab.scope():
                        seen = comparing.compare(
                            lab, seed, comparing.newer_slices, comparing.newer_claim, comparing.NEWER
                        )
                    print(f"seed {seed}: all verdicts agree: {dict(seen)}", flush=True)
            else:
                queue(lab, args, extended=part == "extender")


if __name__ == "__main__":
    main()
