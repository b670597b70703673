"""A shortcut: while each container fits in one zone, admission is first fit on amounts.

It counts replicas in bulk, and hands back to the managers wherever more than amounts may matter.
"""

from collections.abc import Sequence
from operator import ge, sub
from typing import NamedTuple

from nodetopo.model.admission.asks import Ask, Asks
from nodetopo.model.admission.cpus import Cpus
from nodetopo.model.admission.devices import take
from nodetopo.model.admission.managers import Rules
from nodetopo.model.admission.masks import zone_ids
from nodetopo.model.admission.pools import Pools
from nodetopo.model.admission.verdict import Landings, Zones
from nodetopo.model.base.quantity import CPU

_CLOSED = -1  # in a zone that no hint offers, and as the need of a step that does not ask


class _Step(NamedTuple):
    """What is placed at once: a container or the pod. Amounts are by column."""

    needs: tuple[int, ...]
    keeps: tuple[int, ...]
    follows: tuple[int, ...]  # the earlier steps whose CPUs or devices it must reuse
    pins_memory: bool


class _Plan(NamedTuple):
    columns: tuple[str, ...]  # the resources that are counted by zone
    steps: tuple[_Step, ...]
    tied: tuple[tuple[str, int], ...]  # each container that gets something in a zone, and its step
    most_cpus: int  # that full-pcpus-only wants free on the node, as it does not count an init container's


class Filling(NamedTuple):
    admitted: int
    zones: Zones | None  # of the first pod's containers, if amounts decide them
    pools: Pools | None  # afterwards, if the managers may admit more
    landings: Landings = ()  # empty under the policy none


def fill(rules: Rules, pools: Pools, most: int) -> Filling:
    """Admit pods, up to `most`, for as long as it is simple. `pools` stays as it is."""
    asks, cpus, steered = rules.asks, pools.cpus, rules.policy != "none"
    zoned = tuple([name for name, pool in pools.devices.items() if pool.has_zones]) if steered and pools.devices else ()
    key = rules.by_pod and steered, bool(cpus and steered), bool(pools.memory), zoned
    plan: _Plan | None = asks.plans[key] if key in asks.plans else asks.plans.setdefault(key, _plan(asks, *key))
    if not plan or (uneven := _uneven_zones(asks, cpus, steered)) is None:
        return Filling(0, None, pools)
    limit, is_tight = _node_limit(rules, pools, plan, most)
    table = free_by_zone(pools, plan.columns) if limit else []
    admitted, history = 0, []
    while admitted < limit:
        placed, times = _place(plan.steps, table, limit - admitted)
        if not placed or (uneven and any(pools.zones[row] & uneven for row in placed)):
            # Having served one pod from single zones, restricted accepts no more zones than single-numa-node does.
            is_tight = not placed and steered and rules.policy != "best-effort"
            break
        admitted += times
        history.append((placed, times))
    if not admitted:
        return Filling(0, None, pools)
    zones = {name: zone_ids(pools.zones[history[0][0][step]]) for name, step in plan.tied} if steered else None
    landings = tuple(
        (zone_ids(sum({pools.zones[placed[step]] for _, step in plan.tied})), times)
        for placed, times in (history if steered else ())
    )
    if is_tight or admitted == most:
        return Filling(admitted, zones, None, landings)
    pools = pools.copy()
    for placed, times in history:
        for step, row in zip(plan.steps, placed, strict=True):
            _charge(pools, dict(zip(plan.columns, step.keeps, strict=True)), pools.zones[row], times, step.pins_memory)
    unzoned = {name: asks.pod.devices[name] for name in pools.devices if name not in zoned}
    _charge(pools, unzoned | ({} if steered else {CPU: asks.pod.cpus}), -1, admitted, False)
    return Filling(admitted, zones, pools, landings)


