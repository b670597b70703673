"""Wakes refused pods when there is room. The scheduler knows nothing of zones, and would wait for five minutes."""

import asyncio
import logging
import sys
import time
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from http import HTTPStatus
from itertools import islice
from typing import NamedTuple

from nodetopo.cluster.pod_records import PodRecord
from nodetopo.cluster.state import ClusterState
from nodetopo.extender import timing
from nodetopo.extender.changes import NodeChanges
from nodetopo.extender.events import EventRecorder
from nodetopo.extender.leadership import Leadership
from nodetopo.extender.metrics import ExtenderMetrics
from nodetopo.extender.node_judge import NodeJudge
from nodetopo.extender.pod_requests import PodRequests
from nodetopo.extender.reservations import Owner, Reservations
from nodetopo.extender.verdict_cache import PASSED_OVER, REFUSALS, VerdictCache
from nodetopo.kube.api import ApiError
from nodetopo.model.admission import Asks
from nodetopo.model.base.errors import UnavailableError
from nodetopo.model.placement.checks.node_affinity import NodeAffinity
from nodetopo.model.placement.checks.taints import TaintToleration
from nodetopo.model.placement.cluster_pod import ClusterPod
from nodetopo.model.placement.pinning import asks_of, can_be_pinned
from nodetopo.model.placement.request import PodRequest
from nodetopo.model.placement.scheduling_rules import SchedulingRules

log = logging.getLogger(__name__)

_WAKES_AT_ONCE = 4
_SMALLEST_SAMPLE = 100  # a scheduler that offers fewer nodes has looked at all


class WaitQueueKey(NamedTuple):
    """Pods that wait for the same, so that one verdict serves for all."""

    priority: int
    asks: Asks
    rules: SchedulingRules
    nodes: frozenset[str] | None  # None for any that the spec allows
    nominated: str
    controller: str
    accepts_far_devices: bool


