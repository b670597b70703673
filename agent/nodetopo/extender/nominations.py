"""Pods that have preempted others and wait for them to end. The scheduler keeps totals for them, but no zone."""

from collections.abc import Iterable, Sequence

from nodetopo.model.scheduling.cluster_pod import ClusterPod
from nodetopo.model.scheduling.node_state import NodeState


def nominated_ahead(nominated: Iterable[ClusterPod], pod: ClusterPod) -> list[ClusterPod]:
    """The nominated pods that `pod` must leave room for, by the scheduler's rule, the most important first."""
    ahead = [each for each in nominated if each.uid != pod.uid and each.priority >= pod.priority]
    return sorted(ahead, key=lambda each: (-each.priority, each.created))


def keeps_room(state: NodeState, pod: ClusterPod, ahead: Sequence[ClusterPod]) -> bool:
    """Whether each pod `ahead` that would fit once the terminating pods are gone still does with `pod` on the node."""
    terminating, placed = {each.uid for each in state.pods if each.terminating}, {each.uid for each in state.pods}
    alone, shared = state.without(terminating), state.with_pod(pod).without(terminating)
    for each in ahead:
        if each.uid not in placed and alone.admission(each.demand).admitted:
            if not shared.admission(each.demand).admitted:
                return False
            alone, shared = alone.with_pod(each), shared.with_pod(each)
    return True
