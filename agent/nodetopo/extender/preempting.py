"""The preempt verb, and the preemptions that had to be put off because their nodes could not be judged."""

import asyncio
import logging
import math
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

from nodetopo.extender import timing
from nodetopo.extender.events import EventRecorder
from nodetopo.extender.leadership import Leadership
from nodetopo.extender.node_judge import NodeJudge
from nodetopo.extender.protocol import MetaPod, MetaVictims
from nodetopo.extender.strategies.preemption import ZonePreemption
from nodetopo.extender.strategies.toolkit import Toolkit
from nodetopo.model.base.units import counted
from nodetopo.model.placement.cluster_pod import ClusterPod
from nodetopo.model.placement.node_state import NodeState
from nodetopo.model.placement.pinning import can_be_pinned
from nodetopo.model.placement.request import PodRequest
from nodetopo.model.planning.preemption import Preemption, Proposal
from nodetopo.model.planning.victim_rules import VictimRules
from nodetopo.model.planning.victims import Effort, Victims
from nodetopo.model.planning.waiting_pods import Assignment
from nodetopo.model.planning.zone_preemption import PreemptionPlan
from nodetopo.serving.queues import BoundedQueue

log = logging.getLogger(__name__)

_STEPS = 100_000  # about a second, for all of a call's nodes
_MOST_DEFERRED = 1000

_Proposed = Mapping[str, set[str]]  # by node, the UIDs of the scheduler's victims


class _Deferred(NamedTuple):
    pod: ClusterPod
    proposed: _Proposed
    expiry: float


