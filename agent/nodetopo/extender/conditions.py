"""Writes the strategies' conditions to waiting pods, and removes them once a pod has a node."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable
from http import HTTPStatus

from msgspec.structs import replace

from nodetopo.cluster.pod_records import PodRecord
from nodetopo.cluster.state import ClusterState
from nodetopo.extender import timing
from nodetopo.extender.leadership import Leadership
from nodetopo.extender.pod_requests import PodRequests
from nodetopo.kube.api import ApiError
from nodetopo.kube.times import timestamp
from nodetopo.model.base.errors import UnavailableError, shortened
from nodetopo.model.objects.room_conditions import CONDITION_PREFIX, RoomCondition, Strategy, held_node

log = logging.getLogger(__name__)

MOVED = "Moved"  # the reason of the one condition that stays on a pod which has a node

_Conditions = dict[Strategy, RoomCondition]


def lasting(pod: PodRecord) -> _Conditions:
    return {each.strategy: each for each in pod.room_conditions if each.reason == MOVED}


class Conditions:
    """For the event loop's thread only."""

    def __init__(self, cluster: ClusterState, requests: PodRequests, leadership: Leadership) -> None:
        self._cluster, self._requests, self._leadership = cluster, requests, leadership
        # All by UID:
        self._wanted: dict[str, _Conditions] = {}
        self._written: dict[str, _Conditions] = {}  # the watch may not show them yet
        self._due: dict[str, float] = {}

    def get(self, pod: PodRecord, strategy: Strategy) -> RoomCondition | None:
        """What was last set, by this process or an earlier one."""
        return self._wanted[pod.uid].get(strategy) if pod.uid in self._wanted else pod.room_condition(strategy)

    def set(self, pod: PodRecord, strategy: Strategy, condition: RoomCondition | None) -> None:
        """It is written soon. None removes the strategy's condition."""
        before = self.get(pod, strategy)
        if condition:
            since = before.since if before and before.reason == condition.reason else time.time()
            condition = replace(condition, message=shortened(condition.message, 1000), since=since)
        if condition == before or not self._cluster.pod(pod.uid):
            return
        wanted = self._wanted.setdefault(pod.uid, {each.strategy: each for each in pod.room_conditions})
        if condition:
            wanted[strategy] = condition
        else:
            del wanted[strategy]
        is_urgent = any(each and each.active for each in (before, condition))
        due = 0 if is_urgent else time.monotonic() + timing.CONDITION_DELAY
        self._due[pod.uid] = min(due, self._due.get(pod.uid, due))

    def tell(self, pod: PodRecord, strategy: Strategy, reason: str, why_not: str) -> None:
        """Say why the strategy does nothing for the pod."""
        self.set(pod, strategy, RoomCondition(strategy, False, reason, why_not))

    def forget(self, uid: str) -> None:
        for by_uid in (self._wanted, self._written, self._due):
            by_uid.pop(uid, None)

    async def write(self, pod: PodRecord, *, wake: bool = False) -> bool:
        """Write the pod's conditions now. False if it no longer waits. Raises UnavailableError."""
        self._due.pop(pod.uid, None)
        wanted = dict(self._wanted.get(pod.uid, {each.strategy: each for each in pod.room_conditions}))
        try:
            # The scheduler repeats the filter's word on a group in its own condition, but only if it tries again.
            now = await self._patch(pod, wanted, wake=wake or Strategy.POD_GROUP in wanted)
        except UnavailableError:
            if pod.uid in self._wanted:
                self._due[pod.uid] = time.monotonic() + timing.WAKE_RETRY
            raise
        if pod.uid in self._wanted:
            self._written[pod.uid] = wanted
        return now

    async def run(self, outdated: Callable[[], Iterable[PodRecord]]) -> None:
        """Write until cancelled. `outdated` gives pods that have a node, and conditions from their time of waiting."""
        has_warned = False
        while True:
            await asyncio.sleep(1 / timing.CONDITIONS_PER_SECOND)
            uid = min(self._due, key=self._due.__getitem__, default="")
            is_due = bool(uid) and self._due[uid] <= time.monotonic()
            try:
                if is_due and (pod := self._cluster.pod(uid)):
                    if await self._leadership.leads():
                        await self.write(pod)
                elif is_due:
                    self.forget(uid)
                elif (pod := next(iter(outdated()), None)) and await self._leadership.is_certain():
                    await self._patch(pod, lasting(pod), wake=False)
            except UnavailableError as error:
                log.log(logging.DEBUG if has_warned else logging.WARNING, "cannot write a pod's conditions: %s", error)
                has_warned = True

    async def _patch(self, pod: PodRecord, wanted: _Conditions, *, wake: bool) -> bool:
        known = [*pod.room_conditions, *self._written.get(pod.uid, {}).values()]
        removed = {each.strategy for each in known} - wanted.keys()
        conditions = [{"type": CONDITION_PREFIX + each, "$patch": "delete"} for each in removed]
        own = [_as_json(each) for each in wanted.values()]
        status: dict[str, object] = {"conditions": conditions + own} if conditions or own else {}
        if own and pod.refusal:  # scripts take a waiting pod's first condition for the scheduler's
            status["$setElementOrder/conditions"] = [
                {"type": "PodScheduled"},
                *({"type": each["type"]} for each in own),
            ]
        if not pod.node and ((node := held_node(wanted.values())) or held_node(known)):
            status["nominatedNodeName"] = node or None  # the scheduler tries that node first
        try:
            now = (await self._requests.patch_status(pod, status, wake=wake)).pod
        except ApiError as error:
            if error.status not in (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT, HTTPStatus.UNPROCESSABLE_ENTITY):
                raise
            return False  # it is gone, has another UID, or can no longer be nominated
        return not (now.node or now.terminating)


def _as_json(condition: RoomCondition) -> dict[str, str]:
    return {
        "type": CONDITION_PREFIX + condition.strategy,
        "status": str(condition.active),
        "reason": condition.reason,
        "message": condition.message,
        "lastTransitionTime": timestamp(condition.since),
    }
