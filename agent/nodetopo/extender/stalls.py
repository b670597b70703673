"""Closes a node whose kubelet does not get through a pod's admission, as when it hangs in a device plugin."""

import asyncio
import logging

from nodetopo.api.names import ADMISSION_STALLED
from nodetopo.cluster.state import ClusterState
from nodetopo.extender import timing
from nodetopo.extender.events import EventRecorder
from nodetopo.model.objects.pods import Pod
from nodetopo.model.placement.node_state import NodeState
from nodetopo.model.placement.verdict import NodeVerdict

log = logging.getLogger(__name__)

_STALLED = NodeVerdict(None, cause="its kubelet has not got through the admission of an earlier pod", doubt="fault")


class Stalls:
    """For the event loop's thread only."""

    def __init__(self, cluster: ClusterState, events: EventRecorder) -> None:
        self._cluster, self._events = cluster, events
        self._overdue: dict[str, set[str]] = {}  # by node, the UIDs of the pods that it should have admitted

    def bound(self, pod: Pod) -> None:
        """A pod that could be pinned has a node, whoever bound it, and its kubelet has not reported on it."""
        asyncio.get_running_loop().call_later(timing.STALL, self._check, pod)

    def refusal(self, state: NodeState) -> NodeVerdict | None:
        overdue = self._overdue.get(state.node.name)
        return _STALLED if overdue and not overdue.isdisjoint(state.unadmitted) else None

    def count(self) -> int:
        """The nodes that are closed. Any thread may ask."""
        states = map(self._cluster.node_state, tuple(self._overdue))
        return sum(bool(state and self.refusal(state)) for state in states)

    def _check(self, pod: Pod) -> None:
        """It repeats for as long as the pod is overdue."""
        overdue = self._overdue.setdefault(pod.node, set())
        if (seen := self._cluster.pod(pod.uid)) and not seen.acknowledged:
            self.bound(pod)
            if pod.uid not in overdue:
                overdue.add(pod.uid)
                self._close(pod)
        else:
            overdue.discard(pod.uid)
            if not overdue:
                del self._overdue[pod.node]

    def _close(self, pod: Pod) -> None:
        if (state := self._cluster.node_state(pod.node)) is None:
            return
        self._cluster.touch(pod.node)
        if pod.uid in state.unadmitted:
            message = (
                f"The kubelet has not admitted {pod.namespace}/{pod.name} within {timing.STALL} s. "
                "The node gets no further pinned pod until it has."
            )
            log.warning("%s: %s", pod.node, message)
            self._events.record(state.node, "Warning", ADMISSION_STALLED, message)
