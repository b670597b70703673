"""Carries out the room plan for a pod that has waited long: one plan at a time, and one move at a time."""

import asyncio
import logging
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from nodetopo.cluster.pod_records import PodRecord
from nodetopo.extender import timing
from nodetopo.extender.conditions import MOVED
from nodetopo.extender.evictor import Eviction, NotEvictedError
from nodetopo.extender.reservations import Owner
from nodetopo.extender.strategies.outlook import Outlook
from nodetopo.extender.strategies.preemption import WhyNot
from nodetopo.extender.strategies.toolkit import Toolkit
from nodetopo.extender.verdict_cache import PASSED_OVER, Filtered
from nodetopo.model.base.errors import UnavailableError
from nodetopo.model.base.units import counted, duration
from nodetopo.model.objects.pods import FAILED, PENDING
from nodetopo.model.objects.room_conditions import RoomCondition, Strategy
from nodetopo.model.placement.cluster_pod import ClusterPod
from nodetopo.model.placement.judge import Judge
from nodetopo.model.placement.request import PodRequest
from nodetopo.model.planning.budgets import Budgets
from nodetopo.model.planning.movers import Moves, Relocation, lost_by_moving
from nodetopo.model.planning.room import best_moves
from nodetopo.model.planning.search import Search, lasting_refusal, roomiest_first
from nodetopo.model.planning.waiting_pods import Assignment

log = logging.getLogger(__name__)

_STRATEGY = Strategy.CONSOLIDATION
_STOPPED = "Stopped"
_NO_PLAN = "NoPlan", "No moves of pods that may go would make room."


@dataclass
class _Move:
    """The step that is under way."""

    pod: ClusterPod
    to: str
    others: Collection[str]  # the UIDs of the pods that were waiting before it
    replacement: ClusterPod | None = None

    def is_replaced_by(self, new: ClusterPod) -> bool:
        old = self.pod
        same_owner = (new.namespace, new.controller, new.controller_name) == (
            old.namespace,
            old.controller,
            old.controller_name,
        )
        return same_owner and new.uid not in self.others and (old.controller != "StatefulSet" or new.name == old.name)


