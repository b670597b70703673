"""Finds room for a pod group's minimum, by preemption if need be. `group_gate.py` then lets the members through."""

import time
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import NamedTuple

from nodetopo.cluster.pod_records import PodRecord
from nodetopo.extender import timing
from nodetopo.extender.reservations import Owner
from nodetopo.extender.strategies.group_gate import GroupGate
from nodetopo.extender.strategies.group_sizes import Census
from nodetopo.extender.strategies.outlook import Outlook
from nodetopo.extender.strategies.preemption import (
    WhyNot,
    carry_out,
    renew_held_room,
    search_within_caps,
    why_not_preempting,
)
from nodetopo.extender.strategies.toolkit import Toolkit
from nodetopo.model.base.units import counted
from nodetopo.model.objects.pod_groups import GroupName
from nodetopo.model.objects.room_conditions import Strategy
from nodetopo.model.placement.cluster_pod import ClusterPod
from nodetopo.model.planning.awaited_nodes import awaited_nodes
from nodetopo.model.planning.movers import size
from nodetopo.model.planning.victim_rules import VictimRules
from nodetopo.model.planning.waiting_pods import Assignment, as_replicas, commonest_cause, place_waiting
from nodetopo.model.planning.zone_preemption import PreemptionPlan, preempt_for_group


class _Lack(NamedTuple):
    reason: str
    clause: str  # about the group
    awaited: frozenset[str] = frozenset()  # the nodes that later groups must leave to it
    not_preempting: WhyNot | None = None


class _Question(NamedTuple):
    census: Census
    outlook: Outlook
    blocked: Collection[str]  # by earlier groups
    avoided: Collection[str]
    rules: VictimRules | None  # None if it may not preempt
    only_now: bool  # it has room coming, and looks only for some that is there already


class PodGroups:
    """For the event loop's thread only. Its caller holds the lock `choosing`."""

    def __init__(self, kit: Toolkit, gate: GroupGate) -> None:
        self._kit, self._gate = kit, gate
        self._lacks: dict[GroupName, _Lack] = {}
        kit.metrics.waiting_groups.set_function(lambda: len(self._lacks))

    def keep_only(self, groups: Collection[GroupName]) -> None:
        """The other groups have no waiting members."""
        self._lacks = {group: lack for group, lack in self._lacks.items() if group in groups}
        self._gate.keep_only(groups)

    async def reconcile(self, group: GroupName, blocked: Collection[str]) -> Collection[str]:
        """`blocked` are the nodes that earlier groups wait for. It returns those that this one waits for."""
        kit = self._kit
        await kit.sizes.look_for_kind(group.form)
        if await self._gate.is_binding(group):
            return ()
        census = kit.sizes.census(group)
        if not census.needed:
            self._lacks.pop(group, None)
            await self._gate.open(census)
            return ()
        if census.problem or len(census.waiting) < census.needed:
            has = f"has {census.placed + len(census.waiting)} of the {census.minimum} members that it needs"
            return self._wait(group, census, _Lack("Incomplete", census.problem or has))
        coming = self._room_coming(census)
        if coming and kit.outlooks.has_room(coming, now=True):
            return await self._admit(group, coming)
        key = group, len(census.waiting), census.needed, frozenset(blocked), bool(coming)
        if kit.searches.is_due(key):
            not_preempting = why_not_preempting(kit, census.waiting[-1])
            rules = None if not_preempting else kit.victim_rules(evicting=True)
            outlook = kit.outlooks.of(census.waiting[::-1])
            question = _Question(census, outlook, blocked, self._gate.avoided(group), rules, bool(coming))
            found = await kit.searches.run(Strategy.POD_GROUP, key, partial(_search, question))
            if isinstance(found, list):
                return await self._admit(group, found) if kit.outlooks.has_room(found, now=True) else _nodes(found)
            if isinstance(found, PreemptionPlan):
                if not (not_preempting := await carry_out(kit, Strategy.POD_GROUP, found)):
                    self._gate.refuse_with(group, "waits for pods to end")
                    return ()
                found = _Lack("Unschedulable", "has too little room", _nodes(found.assignments))
            if found:
                self._lacks[group] = found._replace(not_preempting=not_preempting or found.not_preempting)
        if coming or not (lack := self._lacks.get(group)):
            return ()
        return self._wait(group, census, lack)

    def _room_coming(self, census: Census) -> list[Assignment]:
        """The room that is held while victims end, also by an earlier process. Empty if it is lost."""
        kit, held, since = self._kit, [], time.time()
        for pod in census.waiting:
            condition = kit.conditions.get(pod, Strategy.POD_GROUP)
            if condition and (node := condition.held_node):
                if not kit.reservations.kept(pod.uid) and time.time() < condition.since + timing.DEFERRED_PREEMPTION:
                    kit.reservations.keep(pod, node, Owner.PREEMPTION, timing.NEXT_ATTEMPT)
                since = min(since, condition.since)
                held.append(Assignment(pod, node))
        held.sort(key=lambda each: kept.pod.created if (kept := kit.reservations.kept(each.pod.uid)) else 0)
        return held if len(held) >= census.needed and renew_held_room(kit, held, since) else []

    async def _admit(self, group: GroupName, assignments: Sequence[Assignment]) -> Collection[str]:
        self._lacks.pop(group, None)
        await self._gate.admit(group, assignments)
        return ()

    def _wait(self, group: GroupName, census: Census, lack: _Lack) -> Collection[str]:
        self._lacks[group] = lack
        self._gate.refuse_with(group, lack.clause)
        message = " ".join([f"Its {group} {lack.clause}.", *(lack.not_preempting or ())[1:]])
        for pod in census.waiting:
            self._kit.reservations.give_up(pod.uid)
            self._kit.conditions.tell(pod, Strategy.POD_GROUP, lack.reason, message)
        return lack.awaited


