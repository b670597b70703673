"""Which nodes a pod may be sent to, and which of them wastes least. The extender and the demo place pods with it."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple

from nodetopo.model.admission import Asks
from nodetopo.model.base.quantity import CPU, MEMORY, Amounts
from nodetopo.model.dra.alignment import Alignment
from nodetopo.model.placement.judge import Judge
from nodetopo.model.placement.node_state import NodeState
from nodetopo.model.placement.verdict import NodeVerdict
from nodetopo.model.topology.inventory import Inventory


class UnknownVerdictPolicy(NamedTuple):
    """Whether a node passes when its kubelet's verdict is unknown."""

    without_report: bool = False
    when_unknown: bool = False  # there is a report, but the model cannot tell

    def passes(self, verdict: NodeVerdict) -> bool:
        if verdict.admitted is not None:
            return verdict.admitted
        # A doubt about pods that are starting or ending is soon over, so it is worth the wait.
        return {"report": self.without_report, "model": self.when_unknown}.get(verdict.doubt, False)


class Tier(IntEnum):
    ALIGNED = 0
    FAR_FROM_CLAIMS = 1  # aligned, but the zone has too few of the DRA devices that the pod claims
    UNALIGNED = 2  # a container spans zones, or the node pins nothing
    UNKNOWN = 3


# Of the scheduler's 0 to 10, each tier has its own, the best first.
_SCORES = {
    Tier.ALIGNED: (10, 9, 8, 7, 6, 5),
    Tier.FAR_FROM_CLAIMS: (4, 3),
    Tier.UNALIGNED: (2, 1),
    Tier.UNKNOWN: (0,),
}


class Rank(NamedTuple):
    """How good a node is for a pod. Less is better, and an earlier field outweighs all later ones."""

    tier: Tier
    width: int = 0  # the most zones that one container spans
    fragile: bool = False  # the kubelet might reject it if some pod left first
    far: int = 0  # the DRA devices that it claims and that cannot be in its zones
    busy: bool = False  # it would wait long for its turn
    stranded: float = 0  # the share of a zone's devices that it leaves free without their share of CPUs
    opened: int = 0  # zones that were whole, and would be left partly used
    devices_left: int = 0  # in the zones where it lands, of the kinds that it takes
    cpus_left: int = 0
    memory_left: int = 0


def rank(state: NodeState, asks: Asks, verdict: NodeVerdict | None = None) -> Rank:
    """`verdict` is the managers', for a caller that knows it."""
    verdict = verdict or state.admission(asks)
    if not verdict.admitted:
        return Rank(Tier.UNKNOWN)
    if not (verdict.zones and state.inventory and _gets_exclusive(state.inventory, asks)):
        return Rank(Tier.UNALIGNED, width=1 << 10)
    stranded, opened, left = 0.0, 0, dict[str, int]()
    for zone, taken in _taken(asks, verdict.zones).items():
        before, whole = state.zone_supply.get(zone, ({}, {}))
        after = {name: max(amount - taken.get(name, 0), 0) for name, amount in before.items()}
        if len(whole) > 1:
            stranded += max(_stranded(whole, after) - _stranded(whole, before), 0)
        opened += 0 < after.get(CPU, 0) < before.get(CPU, 0) == whole.get(CPU)
        for name in filter(taken.get, after):
            left[name] = left.get(name, 0) + after[name]
    width = max(map(len, verdict.zones.values()))
    tier = Tier.UNALIGNED if width > 1 else Tier.ALIGNED
    devices_left = sum([left.get(name, 0) for name in asks.pod.devices])
    fragile = not state.outlasts_departures(asks)
    return Rank(
        tier, width, fragile, 0, False, round(stranded, 3), opened, devices_left, left.get(CPU, 0), left.get(MEMORY, 0)
    )


def with_claims(plain: Rank, found: Alignment) -> Rank:
    """The `rank` of a pod that claims DRA devices."""
    if not (found.wants or found.far):
        return plain
    tier = max(plain.tier, Tier.FAR_FROM_CLAIMS) if found.far else plain.tier
    return plain._replace(tier=tier, far=found.far, stranded=0)  # the devices are what the CPUs were kept for


def scores(ranks: Sequence[Rank]) -> list[int]:
    """From 0 to 10 for each rank. Eleven steps are few, so they are spent on telling the best nodes apart."""
    ahead = Counter[Tier]()
    score_of = {}
    for each in sorted(set(ranks)):
        steps = _SCORES[each.tier]
        score_of[each] = steps[min(ahead[each.tier], len(steps) - 1)]
        ahead[each.tier] += 1
    return [score_of[each] for each in ranks]


def best_node(judge: Judge, states: Iterable[NodeState]) -> NodeState | None:
    """The node that the scheduler would choose with the extender's defaults."""
    passing, asks = (
        (state for state in states if UnknownVerdictPolicy().passes(judge.verdict(state))),
        judge.request.asks,
    )
    return min(passing, key=lambda state: (rank(state, asks), len(state.pods), state.node.name), default=None)


def _gets_exclusive(inventory: Inventory, asks: Asks) -> bool:
    """Whether the pod gets CPUs or devices of its own. Pinned memory alone makes no node better than another."""
    devices = asks.pod.devices
    has_devices = bool(devices) and any(devices.get(each.resource) for each in inventory.devices)
    return has_devices or bool(asks.pod.cpus and inventory.policies.pins_cpus)


def _taken(asks: Asks, zones_by_container: Mapping[str, tuple[int, ...]]) -> dict[int, dict[str, int]]:
    """About what the pod would hold in each zone. A container that spans zones is spread evenly."""
    taken: dict[int, dict[str, int]] = {}
    for ask in reversed(asks.containers):  # init containers last, as the others reuse what they held
        zones, is_init = zones_by_container.get(ask.name, ()), ask.kind == "init"
        amounts = {CPU: 1000 * ask.cpus, **ask.devices, **({} if is_init else ask.memory)}
        for zone in zones:
            held = taken.setdefault(zone, {})
            for name, amount in amounts.items():
                share, before = amount // len(zones), held.get(name, 0)
                held[name] = max(before, share) if is_init else before + share
    return taken


def _stranded(whole: Amounts, free: Amounts) -> float:
    """The share of a zone's devices that is free beyond the free share of its CPUs, for the scarcest kind."""
    kinds = [name for name in whole if name != CPU and whole[name]]
    if not (kinds and whole.get(CPU)):
        return 0
    scarcest = min(kinds, key=whole.__getitem__)
    return max(free.get(scarcest, 0) / whole[scarcest] - free.get(CPU, 0) / whole[CPU], 0)