def _node_limit(rules: Rules, pools: Pools, plan: _Plan, most: int) -> tuple[int, bool]:
    """How many pods the checks of the whole node allow, and whether the next is then sure to be rejected."""
    pod, cpus = rules.asks.pod, pools.cpus
    for name, pool in pools.devices.items():
        if not pool.installed.any_healthy:
            return 0, True
        if name in plan.columns:
            if not all(attached in pools.zones for attached in pool.free):
                return 0, False
        elif pod.devices[name]:
            most = min(most, sum(pool.free.values()) // pod.devices[name])
    if cpus and cpus.settings.whole_cores:
        if any(ask.cpus % cpus.layout.threads for ask in rules.asks.containers):
            return 0, True
        allowed = max((cpus.most_admissible() - plan.most_cpus) // pod.cpus + 1, 0)
        return min(most, allowed), not cpus.free & ~cpus.settings.admissible
    return min(most, cpus.most_admissible() // pod.cpus) if cpus and CPU not in plan.columns else most, True


def _uneven_zones(asks: Asks, cpus: Cpus | None, steered: bool) -> int | None:
    """The zones where the containers may not reuse all that they could of an init container's CPUs; None for all."""
    if not cpus:
        return 0
    settings, layout = cpus.settings, cpus.layout
    if (settings.chooser and cpus.free & ~settings.admissible) or (steered and settings.by_socket):
        return None
    if settings.may_loop and any(cpus.available(zone) % layout.threads for zone in layout.zones):
        return None
    inits, apps = asks.init_cpus, asks.lasting_cpus
    one_app = len(apps) < 2 and not asks.pins_cpus_before_init
    if not inits or (one_app and len({*inits, *apps}) == 1):
        return 0  # from the same CPUs on offer, the same are taken
    if settings.chooser or settings.spread or not layout.is_regular or asks.pod.cpus >= layout.smallest_group:
        return None
    if not any(count % layout.threads for count in (*inits, *apps)):
        return 0  # whole cores go in order
    if steered and one_app and layout.threads == 2 and asks.pod.cpus % 2:
        return 0  # the largest request takes the lone thread that any other would
    if asks.pod.cpus % layout.threads or (not one_app and any(count % layout.threads for count in apps)):
        return None
    # Part of a core comes from one that is already broken, if there is any, and whole cores pass it over.
    broken = layout.zones_of(sum([core for core in layout.cores if 0 != core & cpus.free != core]))
    return None if broken and not steered else broken


def free_by_zone(pools: Pools, columns: tuple[str, ...]) -> list[Sequence[int]]:
    """What each zone has free."""
    cpus, memory, zones, table = pools.cpus, pools.memory, pools.zones, []
    for name in columns:
        if pool := pools.devices.get(name):
            table.append([pool.free.get(zone, 0) if zone & pool.installed.hinted_zones else _CLOSED for zone in zones])
        elif cpus and name == CPU:
            table.append([(cpus.free & cpus.layout.zones.get(zone, 0)).bit_count() for zone in zones])
        elif memory:
            free, groups = memory.free, memory.groups
            table.append([free[zone].get(name, 0) if groups.get(zone) in (0, zone) else _CLOSED for zone in zones])
    return list(zip(*table, strict=True)) or [()] * len(zones)


def _place(steps: tuple[_Step, ...], table: list[Sequence[int]], most: int) -> tuple[list[int], int]:
    """Each step's row for the next pod, or none; and how many pods go that way, which are taken from the table.

    Pods go the same way until a row runs short, as the rows that they passed over only get emptier.
    """
    placed: list[int] = []
    left, spares = table.copy(), []
    for needs, keeps, follows, _ in steps:
        for row, free in enumerate(left):
            if all(map(ge, free, needs)) and (not follows or all(placed[step] == row for step in follows)):
                break
        else:
            return [], 0
        placed.append(row)
        spares.append(map(sub, free, needs))
        left[row] = list(map(sub, free, keeps))
    if not (more := most - 1):
        return placed, 1
    for row, spare in zip(placed, spares, strict=True):
        for amount, used in zip(spare, map(sub, table[row], left[row]), strict=True):
            if used and amount // used < more:
                more = amount // used
    for row in set(placed):
        table[row] = [after - more * (before - after) for before, after in zip(table[row], left[row], strict=True)]
    return placed, 1 + more


def _charge(pools: Pools, amounts: dict[str, int], zone: int, times: int, pins_memory: bool) -> None:
    """Take the amounts out of the pools `times` over. A `zone` of -1 is anywhere."""
    if (cpus := pools.cpus) and (count := amounts.pop(CPU, 0)):
        layout = cpus.layout
        in_bulk = not count % layout.threads and count * times < layout.smallest_group
        for share in [count * times] if in_bulk else [count] * times:
            cpus.free &= ~layout.take(cpus.free & layout.cpus_in(zone), share, spread=cpus.settings.spread)
    for name, pool in pools.devices.items():
        count = times * amounts.pop(name, 0)
        for attached in [each for each in pool.free if zone in (-1, each)]:
            share = min(count, pool.free[attached])
            take(pool.free, attached, share)
            count -= share
    if pools.memory and pins_memory:
        pools.memory.allocate({name: times * size for name, size in amounts.items()}, zone, init=False)


def _plan(asks: Asks, by_pod: bool, cpus: bool, memory: bool, devices: tuple[str, ...]) -> _Plan | None:
    """A pod's steps; None if the topology manager does not see its memory as the memory manager does."""
    sizes = sorted({name for ask in asks.containers for name in ask.memory}) if memory else []
    if memory and (asks.pod.fractional_memory or (by_pod and len(sizes) > len(asks.pod.memory))):
        return None
    columns = (*[CPU] * cpus, *devices, *sizes)
    steps: list[_Step] = []
    reusable: dict[str, tuple[int, int]] = {}  # what init containers have left of a resource, and the last step on it
    most_cpus = held_cpus = spare_cpus = 0
    for index, ask in enumerate(asks.containers):
        amounts, init = amounts_of(ask), ask.kind == "init"
        keeps = {} if init else dict(amounts)
        follows = {reusable[name][1] for name in amounts if reusable.get(name, (0, 0))[0]}
        for name in (amounts.keys() & columns) - ask.memory.keys():
            left = reusable.get(name, (0, 0))[0]
            left = max(left, amounts[name]) if init else max(left - amounts[name], 0)
            reusable[name] = left, index
            if not any(name in amounts_of(later) for later in asks.containers[index + 1 :]):
                keeps[name] = keeps.get(name, 0) + left  # what no container reuses stays with the pod
        steps.append(_Step(_row(amounts, columns, _CLOSED), _row(keeps, columns, 0), tuple(follows), not init))
        most_cpus = max(most_cpus, held_cpus + spare_cpus + ask.cpus if ask.cpus else 0)
        held_cpus += 0 if init else ask.cpus
        spare_cpus = max(spare_cpus, ask.cpus) if init else max(spare_cpus - ask.cpus, 0)
    if by_pod:
        kept = tuple(map(sum, zip(*(step.keeps for step in steps), strict=True)))
        steps = [_Step(_row(amounts_of(asks.pod), columns, _CLOSED), kept, (), True)]
    tied = tuple(
        (ask.name, 0 if by_pod else index)
        for index, ask in enumerate(asks.containers)
        if memory or any(amounts_of(ask).get(name) for name in columns)
    )
    return _Plan(columns, tuple(steps), tied, most_cpus)


def amounts_of(ask: Ask) -> dict[str, int]:
    return {**({CPU: ask.cpus} if ask.cpus else {}), **ask.devices, **ask.memory}


def _row(amounts: dict[str, int], columns: tuple[str, ...], absent: int) -> tuple[int, ...]:
    return tuple(amounts.get(name, absent) for name in columns)