def _nodes(assignments: Sequence[Assignment]) -> frozenset[str]:
    return frozenset(node for _, node in assignments)


def _search(question: _Question, check_time: Callable[[], None]) -> list[Assignment] | PreemptionPlan | _Lack | None:
    census, outlook = question.census, question.outlook

    def usable(nodes: Sequence[str]) -> list[str]:
        return [name for name in nodes if name not in question.blocked and name not in question.avoided]

    now, placed = outlook.now, None
    for members in _choices(census.waiting, census.needed):
        kinds = as_replicas(members, now.snapshot)
        if not (placed := place_waiting(kinds, now.snapshot, usable(now.nodes), check_time)).short:
            return placed.assignments
    if question.only_now:
        return None
    assert placed
    soon, nodes, not_preempting = outlook.soon, usable(outlook.soon.nodes), None
    if question.rules:
        later = place_waiting(kinds, soon.snapshot, nodes, check_time) if outlook.ending else placed
        search = partial(preempt_for_group, kinds, later, soon.snapshot, nodes, outlook.unbound, check_time=check_time)
        if isinstance(found := search_within_caps(search, question.rules), PreemptionPlan):
            return found
        not_preempting = found
    every = [state.node.name for state in outlook.base]
    awaited = awaited_nodes(kinds, soon.snapshot, every, _nodes(placed.assignments), check_time)
    needs = f"needs room for {counted(census.needed, 'more member' if census.placed else 'member')}"
    if question.blocked and not place_waiting(kinds, now.snapshot, now.nodes, check_time).short:
        return _Lack("BehindAnotherGroup", f"{needs}, and an earlier group waits for that room", awaited)
    cause = commonest_cause(placed.short[0], now.snapshot, placed.assignments, now.nodes)
    clause = f"{needs}, and there is room for {len(placed.assignments) or 'none'}{cause and ': '}{cause}"
    if not awaited:
        return _Lack("CanNeverFit", f"{clause}; it would not fit even on idle nodes")
    return _Lack("Unschedulable", clause, awaited, not_preempting)


def _choices(waiting: Sequence[PodRecord], needed: int) -> list[Sequence[ClusterPod]]:
    """Where more members wait than are needed: the first of them, or else the smallest."""
    first, smallest = waiting[:needed], sorted(waiting, key=size)[:needed]
    return [first] if sorted(map(size, first)) == [*map(size, smallest)] else [first, smallest]
