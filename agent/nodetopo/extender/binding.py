"""Bind, which is the guarantee: wait for the node's turn, judge again, reserve, and bind.

The kubelet sorts pods that reach it together by their age. So a node gets its next pinned pod only once the last
has been through admission, by its status or by the report, and the order of admission is the order of judging.
"""

import asyncio
import logging
import math
import time
from collections.abc import Awaitable, Callable
from http import HTTPStatus

from cachetools import FIFOCache

from nodetopo.cluster.state import ClusterState
from nodetopo.extender import timing
from nodetopo.extender.changes import NodeChanges
from nodetopo.extender.device_binding import DeviceBinder, NoDevicesError
from nodetopo.extender.events import EventRecorder
from nodetopo.extender.metrics import ExtenderMetrics
from nodetopo.extender.node_judge import NodeJudge
from nodetopo.extender.pod_requests import PodRequests
from nodetopo.extender.protocol import BindRequest, VersionedPod
from nodetopo.extender.rejections import Rejections
from nodetopo.extender.reservations import Owner, Reservations
from nodetopo.extender.takeover import Takeover
from nodetopo.extender.verdict_cache import REFUSALS
from nodetopo.kube.api import ApiError
from nodetopo.kube.backoff import Backoff
from nodetopo.model.base.errors import UnavailableError
from nodetopo.model.placement.claimed_devices import must_align
from nodetopo.model.placement.cluster_pod import ClusterPod
from nodetopo.model.placement.node_state import NodeState
from nodetopo.model.placement.pinning import can_be_pinned
from nodetopo.model.placement.request import PodRequest
from nodetopo.model.placement.verdict import ADMITTED, NodeVerdict

log = logging.getLogger(__name__)

UNDER_WAY = "an earlier binding of the pod is still under way"
_MOST_QUEUED = 1000
_MOST_REMEMBERED = 5000
_MOST_ATTEMPTS = 3

_AwaitOthers = Callable[[ClusterPod], Awaitable[str]]


class NoRoomError(UnavailableError):
    """The pod was not sent to the API server, as the node's kubelet may not admit it."""


