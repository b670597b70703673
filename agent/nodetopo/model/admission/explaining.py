"""Sentences that say why the zones cannot serve a container."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

from nodetopo.model.admission.asks import Ask
from nodetopo.model.admission.hints import Hints
from nodetopo.model.admission.pools import Pools
from nodetopo.model.admission.verdict import TOPOLOGY_AFFINITY_ERROR, UNEXPECTED_ADMISSION_ERROR, Verdict
from nodetopo.model.admission.wording import amount_of, listed, zone_names
from nodetopo.model.base.quantity import CPU, MEMORY

_MOST_ZONES = 4

_Wants = tuple[tuple[str, int], ...]  # resources and amounts


class _Need(NamedTuple):
    resource: str
    amount: int
    available: Callable[[int], int]  # in a zone
    hints: Callable[[], Hints]

    def __str__(self) -> str:
        return _wanted(self.resource, self.amount)


def misaligned(pools: Pools, ask: Ask, policy: str, *, after_others: bool) -> Verdict:
    needs = _needs(pools, ask)
    widths = [1]
    if policy == "restricted":
        voting = [(need, hints) for need in needs if (hints := need.hints()).families or not _is_memory(need, ask)]
        if pools.cpus and pools.cpus.settings.by_socket and ask.cpus:
            if len(voting) == 1:
                cause = f"{ask.who} needs {needs[0]} in as few sockets as an idle node would take"
                supply = partial(_supply, pools, ask, needs, after_others, compare=False)
                return Verdict(False, TOPOLOGY_AFFINITY_ERROR, cause, supply)
            del voting[0]  # the CPUs follow the others' width
        widths = [hints.preferred_width for _, hints in voting]
        if len(set(widths)) > 1 and all(hints.families for _, hints in voting):
            spans = [f"{need} in {_zones(width)}" for (need, _), width in zip(voting, widths, strict=True)]
            return Verdict(
                False,
                TOPOLOGY_AFFINITY_ERROR,
                f"{ask.who} needs {listed(spans)}, and the restricted policy wants the same zones for all",
                "ask for amounts that take equally many zones"
                + (", and leave out those of 0" if any(not need.amount for need in needs) else ""),
            )
    width = max(widths)
    shown = [need for need in needs if not _is_memory(need, ask) or _is_scarce(pools, need) or width > 1] or needs
    return Verdict(
        False,
        TOPOLOGY_AFFINITY_ERROR,
        _needs_in(ask.who, tuple([need[:2] for need in shown]), width),
        partial(_supply, pools, ask, shown, after_others, compare=width == 1),
    )


def no_memory(pools: Pools, ask: Ask, zones: int, *, after_others: bool) -> Verdict:
    only_memory = ask._replace(cpus=0, devices={})
    needs = _needs(pools, only_memory)
    supply = partial(_supply, pools, only_memory, needs, after_others, compare=False)
    wanted = f"{ask.who} needs {listed([*map(str, needs)])}"
    if pools.memory_abstains(ask):
        cause = f"{wanted} in one zone, or in several that hold no other pinned memory"
        return Verdict(False, UNEXPECTED_ADMISSION_ERROR, cause, supply)
    cause = f"{wanted} in the zones that the topology manager picks"
    return Verdict(False, UNEXPECTED_ADMISSION_ERROR, cause, lambda: f"it picks {zone_names(zones)}, and {supply()}")


def fractional_memory(ask: Ask) -> Verdict:
    return Verdict(
        False,
        UNEXPECTED_ADMISSION_ERROR,
        f"{ask.who} asks for memory that is not a whole number of bytes, which the static memory manager refuses",
        "write it without a fraction, such as 100Mi for 0.1Gi",
    )


def _needs(pools: Pools, ask: Ask) -> list[_Need]:
    needs = []
    if (cpus := pools.cpus) and ask.cpus:
        needs.append(_Need(CPU, 1000 * ask.cpus, lambda z: 1000 * cpus.available(z), partial(cpus.hints, ask.cpus)))
    if memory := pools.memory:
        needs += [
            _Need(name, size, partial(memory.available, resource=name), partial(memory.hints, ask.memory))
            for name, size in sorted(ask.memory.items(), key=lambda item: item[0] != MEMORY)
            if size
        ]
    return needs + [
        _Need(p.installed.resource, n, p.available, partial(p.hints, n)) for p, n in pools.zoned_devices(ask)
    ]


def _is_memory(need: _Need, ask: Ask) -> bool:
    return need.resource in ask.memory


def _is_scarce(pools: Pools, need: _Need) -> bool:
    """Memory that every zone could give would only lengthen the sentence."""
    groups = pools.memory.groups if pools.memory else {}
    return any(group & ~zone or need.available(zone) < need.amount for zone, group in groups.items())


def _supply(pools: Pools, ask: Ask, needs: list[_Need], after_others: bool, *, compare: bool) -> str:
    rows = [(zone, tuple([need.available(zone) for need in needs])) for zone in pools.zones]
    more = len(rows) - _MOST_ZONES
    if more > 0:
        rows.sort(key=lambda row: -sum(min(n / (need.amount or 1), 1) for need, n in zip(needs, row[1], strict=True)))
    wants, groups = tuple([need[:2] for need in needs]), pools.memory.groups if pools.memory else {}
    clauses = [
        _clause(zone, wants, amounts, groups.get(zone, 0), compare) for zone, amounts in sorted(rows[:_MOST_ZONES])
    ]
    if more > 0:
        clauses.append("the other zones come no closer")
    text = ("after the containers before it, " if after_others else "") + ", ".join(clauses)
    reused = pools.cpus.layout.zones_of(pools.cpus.reusable) if pools.cpus and ask.cpus else 0
    for pool, _ in pools.zoned_devices(ask):
        for attached in pool.reused_zones():
            reused |= attached & pools.every_zone
    return f"{text}, and it must reuse what an init container took in {zone_names(reused)}" if reused else text


@lru_cache(maxsize=4096)
def _clause(zone: int, wants: _Wants, amounts: tuple[int, ...], group: int, compare: bool) -> str:
    """What one zone has. `group` is the zones that its pinned memory spans."""
    met, short = [], []
    for (resource, wanted), amount in zip(wants, amounts, strict=True):
        if amount >= wanted or not compare:
            met.append(amount_of(resource, amount))
        else:
            short.append(f"{'only ' if amount else ''}{amount_of(resource, amount)}")
    text = f"{zone_names(zone)} has " + " but ".join(listed(part) for part in (met, short) if part)
    if group & ~zone:
        return f"{text} (its memory is tied to {zone_names(group & ~zone)} by a container that spans them)"
    return f"{text} (holds pinned memory)" if group and not compare else text


@lru_cache(maxsize=256)
def _needs_in(who: str, wants: _Wants, width: int) -> str:
    return f"{who} needs {listed([_wanted(*each) for each in wants])} in {_zones(width)}"


def _wanted(resource: str, amount: int) -> str:
    return amount_of(resource, amount, round_up=True) if amount else f"0 {resource}"


def _zones(count: int) -> str:
    return "one zone" if count == 1 else f"{count} zones"
