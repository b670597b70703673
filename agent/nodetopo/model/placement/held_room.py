"""Whether a node has room for the pods that wait for it, by its totals, its zones and its DRA devices."""

from collections.abc import Iterable

from nodetopo.model.dra.claims import DraCatalog
from nodetopo.model.placement.claimed_devices import after, alignment, must_align
from nodetopo.model.placement.cluster_pod import ClusterPod
from nodetopo.model.placement.node_state import NodeState
from nodetopo.model.placement.request import PodRequest
from nodetopo.model.placement.totals import checked_by_kubelet, room_for


def admits(state: NodeState, request: PodRequest, dra: DraCatalog) -> bool | None:
    """None if it is not known."""
    node, claims = state.node, request.claims(dra)
    asked = checked_by_kubelet(
        {name: each for name, each in request.demand.requested.items() if each}, node.allocatable
    )
    asked = {name: asked[name] for name in asked.keys() - claims.provided(node)}
    if not room_for(node.allocatable, state.requested, state.pod_count, asked):
        return False
    verdicts = [state.admission(request.asks).admitted, not claims or claims.judge(node, state.devices).admitted]
    if claims and must_align(request, state) and (found := alignment(request, claims, state)).avoidable:
        verdicts.append(False if found.is_certain else None)
    return False if False in verdicts else None if None in verdicts else True


def admits_in_turn(state: NodeState, pods: Iterable[ClusterPod], dra: DraCatalog) -> bool | None:
    """Whether the node admits all the pods, if they arrive in this order. Those that it has already are passed over."""
    for request in map(PodRequest, pods):
        if not any(each.uid == request.pod.uid for each in state.pods):
            if not (verdict := admits(state, request, dra)):
                return verdict
            state = after(state, request, dra)
    return True
