"""Whether a pod that is admitted now is still admitted once any of the node's pods have left.

More room can turn a yes into a no: a container lands in a lower zone than before, and ties the next one to that zone or
takes its place there. The sets of pods that may leave are too many to try, so each zone's room is taken as a range.
"""

from collections.abc import Iterator, Mapping, Sequence

from nodetopo.model.admission.asks import Ask
from nodetopo.model.admission.cpus import Cpus
from nodetopo.model.admission.first_fit import amounts_of, free_by_zone
from nodetopo.model.admission.managers import Rules
from nodetopo.model.admission.pools import Pools
from nodetopo.model.base.quantity import CPU

_MOST_BRANCHES = 500

_Room = Sequence[Mapping[str, int]]  # by zone
_Ties = Mapping[str, tuple[int, int]]  # by resource: the zone of an init container's share, and how much is not reused


def only_gains_from_room(rules: Rules, pools: Pools) -> bool:
    """Whether the kubelet makes no choice for the pod that a later step could regret."""
    asks, cpus = rules.asks, pools.cpus
    if cpus and rules.policy != "single-numa-node" and _may_loop(cpus):
        return False
    if rules.policy in ("none", "best-effort") and not pools.memory:
        return not (cpus and cpus.settings.whole_cores and len(asks.init_cpus + asks.lasting_cpus) > 1)
    return len(asks.containers) == 1 and rules.policy != "best-effort"


def _may_loop(cpus: Cpus) -> bool:
    return cpus.settings.may_loop and cpus.settings.allocatable != cpus.settings.admissible


def fits_at_any_fill(rules: Rules, fullest: Pools, emptiest: Pools) -> bool:
    """True only if each container finds one zone, whatever each zone has free between the two."""
    asks, cpus, steered = rules.asks, fullest.cpus, rules.policy != "none"
    zoned = [name for name, pool in fullest.devices.items() if pool.has_zones and steered]
    sizes = {name for ask in asks.containers for name in ask.memory} if fullest.memory else set()
    if any(attached not in emptiest.zones for name in zoned for attached in emptiest.devices[name].free):
        return False  # a device on several zones, or on none
    if cpus and (cpus.settings.by_socket if steered else _may_loop(cpus)):
        return False
    if cpus and cpus.settings.whole_cores and cpus.most_admissible() < sum(asks.init_cpus + asks.lasting_cpus):
        return False
    by_pod = rules.by_pod and steered
    if by_pod and len(sizes) > len(asks.pod.memory):
        return False
    columns = (*[CPU] * bool(cpus and steered), *zoned, *sizes)
    least, most = (
        [dict(zip(columns, row, strict=True)) for row in free_by_zone(each, columns)] for each in (fullest, emptiest)
    )
    outcomes = _outcomes([asks.pod] if by_pod else asks.containers, least, most, {})
    return all(fits and number < _MOST_BRANCHES for number, fits in enumerate(outcomes))


def _outcomes(asks: Sequence[Ask], least: _Room, most: _Room, ties: _Ties) -> Iterator[bool]:
    """For each way in which the containers may land, whether all are certain to find a zone."""
    if not asks:
        yield True
        return
    ask = asks[0]
    needs = {name: amount for name, amount in amounts_of(ask).items() if name in least[0]}
    tied = [ties[name] for name in needs if name in ties]

    def has_room(room: _Room, zone: int) -> bool:
        return all(room[zone][name] >= amount for name, amount in needs.items())

    # Which CPUs are reused depends on their cores, so a tie may outlast the amount that made it.
    if len({zone for zone, _ in tied}) > 1 or (tied and not has_room(least, tied[0][0])):
        yield False
        return
    zones = {zone for zone, _ in tied}
    if not any(left for _, left in tied):
        if (certain := next((zone for zone in range(len(least)) if has_room(least, zone)), None)) is None:
            yield False
            return
        zones.update(zone for zone in range(certain + 1) if has_room(most, zone))
    for zone in zones:
        yield from _outcomes(asks[1:], *_after(ask, needs, zone, least, most, ties))


def _after(
    ask: Ask, needs: Mapping[str, int], zone: int, least: _Room, most: _Room, ties: _Ties
) -> tuple[_Room, _Room, _Ties]:
    """The container has landed in the zone, which shows that the zone had at least what it needs."""
    least, most, ties = [dict(each) for each in least], [dict(each) for each in most], dict(ties)
    for name, amount in needs.items():
        kept = 0 if ask.kind == "init" else amount
        least[zone][name] = max(least[zone][name], amount) - kept
        most[zone][name] -= kept
        tied_zone, left = ties.get(name, (zone, 0))
        if ask.kind == "init" and name not in ask.memory:
            ties[name] = zone, max(left, amount)
        elif name in ties:
            ties[name] = tied_zone, max(left - amount, 0)
    return least, most, ties
