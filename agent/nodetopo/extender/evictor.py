"""The only code that ends pods."""

import logging
from collections.abc import Sequence
from http import HTTPStatus

from nodetopo.extender.events import EventRecorder
from nodetopo.extender.metrics import ExtenderMetrics
from nodetopo.extender.pod_requests import PodRequests
from nodetopo.kube.api import ApiError
from nodetopo.model.placement.cluster_pod import ClusterPod

log = logging.getLogger(__name__)


class Evictor:
    def __init__(self, requests: PodRequests, events: EventRecorder, metrics: ExtenderMetrics) -> None:
        self._requests, self._events, self._metrics = requests, events, metrics

    async def preempt(self, pod: ClusterPod, node: str, victims: Sequence[ClusterPod]) -> None:
        """End the victims as the scheduler would, unless the pod no longer waits for that. Raises UnavailableError."""
        now, version = await self._requests.get(pod.namespace, pod.name)
        if now.uid != pod.uid or now.node or now.terminating or now.nominated_node:
            return
        await self._requests.nominate(pod, node, version)
        message = f"Preempted by pod {pod.uid} on node {node}"  # its name may be of a namespace that they cannot see
        for victim in (each for each in victims if not each.terminating):
            try:
                await self._requests.preempt(victim, message)
            except ApiError as error:
                if error.status not in (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT):  # it has gone by itself
                    raise
            else:
                log.info(
                    "preempted %s/%s on %s for %s/%s", victim.namespace, victim.name, node, pod.namespace, pod.name
                )
                self._metrics.evictions.inc()
                self._events.record(victim, "Normal", "Preempted", message)
