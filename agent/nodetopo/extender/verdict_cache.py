"""Filter and prioritize, with each node's verdict and rank cached by the pod's shape until that node changes."""

import sys
from collections import Counter, OrderedDict
from collections.abc import Hashable, Sequence
from functools import lru_cache
from itertools import compress, filterfalse
from operator import not_
from typing import NamedTuple

from nodetopo.cluster.state import ClusterState
from nodetopo.cluster.subscribers import Subscriber
from nodetopo.extender.coverage import standing
from nodetopo.extender.metrics import ExtenderMetrics
from nodetopo.extender.node_judge import NodeJudge
from nodetopo.extender.reservations import Reservations
from nodetopo.model.placement.claimed_devices import alignment
from nodetopo.model.placement.pinning import is_pinned_on
from nodetopo.model.placement.preferences import favourite
from nodetopo.model.placement.request import PodRequest
from nodetopo.model.placement.scoring import Rank, Tier, rank, scores, with_claims
from nodetopo.model.placement.verdict import NodeVerdict

REFUSALS: dict[bool | None, str] = {None: "may not admit the pod", False: "would reject the pod"}
PASSED_OVER = "node(s) were passed over"
_MOST_DEMANDS = 16  # each keeps about 60 bytes for each node
_LONGEST_QUEUE = 32  # of one node; or of all together, where there are plenty
_PLENTY_OF_NODES = 80
_CAUSES = {"report": "no_report", "model": "unknown"}


class Filtered(NamedTuple):
    passed: list[str]
    resolvable: dict[str, str]  # by node, why not
    unresolvable: dict[str, str]

    @classmethod
    def only(cls, node: str, names: Sequence[str], why_not: str) -> "Filtered":
        """No node but that one passes."""
        others = dict.fromkeys(names, why_not)
        return cls([node] if others.pop(node, None) else [], {}, others)


class _Known(NamedTuple):
    """What has been worked out for one demand, by node. A node's entries go when it changes."""

    refusals: dict[str, str]  # empty where it passes
    doubts: dict[str, str]  # only of the nodes without a verdict
    ranks: dict[str, Rank]

    def drop(self, name: str) -> None:
        self.refusals.pop(name, None)
        self.doubts.pop(name, None)
        self.ranks.pop(name, None)