class Consolidation:
    """For the event loop's thread only."""

    def __init__(self, kit: Toolkit) -> None:
        self._kit, self._after = kit, kit.settings.consolidate_after
        self._move: _Move | None = None

    def steer(self, pod: ClusterPod, names: Sequence[str]) -> Filtered | None:
        """The filter's answer for the replacement of a moved pod: only its destination. None for any other pod."""
        if (move := self._move) is None:
            return None
        if move.replacement is None and move.is_replaced_by(pod):
            move.replacement = pod
            self._kit.reservations.give_up(_stand_in(move.pod).uid)
            self._kit.reservations.keep(pod, move.to, Owner.MOVE, timing.PRE_BIND)
        if not (move.replacement and move.replacement.uid == pod.uid):
            return None
        return Filtered.only(move.to, names, f"{PASSED_OVER}, as room for the pod is held on {move.to}")

    async def reconcile(self, pod: PodRecord, waited: float) -> None:
        """It returns when the pod's plan, if it has one, is over."""
        kit, told = self._kit, self._kit.conditions.get(pod, _STRATEGY)
        if self._after is None:
            kit.conditions.set(pod, _STRATEGY, None)
            return
        resumed = told if told and told.held_node else None
        is_stopped = told and told.reason == _STOPPED and time.time() < told.since + timing.MOVE_MEMORY
        if is_stopped or kit.reservations.kept(pod.uid) or (pod.nominated_node and not resumed):
            return
        if waited < self._after:
            kit.conditions.tell(
                pod, _STRATEGY, "NotYet", f"Pods are moved for one that has waited {duration(self._after)}."
            )
            return
        key = _STRATEGY, PodRequest(pod).shape
        if not kit.searches.is_due(key) or (resumed and self._is_unsettled(resumed)):
            return
        async with kit.choosing:
            movable = partial(self._is_movable, pod, resumed)
            budgets, only = Budgets(kit.cluster.budgets.values()), resumed.held_node if resumed else ""
            search = partial(_search, pod, kit.outlooks.of([pod]), budgets, movable, only)
            found = await kit.searches.run(_STRATEGY, key, search)
            if not (found and kit.waiting(pod)) or kit.reservations.kept(pod.uid):
                return
            if isinstance(found, Moves) and not (found.steps or resumed):  # it fits, or will once some pods have ended
                kit.conditions.set(pod, _STRATEGY, None)
                return
            if why_not := await self._begin(pod, found) if isinstance(found, Moves) else found:
                reason, message = why_not
                kit.conditions.tell(pod, _STRATEGY, _STOPPED if resumed else reason, message)
                return
        assert isinstance(found, Moves)
        await self._carry_out(pod, found)
        kit.searches.succeeded(key)

    def _is_unsettled(self, resumed: RoomCondition) -> bool:
        """For a plan of an earlier process: whether its node cannot be judged yet, or a replacement may still wait."""
        state, now = self._kit.cluster.node_state(resumed.held_node), time.time()
        if state and not state.inventory and now < resumed.since + timing.DEFERRED_PREEMPTION:
            return True
        young = (pod for pod in self._kit.cluster.waiting_pods() if pod.controller and not pod.holds_room)
        return any(resumed.since <= pod.created > now - timing.NEXT_ATTEMPT for pod in young)

    def _is_movable(self, waiting: ClusterPod, resumed: RoomCondition | None, pod: ClusterPod) -> bool:
        """Beyond the rule of the plans. Only a replacement that this scheduler places can be led to its node."""
        if (
            not (record := self._kit.cluster.pod(pod.uid))
            or not record.node
            or (resumed and pod.created >= resumed.since)
        ):
            return False
        moved = record.room_condition(_STRATEGY)
        if moved and moved.reason == MOVED and time.time() < moved.since + timing.MOVE_MEMORY:
            return False
        return pod.scheduler_name in self._kit.schedulers and pod.priority <= waiting.priority and not pod.member_of

    async def _begin(self, pod: PodRecord, moves: Moves) -> WhyNot | None:
        kit = self._kit
        try:
            await kit.evictor.check(self._eviction(pod, moves.node, moves.steps, moves.steps))
            self._hold(pod, moves.node, moves.steps)
            sentence = f"{counted(len(moves.steps), 'pod')} must move first."
            kit.conditions.set(pod, _STRATEGY, RoomCondition.holding(_STRATEGY, "Moving", moves.node, sentence))
            await kit.conditions.write(pod)
        except (NotEvictedError, UnavailableError) as error:
            self._release(pod, moves.steps)
            return getattr(error, "reason", "ApiError"), str(error)
        return None

    async def _carry_out(self, pod: PodRecord, moves: Moves) -> None:
        kit, node = self._kit, moves.node
        try:
            for index in range(len(moves.steps)):
                await self._step(pod, node, moves.steps[index:])
            await self._until(partial(self._has_landed, pod), partial(self._hold, pod, node, ()), [node])
        except NotEvictedError as error:
            log.warning("stopped moving pods for %s/%s: %s", pod.namespace, pod.name, error)
            kit.metrics.consolidations.labels("stopped").inc()
            if now := kit.waiting(pod):
                kit.conditions.tell(now, _STRATEGY, _STOPPED, f"Moving pods for it has stopped. {error}")
        else:
            kit.metrics.consolidations.labels("completed").inc()
        finally:
            self._release(pod, moves.steps)

    async def _step(self, pod: PodRecord, node: str, steps: Sequence[Relocation]) -> None:
        """Carry out the first of the remaining steps. Raises NotEvictedError."""
        kit, (old, to) = self._kit, steps[0]
        move = self._move = _Move(old, to, {each.uid for each in kit.cluster.waiting_pods()})

        def has_arrived() -> bool:
            new = move.replacement and kit.cluster.pod(move.replacement.uid)
            if move.replacement and new and (new.phase == FAILED or new.node not in ("", to)):
                raise NotEvictedError(_STOPPED, "A replacement did not start on its destination.")
            return bool(new and new.node and new.acknowledged) and not any(
                each.uid == old.uid for each in kit.outlooks.ending()
            )

        def renew() -> None:
            self._hold(pod, node, steps[bool(move.replacement) :])

        try:
            await kit.evictor.evict(self._eviction(pod, node, steps[:1], steps))
            await self._until(has_arrived, renew, [old.node])
        finally:
            self._move = None
            if move.replacement and (new := kit.cluster.pod(move.replacement.uid)):
                kit.reservations.give_up(new.uid)
                moved = RoomCondition(_STRATEGY, True, MOVED, f"It replaces a pod that was moved from {old.node}.")
                kit.conditions.set(new, _STRATEGY, moved)
                await asyncio.gather(kit.conditions.write(new, wake=not new.node), return_exceptions=True)
                kit.conditions.forget(new.uid)

    async def _until(self, is_done: Callable[[], bool], renew: Callable[[], None], nodes: Collection[str]) -> None:
        """The time starts once no pod is ending on the nodes. Raises NotEvictedError when it is up."""
        deadline = time.monotonic() + timing.REPLACEMENT
        while not is_done():
            if any(each.node in nodes for each in self._kit.outlooks.ending()):
                deadline = max(deadline, time.monotonic() + timing.REPLACEMENT)
            if time.monotonic() > deadline:
                raise NotEvictedError(_STOPPED, f"A pod did not reach its node within {timing.REPLACEMENT} s.")
            renew()
            await asyncio.sleep(timing.ROUND)

    def _has_landed(self, pod: ClusterPod) -> bool:
        now = self._kit.cluster.pod(pod.uid)
        return not now or bool(now.node) or now.terminating

    def _eviction(self, pod: ClusterPod, node: str, now: Sequence[Relocation], rest: Sequence[Relocation]) -> Eviction:
        def helps() -> bool:
            arriving = [*(Assignment(_stand_in(old), to) for old, to in rest), Assignment(pod, node)]
            return bool(self._kit.waiting(pod) and self._kit.outlooks.has_room(arriving, [old for old, _ in rest]))

        return Eviction(_STRATEGY, [pod], [old for old, _ in now], helps)

    def _hold(self, pod: ClusterPod, node: str, steps: Sequence[Relocation]) -> None:
        for old, to in steps:
            self._kit.reservations.keep(_stand_in(old), to, Owner.MOVE, timing.REPLACEMENT)
        if not self._has_landed(pod):
            self._kit.reservations.keep(pod, node, Owner.CONSOLIDATION, timing.REPLACEMENT)

    def _release(self, pod: ClusterPod, steps: Sequence[Relocation]) -> None:
        for uid in (pod.uid, *(_stand_in(old).uid for old, _ in steps)):
            self._kit.reservations.give_up(uid)


