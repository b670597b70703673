"""Refuses a pod group's members until there is room for its minimum, and then leads each to its node.

No member is bound before all have passed the scheduler's own filters, so a rule that the model lacks splits no group.
"""

import asyncio
import logging
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from cachetools import TTLCache

from nodetopo.cluster.pod_records import PodRecord
from nodetopo.extender import timing
from nodetopo.extender.reservations import Owner
from nodetopo.extender.strategies.group_sizes import Census
from nodetopo.extender.strategies.toolkit import Toolkit
from nodetopo.extender.verdict_cache import PASSED_OVER, Filtered
from nodetopo.model.objects.pod_groups import GroupName
from nodetopo.model.objects.room_conditions import RoomCondition, Strategy
from nodetopo.model.placement.claimed_volumes import has_unbound_claims
from nodetopo.model.placement.cluster_pod import ClusterPod
from nodetopo.model.planning.waiting_pods import Assignment

log = logging.getLogger(__name__)

_MOST_GROUPS = 1000


@dataclass
class _Admission:
    assignments: dict[str, Assignment]  # by UID, each node's in the order of their binding
    awaited: set[str]  # the UIDs of the members that must pass the filter before any is bound
    deadline: float
    passed: set[str] = field(default_factory=set)
    missed: dict[str, str] = field(default_factory=dict)  # by UID, the node that the scheduler did not offer
    woken_at: float = 0  # 0 until the members' conditions are written
    decided: asyncio.Event = field(default_factory=asyncio.Event)  # all have passed, or it is given up


