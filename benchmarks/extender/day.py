"""One seeded day of jobs with three priorities, some of them pod groups, on simulated GPU nodes.

The day is compressed. This plays the jobs' controller: a job that loses a pod is deleted, and submitted again.
"""

import argparse
import logging
import random
import re
import statistics
import threading
import time
from dataclasses import dataclass, field

from benchmarks.extender import schedulers, simulated
from nodetopo.kube.api import PODS
from nodetopo.kube.login.loading import connect
from nodetopo.kube.watch import Watch
from nodetopo.model.objects.pod_groups import KUEUE_COUNT, KUEUE_LABEL
from nodetopo.model.objects.pod_json import PodJson, to_pod
from nodetopo.model.objects.pods import Pod
from tests.extender import scenarios
from tests.extender.scenarios import GPU
from tests.lab import isolation
from tests.lab.cluster import Cluster
from tests.model.placement import objects
from tests.simulate.running import start_nodes

_PRIORITIES = {"low": 0, "medium": 100, "high": 1000}
_GPUS_A_NODE = 4
_STEP = 0.05
_RESTART = 1  # before a job that has lost a pod is submitted again
_PARTLY = 2  # a group that has had only some of its pods bound for so long is partly placed


@dataclass
class Job:
    name: str
    arrives: float
    lasts: float
    priority: str
    members: int
    cpus: int
    gpus: int
    due: float = 0
    run: int = 0
    is_submitted: bool = False
    started: float | None = None  # when all pods of this run were running
    first_started: float | None = None
    partly_since: float | None = None
    was_partly_placed: bool = False
    is_done: bool = False

    def manifests(self) -> list[dict]:
        limits = {"cpu": self.cpus, "memory": f"{2 * self.cpus}Gi"} | ({GPU: self.gpus} if self.gpus else {})
        pods = [simulated.tolerant(name, limits) for name in self.pod_names()]
        for each in pods:
            each["spec"]["priorityClassName"] = self.priority
            if self.members > 1:
                each["metadata"]["labels"] = {KUEUE_LABEL: f"{self.name}-{self.run}"}
                each["metadata"]["annotations"] = {KUEUE_COUNT: str(self.members)}
        return pods

    def pod_names(self) -> list[str]:
        return [f"{self.name}-{self.run}-{index}" for index in range(self.members)]


@dataclass
class Pods:
    """A watch's sink."""

    by_name: dict[str, Pod | None] = field(default_factory=dict)  # None once it is deleted
    last: dict[str, Pod] = field(default_factory=dict)  # by UID
    ran: set[str] = field(default_factory=set)

    def replace(self, items: dict[str, Pod]) -> None:
        for uid, item in items.items():
            self.update(uid, item)

    def update(self, uid: str, item: Pod | None) -> None:
        if item:
            self.last[uid] = item
            self.ran.update([uid] * (item.phase == "Running"))
        self.by_name[self.last[uid].name] = item


def day(seed: int, seconds: float, nodes: int) -> list[Job]:
    """The jobs ask for about 90% of the CPUs on average, and for more at noon."""
    chance, jobs, asked = random.Random(seed), [], 0.0
    while asked < 0.9 * 63 * nodes * seconds:
        cpus, gpus = chance.choice([(4, 0), (6, 0), (10, 1), (12, 1), (18, 1), (20, 2), (24, 2)])
        priority = chance.choices(list(_PRIORITIES), (6, 3, 1.5))[0]
        members = chance.choices([1, 2, 4], (8, 1, 1))[0]
        arrives, lasts = chance.triangular(0, seconds), chance.uniform(seconds / 24, seconds / 5)
        arrives = chance.choice([arrives, chance.uniform(0, seconds)])
        jobs.append(Job(f"job{len(jobs)}", arrives, lasts, priority, members, cpus, gpus, due=arrives))
        asked += members * cpus * lasts
    return jobs


