"""Topology spread constraints with `whenUnsatisfiable: DoNotSchedule`."""

from collections import Counter
from collections.abc import Mapping
from typing import Self

from nodetopo.model.base.units import counted
from nodetopo.model.objects.nodes import Node
from nodetopo.model.objects.pod_affinity import SpreadConstraint
from nodetopo.model.placement.checks.check import UNLIMITED, Check, Question
from nodetopo.model.placement.checks.taints import TaintToleration
from nodetopo.model.placement.cluster_pod import ClusterPod
from nodetopo.model.placement.node_state import NodeState
from nodetopo.model.placement.snapshot import Change
from nodetopo.model.placement.verdict import NodeVerdict, refused, unwatched

REASON = "PodTopologySpread"


class Spread:
    """One constraint, with the matching pods in each of its domains."""

    def __init__(self, constraint: SpreadConstraint, question: Question, nodes: list[Node]) -> None:
        """`nodes` are those that have the topology keys of all the pod's constraints."""
        request, spec = question.request, question.request.spec
        self.key, self._max_skew = constraint.topology_key, constraint.max_skew
        self._namespace, self._selector = request.namespace, constraint.selector(request.labels)
        self._own = int(self._selector is not None and self._selector.matches(request.labels))
        if self._selector and not self._selector.requirements:
            self._selector = None  # the scheduler counts no pod for an empty selector, but for the new pod itself
        if constraint.node_affinity_policy == "Honor":
            if request.is_daemon:  # each of its pods has affinity for one node, so there is one domain
                self._max_skew = UNLIMITED
            if spec.node_selector or spec.required_terms:
                nodes = [node for node in nodes if spec.selector_matches(node) and spec.affinity_matches(node)]
        if constraint.node_taints_policy == "Honor":
            taints = TaintToleration(spec)
            nodes = [node for node in nodes if not (node.taints and taints.refusal(node))]
        self._domain_of = {node.name: node.labels[self.key] for node in nodes}
        self._counts = dict.fromkeys(self._domain_of.values(), 0)
        for pod in question.snapshot.index.matching([self._namespace], self._selector) if self._selector else ():
            if not pod.terminating and pod.node in self._domain_of:
                self._counts[self._domain_of[pod.node]] += 1
        self._levels = Counter(self._counts.values())  # how many domains have each count
        self._has_too_few_domains = len(self._counts) < constraint.min_domains
        self.counts_replicas = self.counts(request.pod)
        self.minimum = self._minimum()
        self._cause = f"the pod would exceed the maxSkew of {constraint.max_skew} over {self.key}"

    def counts(self, pod: ClusterPod) -> bool:
        """Whether such a pod counts, where it is in a domain."""
        if self._selector is None or pod.namespace != self._namespace or pod.terminating:
            return False
        return self._selector.matches(pod.labels)

    def add(self, node: str, pods: int) -> None:
        if (domain := self._domain_of.get(node)) is not None:
            before = self._counts[domain]
            self._counts[domain] = before + pods
            self._levels[before + pods] += 1
            self._levels[before] -= 1
            if not self._levels[before]:
                del self._levels[before]
            self.minimum = self._minimum()

    def blocks(self, domain: str) -> bool:
        return self._counts.get(domain, 0) + self._own - self.minimum > self._max_skew

    def refusal(self, domain: str) -> NodeVerdict:
        emptiest = (
            "there are fewer domains than minDomains"
            if self._has_too_few_domains
            else f"the emptiest has {self.minimum}"
        )
        detail = f"its domain has {counted(self._counts.get(domain, 0), 'matching pod')}, and {emptiest}"
        return NodeVerdict(False, REASON, self._cause, detail)

    def room(self, domain: str) -> int:
        """How many replicas the domain takes while no other domain gets any."""
        if self.blocks(domain):
            return 0
        if not self.counts_replicas:
            return UNLIMITED
        count, minimum = self._counts.get(domain, 0), self.minimum
        if count == minimum and self._levels[count] == 1 and not self._has_too_few_domains:
            minimum = min((level for level in self._levels if level != count), default=UNLIMITED)
        return minimum + self._max_skew - count

    def shares(self, rooms: Mapping[str, int]) -> dict[str, int]:
        """How many replicas each node gets in the end, if `rooms` is all that limits them besides this constraint."""
        capacity = Counter[str]()
        for node, room in rooms.items():
            if room:
                capacity[self._domain_of[node]] += room
        lowest = min((count + capacity[domain] for domain, count in self._counts.items()), default=0)
        highest = (0 if self._has_too_few_domains else lowest) + self._max_skew
        left = {domain: max(highest - count, 0) for domain, count in self._counts.items()}
        shares = {}
        for node, room in rooms.items():
            if room and (share := min(room, left[domain := self._domain_of[node]])):
                shares[node] = share
                left[domain] -= share
        return shares

    def _minimum(self) -> int:
        return 0 if self._has_too_few_domains else min(self._levels, default=0)


class PodTopologySpread(Check):
    spans_nodes = True
    counts_nominated = True

    def __init__(self, question: Question) -> None:
        constraints = question.request.spec.hard_spread
        keys = {each.topology_key for each in constraints}
        nodes = [state.node for state in question.snapshot.index.states.values() if keys <= state.node.labels.keys()]
        self.spreads = [Spread(each, question, nodes) for each in constraints]
        self.links_replicas = any(each.counts_replicas for each in self.spreads)
        self._pod = question.request.pod
        self._unlabelled = {
            key: refused(REASON, f"the pod is spread over {key}, a label that the node lacks") for key in keys
        }

    @classmethod
    def prepare(cls, question: Question) -> Self | None:
        return cls(question) if question.request.is_scheduled and question.request.spec.hard_spread else None

    def verdict(self, state: NodeState) -> NodeVerdict | None:
        for spread in self.spreads:
            if (domain := state.node.labels.get(spread.key)) is None:
                return self._unlabelled[spread.key]
            if spread.blocks(domain):
                return unwatched("other pods", state.watch_problem) if state.watch_problem else spread.refusal(domain)
        return None

    def room(self, state: NodeState, most: int) -> int:
        for spread in self.spreads:
            domain = state.node.labels.get(spread.key)
            most = 0 if domain is None else min(most, spread.room(domain))
        return most

    def has_keys(self, node: Node) -> bool:
        return self._unlabelled.keys() <= node.labels.keys()

    def count(self, change: Change, sign: int) -> None:
        for spread in self.spreads:
            if spread.counts_replicas if change.pod is self._pod else spread.counts(change.pod):
                spread.add(change.node.name, sign * change.pods)

    def is_hindered_by(self, pod: ClusterPod, state: NodeState) -> bool:
        return self.is_helped_by(pod)

    def is_helped_by(self, pod: ClusterPod) -> bool:
        return any(spread.counts(pod) for spread in self.spreads)
