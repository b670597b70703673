"""The scheduler's four calls, from a request's body to its reply."""

import asyncio
import contextlib

from cachetools import FIFOCache

from nodetopo.cluster.process import ClusterFollower
from nodetopo.extender import protocol, timing
from nodetopo.extender.binding import UNDER_WAY, Binder
from nodetopo.extender.changes import NodeChanges, awaits_admission
from nodetopo.extender.claim_requests import ClaimRequests
from nodetopo.extender.conditions import Conditions
from nodetopo.extender.coverage import Coverage
from nodetopo.extender.device_binding import DeviceBinder
from nodetopo.extender.events import EventRecorder
from nodetopo.extender.evictor import Evictor
from nodetopo.extender.leadership import Leadership
from nodetopo.extender.metrics import ExtenderMetrics
from nodetopo.extender.node_judge import NodeJudge
from nodetopo.extender.pod_requests import PodRequests
from nodetopo.extender.preempting import Preemptor
from nodetopo.extender.rejections import Rejections
from nodetopo.extender.reservations import Owner, Reservations
from nodetopo.extender.settings import StrategySettings
from nodetopo.extender.stalls import Stalls
from nodetopo.extender.strategies.group_sizes import GroupSizes
from nodetopo.extender.strategies.outlook import Outlooks
from nodetopo.extender.strategies.pod_tracker import PodTracker
from nodetopo.extender.strategies.rounds import Rounds
from nodetopo.extender.strategies.searches import Searches
from nodetopo.extender.strategies.toolkit import Toolkit
from nodetopo.extender.verdict_cache import PASSED_OVER, Filtered, VerdictCache
from nodetopo.extender.waking import Waker
from nodetopo.kube.api import Api
from nodetopo.model.placement.claimed_volumes import has_unbound_claims
from nodetopo.model.placement.cluster_pod import ClusterPod
from nodetopo.model.placement.pinning import can_be_pinned
from nodetopo.model.placement.request import PodRequest
from nodetopo.model.placement.scoring import UnknownVerdictPolicy

_MOST_SETTLED = 10_000
_CHANGING = f"{PASSED_OVER}, as their devices are being reallocated"
_PASSED_OVER = f"{PASSED_OVER}, as room for the pod is held on another"


