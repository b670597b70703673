"""Closes a node to pods like one that the extender bound and the kubelet rejected: the model is wrong about it."""

import asyncio
import logging
import time
from dataclasses import dataclass
from typing import NamedTuple

import msgspec

from nodetopo.api.names import ADMISSION_MISJUDGED
from nodetopo.cluster.pod_records import PodRecord
from nodetopo.cluster.state import ClusterState
from nodetopo.cluster.subscribers import Subscriber
from nodetopo.extender import timing
from nodetopo.extender.events import EventRecorder
from nodetopo.extender.metrics import ExtenderMetrics
from nodetopo.model.placement.node_state import NodeState
from nodetopo.model.placement.pinning import can_be_pinned
from nodetopo.model.placement.request import PodRequest
from nodetopo.model.placement.verdict import NodeVerdict

log = logging.getLogger(__name__)

_MOST_SHAPES = 3  # that a node may have rejected, before it is closed to every pinned pod
_CLOSED = NodeVerdict(None, cause="its kubelet has rejected a pod that was judged to fit", doubt="fault")


class _Binding(NamedTuple):
    """A pod, and its node as it was judged."""

    shape: bytes
    node: str
    settings: tuple[object, ...]
    pods: frozenset[str]
    loop: asyncio.AbstractEventLoop


@dataclass
class _Rejection:
    binding: _Binding
    pause: float
    at: float  # on the monotonic clock
    interrupted: bool = False  # the agent has since been away or unready, as when the kubelet restarts

    def stands(self, state: NodeState) -> bool:
        """Other settings end it at once. A lesser change ends it only after the pause, so that no storm can come."""
        if state.inventory and _settings(state) != self.binding.settings:
            return False
        is_unchanged = not self.interrupted and _pinned_pods(state) == self.binding.pods
        return is_unchanged or time.monotonic() < self.at + self.pause


class Rejections(Subscriber):
    """The watch's thread records a rejection, so that it is known before the node's next pod is judged."""

    def __init__(self, cluster: ClusterState, events: EventRecorder, metrics: ExtenderMetrics) -> None:
        self._cluster, self._events, self._metrics = cluster, events, metrics
        self._bindings: dict[str, _Binding] = {}  # by UID, until the kubelet has reported on the pod
        self._by_node: dict[str, dict[bytes, _Rejection]] = {}  # by shape too. An inner dict is replaced, never changed
        cluster.subscribe(self)

    def expect(self, request: PodRequest, state: NodeState) -> None:
        """The pod is about to be bound to the node."""
        about = state.node.name, _settings(state), _pinned_pods(state)
        self._bindings[request.pod.uid] = _Binding(_shape(request), *about, asyncio.get_running_loop())

    def refusal(self, request: PodRequest, state: NodeState) -> NodeVerdict | None:
        if state.node.name not in self._by_node:
            return None
        shapes = self._rejected_shapes(state.node.name)
        return _CLOSED if len(shapes) >= _MOST_SHAPES or _shape(request) in shapes else None

    def knows(self, node: str) -> bool:
        return node in self._by_node

    def count(self) -> int:
        """The nodes that are closed to some pods. Any thread may ask."""
        return sum(bool(self._rejected_shapes(name)) for name in tuple(self._by_node))

    def pod_changed(self, old: PodRecord | None, new: PodRecord | None) -> None:
        if not (old and old.uid in self._bindings and (new is None or new.acknowledged)):
            return
        binding = self._bindings.pop(old.uid)
        if new and new.refusal and new.node == binding.node:
            rejections = self._by_node.get(new.node, {})
            last = max((each.pause for each in rejections.values()), default=timing.FIRST_PAUSE / 2)
            rejection = _Rejection(binding, min(2 * last, timing.LONGEST_PAUSE), time.monotonic())
            self._by_node[new.node] = rejections | {binding.shape: rejection}
            binding.loop.call_soon_threadsafe(self._report, new, rejection)

    def node_state_changed(self, name: str) -> None:
        if name in self._by_node and (status := self._cluster.agent_of.get(name)) and status.report:
            for rejection in self._by_node[name].values():
                rejection.interrupted |= not status.current()[0]

    def _rejected_shapes(self, node: str) -> list[bytes]:
        """By the node as it is: the pods that are only queued for it are no change."""
        state = self._cluster.node_state(node)
        return [shape for shape, each in self._by_node.get(node, {}).items() if state and each.stands(state)]

    def _report(self, pod: PodRecord, rejection: _Rejection) -> None:
        assert pod.refusal
        self._metrics.rejections.inc()
        message = (
            f"The kubelet rejected {pod.namespace}/{pod.name} with {pod.refusal.reason}, although it was judged to "
            f"fit. Such pods are not sent to the node until it changes. {pod.refusal.message}"
        )
        log.warning("%s: %s", pod.node, message)
        if state := self._cluster.node_state(pod.node):
            self._events.record(state.node, "Warning", ADMISSION_MISJUDGED, message)
        rejection.binding.loop.call_later(rejection.pause, self._cluster.touch, pod.node)
        rejection.binding.loop.call_later(timing.REJECTION_MEMORY, self._forget, pod.node, rejection)

    def _forget(self, node: str, rejection: _Rejection) -> None:
        with self._cluster.lock:
            if kept := {shape: each for shape, each in self._by_node.pop(node, {}).items() if each is not rejection}:
                self._by_node[node] = kept
        self._cluster.touch(node)


def _shape(request: PodRequest) -> bytes:
    return msgspec.json.encode(request.asks.demand, order="deterministic")


def _settings(state: NodeState) -> tuple[object, ...]:
    inventory = state.inventory
    return state.node.uid, inventory and (inventory.policies, inventory.hardware, inventory.allocatable_cpus)


def _pinned_pods(state: NodeState) -> frozenset[str]:
    return frozenset(pod.uid for pod in state.pods if can_be_pinned(pod.demand))