class VerdictCache(Subscriber):
    """For the event loop's thread only. Past the scheduler's checks, a pod's shape is its `asks` and `standing`."""

    def __init__(
        self,
        cluster: ClusterState,
        reservations: Reservations,
        nodes: NodeJudge,
        metrics: ExtenderMetrics,
    ) -> None:
        self._cluster, self._reservations, self._metrics = cluster, reservations, metrics
        self._nodes = nodes
        self._known: OrderedDict[Hashable, _Known] = OrderedDict()
        self._changed: set[str] = set()  # other threads only add to it
        cluster.subscribe(self)
        reservations.on_change = self.node_state_changed

    def node_state_changed(self, name: str) -> None:
        self._changed.add(name)

    def filter(self, request: PodRequest, names: Sequence[str]) -> Filtered:
        known, refusals = self._assess(request, names)
        passed = list(compress(names, map(not_, refusals)))
        named = {refusal: request.with_names(refusal) for refusal in set(refusals)}
        found = Filtered(
            passed, {}, dict(compress(zip(names, map(named.__getitem__, refusals), strict=True), refusals))
        )
        doubts = Counter(map(known.doubts.get, names) if known.doubts else ())
        for doubt in filter(doubts.get, _CAUSES):
            policy = self._nodes.unknown_policy
            passes = policy.without_report if doubt == "report" else policy.when_unknown
            self._metrics.unjudged.labels(_CAUSES[doubt], "passed" if passes else "refused").inc(doubts[doubt])
        # Told that its nominated node is hopeless, the scheduler would preempt again while the victims are ending.
        if (nominated := request.pod.nominated_node) in found.unresolvable and self._is_being_freed(request):
            found.resolvable[nominated] = found.unresolvable.pop(nominated)
        return found

    def filter_unpinned(self, request: PodRequest, names: Sequence[str]) -> Filtered:
        """For a pod that pins nothing. Only the room that is held for other pods can keep it off a node."""
        judge, refused = self._nodes.prepare(request), {}
        held = {node for node, pods in judge.snapshot.nominated.items() if any(pod.holds_room for pod in pods)}
        for name in held.intersection(names):
            if (state := self._reservations.planned(name)) and (verdict := judge.verdict(state)).admitted is False:
                refused[name] = refusal_of(verdict)
        return Filtered([name for name in names if name not in refused], {}, refused)

    def is_settling(self, request: PodRequest, names: Sequence[str]) -> bool:
        """Whether one of the nodes will have a verdict once its pods have started or ended."""
        return "history" in map(self._assess(request, names)[0].doubts.get, names)

    def passing(self, request: PodRequest, names: Sequence[str]) -> list[str]:
        return list(compress(names, map(not_, self._assess(request, names)[1])))

    def prioritize(self, request: PodRequest, names: Sequence[str]) -> list[int]:
        claims = request.claims(self._cluster.catalog().dra)
        if not (request.asks.wants_exclusive or claims):
            return [0] * len(names)
        known, _ = self._assess(request, names)
        planned, asks = self._reservations.planned, request.asks
        for name in filterfalse(known.ranks.__contains__, names):
            state = None if known.refusals[name] else planned(name)
            found = rank(state, asks) if state else Rank(Tier.UNKNOWN)
            found = with_claims(found, alignment(request, claims, state)) if claims and state else found
            known.ranks[sys.intern(name)] = _shared(found)
        ranks = list(map(known.ranks.__getitem__, names))
        for index in self._too_busy(names):
            ranks[index] = ranks[index]._replace(busy=True)
        return scores(ranks)

    def best(self, request: PodRequest, names: Sequence[str]) -> str:
        """Of these nodes, which have passed, the one that the scheduler would be likely to choose.

        It is empty if none of them would pin anything for the pod.
        """
        states = list(filter(None, map(self._reservations.planned, names)))
        if not any(each.inventory and is_pinned_on(each.inventory, request.demand) for each in states):
            return ""
        return favourite(request, states, self.prioritize(request, [each.node.name for each in states])).node.name

    def _assess(self, request: PodRequest, names: Sequence[str]) -> tuple[_Known, list[str]]:
        """Each node's refusal. The scheduler waits while thousands are looked up, so only changed ones cost more."""
        judge = self._nodes.prepare(request)
        claims = request.claims(judge.snapshot.catalog.dra)
        known = self._known_of(
            (request.asks, standing(request), (claims.shape, request.pod.accepts_far_devices) if claims else None)
        )
        nominated = judge.snapshot.nominated
        for name in nominated:  # there the pod's priority matters too
            known.drop(name)
        for name in map(sys.intern, filterfalse(known.refusals.__contains__, names)):
            state = self._reservations.planned(name)
            verdict = self._nodes.verdict(judge, state)
            known.refusals[name] = "" if self._nodes.unknown_policy.passes(verdict) else sys.intern(refusal_of(verdict))
            if state and not verdict.admitted:
                state.forget_verdicts()
            if verdict.doubt:
                known.doubts[name] = verdict.doubt
            if state is None or name in nominated:
                self._changed.add(name)
        return known, list(map(known.refusals.__getitem__, names))

    def _known_of(self, shape: Hashable) -> _Known:
        while self._changed:
            name = self._changed.pop()
            for each in self._known.values():
                each.drop(name)
        known = self._known.setdefault(shape, _Known({}, {}, {}))
        self._known.move_to_end(shape)
        if len(self._known) > _MOST_DEMANDS:
            self._known.popitem(last=False)
        return known

    def _too_busy(self, names: Sequence[str]) -> list[int]:
        """The places of the nodes where a pod would wait long. They take pods one by one, so a burst needs many."""
        queued = self._reservations.queue_lengths
        if len(names) >= _PLENTY_OF_NODES and queued.total() > _LONGEST_QUEUE:
            snapshot = self._cluster.snapshot()
            busy = (name in queued or (name in snapshot and snapshot[name].unadmitted) for name in names)
            return list(compress(range(len(names)), busy))
        return [index for index, name in enumerate(names) if queued.get(name, 0) > _LONGEST_QUEUE]

    def _is_being_freed(self, request: PodRequest) -> bool:
        if request.pod.holds_room or (state := self._reservations.planned(request.pod.nominated_node)) is None:
            return False
        freed = state.without({each.uid for each in state.pods if each.terminating})
        return self._nodes.prepare(request).verdict(freed).admitted is not False


@lru_cache(maxsize=4096)
def _shared(found: Rank) -> Rank:
    """The one copy of a rank that equal nodes keep."""
    return found


def refusal_of(verdict: NodeVerdict) -> str:
    """A refusal's sentence. It has no figures of the node, so that the scheduler counts equal causes together."""
    return f"node(s) {REFUSALS[verdict.admitted]}: {verdict.cause}"
