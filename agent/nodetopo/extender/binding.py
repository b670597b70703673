"""Bind, which is the guarantee: wait for the node's turn, judge again, reserve, and bind.

The kubelet sorts pods that reach it together by their age. So a node gets its next pinned pod only once the last
has been through admission, by its status or by the report, and the order of admission is the order of judging.
"""

import asyncio
import logging
from collections import OrderedDict
from http import HTTPStatus

from nodetopo.cluster.state import ClusterState
from nodetopo.extender.changes import NodeChanges
from nodetopo.extender.metrics import ExtenderMetrics
from nodetopo.extender.pod_requests import PodRequests
from nodetopo.extender.protocol import BindRequest, VersionedPod
from nodetopo.extender.reservations import Owner, Reservations
from nodetopo.extender.takeover import Takeover
from nodetopo.extender.verdict_cache import VerdictCache, is_admitting, verdict_on
from nodetopo.kube.api import ApiError
from nodetopo.kube.backoff import Backoff
from nodetopo.model.base.errors import UnavailableError
from nodetopo.model.placement.cluster_pod import ClusterPod
from nodetopo.model.placement.node_state import NodeState
from nodetopo.model.placement.pinning import can_be_pinned
from nodetopo.model.placement.request import PodRequest
from nodetopo.model.placement.verdict import NodeVerdict

log = logging.getLogger(__name__)

WAIT_SECONDS = 20  # a scheduler that gives up sooner closes the connection, which ends the wait too
UNDER_WAY = "an earlier binding of the pod is still under way"
_MOST_QUEUED = 1000
_MOST_REMEMBERED = 5000
_MOST_ATTEMPTS = 3


class NoRoomError(UnavailableError):
    """The pod was not sent to the API server, as the node's kubelet may not admit it."""


class Binder:
    """Binds each node's pinned pods one after another. For the event loop's thread only."""

    def __init__(
        self,
        cluster: ClusterState,
        verdicts: VerdictCache,
        reservations: Reservations,
        changes: NodeChanges,
        requests: PodRequests,
        metrics: ExtenderMetrics,
    ) -> None:
        self._cluster, self._verdicts, self._reservations, self._changes = cluster, verdicts, reservations, changes
        self._requests, self._metrics = requests, metrics
        self._filtered: OrderedDict[str, VersionedPod] = OrderedDict()  # by UID, as bind is not told the pod
        self._writes: dict[str, asyncio.Task[bool]] = {}  # by UID. One outlives a scheduler that has stopped waiting
        self._takeover = Takeover(cluster, requests)
        metrics.reservations.set_function(reservations.under_way)

    def expect(self, offered: VersionedPod) -> None:
        """The pod has passed the filter."""
        self._filtered[offered.pod.uid] = offered
        if len(self._filtered) > _MOST_REMEMBERED:
            self._filtered.popitem(last=False)

    async def bind(self, request: BindRequest) -> str:
        """Why the pod is not bound, or is not known to be; empty if it is."""
        try:
            async with asyncio.timeout(WAIT_SECONDS):
                await self._bind(request)
        except NoRoomError as refusal:
            return self._ended(request, "refused", str(refusal))
        except UnavailableError as failure:
            return self._ended(request, "failed", f"cannot bind: {failure}")
        except TimeoutError:
            return self._gave_up(request, f"within {WAIT_SECONDS} s")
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
        level = logging.INFO if error else logging.DEBUG
        log.log(level, "%s/%s to %s: %s", request.pod_namespace, request.pod_name, request.node, error or result)
        return error

    async def _bind(self, request: BindRequest) -> None:
        offered = self._filtered.pop(request.pod_uid, None)
        for _ in range(_MOST_ATTEMPTS):
            pod, version = offered or await self._requests.get(request.pod_namespace, request.pod_name)
            if (pod.namespace, pod.name, pod.uid) != (request.pod_namespace, request.pod_name, request.pod_uid):
                raise UnavailableError("the pod of that name has another UID")
            if pod.node == request.node:
                return
            if pod.node or pod.terminating:
                raise UnavailableError(f"the pod is bound to {pod.node}" if pod.node else "the pod is being deleted")
            if not can_be_pinned(pod.demand):
                await self._requests.bind(pod, request.node)
                return
            await self._reserve(PodRequest(pod), request.node)
            write = self._writes[pod.uid] = asyncio.create_task(self._write(pod, version, request.node))
            write.add_done_callback(lambda done: done.cancelled() or done.exception())  # nobody may be waiting
            if await asyncio.shield(write):
                return
            offered = None
        raise UnavailableError("the pod keeps changing")

    async def _reserve(self, request: PodRequest, node: str) -> None:
        """Wait in the node's queue, and leave it with the pod's room held for its binding."""
        pod, reservations = request.pod, self._reservations
        if reservations.is_under_way(pod.uid):
            raise UnavailableError(UNDER_WAY)
        if reservations.queue_lengths.total() >= _MOST_QUEUED:
            raise NoRoomError(f"{_MOST_QUEUED} pods are already waiting to be bound")
        self._judged(request, reservations.planned(node))
        if not reservations.under_way():
            self._takeover.resume()
        reservations.hold(pod, node, Owner.QUEUE, WAIT_SECONDS)
        try:
            while not await self._try_to_reserve(request, node):
                await self._changes.next_of(node, 0.5 if self._cluster.pod(pod.uid) else 0.05)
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
        # Nothing is awaited from here on, so that no other binding comes between the verdict and the reservation.
        if (seen := self._cluster.pod(pod.uid)) and seen.node:
            raise UnavailableError(f"the pod is bound to {seen.node}")
        return self._is_ready_for(request, node) and self._reservations.hold_for_binding(pod, node)

    def _is_ready_for(self, request: PodRequest, node: str) -> bool:
        state = self._cluster.node_state(node)
        return self._judged(request, state).doubt != "history" and not is_admitting(state)

    def _judged(self, request: PodRequest, state: NodeState | None) -> NodeVerdict:
        """Raises NoRoomError unless the node passes, or will have a verdict once its pods have started or ended."""
        verdict = verdict_on(self._verdicts.judge(request), state)
        if not (self._verdicts.unknown_policy.passes(verdict) or verdict.doubt == "history"):
            outcome = "may not admit" if verdict.admitted is None else "would reject"
            raise NoRoomError(f"the kubelet {outcome} the pod: {request.with_names(verdict.message)}")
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
        backoff = Backoff(first=0.02)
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
