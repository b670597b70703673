"""Filter and prioritize, with verdicts and ranks cached by the pod's shape and the node's class."""

import sys
from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import compress
from operator import not_
from typing import NamedTuple

from cachetools import LRUCache

from nodetopo.cluster.state import ClusterState
from nodetopo.extender.coverage import standing
from nodetopo.extender.metrics import ExtenderMetrics
from nodetopo.extender.node_classes import NodeClasses
from nodetopo.extender.node_judge import NodeJudge
from nodetopo.extender.reservations import Reservations
from nodetopo.model.placement.claimed_devices import alignment
from nodetopo.model.placement.judge import Judge
from nodetopo.model.placement.pinning import is_pinned_on
from nodetopo.model.placement.preferences import favourite
from nodetopo.model.placement.request import PodRequest
from nodetopo.model.placement.scoring import Rank, Tier, rank, scores, with_claims
from nodetopo.model.placement.verdict import Doubt, NodeVerdict

REFUSALS: dict[bool | None, str] = {None: "may not admit the pod", False: "would reject the pod"}
PASSED_OVER = "node(s) were passed over"
_MOST_ANSWERS = 100_000  # of all shapes together, at about 200 bytes each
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


class _Answer(NamedTuple):
    refusal: str  # empty if the node passes
    doubt: Doubt
    admission: NodeVerdict | None = None  # the managers' yes, where its zones hold for the whole class


class _Known(NamedTuple):
    """What has been worked out for one shape."""

    answers: dict[Hashable, _Answer]  # by the class, and by the wider class that its amounts' limits give
    ranks: dict[Hashable, Rank]  # by the class
    limits: dict[int, tuple[tuple[int, ...] | None, bool]]  # by family, and whether they hold for the zones too


class _Assessment(NamedTuple):
    known: _Known
    keys: Sequence[Hashable]  # of each node
    nodes: dict[Hashable, str]  # one for each key
    answers: dict[Hashable, _Answer]  # of those keys

    def refusals(self) -> list[str]:
        by_key = {key: each.refusal for key, each in self.answers.items()}
        return list(map(by_key.__getitem__, self.keys))


