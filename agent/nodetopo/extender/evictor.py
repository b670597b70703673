"""The only code that ends pods. A strategy chooses victims, and this checks them again and evicts them."""

import logging
import time
from collections import Counter, deque
from collections.abc import Callable, Collection, Sequence
from http import HTTPStatus
from typing import NamedTuple

from cachetools import TTLCache

from nodetopo.cluster.state import ClusterState
from nodetopo.cluster.watches import Watches
from nodetopo.extender import timing
from nodetopo.extender.events import EventRecorder
from nodetopo.extender.leadership import Leadership
from nodetopo.extender.metrics import ExtenderMetrics
from nodetopo.extender.pod_requests import PodRequests
from nodetopo.extender.settings import StrategySettings
from nodetopo.kube.api import DISRUPTION_BUDGETS, ApiError
from nodetopo.model.base.errors import UnavailableError
from nodetopo.model.base.units import counted
from nodetopo.model.objects.room_conditions import Strategy
from nodetopo.model.placement.cluster_pod import ClusterPod
from nodetopo.model.planning.budgets import Budgets

log = logging.getLogger(__name__)

_MOST_REMEMBERED = 10_000
_GONE = (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT)  # a conflict is with the UID of a new pod of that name


class Eviction(NamedTuple):
    strategy: Strategy
    waiting: Sequence[ClusterPod]  # the pods for which room is made
    victims: Sequence[ClusterPod]
    helps: Callable[[], bool]  # whether they still wait, and still get their room by it