class Binder:
    """Binds each node's pinned pods one after another. For the event loop's thread only."""

    def __init__(
        self,
        cluster: ClusterState,
        refresh: Callable[[str], Awaitable[None]],
        nodes: NodeJudge,
        rejections: Rejections,
        reservations: Reservations,
        changes: NodeChanges,
        requests: PodRequests,
        devices: DeviceBinder,
        events: EventRecorder,
        metrics: ExtenderMetrics,
    ) -> None:
        """`refresh` has a node's agent scan its kubelet, and takes in the report."""
        self._cluster, self._nodes, self._reservations, self._changes = cluster, nodes, reservations, changes
        self._refresh, self._rejections, self._requests = refresh, rejections, requests
        self._devices, self._events, self._metrics = devices, events, metrics
        self._filtered = FIFOCache[str, VersionedPod](_MOST_REMEMBERED)  # by UID, as bind is not told the pod
        self._writes: dict[str, asyncio.Task[bool]] = {}  # by UID. One outlives a scheduler that has stopped waiting
        self._takeover = Takeover(cluster, requests)
        metrics.reservations.set_function(reservations.under_way)

    def expect(self, offered: VersionedPod) -> None:
        """The pod has passed the filter."""
        self._filtered[offered.pod.uid] = offered

    async def bind(self, request: BindRequest, await_others: _AwaitOthers) -> str:
        """Why the pod is not bound, or is not known to be; empty if it is.

        `await_others` waits for the rest of the pod's group, and returns why the pod may not be bound after all.
        """
        tied_to = self._reservations.node_before_bind(request.pod_uid)
        try:
            return await self._bind_in_time(request, await_others)
        finally:  # its volumes stay with the node, so its room must too
            pod = self._cluster.pod(request.pod_uid) if tied_to else None
            if pod and not (pod.node or pod.terminating or self._reservations.is_under_way(pod.uid)):
                self._reservations.hold(pod, tied_to, Owner.PRE_BIND, timing.NEXT_ATTEMPT)

    async def _bind_in_time(self, request: BindRequest, await_others: _AwaitOthers) -> str:
        try:
            async with asyncio.timeout(timing.TURN):
                await self._bind(request, await_others)
        except (NoRoomError, NoDevicesError) as refusal:
            return self._ended(request, "refused", str(refusal))
        except UnavailableError as failure:
            return self._ended(request, "failed", f"cannot bind: {failure}")
        except TimeoutError:
            return self._gave_up(request, f"within {timing.TURN} s")
        except asyncio.CancelledError:
            self._gave_up(request, "before the scheduler hung up")
            raise
        return self._ended(request, "bound", "")

    def _gave_up(self, request: BindRequest, when: str) -> str:
        if request.pod_uid in self._writes:
            return self._ended(request, "unknown", f"the API server did not answer {when}; the pod's room is kept")
        return self._ended(request, "refused", f"the pod's turn on the node did not come {when}")

    def _ended(self, request: BindRequest, result: str, error: str) -> str:
        self._metrics.bindings.labels(result).inc()
        if result == "refused" and (pod := self._cluster.pod(request.pod_uid)):
            self._events.record(pod, "Warning", "BindingRefused", f"Not bound to {request.node}: {error}.")
        level = logging.INFO if error else logging.DEBUG
        log.log(level, "%s/%s to %s: %s", request.pod_namespace, request.pod_name, request.node, error or result)
        return error

    async def _bind(self, request: BindRequest, await_others: _AwaitOthers) -> None:
        offered = self._filtered.pop(request.pod_uid, None)
        for _ in range(_MOST_ATTEMPTS):
            pod, version = offered or await self._requests.get(request.pod_namespace, request.pod_name)
            if (pod.namespace, pod.name, pod.uid) != (request.pod_namespace, request.pod_name, request.pod_uid):
                raise UnavailableError("the pod of that name has another UID")
            if pod.node == request.node:
                return
            if pod.node or pod.terminating:
                raise UnavailableError(f"the pod is bound to {pod.node}" if pod.node else "the pod is being deleted")
            asked, is_pinned = PodRequest(pod), can_be_pinned(pod.demand)
            async with self._devices.binding(asked, request.node):
                if refusal := await await_others(pod):
                    raise NoRoomError(refusal)
                await (self._reserve if is_pinned else self._settle_devices)(asked, request.node)
            if not is_pinned:
                await self._requests.bind(pod, request.node)
                return
            write = self._writes[pod.uid] = asyncio.create_task(self._write(pod, version, request.node))
            write.add_done_callback(lambda done: done.cancelled() or done.exception())  # nobody may be waiting
            if await asyncio.shield(write):
                return
            offered = None
        raise UnavailableError("the pod keeps changing")

    async def _settle_devices(self, request: PodRequest, node: str) -> None:
        """For a pod that pins nothing."""
        while (state := self._cluster.node_state(node)) and not self._devices.is_settled(request, state):
            await self._devices.settle(request, state)

    async def _reserve(self, request: PodRequest, node: str) -> None:
        """Wait in the node's queue, and leave it with the pod's room held for its binding."""
        pod, reservations = request.pod, self._reservations
        if reservations.is_under_way(pod.uid):
            raise UnavailableError(UNDER_WAY)
        if reservations.queue_lengths.total() >= _MOST_QUEUED:
            raise NoRoomError(f"{_MOST_QUEUED} pods are already waiting to be bound")
        self._judged(request, planned := reservations.planned(node))
        if not reservations.under_way():
            self._takeover.resume()
        reservations.hold(pod, node, Owner.QUEUE, timing.TURN)
        try:
            if self._devices.has_claims(pod.uid, node) and planned and planned.admission(request.asks).admitted:
                await self._devices.settle(request, planned)  # at once, so that the next filters see it
            in_doubt_since = math.inf
            while not await self._try_to_reserve(request, node):
                state = self._cluster.node_state(node)
                verdict = self._judged(request, state) if reservations.is_next(pod.uid, node) else ADMITTED
                in_doubt = verdict.doubt == "history" and not (state and state.unadmitted)
                in_doubt_since = min(in_doubt_since, time.monotonic()) if in_doubt else math.inf
                if time.monotonic() > in_doubt_since + timing.DOUBT:  # a pod may take long to end
                    raise _no_room(request, verdict)
                await self._changes.next_of(
                    node, timing.RECHECK if self._cluster.pod(pod.uid) else timing.RECHECK_UNSEEN
                )
        finally:
            reservations.release(pod.uid, Owner.QUEUE)

    async def _try_to_reserve(self, request: PodRequest, node: str) -> bool:
        pod = request.pod
        if not self._reservations.is_next(pod.uid, node) or not self._is_ready_for(request, node):
            return False
        if not self._cluster.pod(pod.uid):
            await self._requests.get(pod.namespace, pod.name)  # it raises if the pod is gone, rather than new
        if not await self._takeover.knows_pods_of(node):
            return False
        if self._needs_fresh_report(request, node):
            await self._refresh(node)
        if self._devices.has_claims(pod.uid, node) and (state := self._cluster.node_state(node)):
            await self._devices.settle(request, state)
        # Nothing is awaited from here on, so that no other binding comes between the verdict and the reservation.
        if (seen := self._cluster.pod(pod.uid)) and seen.node:
            raise UnavailableError(f"the pod is bound to {seen.node}")
        state = self._cluster.node_state(node)
        if not (state and self._is_ready_for(request, node) and self._devices.is_settled(request, state)):
            return False
        if not self._reservations.hold_for_binding(pod, node):
            return False
        self._rejections.expect(request, state)
        return True

    def _needs_fresh_report(self, request: PodRequest, node: str) -> bool:
        """The kubelet frees an ended pod's zones before the API server hears of the end.

        An agent whose kubelet has died marks its topology object, which is seen before its report is read again.
        """
        state, topology = self._cluster.node_state(node), self._cluster.topology_of.get(node)
        if not (state and state.inventory):
            return False
        may_land_elsewhere = self._devices.has_claims(request.pod.uid, node) and state.may_land_elsewhere(request.asks)
        is_unready = bool(topology and not topology.agent_ready)
        return is_unready or may_land_elsewhere or state.depends_on_departures(request.asks)

    def _is_ready_for(self, request: PodRequest, node: str) -> bool:
        state = self._cluster.node_state(node)
        if (state and state.unadmitted) or self._judged(request, state).doubt == "history":
            return False
        has_claims = state and self._devices.has_claims(request.pod.uid, node) and must_align(request, state)
        return not (state and has_claims and state.has_departures and not state.admission(request.asks).exact)

    def _judged(self, request: PodRequest, state: NodeState | None) -> NodeVerdict:
        """Raises NoRoomError unless the node passes, or will have a verdict once its pods have started or ended."""
        verdict = self._nodes.verdict(self._nodes.prepare(request, binding=True), state)
        if not (self._nodes.unknown_policy.passes(verdict) or verdict.doubt == "history"):
            raise _no_room(request, verdict)
        return verdict

    async def _write(self, pod: ClusterPod, version: str, node: str) -> bool:
        """False if the pod had changed. The reservation stays for as long as the binding may have taken effect."""
        try:
            try:
                await self._requests.bind(pod, node, version)
            except UnavailableError as error:
                status = error.status if isinstance(error, ApiError) else HTTPStatus.TOO_MANY_REQUESTS
                conflict, unanswered = status == HTTPStatus.CONFLICT, not 400 <= status < 500
                if (conflict or unanswered) and await self._resolve_uncertain_binding(
                    pod, version if unanswered else None
                ) == node:
                    return True
                self._reservations.cancel_binding(pod.uid)
                if conflict:
                    return False
                raise
            self._takeover.bound(pod.uid)
            return True
        finally:
            del self._writes[pod.uid]
            self._reservations.release(pod.uid, Owner.BINDING)

    async def _resolve_uncertain_binding(self, pod: ClusterPod, fence: str | None) -> str:
        """The pod's node, if any, once that is final. A binding of the version `fence` may still be on its way."""
        backoff = Backoff(first=timing.FIRST_BINDING_CHECK)
        while (seen := self._cluster.pod(pod.uid)) and not seen.node:
            try:
                now, version = await self._requests.get(pod.namespace, pod.name)
                if now.uid != pod.uid:
                    return ""
                if now.node or version != fence:
                    return now.node
                await self._requests.touch(pod)  # a new version, which that binding does not match
            except UnavailableError as error:
                log.warning("cannot tell whether %s/%s is bound: %s", pod.namespace, pod.name, error)
            await asyncio.sleep(backoff.delay())
        return seen.node if seen else ""


def _no_room(request: PodRequest, verdict: NodeVerdict) -> NoRoomError:
    return NoRoomError(f"the kubelet {REFUSALS[verdict.admitted]}: {request.with_names(verdict.message)}")
