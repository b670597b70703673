"""Victims across all nodes, for a pod or a pod group that the scheduler would not preempt for."""

import contextlib
import dataclasses
import math
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

from nodetopo.model.placement.checks import ZONE_CHECKS
from nodetopo.model.placement.judge import Judge
from nodetopo.model.placement.node_state import NodeState
from nodetopo.model.placement.request import PodRequest
from nodetopo.model.placement.snapshot import ClusterSnapshot
from nodetopo.model.planning.movers import size
from nodetopo.model.planning.search import OutOfTimeError, lasting_refusal
from nodetopo.model.planning.victim_rules import Cost, VictimRules
from nodetopo.model.planning.victims import Effort, Victims, VictimSearch
from nodetopo.model.planning.waiting_pods import Assignment, Placed, Replicas, with_assigned

_STEPS_A_NODE = 5000
_MOST_CANDIDATES = 100  # nodes with victims, among which the best is chosen. The scheduler also stops at 100


class PreemptionPlan(NamedTuple):
    assignments: Sequence[Assignment]
    victims: Victims  # none if the pods that are terminating already free enough


class VictimFinder:
    """The best node for one more pod of a shape. What it learns of a node lasts until that node changes."""

    def __init__(
        self,
        judge: Judge,
        nodes: Sequence[str],
        unbound: Collection[str],
        check_time: Callable[[], None],
        hopeless: dict[str, int] | None = None,
    ) -> None:
        """`unbound` are the UIDs of the pods for which room is only held.

        `hopeless` has the generation of each node on which no victims would do. A caller keeps it between searches, so
        that one which ran out of time goes on with other nodes.
        """
        self._judge, self._nodes, self._unbound, self._check_time = judge, nodes, unbound, check_time
        self._hopeless = {} if hopeless is None else hopeless
        self._order: list[tuple[Cost, str]] | None = None
        self._found: dict[str, tuple[NodeState, Victims | None]] = {}

    def best(
        self, snapshot: ClusterSnapshot, rules: VictimRules, accepts: Callable[[NodeState], bool] = lambda _: True
    ) -> tuple[str, Victims] | None:
        """Raises OutOfTimeError only if it has found nothing by then."""
        judge, nodes = self._judge, set(self._nodes)
        for name in sorted(nodes.intersection(snapshot.changed_nodes)):
            if judge.at(snapshot).verdict(snapshot[name]).admitted:
                return name, ()
        found: list[tuple[Cost, str, Victims]] = []
        try:
            for bound, name in self._cheapest_first(snapshot, rules):
                if len(found) >= _MOST_CANDIDATES or (found and min(found)[0] <= bound):
                    break
                if self._found.get(name, (None,))[0] is not snapshot[name]:
                    self._check_time()
                if (victims := self._on(snapshot, name, rules, accepts)) is not None:
                    found.append((rules.cost(victims), name, victims))
        except OutOfTimeError:
            if not found:
                raise
        return min(found)[1:] if found else None

    def _cheapest_first(self, snapshot: ClusterSnapshot, rules: VictimRules) -> Iterator[tuple[Cost, str]]:
        """The nodes that have pods of lower priority, each with the least that its victims could cost."""
        if self._order is None:
            priority, self._order = self._judge.request.pod.priority, []
            for name in self._nodes:
                state = snapshot[name]
                if self._hopeless.get(name) != state.generation and state.pods:
                    lowest, start = min([(pod.priority, -pod.started) for pod in state.pods])
                    if lowest < priority:
                        self._order.append(((0, lowest, 1, lowest, start), name))
            self._order.sort()
        # The other members of a group that has lost one already cost nothing.
        doomed = {pod.node for pod in dataclasses.replace(rules, earlier=()).lost(rules.earlier)}
        yield from (((0, -math.inf), name) for _, name in self._order if name in doomed)
        yield from (each for each in self._order if each[1] not in doomed)

    def _on(
        self, snapshot: ClusterSnapshot, name: str, rules: VictimRules, accepts: Callable[[NodeState], bool]
    ) -> Victims | None:
        judge, state = self._judge.at(snapshot), snapshot[name]
        known, victims = self._found.get(name, (None, None))
        is_current = known is state and not judge.cluster_checks
        if is_current and (victims is None or (rules.allow(victims) and not any(pod.member_of for pod in state.pods))):
            return victims
        if lasting_refusal(judge, state) or not accepts(state):
            return None
        candidates = rules.candidates(
            (pod for pod in state.pods if pod.uid not in self._unbound), judge.request.pod.priority
        )
        if VictimSearch(judge, snapshot, name, candidates, Effort(0)).fewest is None:
            self._hopeless[name], victims = state.generation, None
        else:
            victims = rules.cheapest(judge, snapshot, name, candidates, Effort(_STEPS_A_NODE))
        self._found[name] = state, victims
        return victims


def lacks_only_a_zone(judge: Judge, state: NodeState) -> bool:
    """Whether the node passes all the scheduler's checks, so that the scheduler sees no reason to preempt there."""
    return bool(judge.verdict(state, [each for each in judge.checks if type(each) not in ZONE_CHECKS]).admitted)


def preempt_for_group(
    kinds: Sequence[Replicas],
    placed: Placed,
    snapshot: ClusterSnapshot,
    nodes: Sequence[str],
    unbound: Collection[str],
    rules: VictimRules,
    check_time: Callable[[], None],
) -> PreemptionPlan | None:
    """Victims after whose end all the pods fit, or None. `placed` is how far they get without any."""
    unbound = {*unbound, *(pod.uid for _, pods in kinds for pod in pods)}
    finders = [VictimFinder(judge, nodes, unbound, check_time) for judge, _ in kinds]
    finder_of = {pod.uid: finder for finder, (_, pods) in zip(finders, kinds, strict=True) for pod in pods}
    assignments, after = list(placed.assignments), with_assigned(snapshot, placed.assignments)
    for pod in sorted(placed.short, key=size, reverse=True):
        if not (pod.preempts and (found := finder_of[pod.uid].best(after, rules))):
            return None
        node, victims = found
        assignments.append(Assignment(pod, node))
        after = after.without_pod(*victims).with_pod(PodRequest(pod), node)
        rules = dataclasses.replace(rules, earlier=rules.earlier + victims)
    judge_of = {pod.uid: judge for judge, pods in kinds for pod in pods}

    def suffice(victims: Victims, node: str) -> bool:
        """All victims end before any member comes, which may change the zones in which the members land."""
        arriving = [pod for pod, to in assignments if to == node]
        is_shared = any(judge_of[pod.uid].cluster_checks for pod in arriving)
        others = (each for each in assignments if is_shared and each.node != node)
        before = with_assigned(snapshot.without_pod(*(pod for pod in victims if is_shared or pod.node == node)), others)
        for pod in arriving:
            if not judge_of[pod.uid].at(before).verdict(before[node]).admitted:
                return False
            before = before.with_pod(PodRequest(pod), node)
        return True

    victims = rules.earlier
    if not all(suffice(victims, node) for node in {pod.node for pod in victims}):
        return None
    with contextlib.suppress(OutOfTimeError):
        for pod in sorted(victims, key=lambda each: (-each.priority, each.started)):
            check_time()
            if suffice(rest := tuple(each for each in victims if each is not pod), pod.node):
                victims = rest
    return PreemptionPlan(assignments, victims)