class NotEvictedError(Exception):
    """Its text names no victim, as that may be of a namespace which the waiting pod's owner cannot see."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class Evictor:
    """For the event loop's thread only."""

    def __init__(
        self,
        settings: StrategySettings,
        cluster: ClusterState,
        watches: Watches,
        requests: PodRequests,
        leadership: Leadership,
        events: EventRecorder,
        metrics: ExtenderMetrics,
    ) -> None:
        self._settings, self._cluster, self._watches, self._requests = settings, cluster, watches, requests
        self._leadership, self._events, self._metrics = leadership, events, metrics
        self._recent: deque[tuple[float, ClusterPod]] = deque()  # within the caps' window
        # All by UID:
        self._evicted: TTLCache[str, None] = TTLCache(_MOST_REMEMBERED, timing.EVICTION_UNSEEN)
        self._refused: TTLCache[str, None] = TTLCache(_MOST_REMEMBERED, timing.EVICTION_REFUSED)
        self._reported: TTLCache[str, None] = TTLCache(
            _MOST_REMEMBERED, timing.CAP_WINDOW
        )  # as capped, or in a dry run

    @property
    def evicted(self) -> Collection[str]:
        """The UIDs of the pods that it has just evicted. The watch may not show yet that they are terminating."""
        return self._evicted

    def within_caps(self) -> Callable[[Sequence[ClusterPod]], bool]:
        """A test of victims as of now, which any thread may use. It also refuses those that could not be evicted."""
        while self._recent and self._recent[0][0] < time.monotonic() - timing.CAP_WINDOW:
            self._recent.popleft()
        settings, recent, refused = self._settings, [pod for _, pod in self._recent], set(self._refused)
        by_node, by_namespace = Counter(pod.node for pod in recent), Counter(pod.namespace for pod in recent)

        def test(victims: Sequence[ClusterPod]) -> bool:
            nodes, namespaces = Counter(pod.node for pod in victims), Counter(pod.namespace for pod in victims)
            return (
                len(recent) + len(victims) <= settings.evictions_per_minute
                and all(by_node[name] + count <= settings.evictions_per_node for name, count in nodes.items())
                and all(by_namespace[name] + n <= settings.evictions_per_namespace for name, n in namespaces.items())
                and refused.isdisjoint(pod.uid for pod in victims)
            )

        return test

    async def check(self, eviction: Eviction) -> None:
        """Raises NotEvictedError unless all the victims can go. Half of them would free nothing."""
        victims = self._running(eviction)
        await self._check_again(eviction, victims)
        if self._settings.eviction_dry_run and victims:
            self._report(eviction, victims, "dry_run")
            nodes = sorted({pod.node for pod in victims})
            where = nodes[0] if len(nodes) == 1 else counted(len(nodes), "node")
            message = f"It would evict {counted(len(victims), 'pod')} on {where}, but this is a dry run."
            self._events.record(eviction.waiting[0], "Normal", "EvictionDryRun", message)
            raise NotEvictedError("DryRun", message)
        for victim in victims if len(victims) > 1 else ():
            await self._request(eviction, victim, dry_run=True)

    async def evict(self, eviction: Eviction) -> None:
        """Call it after `check`, once the room is held. Raises NotEvictedError."""
        waiting = eviction.waiting[0]
        while victims := self._running(eviction):
            await self._check_again(eviction, victims[:1])
            victim = victims[0]
            self._evicted[victim.uid] = None
            self._recent.append((time.monotonic(), victim))
            if await self._request(eviction, victim):
                names = victim.namespace, victim.name, victim.node, waiting.namespace, waiting.name
                log.info("evicted %s/%s from %s for %s/%s (%s)", *names, eviction.strategy)
                self._metrics.evictions.labels(eviction.strategy, "evicted").inc()
                self._record(eviction, victim)

    def _running(self, eviction: Eviction) -> list[ClusterPod]:
        seen = (self._cluster.pod(pod.uid) for pod in eviction.victims if pod.uid not in self._evicted)
        return [pod for pod in seen if pod and not (pod.terminating or pod.finished)]

    async def _check_again(self, eviction: Eviction, victims: Sequence[ClusterPod]) -> None:
        leads = await self._leadership.leads()
        if not leads or self._watches.broken() or not eviction.helps():
            raise NotEvictedError("ClusterChanged", "The cluster changed before the evictions.")
        if not victims:
            return
        budgets = self._watches.watches[DISRUPTION_BUDGETS.plural].state.problem
        if (budgets and len(victims) > 1) or not Budgets(self._cluster.budgets.values()).allow(victims):
            raise NotEvictedError("DisruptionBudget", "A disruption budget may not allow the evictions.")
        if not self.within_caps()(victims):
            self._report(eviction, victims, "capped")
            raise NotEvictedError("EvictionCap", "The evictions would exceed the extender's caps for one minute.")

    async def _request(self, eviction: Eviction, victim: ClusterPod, *, dry_run: bool = False) -> bool:
        """False if the pod has gone by itself."""
        try:
            await self._requests.evict(victim, dry_run=dry_run)
        except UnavailableError as error:
            status = error.status if isinstance(error, ApiError) else HTTPStatus.TOO_MANY_REQUESTS
            if status in _GONE:
                return False
            log.warning("cannot evict %s/%s: %s", victim.namespace, victim.name, error)
            if not (dry_run or 400 <= status < 500):  # it may have taken effect, so no other pod goes in its place
                return False
            if not dry_run:
                del self._evicted[victim.uid]
                self._recent = deque(each for each in self._recent if each[1] is not victim)
            self._refused[victim.uid] = None
            self._metrics.evictions.labels(eviction.strategy, "refused").inc()
            message = f"The API server refused an eviction with status {status}. The extender's log has its answer."
            raise NotEvictedError("EvictionRefused", message) from None
        return True

    def _report(self, eviction: Eviction, victims: Sequence[ClusterPod], result: str) -> None:
        """Each search finds the same victims again, so they count once a minute."""
        for victim in (each for each in victims if each.uid not in self._reported):
            self._reported[victim.uid] = None
            self._metrics.evictions.labels(eviction.strategy, result).inc()
            log.info("not evicting %s/%s: %s", victim.namespace, victim.name, result)

    def _record(self, eviction: Eviction, victim: ClusterPod) -> None:
        waiting = eviction.waiting[0]
        moves = eviction.strategy is Strategy.CONSOLIDATION
        told, cause = ("Moved", "Evicted to make room for") if moves else ("Preempted", "Preempted by")
        self._events.record(victim, "Normal", told, f"{cause} pod {waiting.uid} on node {victim.node}")
        for pod in eviction.waiting:
            message = f"Evicting {counted(len(eviction.victims), 'pod')} to make room, the first on {victim.node}."
            self._events.record(pod, "Normal", "Consolidating" if moves else "Preempting", message)
