"""Wakes refused pods when there is room. The scheduler knows nothing of zones, and would wait for five minutes."""

import asyncio
import logging
import sys
import time
from collections import Counter
from collections.abc import Collection, Iterable
from http import HTTPStatus
from itertools import islice
from typing import NamedTuple

from nodetopo.cluster.state import ClusterState
from nodetopo.extender.changes import NodeChanges
from nodetopo.extender.judging import NodeJudge
from nodetopo.extender.metrics import ExtenderMetrics
from nodetopo.extender.pod_requests import PodRequests
from nodetopo.kube.api import ApiError
from nodetopo.model.admission import Asks
from nodetopo.model.base.errors import UnavailableError
from nodetopo.model.scheduling.cluster_pod import ClusterPod
from nodetopo.model.scheduling.node_state import NodeState
from nodetopo.model.scheduling.pinning import asks_of, can_be_pinned

log = logging.getLogger(__name__)

WAKES_PER_SECOND = 25
_SMALLEST_SAMPLE = 100  # a scheduler that offers fewer nodes has looked at all
_CLAIM_SECONDS = 1  # for a woken pod to take the room, before the next is woken for it
_SLICE_SECONDS = 0.005  # of work, before the scheduler's calls have their turn


class _Line(NamedTuple):
    """Pods that wait for the same, so that one verdict serves for all."""

    priority: int
    asks: Asks
    spec: bytes
    nodes: frozenset[str] | None  # None for any that the spec allows
    nominated: str


class Waker:
    """Keeps the refused pods, and wakes as many as a change makes room for. For the event loop's thread only."""

    def __init__(
        self,
        cluster: ClusterState,
        judge: NodeJudge,
        changes: NodeChanges,
        requests: PodRequests,
        metrics: ExtenderMetrics,
    ) -> None:
        self._cluster, self._judge, self._changes = cluster, judge, changes
        self._requests, self._metrics = requests, metrics
        self._lines: dict[_Line, dict[str, ClusterPod]] = {}  # each by UID, oldest first
        self._line_of: dict[str, _Line] = {}
        self._unsearched: set[_Line] = set()  # nodes that have not changed may have room for them too
        self._wakes = Counter[str]()  # by UID
        self._slice_ends = 0.0
        metrics.waiting.set_function(lambda: len(self._line_of))

    def refused(self, pod: ClusterPod, offered: Collection[str]) -> None:
        """The pod fits on none of these nodes."""
        # Each attempt samples other nodes. A node that a whole round has not brought fails some other filter.
        round_is_over = self._wakes[pod.uid] > len(self._cluster.node_states()) // _SMALLEST_SAMPLE + 1
        sampled = len(offered) >= _SMALLEST_SAMPLE and not round_is_over
        self._wait(pod, None if sampled else frozenset(map(sys.intern, offered)))

    def forget(self, uid: str) -> None:
        self._wakes.pop(uid, None)
        self._leave(uid)

    async def run(self) -> None:
        """Wake pods until cancelled. Start it after the first sync."""
        for pod in self._cluster.pods.values():  # the process before this one may have refused them
            if not (pod.node or pod.finished or pod.uid in self._line_of) and pod.refusal and can_be_pinned(pod.demand):
                self._wait(pod, None)
        while True:
            changed = await self._changes.take()
            unsearched, self._unsearched = self._unsearched, set()
            promised: dict[str, NodeState] = {}  # by node, with the pods that were woken for it
            for line in sorted(self._lines, key=lambda line: -line.priority):
                if line in unsearched:
                    await self._search(line, promised)
                else:
                    await self._serve(line, changed if line.nodes is None else line.nodes & changed, promised)
            await asyncio.sleep(0.05)

    async def _search(self, line: _Line, promised: dict[str, NodeState]) -> None:
        """Serve the line from every node."""
        names = iter(self._cluster.node_states())
        while (pod := self._first(line)) and (batch := list(islice(names, 100))):
            await self._serve(line, self._judge.passing(pod, batch), promised)
            await self._share_the_loop()

    def _first(self, line: _Line) -> ClusterPod | None:
        return next(iter(self._lines.get(line, {}).values()), None)

    async def _serve(self, line: _Line, names: Iterable[str], promised: dict[str, NodeState]) -> None:
        """Wake as many of the line's pods as there is room for."""
        for name in names:
            while pod := self._first(line):
                await self._share_the_loop()
                state = promised.get(name) or self._judge.planned(name)
                if not (state and self._has_room(state, pod, line)):
                    break
                promised[name] = state.with_pod(pod)
                asyncio.get_running_loop().call_later(_CLAIM_SECONDS, self._changes.note, name)
                await self._wake(pod, line)
            if line not in self._lines:
                return

    def _has_room(self, state: NodeState, pod: ClusterPod, line: _Line) -> bool:
        rules = pod.constraints if line.nodes is None else None
        if rules and (rules.excludes(state.node) or rules.closed(state.node)):
            return False
        return self._judge.leniency.passes(self._judge.verdict(state, pod))

    async def _wake(self, pod: ClusterPod, line: _Line) -> None:
        if self._line_of.get(pod.uid) != line:  # the scheduler has just tried it again
            return
        self._leave(pod.uid)
        self._wakes[pod.uid] += 1
        try:
            await self._requests.touch(pod)
            self._metrics.wakes.inc()
        except UnavailableError as error:
            if not (isinstance(error, ApiError) and error.status == HTTPStatus.NOT_FOUND):
                log.warning("cannot wake %s/%s: %s", pod.namespace, pod.name, error)
                await asyncio.sleep(1)
                if pod.uid not in self._line_of and (seen := self._cluster.pod(pod.uid)) and not seen.node:
                    self._wait(pod, line.nodes)
        await asyncio.sleep(1 / WAKES_PER_SECOND)

    def _wait(self, pod: ClusterPod, nodes: frozenset[str] | None) -> None:
        self._leave(pod.uid)
        line = _Line(pod.priority, asks_of(pod.demand), pod.encoded_spec, nodes, pod.nominated_node and pod.uid)
        waiting = self._lines.setdefault(line, {})
        self._line_of[pod.uid] = self._line_of[next(iter(waiting))] if waiting else line  # one copy of the names
        waiting[pod.uid] = pod
        if nodes is None:
            self._unsearched.add(line)
            self._changes.note("")

    def _leave(self, uid: str) -> None:
        if line := self._line_of.pop(uid, None):
            del self._lines[line][uid]
            if not self._lines[line]:
                del self._lines[line]

    async def _share_the_loop(self) -> None:
        if time.monotonic() > self._slice_ends:
            await asyncio.sleep(_SLICE_SECONDS)
            self._slice_ends = time.monotonic() + _SLICE_SECONDS
