"""The three ways to schedule that the benchmarks compare."""

from tests.extender.scenarios import extender_config, start_extender
from tests.lab import peers
from tests.lab.cluster import Cluster
from tests.lab.node import Node
from tests.lab.pods import pod

_PLUGIN = "NodeResourceTopologyMatch"
_PROFILE = {
    "schedulerName": "default-scheduler",
    "plugins": {point: {"enabled": [{"name": _PLUGIN}]} for point in ("filter", "reserve", "score")},
    "pluginConfig": [{"name": _PLUGIN, "args": {"cacheResyncPeriodSeconds": 1}}],
}


def available() -> list[str]:
    return ["stock", *(["scheduler-plugins"] if peers.find("kube-scheduler") else []), "extender"]


def start(name: str, lab: Cluster, nodes: list[Node]) -> None:
    if name == "scheduler-plugins":  # tuned as docs/scheduler.md says
        for node in nodes:
            node.run(pod(f"agent-{node.name}", {}))  # in the DaemonSet's place: it never resyncs an empty node
        retries, program = "--pod-max-in-unschedulable-pods-duration=1s", peers.find("kube-scheduler")
        lab.start_scheduler(retries, program=program, profiles=[_PROFILE], podMaxBackoffSeconds=1)
    else:
        lab.start_scheduler(**(extender_config(start_extender(lab)) if name == "extender" else {}))
