"""`fit` for pods with affinity, spread and volumes on a replayed cluster, and the aggregator's memory there."""

import argparse
import os
from pathlib import Path
from unittest import mock

from benchmarks.aggregator_scale import Run, replayed, running, session, show, timed
from benchmarks.fleet import objects as fleet
from benchmarks.fleet.meters import peak_mib
from tests.lab.pods import pod
from tests.lab.waiting import until
from tests.model.placement import objects
from tests.model.placement.objects import HOST, ZONE

_NAMESPACE = fleet.namespace_of(0, fleet.WITH_VOLUME[0])
_EVERYWHERE = {"namespaceSelector": {}}
_APART = objects.affinity(apart=[objects.term(app="asked")])
_SPREAD = [objects.spread(ZONE, app="asked"), objects.spread(HOST, app="asked")]
QUESTIONS = {
    "a bare pod": {},
    "anti-affinity to itself": {"affinity": _APART},
    "affinity to a DaemonSet's pods": {"affinity": objects.affinity([objects.term(app="app-0", more=_EVERYWHERE)])},
    "anti-affinity to 99% of all pods": {
        "affinity": objects.affinity(apart=[objects.term(more=_EVERYWHERE, **{"controller-revision-hash": "new"})])
    },
    "spread over zones": {"topologySpreadConstraints": _SPREAD[:1]},
    "spread over zones and nodes": {"topologySpreadConstraints": _SPREAD},
    "a bound volume": {"volumes": objects.uses(fleet.claim_name(0, fleet.WITH_VOLUME[0]))},
    "a new volume": {"volumes": [objects.ephemeral()]},
    "all of these": {"affinity": _APART, "topologySpreadConstraints": _SPREAD[:1], "volumes": [objects.ephemeral()]},
}


def ask(run: Run, manifest: dict) -> None:
    reply = session().post(f"{run.aggregator.url}/api/v1/fit", json=manifest, params={"namespace": _NAMESPACE})
    reply.raise_for_status()


def peak(replay: str, nodes: int) -> float:
    """MiB, after all agents are read and all questions are answered. Each pod's size is new to every node."""
    with running(replay, nodes, f"--agent-url={replay}/agents/{{name}}") as run:
        run.aggregator.until(lambda: run.aggregator.get("/readyz").ok, "the sync", 300)
        until(lambda: run.cluster()["usage"]["nodes"] == nodes, "all agents", 300, 0.5)
        for size, (title, spec) in enumerate(QUESTIONS.items(), 1):
            template = pod("asked", {"cpu": 2 + size, "memory": f"{size}Gi"}, **spec)
            template["metadata"] = {"labels": {"app": "asked"}}
            manifest = objects.manifest("apps/v1", "Deployment", "asked", spec={"replicas": 30, "template": template})
            first, *again = (timed(lambda each=manifest: ask(run, each)) for _ in range(4))
            show(title, 1000 * first, "ms", "1,000")
            show("  again, the median of 3", 1000 * sorted(again)[1], "ms", "100")
        return peak_mib(run.pid)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--against", type=Path, help="another checkout, whose aggregator's memory is compared")
    args = parser.parse_args()
    with replayed(args.nodes) as replay:
        ours = peak(replay, args.nodes)
        show("peak memory", ours, "MiB")
        if args.against:
            print(f"\nThe aggregator of {args.against}")
            with mock.patch.dict(os.environ, PYTHONPATH=str(args.against / "agent")):
                theirs = peak(replay, args.nodes)
            show("peak memory", theirs, "MiB")
            show("ours is larger by", 100 * (ours / theirs - 1), "%", "15")


if __name__ == "__main__":
    main()
