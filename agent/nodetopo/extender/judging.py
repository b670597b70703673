"""Filter and prioritize: each node as it will be once the pods that wait for their binding are on it."""

import sys
from collections import Counter, OrderedDict
from collections.abc import Sequence
from functools import lru_cache
from itertools import compress, filterfalse
from operator import not_
from typing import NamedTuple

from nodetopo.cluster.state import ClusterState
from nodetopo.extender.metrics import ExtenderMetrics
from nodetopo.extender.nominations import keeps_room, nominated_ahead
from nodetopo.model.admission import Asks
from nodetopo.model.scheduling.cluster_pod import ClusterPod
from nodetopo.model.scheduling.node_state import NodeState, NodeVerdict
from nodetopo.model.scheduling.pinning import asks_of
from nodetopo.model.scheduling.scoring import Leniency, Rank, Tier, rank, scores, with_claims

_NO_SUCH_NODE = NodeVerdict(None, cause="the extender does not know the node yet", doubt="report")
_KEPT = NodeVerdict(False, cause="the zones' room is kept for a pod that has preempted others")
_MOST_DEMANDS = 16  # each keeps about 60 bytes for each node
_LONGEST_QUEUE = 32  # of one node; or of all together, where there are plenty
_PLENTY_OF_NODES = 80
_CAUSES = {"report": "no_report", "model": "unknown"}


class Filtered(NamedTuple):
    passed: list[str]
    resolvable: dict[str, str]  # by node, why not
    unresolvable: dict[str, str]


class _Known(NamedTuple):
    """What has been worked out for one demand, by node. A node's entries go when it changes."""

    refusals: dict[str, str]  # empty where it passes
    doubts: dict[str, str]  # only of the nodes without a verdict
    ranks: dict[str, Rank]

    def drop(self, name: str) -> None:
        self.refusals.pop(name, None)
        self.doubts.pop(name, None)
        self.ranks.pop(name, None)


