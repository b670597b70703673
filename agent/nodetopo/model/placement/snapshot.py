"""The cluster at one moment, and what-ifs of it."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from nodetopo.model.catalog.catalog import Catalog
from nodetopo.model.objects.nodes import Node
from nodetopo.model.placement.claimed_devices import after
from nodetopo.model.placement.cluster_pod import ClusterPod
from nodetopo.model.placement.node_state import NodeState
from nodetopo.model.placement.pod_index import PodIndex
from nodetopo.model.placement.request import PodRequest

_NO_OBJECTS = Catalog()


class Change(NamedTuple):
    """Pods that a what-if has added to a node, or one that it has removed."""

    pod: ClusterPod
    node: Node
    pods: int  # how many like `pod`; -1 for a removal
    request: PodRequest | None  # None for a removal
    earlier: "Change | None"
    depth: int  # how many changes there are, with this one

    @classmethod
    def after(
        cls, earlier: "Change | None", pod: ClusterPod, node: Node, pods: int, request: PodRequest | None = None
    ) -> "Change":
        return cls(pod, node, pods, request, earlier, earlier.depth + 1 if earlier else 1)


class ClusterSnapshot:
    """It never changes, so threads may share it.

    A what-if shares the nodes and the index of the snapshot that it was derived from, and lists what differs.
    """

    def __init__(
        self,
        states: Mapping[str, NodeState],
        catalog: Catalog = _NO_OBJECTS,
        *,
        outside: Mapping[str, NodeState] | None = None,
        nominated: Mapping[str, tuple[ClusterPod, ...]] | None = None,
    ) -> None:
        """No pod is placed on the nodes `outside`, but their pods count for affinity and spread."""
        self.catalog = catalog
        self.nominated = nominated or {}  # by node, the waiting pods for which the scheduler is making room
        self.index = PodIndex({**outside, **states} if outside else states)  # without the what-if's changes
        self.last_change: Change | None = None
        self._states, self._outside = states, outside
        self._changed: Mapping[str, NodeState] = {}

    def __getitem__(self, name: str) -> NodeState:
        return self._changed.get(name) or self._states[name]

    def __contains__(self, name: str) -> bool:
        return name in self._states

    def __len__(self) -> int:
        return len(self._states)

    def __iter__(self) -> Iterator[NodeState]:
        return iter(({**self._states, **self._changed} if self._changed else self._states).values())

    @property
    def changed_nodes(self) -> Iterable[str]:
        """The names of the nodes whose pods this what-if has changed."""
        return self._changed.keys()

    def nominated_ahead(self, node: str, request: PodRequest) -> list[ClusterPod]:
        """The node's nominated pods that the request must leave room for, the most important first."""
        pod, nominated = request.pod, self.nominated.get(node)
        if not (nominated and request.is_scheduled):
            return []
        ahead = (each for each in nominated if each.uid != pod.uid and each.priority >= pod.priority)
        return sorted(ahead, key=lambda each: (-each.priority, each.created))

    def with_pod(self, request: PodRequest, node: str) -> "ClusterSnapshot":
        """The cluster once the pod is bound to the node, and has its DRA devices."""
        return self.with_pods(request, {node: 1})

    def with_pods(self, request: PodRequest, counts: Mapping[str, int]) -> "ClusterSnapshot":
        """`with_pod` for several replicas, by node."""
        changed, last = dict(self._changed), self.last_change
        for name, count in counts.items():
            state = self[name]
            for number in range(count):
                uid = f"planned-{last.depth if last else 0}-{number}"
                state = after(state, request, self.catalog.dra, uid)
            if state is not self[name]:
                changed[name], last = state, Change.after(last, request.placed(name, uid), state.node, count, request)
        return self._derived(changed, last)

    def without_pod(self, *pods: ClusterPod) -> "ClusterSnapshot":
        """The cluster once these pods are gone, and their claims have given their DRA devices back."""
        changed, last = dict(self._changed), self.last_change
        for pod in pods:
            before = changed.get(pod.node) or self._states[pod.node]
            if (state := before.without({pod.uid})) is not before:
                changed[pod.node], last = state, Change.after(last, pod, state.node, -1)
        return self._derived(changed, last)

    def without_ended_claims(self) -> "ClusterSnapshot":
        """The cluster once the controller has deallocated the claims of the pods that are gone."""
        freed = ((state, state.without_ended_claims()) for state in self if state.devices.devices)
        changed = {**self._changed, **{new.node.name: new for old, new in freed if new is not old}}
        return self._derived(changed, self.last_change)

    def with_node(self, *states: NodeState) -> "ClusterSnapshot":
        """The cluster with these nodes added, or in place of those of the same names. Call it before adding pods."""
        assert self.last_change is None
        merged = {**self._states, **{state.node.name: state for state in states}}
        return ClusterSnapshot(merged, self.catalog, outside=self._outside, nominated=self.nominated)

    def with_objects(
        self, catalog: Catalog, nominated: Mapping[str, tuple[ClusterPod, ...]] | None = None
    ) -> "ClusterSnapshot":
        """The same nodes and pods with another catalog, and perhaps other nominations."""
        derived = self._derived(self._changed, self.last_change)
        derived.catalog, derived.nominated = catalog, self.nominated if nominated is None else nominated
        return derived

    def _derived(self, changed: Mapping[str, NodeState], last: Change | None) -> "ClusterSnapshot":
        derived = object.__new__(ClusterSnapshot)
        vars(derived).update(vars(self), _changed=changed, last_change=last)
        return derived
