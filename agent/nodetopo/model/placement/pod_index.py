"""The indexes over a cluster's nodes and pods that the checks need. Each is built when it is first used."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping
from functools import cached_property
from operator import attrgetter

from nodetopo.model.base.selectors import Selector
from nodetopo.model.placement.cluster_pod import ClusterPod, decode_labels
from nodetopo.model.placement.node_state import NodeState
from nodetopo.model.placement.scheduling_rules import SchedulingRules

_MOST_COUNTS = 4


class PodIndex:
    def __init__(self, states: Mapping[str, NodeState]) -> None:
        self.states = states  # of every node
        self._by_host: dict[str, bool] = {}
        self._counts: dict[Hashable, Mapping[str, int]] = {}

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

    def matching(self, namespaces: Iterable[str], *selectors: Selector) -> list[ClusterPod]:
        """The pods of these namespaces that match all the selectors."""
        # A search of the encoded labels is far quicker than decoding them, and rules out nearly all pods.
        values = (each.values or () for one in selectors for each in one.requirements if each.operator == "In")
        needle = next((f'"{each[0]}"'.encode() for each in values if len(each) == 1 and each[0].isascii()), b"")
        pods = [pod for name in namespaces for pod in self.by_namespace.get(name, ()) if needle in pod.encoded_labels]
        matches = {
            encoded
            for encoded in {pod.encoded_labels for pod in pods}
            if all(selector.matches(decode_labels(encoded)[1]) for selector in selectors)
        }
        return [pod for pod in pods if pod.encoded_labels in matches]

    def count_by_node(self, namespaces: tuple[str, ...], *selectors: Selector) -> Mapping[str, int]:
        """How many `matching` pods each node has. The last few answers are kept."""
        key = namespaces, selectors
        if (counts := self._counts.get(key)) is None:
            counts = Counter(map(attrgetter("node"), self.matching(namespaces, *selectors)))
            self._counts = dict([*self._counts.items(), (key, counts)][-_MOST_COUNTS:])
        return counts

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