class Verbs:
    """The verbs, for the event loop's thread only. Each raises InputError for a body that it cannot read."""

    def __init__(
        self,
        api: Api,
        follower: ClusterFollower,
        unknown_policy: UnknownVerdictPolicy,
        strategies: StrategySettings,
        lease: tuple[str, str] | None,
        metrics: ExtenderMetrics,
    ) -> None:
        self._cluster = cluster = follower.state
        self._unready = follower.unready
        self._changes, self._requests = changes, requests = NodeChanges(), PodRequests(api)
        self._events, self._leadership = events, leadership = EventRecorder(requests), Leadership(requests, lease)
        self._reservations = reservations = Reservations(cluster, changes)
        self._stalls, rejections = Stalls(cluster, events), Rejections(cluster, events, metrics)
        coverage = Coverage(cluster, follower.watches)
        nodes = NodeJudge(cluster, reservations, coverage, rejections, self._stalls, unknown_policy)
        self._verdicts = verdicts = VerdictCache(cluster, reservations, nodes, metrics)
        refresh = follower.collector.refresh
        self._devices = devices = DeviceBinder(cluster, ClaimRequests(cluster, requests), events, metrics)
        self._binder = Binder(
            cluster, refresh, nodes, rejections, reservations, changes, requests, devices, events, metrics
        )
        self._waker = Waker(cluster, nodes, verdicts, reservations, changes, requests, leadership, events, metrics)
        tracker = PodTracker(cluster)
        evictor = Evictor(strategies, cluster, follower.watches, requests, leadership, events, metrics)
        self._kit = kit = Toolkit(
            settings=strategies,
            cluster=cluster,
            tracker=tracker,
            sizes=GroupSizes(cluster, follower.watches, tracker, requests),
            outlooks=Outlooks(cluster, tracker, reservations, nodes, evictor),
            searches=Searches(tracker, metrics),
            reservations=reservations,
            verdicts=verdicts,
            waker=self._waker,
            evictor=evictor,
            conditions=Conditions(cluster, requests, leadership),
            requests=requests,
            metrics=metrics,
            schedulers=set(filter(None, [strategies.scheduler_name])),
        )
        self._rounds = Rounds(kit, leadership, api.namespace)
        self._preemptor = Preemptor(kit, self._rounds.preemption, self._unready, nodes, leadership, events)
        self._settled = FIFOCache[str, None](_MOST_SETTLED)  # UIDs. A call about a pod can come after its deletion
        self._choosing, self._chosen = "", asyncio.Event()  # the UID of the last pinned pod to pass, until its bind
        self._passed: tuple[bytes, PodRequest, list[str]] | None = None  # the last filter's body, pod and nodes
        metrics.held.set_function(reservations.kept_count)
        metrics.closed_nodes.labels("rejection").set_function(rejections.count)
        metrics.closed_nodes.labels("stall").set_function(self._stalls.count)

    async def run(self) -> None:
        """Follow the cluster's changes, until it is cancelled."""
        try:
            while self._unready():
                await asyncio.sleep(timing.SYNC_POLL)
            self._changes.attach(self._forget, self._stalls.bound)
            self._cluster.subscribe(self._changes)
            for pod in filter(awaits_admission, self._cluster.pods.values()):
                self._stalls.bound(pod)
            async with asyncio.TaskGroup() as tasks:
                for part in (self._waker, self._preemptor, self._rounds, self._events):
                    tasks.create_task(part.run())
        finally:
            self._requests.close()
            self._preemptor.close()
            self._kit.searches.close()

    async def filter(self, body: bytes) -> protocol.FilterReply:
        offer = protocol.read_offer(body)
        pod, request = offer.pod.pod, PodRequest(offer.pod.pod)
        self._note_call(pod)
        if reason := self._unready():
            if can_be_pinned(pod.demand) or pod.member_of or PodRequest(pod).spec.resource_claims:
                return protocol.FilterReply(error=f"the nodetopo extender is {reason}")
            found = Filtered(offer.names, {}, {})
        elif self._reservations.is_under_way(pod.uid):
            return protocol.FilterReply(error=UNDER_WAY)
        else:
            has_claims = request.claims(self._cluster.catalog().dra)
            found = await (self._filter_with_claims if has_claims else self._filter)(request, offer.names)
        if found.passed:
            self._binder.expect(offer.pod)
        self._passed = (body, request, found.passed) if len(found.passed) == len(offer.names) else None
        return offer.reply(*found)

    async def prioritize(self, body: bytes) -> list[protocol.HostPriority]:
        """No entry at all gives every node the same score."""
        passed, self._passed = self._passed, None
        if passed and passed[0] == body:  # if every node has passed, the scheduler repeats its request
            _, request, names = passed
        else:
            (pod, _), names, _ = protocol.read_offer(body)
            request = PodRequest(pod)
        scores = [] if request.asks.pins_nothing or self._unready() else self._verdicts.prioritize(request, names)
        return list(map(protocol.HostPriority, names, scores))

    async def bind(self, body: bytes) -> protocol.BindReply:
        request = protocol.read_bind(body)
        if request.pod_uid == self._choosing:
            self._choosing = ""
            self._chosen.set()  # the filter goes on once this task waits, and by then the pod is in its node's queue
        await self._rounds.autoscaling.withdraw(request.pod_uid)
        return protocol.BindReply(await self._binder.bind(request, self._rounds.gate.before_bind))

    async def preempt(self, body: bytes) -> protocol.PreemptReply:
        pod, proposed = protocol.read_preempt(body)
        self._note_call(pod)
        if pod.member_of and not self._unready():
            await self._kit.sizes.look_for_kind(pod.member_of.group.form)
        if self._rounds.gate.holds_back(pod):  # its group preempts as a whole
            return protocol.PreemptReply({})
        return protocol.PreemptReply(await self._preemptor.answer(pod, proposed))

    def _note_call(self, pod: ClusterPod) -> None:
        self._leadership.note_call()
        self._kit.schedulers.add(pod.scheduler_name)

    async def _filter_with_claims(self, request: PodRequest, names: list[str]) -> Filtered:
        """A refused pod is tried again when a claim changes, which is just what has happened."""
        if await self._devices.undo_failed_attempt(request):
            self._waker.refused(request.pod, None)
            return Filtered.only("", names, f"{PASSED_OVER}, as its claims are being allocated anew")
        found = await self._filter(request, names)
        if changing := {*self._devices.changing_nodes()}.intersection(found.passed):
            passed, why_not = [name for name in found.passed if name not in changing], _CHANGING
            found = Filtered(passed, found.resolvable, found.unresolvable | dict.fromkeys(changing, why_not))
            if not passed:
                self._choosing = ""
                self._waker.refused(request.pod, names)
        if found.passed:
            self._devices.expect(request, found.passed)
        return found

    async def _filter(self, request: PodRequest, names: list[str]) -> Filtered:
        pod, rounds = request.pod, self._rounds
        if pod.member_of:
            await self._kit.sizes.look_for_kind(pod.member_of.group.form)
            if rounds.gate.holds_back(pod):
                self._waker.forget(pod.uid)
                rounds.nudge()
                return rounds.gate.filter(pod, names)
        steered = rounds.consolidation.steer(pod, names)
        among = steered.passed if steered else names
        if request.asks.pins_nothing:
            found = self._verdicts.filter_unpinned(request, among)
        else:
            await self._await_choice(pod)
            found = self._verdicts.filter(request, among)
        if steered:
            found = found._replace(unresolvable=steered.unresolvable | found.unresolvable)
        elif (kept := self._reservations.kept(pod.uid)) and kept.pod.nominated_node in found.passed:
            found = Filtered.only(kept.pod.nominated_node, names, _PASSED_OVER)
        if found.passed:
            self._waker.forget(pod.uid)
            self._preemptor.forget(pod.uid)
        elif pod.uid and pod.uid not in self._settled:
            self._waker.refused(pod, among)
            rounds.preemption.note_refusal(pod.uid)
        return found if request.asks.pins_nothing else self._before_bind(request, found)

    def _before_bind(self, request: PodRequest, found: Filtered) -> Filtered:
        pod = request.pod
        if found.passed:
            self._choosing, self._chosen = pod.uid, asyncio.Event()
        if not pod.uid or pod.uid in self._settled:
            return found
        self._reservations.note_filter(pod.uid, passed=bool(found.passed))
        if node := self._reservations.node_before_bind(pod.uid):  # that attempt has failed
            self._reservations.hold(pod, node, Owner.PRE_BIND, timing.NEXT_ATTEMPT)
        has_volumes_to_bind = found.passed and has_unbound_claims(pod, self._cluster.catalog())
        return self._held_on_one(request, found) if has_volumes_to_bind else found

    def _held_on_one(self, request: PodRequest, found: Filtered) -> Filtered:
        """The scheduler ties volumes to its node before it calls bind. Only with one to choose from is that known."""
        if not (node := self._verdicts.best(request, found.passed)):
            return found
        self._reservations.hold(request.pod, node, Owner.PRE_BIND, timing.PRE_BIND)
        self._choosing = ""
        others = {name: _PASSED_OVER for name in found.passed if name != node}
        return Filtered([node], found.resolvable, found.unresolvable | others)

    def _forget(self, uid: str) -> None:
        self._settled[uid] = None
        for part in (self._waker, self._preemptor, self._reservations, self._rounds):
            part.forget(uid)

    async def _await_choice(self, pod: ClusterPod) -> None:
        """The last pod's bind is sent at about the same time as this filter. It says which node has less room now."""
        if self._choosing not in ("", pod.uid):
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(timing.LAST_CHOICE):
                    await self._chosen.wait()
        self._choosing = ""
