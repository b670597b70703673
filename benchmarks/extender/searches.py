"""The strategies' searches on a large cluster that is replayed over HTTP, and the filter's time meanwhile.

The cluster takes the extender's writes, and never changes. So each case ends with the first condition that it sets.
"""

import argparse
import json
import re
import statistics
import time
from typing import NamedTuple

from benchmarks.aggregator_scale import Run, replayed, running, session, timed
from benchmarks.extender.simulated import await_reports, offer
from benchmarks.fleet import objects
from nodetopo.kube.times import timestamp
from nodetopo.model.objects.pod_groups import KUEUE_COUNT, KUEUE_LABEL
from nodetopo.model.objects.room_conditions import Strategy

_FLAGS = "--scheduler-name=default-scheduler", "--consolidate-after=1m", "--autoscaler=cluster-autoscaler"
_SPLIT = (16, 20)  # CPUs of two containers. A node has room for them, but its zones have 11 and 32


class Case(NamedTuple):
    strategy: Strategy
    cpus: tuple[int, ...]
    priority: int = 0
    members: int = 1
    waited: float = 0


CASES = {
    "Preemption": Case(Strategy.PREEMPTION, _SPLIT, priority=10),
    "Preemption, where no victims help": Case(Strategy.PREEMPTION, (34,), priority=10),
    "A group of 64 that fits": Case(Strategy.POD_GROUP, (12,), members=64),
    "A group of 8 that preempts": Case(Strategy.POD_GROUP, (17, 20), priority=10, members=8),
    "A group of 8 without room": Case(Strategy.POD_GROUP, (18, 19), members=8),
    "Consolidation": Case(Strategy.CONSOLIDATION, (14, 22), waited=120),
    "A node to add": Case(Strategy.AUTOSCALING, (15, 21), waited=10),
}


def waiting_pods(number: int, case: Case) -> list[dict]:
    amounts = [{"cpu": str(cpus), "memory": "1Gi"} for cpus in case.cpus]
    containers = [{"name": f"c{n}", "resources": {"requests": each, "limits": each}} for n, each in enumerate(amounts)]
    spec = {"schedulerName": "default-scheduler", "priority": case.priority, "containers": containers}
    since = timestamp(time.time() - case.waited)
    refused = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "lastTransitionTime": since}
    metadata = {"namespace": "team-0", "resourceVersion": "1", "creationTimestamp": since}
    if case.members > 1:
        metadata |= {"labels": {KUEUE_LABEL: f"group-{number}"}, "annotations": {KUEUE_COUNT: str(case.members)}}
    names = (f"case-{number}-{index}" for index in range(case.members))
    status = {"phase": "Pending", "conditions": [refused]}
    return [{"metadata": metadata | {"name": name, "uid": name}, "spec": spec, "status": status} for name in names]


def searches(run: Run, strategy: Strategy) -> list[float]:
    """Their number so far, and their seconds."""
    text = run.get("/metrics").text
    found = (re.search(rf'seconds_{part}{{strategy="{strategy}"}} (\S+)', text) for part in ("count", "sum"))
    return [float(each[1]) if each else 0 for each in found]


def outcome(run: Run, strategy: Strategy) -> str:
    for _, path, body in run.tell("written").json():
        written = json.loads(body or "{}")
        for condition in written.get("status", {}).get("conditions", ()):
            if condition["type"].endswith(strategy) and condition.get("reason") not in (None, "NotYet"):
                return condition["reason"]
        if strategy is Strategy.POD_GROUP and "woken" in body and "/case-" in path:
            return "Admitted"
    return ""


def measure(run: Run, names: list[str], number: int, title: str) -> None:
    case, http = CASES[title], session()
    pods, other = waiting_pods(number, case), json.dumps(offer(names, 4))

    def call(body: str) -> None:
        http.post(f"{run.aggregator.url}/filter", data=body).raise_for_status()

    call(other)
    before, filters, deadline = searches(run, case.strategy), [], time.monotonic() + 30
    http.post(f"{run.replay}/send_pods?type=ADDED", json=pods)
    for pod in pods:
        call(json.dumps({"Pod": pod, "NodeNames": names}))
    while not (reason := outcome(run, case.strategy)) and time.monotonic() < deadline:
        filters += [timed(lambda: call(other)), timed(lambda: call(other))]
        time.sleep(0.05)
    count, seconds = (after - earlier for after, earlier in zip(searches(run, case.strategy), before, strict=True))
    print(
        f"{title}: {reason or 'no result'} after {count:.0f} searches, of {seconds:.2f} s in all. A filter meanwhile:",
        f"median {1000 * statistics.median(filters or [0]):.0f} ms, most {1000 * max(filters, default=0):.0f} ms",
        flush=True,
    )
    http.post(f"{run.replay}/send_pods?type=DELETED", json=pods)
    time.sleep(2)
    run.tell("written")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=5000, help=f"of {objects.PODS_PER_NODE} pods each")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    args = parser.parse_args()
    names = [objects.node_name(index) for index in range(args.nodes)]
    with (
        replayed(args.nodes) as replay,
        running(replay, args.nodes, f"--agent-url={replay}/agents/{{name}}", *_FLAGS, command="extender") as run,
    ):
        run.aggregator.until(lambda: run.aggregator.get("/readyz").ok, "the first sync", 900)
        await_reports(run.aggregator, names)
        for number, title in enumerate(args.cases):
            measure(run, names, number, title)


if __name__ == "__main__":
    main()