class Waker:
    """Keeps the refused pods, and wakes as many as a change makes room for. For the event loop's thread only."""

    def __init__(
        self,
        cluster: ClusterState,
        nodes: NodeJudge,
        verdicts: VerdictCache,
        reservations: Reservations,
        changes: NodeChanges,
        requests: PodRequests,
        leadership: Leadership,
        events: EventRecorder,
        metrics: ExtenderMetrics,
    ) -> None:
        self._cluster, self._verdicts, self._reservations, self._changes = cluster, verdicts, reservations, changes
        self._nodes, self._requests, self._leadership = nodes, requests, leadership
        self._events, self._metrics = events, metrics
        self._queues: dict[WaitQueueKey, dict[str, ClusterPod]] = {}  # each by UID, oldest first
        self._key_of: dict[str, WaitQueueKey] = {}
        self._unsearched: set[WaitQueueKey] = set()  # nodes that have not changed may have room for them too
        self._wakes = Counter[str]()  # by UID
        self._slice_ends = 0.0
        self._unsent, self._sending = asyncio.Semaphore(_WAKES_AT_ONCE), set[asyncio.Task[None]]()
        metrics.waiting.set_function(lambda: len(self._key_of))

    def refused(self, pod: ClusterPod, offered: Collection[str] | None) -> None:
        """The pod fits on none of these nodes. With None, any node that its spec allows may do."""
        # Each attempt samples other nodes. A node that a whole round has not brought fails some other filter.
        round_is_over = self._wakes[pod.uid] > len(self._cluster.snapshot()) // _SMALLEST_SAMPLE + 1
        sampled = offered is None or (len(offered) >= _SMALLEST_SAMPLE and not round_is_over)
        self._wait(pod, None if sampled else frozenset(map(sys.intern, offered or ())))

    def offered(self, uid: str) -> Collection[str] | None:
        """The nodes on which the pod waits for a zone. None if it is not queued."""
        if (key := self._key_of.get(uid)) is None:
            return None
        return self._cluster.node_names() if key.nodes is None else key.nodes

    def has_room_for(self, pod: ClusterPod, names: Collection[str]) -> bool:
        """Whether the queued pod is about to be woken for one of these nodes."""
        key = self._key_of[pod.uid]
        return any(self._has_room(name, pod, key) for name in self._verdicts.passing(PodRequest(pod), list(names)))

    def forget(self, uid: str) -> None:
        self._wakes.pop(uid, None)
        self._leave(uid)

    async def run(self) -> None:
        """Wake pods until cancelled. Start it after the first sync."""
        for pod in self._cluster.waiting_pods():  # the process before this one may have refused them
            if pod.uid not in self._key_of and not pod.terminating and not pod.member_of and may_be_ours(pod):
                self._wait(pod, None)
        while True:
            changed = await self._changes.take()
            unsearched, self._unsearched = self._unsearched, set()
            known = list(filter(self._cluster.node_state, changed)) if self._queues else []
            for key in sorted(self._queues, key=lambda key: -key.priority):
                if key in unsearched:
                    await self._search(key)
                else:
                    await self._serve_among(key, known if key.nodes is None else list(key.nodes & changed))
            await asyncio.sleep(timing.WAKER_ROUND)

    async def _search(self, key: WaitQueueKey) -> None:
        """Wake the queued pods that fit on any node."""
        names = iter(self._cluster.node_names())
        while self._first(key) and (batch := list(islice(names, 500))):
            await self._serve_among(key, batch)

    async def _serve_among(self, key: WaitQueueKey, names: Sequence[str]) -> None:
        if names and (pod := self._first(key)):
            await self._serve(key, self._verdicts.passing(PodRequest(pod), names))
            await self._share_the_loop()

    def _first(self, key: WaitQueueKey) -> ClusterPod | None:
        return next(iter(self._queues.get(key, {}).values()), None)

    async def _serve(self, key: WaitQueueKey, names: Iterable[str]) -> None:
        """Wake as many of the queue's pods as there is room for."""
        for name in names:
            while pod := self._first(key):
                await self._share_the_loop()
                if not self._has_room(name, pod, key):
                    break
                if await self._leadership.give_way() and not self._has_room(name, pod, key):
                    break
                if await self._leadership.leads():
                    await self._wake(pod, key, name)
                else:  # a scheduler that takes over tries every pod
                    self.forget(pod.uid)
            if key not in self._queues:
                return

    def _has_room(self, node: str, pod: ClusterPod, key: WaitQueueKey) -> bool:
        if (state := self._reservations.planned(node, with_woken=True)) is None:
            return False
        repeat = (NodeAffinity, TaintToleration) if key.nodes is None else ()  # the scheduler has not seen the node
        return self._nodes.passes(self._nodes.prepare(PodRequest(pod), repeat=repeat), state)

    async def _wake(self, pod: ClusterPod, key: WaitQueueKey, node: str) -> None:
        if self._key_of.get(pod.uid) != key:  # the scheduler has just tried it again
            return
        self._leave(pod.uid)
        if not self._reservations.node_before_bind(pod.uid):
            self._reservations.hold(pod, node, Owner.WAKER, timing.WOKEN)
        self._wakes[pod.uid] += 1
        await self._unsent.acquire()
        self._sending.add(task := asyncio.create_task(self._send(pod, key, node)))
        task.add_done_callback(self._sending.discard)

    async def _send(self, pod: ClusterPod, key: WaitQueueKey, node: str) -> None:
        try:
            await self._requests.touch(pod)
            self._metrics.wakes.inc()
            self._events.record(pod, "Normal", "Woken", f"There is room for the pod on {node} now.")
        except UnavailableError as error:
            if not (isinstance(error, ApiError) and error.status == HTTPStatus.NOT_FOUND):
                log.warning("cannot wake %s/%s: %s", pod.namespace, pod.name, error)
                await asyncio.sleep(timing.WAKE_RETRY)
                if pod.uid not in self._key_of and (seen := self._cluster.pod(pod.uid)) and not seen.node:
                    self._wait(pod, key.nodes)
        finally:
            self._unsent.release()

    def _wait(self, pod: ClusterPod, nodes: frozenset[str] | None) -> None:
        self._leave(pod.uid)
        self._reservations.release(pod.uid, Owner.WAKER)
        key = WaitQueueKey(
            pod.priority,
            asks_of(pod.demand),
            pod.rules,
            nodes,
            pod.nominated_node and pod.uid,
            pod.controller,
            pod.accepts_far_devices,
        )
        waiting = self._queues.setdefault(key, {})
        self._key_of[pod.uid] = self._key_of[next(iter(waiting))] if waiting else key  # one copy of the names
        waiting[pod.uid] = pod
        if nodes is None:
            self._unsearched.add(key)
            self._changes.note("")

    def _leave(self, uid: str) -> None:
        if key := self._key_of.pop(uid, None):
            del self._queues[key][uid]
            if not self._queues[key]:
                del self._queues[key]

    async def _share_the_loop(self) -> None:
        if time.monotonic() > self._slice_ends:
            await asyncio.sleep(timing.WAKER_SLICE)
            self._slice_ends = time.monotonic() + timing.WAKER_SLICE


def may_be_ours(pod: PodRecord) -> bool:
    """Whether an extender may have refused the pod, by the scheduler's last word on it."""
    if not pod.refusal:
        return False
    if not pod.refusal.message:
        return can_be_pinned(pod.demand)
    return any(words in pod.refusal.message for words in (*REFUSALS.values(), PASSED_OVER))
