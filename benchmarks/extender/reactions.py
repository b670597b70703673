"""On one real kubelet, for each scheduler: a Deployment that fits no zone, a zone that comes free, and preemption."""

import argparse
import contextlib
import time
from collections import Counter

from benchmarks.extender import schedulers
from tests.extender import scenarios
from tests.extender.scenarios import PODS, phases, pinned
from tests.lab import isolation
from tests.lab.cluster import Cluster
from tests.lab.node import Node
from tests.lab.waiting import until


def deployment(lab: Cluster, node: Node, name: str, seconds: float) -> str:
    for resident in ("a", "b"):
        node.run(pinned(resident, 9))
    schedulers.start(name, lab, [node])
    lab.start_controller_manager(["deployment", "replicaset"])
    lab.add(scenarios.deployment("wide", pinned("wide", 10)))
    time.sleep(seconds)
    if rejected := Counter(phases(lab).values())["Failed"]:
        return f"{rejected} pods were rejected in {seconds:g} s"
    lab.delete(f"{PODS}/a")
    until(lambda: phases(lab).get("a") != "Running", "the zone to come free", every=0.01)
    freed = time.monotonic()
    until(lambda: not lab.get(f"{PODS}?fieldSelector=spec.nodeName=")["items"], "the binding", 400, every=0.01)
    return f"no pod was rejected in {seconds:g} s; bound {time.monotonic() - freed:.2f} s after a zone came free"


def preemption(lab: Cluster, node: Node, name: str, seconds: float) -> str:
    urgent = scenarios.prepare_preemption(lab, node)
    schedulers.start(name, lab, [node])
    lab.add(urgent)
    with contextlib.suppress(TimeoutError):
        until(lambda: phases(lab)["urgent"] != "Pending", "the urgent pod", seconds)
    pods = {each["metadata"]["name"]: each["metadata"] for each in lab.get(PODS)["items"]}
    evicted = sorted(name for name in scenarios.PREEMPTIBLE if name not in pods or "deletionTimestamp" in pods[name])
    return f"the urgent pod is {phases(lab)['urgent']}; evicted: {', '.join(evicted) or 'none'}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--schedulers", nargs="+", choices=schedulers.available(), default=schedulers.available())
    args = parser.parse_args()
    isolation.isolate()
    with Cluster() as lab:
        lab.install_crd()
        for name in args.schedulers:
            for scenario in (deployment, preemption):
                with lab.scope():
                    (node,) = scenarios.add_nodes(lab, ["container"])
                    print(f"{name}, {scenario.__name__}: {scenario(lab, node, name, args.seconds)}", flush=True)


if __name__ == "__main__":
    main()