def advance(lab: Cluster, job: Job, pods: Pods, now: float) -> None:
    if not job.is_submitted:
        if now >= job.due:
            job.is_submitted = True
            for each in job.manifests():
                lab.add(each)
        return
    seen = [pods.by_name[name] for name in job.pod_names() if name in pods.by_name]
    is_broken = any(each is None or each.phase == "Failed" for each in seen)
    job.is_done = not is_broken and job.started is not None and now >= job.started + job.lasts
    if is_broken or job.is_done:
        for name in job.pod_names():
            lab.unless_absent("DELETE", f"{scenarios.PODS}/{name}")
        job.run, job.due, job.is_submitted, job.started, job.partly_since = (
            job.run + 1,
            now + _RESTART,
            False,
            None,
            None,
        )
        return
    if job.started is None and sum(each.phase == "Running" for each in seen) == job.members:
        job.started, job.first_started = now, job.first_started or now
    is_partly = 0 < sum(bool(each.node) for each in seen) < job.members
    job.partly_since = (job.partly_since or now) if is_partly else None
    job.was_partly_placed |= is_partly and now > job.partly_since + _PARTLY


def evictions(lab: Cluster, pods: Pods) -> tuple[int, int]:
    """All of them, and those whose preemptor did not then run on that node. Both schedulers record the same Event."""
    told = lab.get("/api/v1/events?fieldSelector=reason=Preempted")["items"]
    causes = [re.search(r"by pod (\S+) on node (\S+)", each["message"]).groups() for each in told]

    def helped(uid: str, node: str) -> bool:
        job = pods.last[uid].name.rpartition("-")[0]
        return any(
            each.uid in pods.ran and (each.name.rpartition("-")[0], each.node) == (job, node)
            for each in pods.last.values()
        )

    return len(causes), sum(not helped(*each) for each in causes)


def measure(name: str, args: argparse.Namespace) -> float:
    """The mean wait of the jobs of high priority."""
    jobs, pods, used = day(args.seed, args.seconds, args.nodes), Pods(), []
    with Cluster() as lab:
        lab.install_crd()
        api = connect(str(lab.kubeconfig))
        for priority, value in _PRIORITIES.items():
            lab.add(objects.priority_class(priority, value))
        _, agents = start_nodes(lab, [simulated.group("n", args.nodes, gpus=_GPUS_A_NODE // 2)])
        simulated.add_daemons(lab, api)
        if name == "extender":
            extender = simulated.start_warm_extender(lab, agents, *args.flags)
            lab.start_scheduler(podMaxBackoffSeconds=2, **scenarios.extender_config(extender))
        elif name == "scheduler-plugins":
            schedulers.start_scheduler_plugins(lab)
        else:
            lab.start_scheduler()
        watch = Watch(api, PODS, PodJson, to_pod, pods)
        threading.Thread(target=watch.run, daemon=True).start()
        began, end = time.monotonic(), 1.1 * args.seconds
        while (now := time.monotonic() - began) < end:
            for job in (job for job in jobs if not job.is_done):
                advance(lab, job, pods, now)
            used.append(sum(job.members * job.gpus for job in jobs if job.started is not None))
            time.sleep(_STEP)
        evicted, in_vain = evictions(lab, pods)
        watch.stop()
    waits = {
        priority: statistics.mean((job.first_started or end) - job.arrives for job in jobs if job.priority == priority)
        for priority in _PRIORITIES
    }
    rejected = sum(each.phase == "Failed" and each.uid not in pods.ran for each in pods.last.values())
    print(
        f"{name}: {sum(job.is_done for job in jobs)} of {len(jobs)} jobs done, {rejected} pods rejected,",
        f"{evicted} evictions of which {in_vain} did not help,",
        f"{sum(job.was_partly_placed for job in jobs)} of {sum(job.members > 1 for job in jobs)} groups partly placed,",
        f"{statistics.mean(used) / (_GPUS_A_NODE * args.nodes):.0%} of the GPUs in use\n  mean wait, s:",
        ", ".join(f"{priority} {seconds:.2f}" for priority, seconds in waits.items()),
        flush=True,
    )
    return waits["high"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=16)
    parser.add_argument("--seconds", type=float, default=96, help="that the day takes")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--schedulers", nargs="+", default=schedulers.available())
    parser.add_argument("--flags", nargs="*", default=[], help="of the extender")
    args = parser.parse_args()
    isolation.isolate()
    logging.disable()
    waits = {name: measure(name, args) for name in args.schedulers}
    if {"extender", "scheduler-plugins"} <= waits.keys():
        print(
            f"high priority waits {waits['extender'] / waits['scheduler-plugins']:.0%} of the peer's time; wanted: 50%"
        )


if __name__ == "__main__":
    main()
