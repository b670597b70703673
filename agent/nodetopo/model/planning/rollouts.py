"""A Deployment's rolling update that stalls, because its surge pod fits nowhere beside the old pods."""

from nodetopo.model.placement.cluster_pod import ClusterPod
from nodetopo.model.placement.judge import Judge
from nodetopo.model.placement.request import PodRequest
from nodetopo.model.placement.snapshot import ClusterSnapshot

_MOST_ORDERS = 20


def passes_with_one_unavailable(surge: ClusterPod, snapshot: ClusterSnapshot) -> bool:
    """For a pod that fits nowhere: whether `maxUnavailable: 1` lets its Deployment replace all old pods.

    The controller picks which old pod goes first, so each is tried.
    """
    kind, _, name = surge.owner.partition("/")
    deployment = snapshot.catalog.deployments.get(name, surge.namespace)
    if not (kind == "Deployment" and deployment and deployment.surges_first):
        return False
    own = [pod for pod in snapshot.index.by_namespace.get(surge.namespace, ()) if pod.owner == surge.owner]
    old = [pod for pod in own if pod.controller_name != surge.controller_name and not pod.terminating]
    if not old or len(own) < deployment.replicas or not all(pod.ready for pod in own):
        return False
    request = PodRequest(surge, is_new=True)
    judge, turns = Judge(request, snapshot), range(min(len(old), _MOST_ORDERS))
    return all(_replaces(judge, snapshot, old[first:] + old[:first]) for first in turns)


def _replaces(judge: Judge, snapshot: ClusterSnapshot, old: list[ClusterPod]) -> bool:
    for pod in old:
        snapshot = snapshot.without_pod(pod)
        nodes = dict.fromkeys([pod.node, *snapshot.changed_nodes])  # it fits on none of the others
        if not (node := next((name for name in nodes if judge.at(snapshot).verdict(snapshot[name]).admitted), "")):
            return False
        snapshot = snapshot.with_pod(judge.request, node)
    return True
