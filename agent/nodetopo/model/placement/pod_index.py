"""The indexes over a cluster's nodes and pods that the checks need. Each is built when it is first used."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property

from nodetopo.model.base.selectors import Selector
from nodetopo.model.placement.cluster_pod import ClusterPod
from nodetopo.model.placement.node_state import NodeState
from nodetopo.model.placement.scheduling_rules import SchedulingRules


class PodIndex:
    def __init__(self, states: Mapping[str, NodeState]) -> None:
        self.states = states  # of every node
        self._by_host: dict[str, bool] = {}

    @cached_property
    def by_namespace(self) -> Mapping[str, Collection[ClusterPod]]:
        """The unfinished pods that have a node."""
        index: dict[str, list[ClusterPod]] = {}
        for state in self.states.values():
            for pod in state.pods:
                try:
                    index[pod.namespace].append(pod)
                except KeyError:
                    index[pod.namespace] = [pod]
        return index

    @cached_property
    def with_anti_affinity(self) -> Mapping[tuple[str, SchedulingRules], Collection[str]]:
        """The nodes of the pods that have required anti-affinity, by those pods' namespace and rules."""
        index: dict[tuple[str, bytes], tuple[SchedulingRules, list[str]]] = {}
        for name, state in self.states.items():
            for pod in state.pods_with_anti_affinity:
                index.setdefault((pod.namespace, pod.rules.encoded), (pod.rules, []))[1].append(name)
        return {(namespace, rules): nodes for (namespace, _), (rules, nodes) in index.items()}

    @cached_property
    def resources(self) -> frozenset[str]:
        """Each resource that some node lists, even if it has none of it."""
        return frozenset[str]().union(*(state.node.allocatable for state in self.states.values()))

    def matching(self, namespaces: Iterable[str], selector: Selector) -> Iterator[ClusterPod]:
        # A search of the encoded labels is far quicker than decoding them, and rules out nearly all pods.
        values = (each.values for each in selector.requirements if each.operator == "In" and each.values)
        needle = next((f'"{each[0]}"'.encode() for each in values if len(each) == 1 and each[0].isascii()), b"")
        matches: dict[bytes, bool] = {}
        for namespace in namespaces:
            for pod in [each for each in self.by_namespace.get(namespace, ()) if needle in each.encoded_labels]:
                if pod.encoded_labels not in matches:
                    matches[pod.encoded_labels] = selector.matches(pod.labels)
                if matches[pod.encoded_labels]:
                    yield pod

    def has_pod_of_scheduler(self, name: str) -> bool:
        return any(pod.scheduler_name == name for state in self.states.values() for pod in state.pods)

    def names_single_nodes(self, topology_key: str) -> bool:
        """Whether no two nodes have the same value of the label, as with host names."""
        if topology_key not in self._by_host:
            values = [
                value for each in self.states.values() if (value := each.node.labels.get(topology_key)) is not None
            ]
            self._by_host[topology_key] = len(values) == len(set(values))
        return self._by_host[topology_key]
