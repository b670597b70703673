"""The scheduler's scores for what a pod's spec prefers, for where the extender must choose the node in its place."""

from collections import Counter
from collections.abc import Sequence
from operator import add

import msgspec

from nodetopo.model.base.quantity import CPU
from nodetopo.model.base.value import Value
from nodetopo.model.objects.pod_spec import Term
from nodetopo.model.placement.node_state import NodeState
from nodetopo.model.placement.request import PodRequest

# The default weights of the plugins NodeAffinity and TaintToleration. With its weight of 10, a step of ours counts 1.
_AFFINITY, _TAINTS = 2, 3


class _Preferred(Value, frozen=True):
    weight: int
    preference: Term


def wishes(request: PodRequest, states: Sequence[NodeState]) -> list[float]:
    """Each node's score by the pod's preferred node affinity, and by the taints that it had rather avoid."""
    spec = request.spec
    try:
        terms = msgspec.convert(spec.affinity.node_affinity.preferred or (), tuple[_Preferred, ...])
    except ValueError:  # a newer API server's
        terms = ()
    liked, disliked = Counter[int](), Counter[int]()
    for index, state in enumerate(states):
        soft = (taint for taint in state.node.taints if taint.effect == "PreferNoSchedule")
        liked[index] = sum(each.weight for each in terms if each.preference.matches(state.node))
        disliked[index] = sum(not any(each.tolerates(taint) for each in spec.tolerations) for taint in soft)
    most_liked, most_disliked = (max([1, *each.values()]) for each in (liked, disliked))
    return [_AFFINITY * liked[index] / most_liked - _TAINTS * disliked[index] / most_disliked for index in liked]


def favourite(request: PodRequest, states: Sequence[NodeState], scores: Sequence[int]) -> NodeState:
    """The best node by `scores` and the pod's wishes, then with the fewest of its replicas, then the emptiest."""
    pod, totals = request.pod, list(map(add, scores, wishes(request, states)))
    best, owner = max(totals), (pod.namespace, pod.controller_name)

    def crowding(state: NodeState) -> tuple[int, float]:
        replicas = sum((each.namespace, each.controller_name) == owner for each in state.pods)
        return replicas, state.requested.get(CPU, 0) / (state.node.allocatable.get(CPU) or 1)

    return min((state for state, total in zip(states, totals, strict=True) if total == best), key=crowding)