class NodeJudge:
    """The nodes' verdicts and scores, kept until a node changes. For the event loop's thread only."""

    def __init__(self, cluster: ClusterState, leniency: Leniency, metrics: ExtenderMetrics) -> None:
        self._cluster, self.leniency, self._metrics = cluster, leniency, metrics
        self.queues: dict[str, list[ClusterPod]] = {}  # by node, the pods that wait to be bound to it, in order
        self._planned: dict[str, tuple[tuple[object, ...], NodeState]] = {}
        self._known: OrderedDict[Asks, _Known] = OrderedDict()
        self._changed: set[str] = set()  # other threads only add to it
        cluster.subscribe(self._changed.add)

    def filter(self, pod: ClusterPod, names: Sequence[str]) -> Filtered:
        known, refusals = self._assess(pod, names)
        passed = list(compress(names, map(not_, refusals)))
        found = Filtered(passed, {}, dict(compress(zip(names, refusals, strict=True), refusals)))
        doubts = Counter(map(known.doubts.get, names) if known.doubts else ())
        for doubt in filter(doubts.get, _CAUSES):
            lenient = self.leniency.without_report if doubt == "report" else self.leniency.when_unknown
            self._metrics.unjudged.labels(_CAUSES[doubt], "passed" if lenient else "refused").inc(doubts[doubt])
        # Told that its nominated node is hopeless, the scheduler would preempt again while the victims are ending.
        if pod.nominated_node in found.unresolvable and self._is_being_freed(pod):
            found.resolvable[pod.nominated_node] = found.unresolvable.pop(pod.nominated_node)
        return found

    def passing(self, pod: ClusterPod, names: Sequence[str]) -> list[str]:
        return list(compress(names, map(not_, self._assess(pod, names)[1])))

    def prioritize(self, pod: ClusterPod, names: Sequence[str]) -> list[int]:
        known, _ = self._assess(pod, names)
        for name in filterfalse(known.ranks.__contains__, names):
            state = None if known.refusals[name] else self.planned(name)
            known.ranks[sys.intern(name)] = _shared(rank(state, pod.demand) if state else Rank(Tier.UNKNOWN))
        ranks = list(map(known.ranks.__getitem__, names))
        if claims := pod.claim_asks(self._cluster.catalog()):
            for index, name in enumerate(names):
                if state := self.planned(name):
                    ranks[index] = with_claims(ranks[index], state, pod.demand, claims)
        for index in self._too_busy(names):
            ranks[index] = ranks[index]._replace(busy=True)
        return scores(ranks)

    def verdict(self, state: NodeState | None, pod: ClusterPod) -> NodeVerdict:
        """The kubelet's, or a no where the pod would take what a nominated pod is waiting for."""
        if state is None:
            return _NO_SUCH_NODE
        verdict = state.judge(pod.demand, scheduled=False)  # the scheduler has made its own checks
        ahead = nominated_ahead(self._cluster.nominations().get(state.node.name, ()), pod)
        return _KEPT if ahead and self.leniency.passes(verdict) and not keeps_room(state, pod, ahead) else verdict

    def planned(self, name: str) -> NodeState | None:
        """The node with its queue."""
        state, queue = self._cluster.node_state(name), self.queues.get(name)
        if not (state and queue):
            return state
        key = (state.generation, *(pod.uid for pod in queue))
        known, planned = self._planned.get(name) or ((), state)
        if not (known and key[: len(known)] == known):
            known, planned = key[:1], state
        for pod in queue[len(known) - 1 :]:
            planned = planned.with_pod(pod)
        self._planned[name] = key, planned
        return planned

    def enqueue(self, name: str, pod: ClusterPod) -> None:
        self.queues.setdefault(name, []).append(pod)
        self._changed.add(name)

    def dequeue(self, name: str, pod: ClusterPod) -> None:
        self.queues[name].remove(pod)
        self._changed.add(name)
        if not self.queues[name]:
            del self.queues[name]
            self._planned.pop(name, None)

    def _assess(self, pod: ClusterPod, names: Sequence[str]) -> tuple[_Known, list[str]]:
        """Each node's refusal. The scheduler waits while thousands are looked up, so only changed ones cost more."""
        known, nominated = self._known_of(asks_of(pod.demand)), self._cluster.nominations()
        for name in nominated:  # there more than the demand matters
            known.drop(name)
        for name in map(sys.intern, filterfalse(known.refusals.__contains__, names)):
            state = self.planned(name)
            verdict = self.verdict(state, pod)
            known.refusals[name] = "" if self.leniency.passes(verdict) else sys.intern(refusal_of(verdict))
            if state and not verdict.admitted:
                state.forget_verdicts()
            if verdict.doubt:
                known.doubts[name] = verdict.doubt
            if state is None or name in nominated:
                self._changed.add(name)
        return known, list(map(known.refusals.__getitem__, names))

    def _known_of(self, asks: Asks) -> _Known:
        while self._changed:
            name = self._changed.pop()
            for each in self._known.values():
                each.drop(name)
        known = self._known.setdefault(asks, _Known({}, {}, {}))
        self._known.move_to_end(asks)
        if len(self._known) > _MOST_DEMANDS:
            self._known.popitem(last=False)
        return known

    def _too_busy(self, names: Sequence[str]) -> list[int]:
        """The places of the nodes where a pod would wait long. They take pods one by one, so a burst needs many."""
        if len(names) >= _PLENTY_OF_NODES and sum(map(len, self.queues.values())) > _LONGEST_QUEUE:
            states = self._cluster.node_states()
            return [index for index, name in enumerate(names) if name in self.queues or is_admitting(states.get(name))]
        return [index for index, name in enumerate(names) if len(self.queues.get(name, ())) > _LONGEST_QUEUE]

    def _is_being_freed(self, pod: ClusterPod) -> bool:
        if (state := self.planned(pod.nominated_node)) is None:
            return False
        freed = state.without({each.uid for each in state.pods if each.terminating})
        return self.verdict(freed, pod).admitted is not False


@lru_cache(maxsize=4096)
def _shared(found: Rank) -> Rank:
    """The one copy of a rank that equal nodes keep."""
    return found


def is_admitting(state: NodeState | None) -> bool:
    """Whether a pinned pod is on its way to the node's kubelet."""
    return bool(state and state.in_flight and not all(pod.acknowledged for pod in state.in_flight))


def refusal_of(verdict: NodeVerdict) -> str:
    """A refusal's sentence. It has no figures of the node, so that the scheduler counts equal causes together."""
    if verdict.admitted is None:
        return f"node(s) may not admit the pod: {verdict.cause}"
    return f"node(s) would reject the pod: {verdict.cause}"