class VerdictCache:
    """For the event loop's thread only. Here a pod's shape is its `asks`, its claims and its `standing`."""

    def __init__(
        self, cluster: ClusterState, reservations: Reservations, nodes: NodeJudge, metrics: ExtenderMetrics
    ) -> None:
        self._cluster, self._reservations, self._metrics = cluster, reservations, metrics
        self._nodes, self._classes = nodes, NodeClasses(cluster, reservations, nodes)
        self._filtered: tuple[PodRequest, list[str], _Assessment] | None = None  # the last pod
        self._known = LRUCache[Hashable, _Known](
            _MOST_ANSWERS, lambda known: min(len(known.answers) + 16, _MOST_ANSWERS)
        )

    def filter(self, request: PodRequest, names: list[str]) -> Filtered:
        assessed = self._assess(request, names)
        self._filtered = request, names, assessed
        if any(each.doubt for each in assessed.answers.values()):
            self._count_doubts(assessed)
        if not any(each.refusal for each in assessed.answers.values()):
            return Filtered(names, {}, {})
        named = {key: request.with_names(each.refusal) for key, each in assessed.answers.items()}
        refusals = list(map(named.__getitem__, assessed.keys))
        passed = list(compress(names, map(not_, refusals)))
        found = Filtered(passed, {}, dict(compress(zip(names, refusals, strict=True), refusals)))
        # Told that its nominated node is hopeless, the scheduler would preempt again while the victims are ending.
        if (nominated := request.pod.nominated_node) in found.unresolvable and self._is_being_freed(request):
            found.resolvable[nominated] = found.unresolvable.pop(nominated)
        return found

    def filter_unpinned(self, request: PodRequest, names: list[str]) -> Filtered:
        """For a pod that pins nothing. Only the room that is held for other pods can keep it off a node."""
        held = {node for node, pods in self._nodes.nominated().items() if any(pod.holds_room for pod in pods)}
        if not held:
            return Filtered(names, {}, {})
        judge, refused = self._nodes.prepare(request), {}
        for name in held.intersection(names):
            if (state := self._reservations.planned(name)) and (verdict := judge.verdict(state)).admitted is False:
                refused[name] = refusal_of(verdict)
        return Filtered([name for name in names if name not in refused], {}, refused)

    def is_settling(self, request: PodRequest, names: Sequence[str]) -> bool:
        """Whether one of the nodes will have a verdict once its pods have started or ended."""
        return any(each.doubt == "history" for each in self._assess(request, names).answers.values())

    def passing(self, request: PodRequest, names: Sequence[str]) -> list[str]:
        return list(compress(names, map(not_, self._assess(request, names).refusals())))

    def prioritize(self, request: PodRequest, names: Sequence[str]) -> list[int]:
        """Empty if the pod scores alike everywhere."""
        claims = request.claims(self._cluster.catalog().dra)
        if not (request.asks.wants_exclusive or claims):
            return []
        if self._filtered and self._filtered[0] is request and self._filtered[1] is names:  # a moment ago
            known, keys, nodes, answers = self._filtered[2]
        else:
            known, keys, nodes, answers = self._assess(request, names)
        ranks = dict[Hashable, Rank]()
        for key, name in nodes.items():
            if (found := known.ranks.get(key)) is None:
                state = None if answers[key].refusal else self._reservations.planned(name)
                found = rank(state, request.asks, answers[key].admission) if state else Rank(Tier.UNKNOWN)
                found = with_claims(found, alignment(request, claims, state)) if claims and state else found
                if key in known.answers and self._classes.is_current(name, key):
                    known.ranks[key] = found
            ranks[key] = found
        if busy := self._too_busy(len(names)):
            keys = pairs = list(zip(keys, map(busy.__contains__, names), strict=True))
            ranks = {(key, is_busy): ranks[key]._replace(busy=is_busy) for key, is_busy in set(pairs)}
        score_of = dict(zip(ranks, scores(list(ranks.values())), strict=True))
        return list(map(score_of.__getitem__, keys))

    def best(self, request: PodRequest, names: Sequence[str]) -> str:
        """Of these nodes, which have passed, the one that the scheduler would be likely to choose.

        It is empty if none of them would pin anything for the pod.
        """
        states = list(filter(None, map(self._reservations.planned, names)))
        if not any(each.inventory and is_pinned_on(each.inventory, request.demand) for each in states):
            return ""
        scored = self.prioritize(request, [each.node.name for each in states]) or [0] * len(states)
        return favourite(request, states, scored).node.name

    def _assess(self, request: PodRequest, names: Sequence[str]) -> _Assessment:
        claims, judge = request.claims(self._cluster.catalog().dra), None
        keys = self._classes.keys(request, claims, names)
        if nominated := self._nodes.nominated():  # there the pod's priority matters too, so nothing is cached
            keys = [name if name in nominated else key for name, key in zip(names, keys, strict=True)]
        for_claims = (claims.shape, request.pod.accepts_far_devices) if claims else None
        shape = self._classes.epoch, request.asks, standing(request), for_claims
        known, nodes = self._known.get(shape) or _Known({}, {}, {}), dict(zip(keys, names, strict=True))
        answers, size = {}, len(known.answers)
        for key, name in nodes.items():
            if (answer := known.answers.get(key)) is None:
                wider, has_zones = self._widened(key, known, request, for_zones=bool(claims))
                if (answer := known.answers.get(wider)) is None:
                    judge = judge or self._nodes.prepare(request)
                    answer = self._judged(judge, name, with_zones=has_zones)
                if not isinstance(key, str):
                    known.answers[key] = known.answers[wider] = answer
            answers[key] = answer
        if len(known.answers) >= _MOST_ANSWERS:
            self._known.pop(shape, None)
        elif len(known.answers) != size:
            self._known[shape] = known
        return _Assessment(known, keys, nodes, answers)

    def _widened(self, key: Hashable, known: _Known, request: PodRequest, *, for_zones: bool) -> tuple[Hashable, bool]:
        """Nodes that have more than the pod could use are alike to it. The flag says whether its zones are too."""
        number, *rest = key if isinstance(key, tuple) else (key,)
        if (found := self._classes.classes.get(number)) is None:
            return key, True
        kind, family, amounts = found
        if family not in known.limits:
            with_zones = kind.limits(request.asks, for_zones=True)
            known.limits[family] = with_zones or (None if for_zones else kind.limits(request.asks)), bool(with_zones)
        limits, has_zones = known.limits[family]
        return ((family, tuple(map(min, amounts, limits)), *rest), has_zones) if limits else (key, True)

    def _judged(self, judge: Judge, name: str, *, with_zones: bool) -> _Answer:
        state = self._reservations.planned(name)
        verdict = self._nodes.verdict(judge, state)
        if self._nodes.unknown_policy.passes(verdict):
            return _Answer("", verdict.doubt, verdict if with_zones and verdict.zones else None)
        if state:
            state.forget_verdicts()
        return _Answer(sys.intern(refusal_of(verdict)), verdict.doubt)

    def _count_doubts(self, assessed: _Assessment) -> None:
        for key, count in Counter(assessed.keys).items():
            answer = assessed.answers[key]
            if cause := _CAUSES.get(answer.doubt):
                self._metrics.unjudged.labels(cause, "refused" if answer.refusal else "passed").inc(count)

    def _too_busy(self, offered: int) -> set[str]:
        """The nodes where a pod would wait long. They take pods one by one, so a burst needs many."""
        queued = self._reservations.queue_lengths
        if offered >= _PLENTY_OF_NODES and queued.total() > _LONGEST_QUEUE:
            return {*queued, *self._classes.admitting}
        return {name for name, length in queued.items() if length > _LONGEST_QUEUE}

    def _is_being_freed(self, request: PodRequest) -> bool:
        if request.pod.holds_room or (state := self._reservations.planned(request.pod.nominated_node)) is None:
            return False
        freed = state.without({each.uid for each in state.pods if each.terminating})
        return self._nodes.prepare(request).verdict(freed).admitted is not False


def refusal_of(verdict: NodeVerdict) -> str:
    """A refusal's sentence. It has no figures of the node, so that the scheduler counts equal causes together."""
    return f"node(s) {REFUSALS[verdict.admitted]}: {verdict.cause}"
