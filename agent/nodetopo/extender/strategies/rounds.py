"""Gives each waiting pod and group its turn with the strategies: by priority, and then by age."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable

from nodetopo.cluster.pod_records import PodRecord
from nodetopo.extender import timing
from nodetopo.extender.leadership import Leadership
from nodetopo.extender.strategies.autoscaling import Autoscaling
from nodetopo.extender.strategies.consolidation import Consolidation
from nodetopo.extender.strategies.group_gate import GroupGate
from nodetopo.extender.strategies.pod_groups import PodGroups
from nodetopo.extender.strategies.preemption import ZonePreemption
from nodetopo.extender.strategies.scale_down import ScaleDownGuard
from nodetopo.extender.strategies.toolkit import Toolkit
from nodetopo.extender.waking import may_be_ours
from nodetopo.model.base.errors import UnavailableError
from nodetopo.model.objects.pod_groups import GroupName
from nodetopo.model.placement.pinning import can_be_pinned
from nodetopo.model.placement.request import PodRequest

_EXPENDABLE = -10  # Cluster Autoscaler adds no node for a pod of lower priority


class Rounds:
    """For the event loop's thread only."""

    def __init__(self, kit: Toolkit, leadership: Leadership, namespace: str) -> None:
        """Placeholders are kept in `namespace`."""
        self._kit, self._leadership = kit, leadership
        self.gate, self.preemption = GroupGate(kit), ZonePreemption(kit)
        self.consolidation, self.autoscaling = Consolidation(kit), Autoscaling(kit, namespace)
        self._groups, self._guard = PodGroups(kit, self.gate), ScaleDownGuard(kit)
        self._nudged = asyncio.Event()

    def nudge(self) -> None:
        """A member of a group has been refused, and its group may be complete now."""
        self._nudged.set()

    def forget(self, uid: str) -> None:
        for part in (self.gate, self.preemption, self._kit.conditions):
            part.forget(uid)

    async def run(self) -> None:
        """Until cancelled. Start it after the first sync."""
        kit = self._kit
        await self._await_first_reports()
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(kit.conditions.run(kit.tracker.with_outdated_conditions))
            tasks.create_task(self._take_over())
            tasks.create_task(self._repeat(self._place, timing.ROUND, self._nudged))
            tasks.create_task(self._repeat(self._consolidate, timing.SEARCH_AGAIN))
            tasks.create_task(self._repeat(self._scale_up, timing.SEARCH_AGAIN, needs_call=False))
            tasks.create_task(self._repeat(self._guard.reconcile, timing.SCALE_DOWN_REVIEW, needs_call=False))

    async def _await_first_reports(self) -> None:
        """A node that has not been read yet may have the room that a pod needs."""
        cluster, deadline = self._kit.cluster, time.monotonic() + timing.FIRST_READS
        while len(cluster.agent_of) < len(cluster.node_names()) and time.monotonic() < deadline:
            await asyncio.sleep(timing.SYNC_POLL)

    async def _take_over(self) -> None:
        """Have the scheduler try a pod that an earlier process refused. Its call shows which extender leads."""
        kit = self._kit
        ours = [
            pod
            for pod in kit.cluster.waiting_pods()
            if pod.room_conditions or (may_be_ours(pod) and pod.refusal and pod.refusal.message)
        ]
        kit.schedulers.update(pod.scheduler_name for pod in ours)
        for pod in ours:
            await self._leadership.give_way()
            if await self._leadership.is_certain() or not await self._leadership.leads():
                break
            if kit.waiting(pod):
                with contextlib.suppress(UnavailableError):
                    await kit.requests.touch(pod)

    async def _repeat(
        self,
        work: Callable[[], Awaitable[None]],
        pause: float,
        sooner: asyncio.Event | None = None,
        *,
        needs_call: bool = True,
    ) -> None:
        """Work that evicts or holds room `needs_call`: without a lease, only a call shows that this extender leads."""
        sooner = sooner or asyncio.Event()
        while True:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(pause):
                    await sooner.wait()
            sooner.clear()
            if await (self._leadership.is_certain() if needs_call else self._leadership.leads()):
                await work()
            await asyncio.sleep(timing.SYNC_POLL)

    def _waiting(self) -> list[PodRecord]:
        schedulers = self._kit.schedulers
        pods = (pod for pod in self._kit.cluster.waiting_pods() if pod.refusal or pod.member_of or pod.room_conditions)
        ours = (
            pod for pod in pods if (pod.room_conditions or pod.scheduler_name in schedulers) and not pod.terminating
        )
        return sorted(ours, key=lambda pod: (-pod.priority, pod.created, pod.name))

    async def _place(self) -> None:
        """Groups and preemption."""
        kit, pods, deadline = self._kit, self._waiting(), time.monotonic() + timing.LONGEST_ROUND
        self._groups.keep_only({pod.member_of.group for pod in pods if pod.member_of})
        blocked: set[str] = set()
        is_whole: dict[GroupName, bool] = {}
        for pod in pods:
            if time.monotonic() > deadline:
                self._nudged.set()
                return
            async with kit.choosing:
                if pod.member_of and (group := pod.member_of.group) not in is_whole:
                    blocked.update(await self._groups.reconcile(group, frozenset(blocked)))
                    is_whole[group] = not self.gate.holds_back(pod)
                if (not pod.member_of or is_whole[pod.member_of.group]) and (now := kit.waiting(pod)):
                    await self.preemption.reconcile(now)

    async def _consolidate(self) -> None:
        is_on = self._kit.settings.consolidate_after is not None
        for pod in self._waiting():
            if (
                (is_on or pod.room_conditions)
                and _is_unschedulable(pod)
                and not self.gate.holds_back(pod)
                and (now := self._kit.waiting(pod))
            ):
                await self.consolidation.reconcile(now, _waited(now))

    async def _scale_up(self) -> None:
        kit, units, seen = self._kit, [], set[GroupName]()
        for pod in self._waiting():
            if not (kit.settings.autoscaler or pod.room_conditions) or (pod.member_of and pod.member_of.group in seen):
                continue
            unit = [pod]
            if pod.member_of and (census := kit.sizes.census(pod.member_of.group)).needed:
                seen.add(pod.member_of.group)
                is_complete = not census.problem and len(census.waiting) >= census.needed
                unit = census.waiting[: census.needed] if is_complete else []
            has_room = any(
                each.nominated_node or kit.reservations.kept(each.uid) or not kit.waiting(each) for each in unit
            )
            is_due = any(map(_is_unschedulable, unit)) and min(map(_waited, unit)) >= timing.BEFORE_SCALE_UP
            if is_due and not has_room and pod.priority >= _EXPENDABLE:
                units.append(unit)
        await self.autoscaling.reconcile(units)


def _is_unschedulable(pod: PodRecord) -> bool:
    needs_zones = can_be_pinned(pod.demand) or PodRequest(pod).spec.resource_claims
    return bool(pod.refusal and pod.refusal.reason == "Unschedulable" and needs_zones)


def _waited(pod: PodRecord) -> float:
    """At least so long. The API server's times are cut to whole seconds."""
    return time.time() - max((pod.refusal and pod.refusal.at) or 0, pod.created) - 1
