"""Required pod affinity and anti-affinity: the pod's own, and the anti-affinity of the pods that are there."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Self

from nodetopo.model.objects.nodes import Node
from nodetopo.model.objects.pod_affinity import PodFilter
from nodetopo.model.placement.checks.check import Check, Question
from nodetopo.model.placement.cluster_pod import ClusterPod
from nodetopo.model.placement.node_state import NodeState
from nodetopo.model.placement.snapshot import Change
from nodetopo.model.placement.verdict import NodeVerdict, refused, unwatched

REASON = "InterPodAffinity"

_Counts = dict[str, dict[str, int]]  # of pods, by topology key and value. No count is 0, and no inner dict is empty


class InterPodAffinity(Check):
    spans_nodes = True
    counts_nominated = True

    def __init__(self, question: Question) -> None:
        request, snapshot = question.request, question.snapshot
        self._catalog, self._index, self._pod, self._labels = (
            snapshot.catalog,
            snapshot.index,
            request.pod,
            request.labels,
        )
        self._doubt: NodeVerdict | None = None
        required = request.spec.affinity.pod_affinity.required
        self._attracting = [term.filter(self._labels).in_namespace(request.namespace) for term in required]
        self._repelling = [term.in_namespace(request.namespace) for term in request.pod.rules.anti_affinity]
        self._wanted: _Counts = {}  # the pods that match all of its affinity terms
        self._avoided: _Counts = {}  # those that match one of its anti-affinity terms
        self._avoiding: _Counts = {}  # those whose anti-affinity matches it
        self._refusals: dict[tuple[str, str], NodeVerdict] = {}
        self._effects: dict[Hashable, list[tuple[_Counts, str]]] = {}
        self._count_existing_pods()
        self._attracts_itself = self._is_wanted(request.pod)
        self._own_keys = [term.topology_key for term in self._repelling if self._selects(term, request.pod)]
        self.gathers_replicas = self._attracts_itself and not self._wanted
        self.links_replicas = self.gathers_replicas or not all(map(self._index.names_single_nodes, self._own_keys))

    @classmethod
    def prepare(cls, question: Question) -> Self | None:
        return cls(question) if question.request.is_scheduled else None

    @property
    def is_idle(self) -> bool:
        return not (self._attracting or self._repelling or self._avoiding or self._doubt)

    def verdict(self, state: NodeState) -> NodeVerdict | None:
        if self._doubt or self.is_idle:
            return self._doubt
        labels = state.node.labels
        # A pod that matches its own terms may be the first of its kind, but only if there is no other anywhere.
        may_be_first = self._attracts_itself and not self._wanted
        for term in self._attracting:
            key = term.topology_key
            if key not in labels:
                return self._refusal("the pod's affinity needs the node label {key}", key)
            if not (may_be_first or labels[key] in self._wanted.get(key, ())):
                wanted = " that is also ".join(dict.fromkeys(map(str, self._attracting)))
                refusal = self._refusal(f"the pod's affinity needs {wanted} in the same {{key}}", key)
                return unwatched("other pods", state.watch_problem) if state.watch_problem else refusal
        for key, counts in self._avoided.items():
            if labels.get(key) in counts:
                return self._refusal("the pod's anti-affinity keeps it from a pod in the same {key}", key)
        for key, counts in self._avoiding.items():
            if labels.get(key) in counts:
                return self._refusal("the anti-affinity of a pod in the same {key} keeps it out", key)
        return None

    def room(self, state: NodeState, most: int) -> int:
        if self.verdict(state):
            return 0
        return 1 if self._own_keys and any(key in state.node.labels for key in self._own_keys) else most

    def count(self, change: Change, sign: int) -> None:
        for counts, key in self._effects_of(change.pod):
            _add(counts, key, change.node.labels, sign * change.pods)

    def domain(self, node: Node) -> Hashable:
        return tuple(node.labels.get(term.topology_key) for term in self._attracting)

    def is_hindered_by(self, pod: ClusterPod, state: NodeState) -> bool:
        return any(counts is not self._wanted for counts, _ in self._effects_of(pod))

    def is_helped_by(self, pod: ClusterPod) -> bool:
        return self._is_wanted(pod)

    def _count_existing_pods(self) -> None:
        states = self._index.states
        groups = [(self._wanted, self._attracting)] if self._attracting else []
        for counts, terms in (*groups, *((self._avoided, [term]) for term in self._repelling)):
            for name, pods in self._selected_by(terms).items():
                for term in terms:
                    _add(counts, term.topology_key, states[name].node.labels, pods)
        for (namespace, rules), nodes in self._index.with_anti_affinity.items():
            for key in self._keys_that_avoid_it(namespace, rules.anti_affinity):
                for name in nodes:
                    _add(self._avoiding, key, states[name].node.labels, 1)

    def _effects_of(self, pod: ClusterPod) -> list[tuple[_Counts, str]]:
        """The counts that a pod goes into, each with its topology key."""
        kind = pod.namespace, pod.encoded_labels, pod.rules.encoded
        if (effects := self._effects.get(kind)) is None:
            effects = self._effects[kind] = [
                *((self._wanted, term.topology_key) for term in self._attracting if self._is_wanted(pod)),
                *((self._avoided, term.topology_key) for term in self._repelling if self._selects(term, pod)),
                *((self._avoiding, key) for key in self._keys_that_avoid_it(pod.namespace, pod.rules.anti_affinity)),
            ]
        return effects

    def _keys_that_avoid_it(self, namespace: str, terms: Iterable[PodFilter]) -> list[str]:
        """The topology keys of those anti-affinity terms, of a pod in that namespace, that select this pod."""
        return [
            term.topology_key
            for term in terms
            if (term.namespaces or term.namespace_selector or namespace == self._pod.namespace)
            and self._selects(term.in_namespace(namespace), self._pod)
        ]

    def _is_wanted(self, pod: ClusterPod) -> bool:
        return bool(self._attracting) and all(self._selects(term, pod) for term in self._attracting)

    def _selects(self, term: PodFilter, pod: ClusterPod) -> bool:
        labels = self._labels if pod is self._pod else pod.labels
        return term.selector is not None and term.selector.matches(labels) and self._covers(term, pod.namespace)

    def _selected_by(self, terms: Sequence[PodFilter]) -> Mapping[str, int]:
        """By node, the number of pods that all the terms select."""
        selectors = [term.selector for term in terms if term.selector is not None]
        candidates = self._index.by_namespace if terms[0].namespace_selector else terms[0].namespaces
        namespaces = tuple(name for name in candidates if all(self._covers(term, name) for term in terms))
        return self._index.count_by_node(namespaces, *selectors) if len(selectors) == len(terms) else {}

    def _covers(self, term: PodFilter, namespace: str) -> bool:
        if namespace in term.namespaces or not term.namespace_selector:
            return namespace in term.namespaces
        if term.namespace_selector.requirements and (problem := self._catalog.namespaces.problem):
            self._doubt = unwatched("the labels of namespaces", problem)
        return term.namespace_selector.matches(self._catalog.namespace_labels(namespace))

    def _refusal(self, cause: str, key: str) -> NodeVerdict:
        if (cause, key) not in self._refusals:
            self._refusals[cause, key] = refused(REASON, cause.replace("{key}", key))
        return self._refusals[cause, key]


def _add(counts: _Counts, key: str, labels: Mapping[str, str], pods: int) -> None:
    """A node without the topology key is in no domain."""
    if (value := labels.get(key)) is not None:
        by_value = counts.setdefault(key, {})
        by_value[value] = by_value.get(value, 0) + pods
        if not by_value[value]:
            del by_value[value]
            if not by_value:
                del counts[key]
