"""How a pod's DRA claims change a node's verdict."""

from functools import lru_cache

from msgspec.structs import astuple, replace

from nodetopo.model.admission import Asks
from nodetopo.model.dra.judging import ClaimAsks
from nodetopo.model.dra.node_devices import NodeDevices
from nodetopo.model.objects.nodes import Node
from nodetopo.model.objects.pods import Demand
from nodetopo.model.scheduling.node_checks import NodeVerdict
from nodetopo.model.scheduling.pinning import asks_of

_UNALLOCATED = NodeVerdict(None, cause="no scheduler allocates the claims of a pod that names its node", doubt="model")


def with_claims(
    verdict: NodeVerdict, claims: ClaimAsks, node: Node, devices: NodeDevices, *, scheduled: bool
) -> NodeVerdict:
    """The verdict on both the kubelet's part and the claims: a no of either, and else a doubt of either."""
    if verdict.admitted is False:
        return verdict
    allocated = claims.judge(node, devices)
    if allocated.admitted is False:
        return NodeVerdict(*astuple(allocated))
    if verdict.admitted is None:
        return verdict
    if allocated.admitted is None:
        return NodeVerdict(*astuple(allocated), doubt="model")
    if not scheduled:
        return _UNALLOCATED
    note = claims.note(node, devices, {zone for zones in verdict.zones.values() for zone in zones})
    return replace(verdict, cause=note) if note else verdict


def without_resources(demand: Demand, names: frozenset[str]) -> Demand:
    """The demand that is left for the node's totals, where DeviceClasses provide these extended resources."""
    return _without(asks_of(demand), names) if names else demand


@lru_cache(maxsize=64)
def _without(asks: Asks, names: frozenset[str]) -> Demand:
    demand = asks.demand
    return replace(demand, requested={name: count for name, count in demand.requested.items() if name not in names})
