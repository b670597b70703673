"""The scheduler's four calls, from a request's body to its reply."""

import asyncio
import contextlib
import math
import time
from collections.abc import Callable
from functools import partial

from nodetopo.cluster.state import ClusterState
from nodetopo.extender import protocol
from nodetopo.extender.binding import UNDER_WAY, Binder
from nodetopo.extender.changes import NodeChanges
from nodetopo.extender.metrics import ExtenderMetrics
from nodetopo.extender.pod_requests import PodRequests
from nodetopo.extender.protocol import MetaPod, MetaVictims
from nodetopo.extender.reservations import Reservations
from nodetopo.extender.verdict_cache import VerdictCache
from nodetopo.extender.waking import Waker
from nodetopo.kube.api import Api
from nodetopo.model.placement.cluster_pod import ClusterPod
from nodetopo.model.placement.pinning import can_be_pinned
from nodetopo.model.placement.request import PodRequest
from nodetopo.model.placement.scoring import UnknownVerdictPolicy
from nodetopo.model.planning.budgets import Budgets
from nodetopo.model.planning.preemption import Proposal, choose_victims
from nodetopo.model.planning.victims import Effort
from nodetopo.serving.queues import BoundedQueue

_CHOICE_SECONDS = 0.01
_DOUBT_SECONDS = 2
_FIRST_READS_SECONDS = 30  # after the first sync, by which each agent that answers has been read
_PREEMPTION_STEPS = 100_000  # about a second, for all of a call's nodes


class Verbs:
    """The verbs, for the event loop's thread only. Each raises InputError for a body that it cannot read."""

    def __init__(
        self,
        api: Api,
        cluster: ClusterState,
        unready: Callable[[], str],
        unknown_policy: UnknownVerdictPolicy,
        metrics: ExtenderMetrics,
    ) -> None:
        self._cluster, self._unready, self._metrics = cluster, unready, metrics
        self._changes, self._requests = NodeChanges(), PodRequests(api)
        self._reservations = reservations = Reservations(cluster, self._changes)
        self._verdicts = verdicts = VerdictCache(cluster, reservations, unknown_policy, metrics)
        self._binder = Binder(cluster, verdicts, reservations, self._changes, self._requests, metrics)
        self._waker = Waker(cluster, verdicts, reservations, self._changes, self._requests, metrics)
        self._preempting = BoundedQueue("preemption")
        self._synced_at = math.inf
        self._choosing, self._chosen = "", asyncio.Event()  # the UID of the last pinned pod to pass, until its bind

    async def run(self) -> None:
        """Follow the cluster's changes, until it is cancelled."""
        try:
            while self._unready():
                await asyncio.sleep(0.02)
            self._synced_at = time.monotonic()
            self._changes.attach(self._waker.forget)
            self._cluster.subscribe(self._changes)
            await self._waker.run()
        finally:
            self._requests.close()
            self._preempting.close()

    async def filter(self, body: bytes) -> protocol.FilterReply:
        offer = protocol.read_offer(body)
        pod = offer.pod.pod
        if not can_be_pinned(pod.demand):
            self._binder.expect(offer.pod)
            return offer.reply(offer.names, {}, {})
        if reason := self._unready():
            return protocol.FilterReply(error=f"the nodetopo extender is {reason}")
        if self._reservations.is_under_way(pod.uid):
            return protocol.FilterReply(error=UNDER_WAY)
        await self._await_choice(pod)
        found = self._verdicts.filter(PodRequest(pod), offer.names)
        if found.passed:
            self._binder.expect(offer.pod)
            self._waker.forget(pod.uid)
            self._choosing, self._chosen = pod.uid, asyncio.Event()
        elif pod.uid:
            self._waker.refused(pod, offer.names)
        return offer.reply(*found)

    async def prioritize(self, body: bytes) -> list[protocol.HostPriority]:
        (pod, _), names, _ = protocol.read_offer(body)
        judged = can_be_pinned(pod.demand) and not self._unready()
        scores = self._verdicts.prioritize(PodRequest(pod), names) if judged else [0] * len(names)
        return list(map(protocol.HostPriority, names, scores))

    async def bind(self, body: bytes) -> protocol.BindReply:
        request = protocol.read_bind(body)
        if request.pod_uid == self._choosing:
            self._choosing = ""
            self._chosen.set()  # the filter goes on once this task waits, and by then the pod is in its node's queue
        return protocol.BindReply(await self._binder.bind(request))

    async def preempt(self, body: bytes) -> protocol.PreemptReply:
        pod, proposed = protocol.read_preempt(body)
        if not can_be_pinned(pod.demand):
            return protocol.PreemptReply(proposed)
        # A pod that fails the scheduler's own filters cannot be woken, so a doubt that is soon over is waited out.
        deadline = time.monotonic() + _DOUBT_SECONDS
        while True:
            proposals = self._proposals(pod, proposed)
            chosen = await self._preempting.run(partial(self._choose, pod, proposals))
            if chosen or time.monotonic() > deadline or not self._may_soon_know_more(proposals):
                break
            await asyncio.sleep(0.1)
        for name, victims in proposed.items():
            same = name in chosen and set(chosen[name].pods or ()) == set(victims.pods or ())
            self._metrics.preemptions.labels("kept" if same else "changed" if name in chosen else "dropped").inc()
        return protocol.PreemptReply(chosen)

    def _proposals(self, pod: ClusterPod, proposed: dict[str, MetaVictims]) -> dict[str, Proposal]:
        snapshot, request = self._cluster.snapshot(), PodRequest(pod)
        return {
            name: Proposal(
                state,
                {each.uid for each in victims.pods or ()},
                snapshot.nominated_ahead(name, request),
                {each.uid for each in state.pods if self._reservations.is_under_way(each.uid)},
            )
            for name, victims in proposed.items()
            if not self._unready() and (state := self._reservations.planned(name))
        }

    def _may_soon_know_more(self, proposals: dict[str, Proposal]) -> bool:
        states = [each.state for each in proposals.values()]
        starting = time.monotonic() < self._synced_at + _FIRST_READS_SECONDS
        return bool(self._unready()) or any(each.in_flight or (starting and not each.inventory) for each in states)

    def _choose(self, pod: ClusterPod, proposals: dict[str, Proposal]) -> dict[str, MetaVictims]:
        budgets, chosen = Budgets(self._cluster.budgets.values()), {}
        for name, proposal in proposals.items():
            effort = Effort(_PREEMPTION_STEPS // len(proposals))
            # Without a victim the scheduler's cache is behind, and the pod is tried again when it catches up.
            if victims := choose_victims(PodRequest(pod), proposal, budgets, self._verdicts.unknown_policy, effort):
                ordered = sorted(victims, key=lambda each: -each.priority)  # it takes the first for the highest
                chosen[name] = MetaVictims([MetaPod(each.uid) for each in ordered], budgets.violations(victims))
        return chosen

    async def _await_choice(self, pod: ClusterPod) -> None:
        """The last pod's bind is sent at about the same time as this filter. It says which node has less room now."""
        if self._choosing not in ("", pod.uid):
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_CHOICE_SECONDS):
                    await self._chosen.wait()
        self._choosing = ""