class Preemptor:
    """For the event loop's thread only."""

    def __init__(
        self,
        kit: Toolkit,
        zones: ZonePreemption,
        unready: Callable[[], str],
        nodes: NodeJudge,
        leadership: Leadership,
        events: EventRecorder,
    ) -> None:
        self._kit, self._zones, self._unready, self._nodes = kit, zones, unready, nodes
        self._reservations, self._leadership, self._events = kit.reservations, leadership, events
        self._searches = BoundedQueue("preemption")
        self._deferred: dict[str, _Deferred] = {}  # by UID
        self._any_deferred = asyncio.Event()
        self._synced_at = math.inf

    def close(self) -> None:
        self._searches.close()

    def forget(self, uid: str) -> None:
        """The pod no longer needs victims, or the scheduler is trying it again."""
        self._deferred.pop(uid, None)

    async def answer(self, pod: ClusterPod, sent: Mapping[str, MetaVictims]) -> dict[str, MetaVictims]:
        """The victims on each node that stays a candidate."""
        self.forget(pod.uid)
        proposed = {name: {each.uid for each in victims.pods or ()} for name, victims in sent.items()}
        async with self._kit.choosing:
            kept, chosen = ({}, {}) if self._zones.has_room_coming(pod) else await self._candidates(pod, sent, proposed)
        changed = 0
        for name, uids in proposed.items():
            is_changed = name in chosen and {each.uid for each in chosen[name]} != uids
            changed += is_changed
            self._kit.metrics.preemptions.labels(
                "changed" if is_changed else "kept" if name in kept else "dropped"
            ).inc()
        if kept and can_be_pinned(pod.demand):
            message = f"Preemption frees a zone on {len(kept)} of {counted(len(sent), 'candidate node')}"
            others = f", on {changed} with other victims than the scheduler's" * bool(changed)
            self._events.record(pod, "Normal", "VictimsChosen", f"{message}{others}.")
        return kept

    async def _candidates(
        self, pod: ClusterPod, sent: Mapping[str, MetaVictims], proposed: _Proposed
    ) -> tuple[dict[str, MetaVictims], dict[str, Victims]]:
        """The reply, and the victims on those of its nodes that were judged."""
        request, deadline = PodRequest(pod), time.monotonic() + timing.DOUBT
        kept = {name: sent[name] for name in sent if self._needs_no_verdict(request, name)}
        judged = {name: uids for name, uids in proposed.items() if name not in kept}
        while not (chosen := await self._choose(request, judged, recent=True)) and not kept:
            if time.monotonic() > deadline or not self._may_soon_know_more(judged):
                self._defer(request, judged)
                return {}, {}
            await asyncio.sleep(timing.PREEMPTION_POLL)
        rules = self._kit.victim_rules(evicting=False)
        victims = {name: tuple(filter(None, map(self._kit.cluster.pod, proposed[name]))) for name in kept} | chosen
        best = min(victims, key=lambda name: rules.cost(victims[name]))
        if await self._zones.outbids(pod, rules.cost(victims[best])):
            return {}, {}
        self._zones.leave_to_scheduler(pod.uid)
        for name, pods in chosen.items():
            ordered = sorted(pods, key=lambda each: -each.priority)  # it takes the first for the highest
            kept[name] = MetaVictims([MetaPod(each.uid) for each in ordered], rules.budgets.violations(pods))
        if any(len(rules.lost(pods)) > len(pods) for pods in victims.values()):  # the scheduler knows no groups
            kept = {best: kept[best]}
        return kept, chosen

    async def run(self) -> None:
        """Carry out the deferred preemptions, until cancelled. Start it after the first sync.

        Nothing that the extender can do makes the scheduler try such a pod again, except the end of a victim.
        """
        self._synced_at = time.monotonic()
        while await self._any_deferred.wait():
            await asyncio.sleep(timing.PREEMPTION_POLL)
            for uid in sorted(self._deferred, key=lambda uid: -self._deferred[uid].pod.priority):
                async with self._kit.choosing:
                    if uid in self._deferred:
                        await self._resume(self._deferred[uid])
            if not self._deferred:
                self._any_deferred.clear()

    async def _resume(self, deferred: _Deferred) -> None:
        pod, proposed, expiry = deferred
        request = PodRequest(pod)
        known = {name: uids for name, uids in proposed.items() if not self._is_in_doubt(request, name)}
        if time.monotonic() > expiry or not (rest := {name: proposed[name] for name in proposed.keys() - known}):
            self.forget(pod.uid)
        else:
            self._deferred[pod.uid] = deferred._replace(proposed=rest)
        if not (known and await self._leadership.leads()) or self._zones.has_room_coming(pod):
            return
        if not (chosen := await self._choose(request, known, recent=False)):
            return
        self.forget(pod.uid)
        rules = self._kit.victim_rules(evicting=True)
        node = min(chosen, key=lambda name: rules.cost(chosen[name]))
        if why_not := await self._zones.carry_out(PreemptionPlan([Assignment(pod, node)], chosen[node])):
            log.warning("cannot preempt for %s/%s: %s", pod.namespace, pod.name, why_not[1])

    def _defer(self, request: PodRequest, proposed: _Proposed) -> None:
        in_doubt = {name: uids for name, uids in proposed.items() if self._is_in_doubt(request, name)}
        if in_doubt and len(self._deferred) < _MOST_DEFERRED:
            self._deferred[request.pod.uid] = _Deferred(
                request.pod, in_doubt, time.monotonic() + timing.DEFERRED_PREEMPTION
            )
            self._any_deferred.set()

    async def _choose(self, request: PodRequest, proposed: _Proposed, *, recent: bool) -> dict[str, Victims]:
        """Without a victim the scheduler's cache is behind, and the pod is tried again when it catches up."""
        states = [
            state for name in proposed if (state := self._planned(name)) and not self._nodes.fault(request, state)
        ]
        if not states:
            return {}
        nominations = self._nodes.snapshot()
        proposals = [
            Proposal(
                state,
                proposed[state.node.name],
                nominations.nominated_ahead(state.node.name, request),
                {each.uid for each in state.pods if self._reservations.is_under_way(each.uid)},
            )
            for state in states
        ]

        def search(rules: VictimRules) -> dict[str, Victims]:
            preemption = Preemption(request, nominations.with_node(*states), rules, self._nodes.unknown_policy)
            found = (preemption.victims(each, Effort(_STEPS // len(states)), recent=recent) for each in proposals)
            return {state.node.name: victims for state, victims in zip(states, found, strict=True) if victims}

        return await self._searches.run(partial(search, self._kit.victim_rules(evicting=not recent)))

    def _planned(self, node: str) -> NodeState | None:
        return None if self._unready() else self._reservations.planned(node)

    def _needs_no_verdict(self, request: PodRequest, node: str) -> bool:
        if request.asks.pins_nothing:
            return True
        state = self._planned(node)
        return bool(state and self._nodes.is_spared(request, state) and not self._nodes.fault(request, state))

    def _is_in_doubt(self, request: PodRequest, node: str) -> bool:
        state = self._planned(node)
        if state is None or state.inventory is None:
            return True
        return bool(state.watch_problem or state.has_arrivals or self._nodes.fault(request, state))

    def _may_soon_know_more(self, proposed: _Proposed) -> bool:
        states = filter(None, map(self._planned, proposed))
        starting = time.monotonic() < self._synced_at + timing.FIRST_READS
        return bool(self._unready()) or any(each.in_flight or (starting and not each.inventory) for each in states)
