"""The three ways to schedule that the benchmarks compare."""

from tests.extender.scenarios import start_scheduling
from tests.lab import peers
from tests.lab.cluster import Cluster
from tests.lab.node import Node
from tests.lab.pods import pod
from tests.lab.processes import Server

_PLUGIN = "NodeResourceTopologyMatch"
_PROFILE = {
    "schedulerName": "default-scheduler",
    "plugins": {point: {"enabled": [{"name": _PLUGIN}]} for point in ("filter", "reserve", "score")},
    "pluginConfig": [{"name": _PLUGIN, "args": {"cacheResyncPeriodSeconds": 1}}],
}


def available() -> list[str]:
    return ["stock", *(["scheduler-plugins"] if peers.find("kube-scheduler") else []), "extender"]


def start(name: str, lab: Cluster, nodes: list[Node]) -> Server | None:
    """Returns the extender, if there is one."""
    for node in nodes:  # in the place of the DaemonSet's pod. scheduler-plugins never resyncs an empty node
        node.run(pod(f"agent-{node.name}", {}, priorityClassName="system-node-critical"))
    if name == "extender":
        return start_scheduling(lab, podMaxBackoffSeconds=2)  # as in the chart
    if name == "scheduler-plugins":
        start_scheduler_plugins(lab)
    else:
        lab.start_scheduler()
    return None


def start_scheduler_plugins(lab: Cluster, **config: object) -> Server:
    """Tuned as the manual says."""
    retries, program = "--pod-max-in-unschedulable-pods-duration=1s", peers.find("kube-scheduler")
    return lab.start_scheduler(retries, program=program, profiles=[_PROFILE], **{"podMaxBackoffSeconds": 1} | config)
