"""Where a pod's DRA devices would be on a node, given where the kubelet would put its CPUs."""

from nodetopo.model.base.quantity import CPU
from nodetopo.model.dra.alignment import Alignment, Landing, align
from nodetopo.model.dra.claims import DraCatalog
from nodetopo.model.dra.judging import ClaimAsks, with_promise
from nodetopo.model.placement.node_state import NodeState
from nodetopo.model.placement.request import PodRequest

_STRICT_POLICIES = ("single-numa-node", "restricted")


def landing(request: PodRequest, state: NodeState) -> Landing:
    """Its containers are named by their positions. It has no zones unless the kubelet pins the pod."""
    verdict = state.admission(request.asks)
    zones = verdict.zones if verdict.admitted else {}
    supply = state.zone_supply if zones else {}
    return Landing(request.asks.demand, zones, {zone: whole.get(CPU, 0) // 1000 for zone, (_, whole) in supply.items()})


def alignment(request: PodRequest, claims: ClaimAsks, state: NodeState) -> Alignment:
    wants, lands = claims.wants(state.node, state.devices), landing(request, state)
    if not (lands.zones and claims.is_understood):
        return Alignment(wants)
    waits = not (request.is_new or request.pod.node)  # then the extender undoes what a failed attempt has left
    fixed = [each for each in claims.allocated if not (waits and each.claim.is_left_over_for(request.pod.name))]
    return align(state.node, state.devices, wants, fixed, lands)


def must_align(request: PodRequest, state: NodeState) -> bool:
    """As the kubelet would with a device plugin's devices."""
    policy = state.inventory.policies.topology_manager_policy if state.inventory else ""
    return policy in _STRICT_POLICIES and not request.pod.accepts_far_devices


def after(state: NodeState, request: PodRequest, dra: DraCatalog, uid: str = "") -> NodeState:
    """The node once the pod is on it, and has its devices. A new pod needs a `uid`."""
    pod, claims = request.placed(state.node.name, uid), request.claims(dra)
    wants = alignment(request, claims, state).wants if claims else ()
    return state.with_pod(pod, with_promise(state.devices, wants, pod.uid))