class GroupGate:
    """For the event loop's thread only."""

    def __init__(self, kit: Toolkit) -> None:
        self._kit = kit
        self._admissions: dict[GroupName, _Admission] = {}
        self._clauses: dict[GroupName, str] = {}
        self._refused: set[str] = set()  # the UIDs of the members whose last filter it refused
        self._avoided: TTLCache[GroupName, set[str]] = TTLCache(_MOST_GROUPS, timing.AVOID_NODE)

    def holds_back(self, pod: ClusterPod) -> bool:
        """Whether the pod's place is decided together with its group's."""
        if not pod.member_of:
            return False
        seen = pod if isinstance(pod, PodRecord) else None
        return bool(self._admission_of(pod) or self._kit.sizes.census(pod.member_of.group, seen).needed)

    def filter(self, pod: ClusterPod, names: Sequence[str]) -> Filtered:
        """For a pod that it `holds_back`."""
        assert pod.member_of
        group, admission = pod.member_of.group, self._admission_of(pod)
        if admission is None:
            self._refused.add(pod.uid)
            clause = self._clauses.get(group, "waits for room for all its members")
            return Filtered.only("", names, f"{PASSED_OVER}, as {group} {clause}")
        node = admission.assignments[pod.uid].node
        found = Filtered.only(node, names, f"{PASSED_OVER}, as {group} has its room on another")
        if found.passed:
            self._refused.discard(pod.uid)
            admission.passed.add(pod.uid)
            admission.missed.pop(pod.uid, None)
            self._note_progress(admission)
        else:
            admission.missed[pod.uid] = node
        return found

    async def before_bind(self, pod: ClusterPod) -> str:
        """Wait for the other members. It returns why the pod may not be bound, or nothing."""
        if not self.holds_back(pod):
            return ""
        assert pod.member_of
        if admission := self._admission_of(pod):
            await admission.decided.wait()
            while self._admission_of(pod) is admission and self._has_member_ahead(admission, pod.uid):
                await asyncio.sleep(timing.SYNC_POLL)
            if self._admission_of(pod) is admission:
                return ""
        return f"{pod.member_of.group} has lost its room"

    def refuse_with(self, group: GroupName, clause: str) -> None:
        self._clauses[group] = clause

    def avoided(self, group: GroupName) -> Collection[str]:
        return frozenset(self._avoided.get(group, ()))

    def forget(self, uid: str) -> None:
        self._refused.discard(uid)

    def keep_only(self, groups: Collection[GroupName]) -> None:
        self._clauses = {group: clause for group, clause in self._clauses.items() if group in groups}
        for group in [group for group in self._admissions if group not in groups]:
            self._end(group)

    async def admit(self, group: GroupName, assignments: Sequence[Assignment]) -> None:
        """Hold the members' room against every other pod, and wake them."""
        kit = self._kit
        records = list(filter(None, (kit.waiting(pod) for pod, _ in assignments)))
        if len(records) < len(assignments):
            return
        # The scheduler passes a pod with affinity to another member only once that one is bound.
        awaited = {pod.uid for pod in records if not (pod.rules.spec and pod.rules.spec.affinity.pod_affinity.required)}
        deadline = time.monotonic() + timing.GROUP_GATHERING + len(records) / 20
        admission = self._admissions[group] = _Admission(
            {each.pod.uid: each for each in assignments}, awaited, deadline
        )
        self._clauses.pop(group, None)
        for record, (pod, node) in zip(records, assignments, strict=True):
            kit.reservations.keep(pod, node, Owner.GROUP, timing.PRE_BIND + timing.GROUP_BINDING)
            held = RoomCondition.holding(Strategy.POD_GROUP, "Admitted", node, f"There is room for all of {group}.")
            kit.conditions.set(record, Strategy.POD_GROUP, held)
        await self._wake(records)
        admission.woken_at = time.monotonic()
        self._note_progress(admission)

    async def is_binding(self, group: GroupName) -> bool:
        """Whether the group's members are still on their way to their nodes. If they are late, that ends here."""
        if (admission := self._admissions.get(group)) is None:
            return False
        kit, now = self._kit, time.monotonic()
        seen = [kit.cluster.pod(uid) for uid in admission.assignments]
        unbound = [pod for pod in seen if pod and not (pod.node or pod.terminating)]
        is_whole = all(pod and not pod.terminating for pod in seen)
        if not admission.decided.is_set():
            is_whole = is_whole and kit.outlooks.has_room([*admission.assignments.values()], now=True) is not False
        if not (unbound and is_whole and now < admission.deadline):
            if is_whole and admission.missed:
                self._avoided[group] = {*self.avoided(group), *admission.missed.values()}
                log.warning("the scheduler did not offer their nodes to members of %s in %s", group, group.namespace)
            self._end(group)
            return False
        if now > admission.woken_at + timing.GROUP_REWAKE:
            admission.woken_at = now
            await self._wake([pod for pod in unbound if pod.uid not in admission.passed or pod.uid in admission.missed])
        return True

    async def open(self, census: Census) -> None:
        """The group has its minimum, so each further member goes by itself."""
        for pod in census.waiting:
            if self._kit.conditions.get(pod, Strategy.POD_GROUP):
                self._kit.reservations.give_up(pod.uid)
                self._kit.conditions.set(pod, Strategy.POD_GROUP, None)
                self._refused.add(pod.uid)
        refused = [pod for pod in census.waiting if pod.uid in self._refused]
        self._refused.difference_update(pod.uid for pod in refused)
        await self._wake(refused)

    def _admission_of(self, pod: ClusterPod) -> _Admission | None:
        admission = self._admissions.get(pod.member_of.group) if pod.member_of else None
        return admission if admission and pod.uid in admission.assignments else None

    def _note_progress(self, admission: _Admission) -> None:
        if admission.woken_at and admission.awaited <= admission.passed and not admission.decided.is_set():
            catalog = self._kit.cluster.catalog()
            has_volumes = any(has_unbound_claims(pod, catalog) for pod, _ in admission.assignments.values())
            admission.deadline = time.monotonic() + (timing.PRE_BIND if has_volumes else timing.GROUP_BINDING)
            admission.decided.set()

    def _has_member_ahead(self, admission: _Admission, uid: str) -> bool:
        """Whether a member that must reach the same kubelet first has yet to join the node's queue."""
        node = admission.assignments[uid].node
        for other, (pod, to) in admission.assignments.items():
            if other == uid:
                break
            if to == node and other in admission.passed and self._kit.waiting(pod):
                return True
        return False

    def _end(self, group: GroupName) -> None:
        admission = self._admissions.pop(group)
        admission.decided.set()
        for uid in admission.assignments:
            self._kit.reservations.give_up(uid)
            if (pod := self._kit.cluster.pod(uid)) and not pod.node:
                self._kit.conditions.set(pod, Strategy.POD_GROUP, None)

    async def _wake(self, pods: Sequence[PodRecord]) -> None:
        """A write that fails is repeated by `Conditions`."""
        await asyncio.gather(*(self._kit.conditions.write(pod, wake=True) for pod in pods), return_exceptions=True)