def _stand_in(pod: ClusterPod) -> ClusterPod:
    """It holds the destination until the replacement exists."""
    uid = f"replacing-{pod.uid}"
    return replace(
        pod, uid=uid, kubelet_uid=uid, name=uid, node="", phase=PENDING, acknowledged=False, generated_claims=()
    )


def _search(
    pod: ClusterPod,
    outlook: Outlook,
    budgets: Budgets,
    movable: Callable[[ClusterPod], bool],
    only_node: str,
    _: Callable[[], None],
) -> Moves | WhyNot:
    snapshot, nodes = outlook.soon
    closed = {state.node.name for state in snapshot} - set(nodes)
    search, judge = Search(snapshot, time.thread_time, closed, movable=movable), Judge(PodRequest(pod), snapshot)
    states = (snapshot[name] for name in nodes if only_node in ("", name))
    search.deadline = timing.SEARCH
    targets = roomiest_first(state for state in states if not lasting_refusal(judge, state))
    moves, settled = best_moves(search, judge, targets, budgets, timing.SEARCH)
    if moves is None:
        if budgets.in_the_way:
            return "DisruptionBudget", "The moves that would make room would break a disruption budget."
        return _NO_PLAN if settled else ("NoPlan", "The search found no moves that make room in its time.")
    if any(lost_by_moving(old, snapshot[old.node], snapshot[to]) for old, to in moves.steps):
        return "NoPlan", "The moves that would make room would cost a pod its pinning or its alignment."
    return moves
