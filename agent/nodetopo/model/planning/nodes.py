"""How many nodes must be added for all replicas of some workloads to fit at once."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from nodetopo.model.base.quantity import Amounts
from nodetopo.model.placement.judge import Judge
from nodetopo.model.placement.node_state import NodeState
from nodetopo.model.placement.request import PodRequest
from nodetopo.model.placement.snapshot import ClusterSnapshot
from nodetopo.model.placement.verdict import NodeVerdict, refused
from nodetopo.model.planning.backtracking import Load
from nodetopo.model.planning.fit import NodeRooms
from nodetopo.model.planning.new_nodes import NodeTemplate
from nodetopo.model.planning.together import Placement, ReplicaGroup, place_together
from nodetopo.model.planning.workload_pods import WorkloadPods

MOST_NODES = 5000


class Shortfall(NamedTuple):
    """Replicas that no number of new nodes has room for."""

    pods: WorkloadPods
    request: PodRequest
    replicas: int
    verdict: NodeVerdict  # of one more new node; a yes where MOST_NODES are too few


class NodeCount(NamedTuple):
    nodes: int | None  # None with a shortfall
    replicas: int = 0  # that need a node
    on_new_nodes: int = 0  # of those
    stranded: Amounts = {}  # on a new node that takes no more of these pods
    for_any_order: bool = False  # fewer nodes would do if the pods reached each kubelet in a lucky order
    unjudged_nodes: int = 0  # existing ones, whose room is not counted
    shortfall: Shortfall | None = None


class _Attempt(NamedTuple):
    snapshot: ClusterSnapshot
    groups: list[ReplicaGroup]
    owners: list[WorkloadPods]  # of each group
    placement: Placement

    @property
    def holds(self) -> bool:
        return not (self.placement.short or self.placement.fragile_node)


def plan_nodes(
    workloads: Sequence[WorkloadPods],
    snapshot: ClusterSnapshot,
    among: Sequence[str],
    template: NodeTemplate,
    check_time: Callable[[], None],
) -> NodeCount:
    """`among` are the existing nodes whose room counts. `check_time` is called between steps, and may raise."""
    search = _Search(workloads, snapshot, among, template, check_time)
    now = search.attempt(0)
    if now.holds:
        return search.result(0)
    # No new node is wasted on less than a replica, so there need never be more than of those.
    most = min(sum(group.wanted for group in now.groups if not group.judge.request.is_daemon), MOST_NODES)
    too_few, step = min(max(search.lower_bound(now), 1), most) - 1, 1
    while not search.attempt(enough := max(min(too_few + step, most), 0)).holds:
        if enough >= most or search.is_hopeless(enough):
            return NodeCount(None, shortfall=search.shortfall(enough))
        too_few, step = enough, 2 * step
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        too_few, enough = (too_few, middle) if search.attempt(middle).holds else (middle, enough)
    return search.result(enough)


class _Search:
    def __init__(
        self,
        workloads: Sequence[WorkloadPods],
        snapshot: ClusterSnapshot,
        among: Sequence[str],
        template: NodeTemplate,
        check_time: Callable[[], None],
    ) -> None:
        self._workloads, self._snapshot, self._among = workloads, snapshot, among
        self._template, self._check_time = template, check_time
        self._new: list[NodeState] = []
        self._attempts: dict[int, _Attempt] = {}
        self._rooms: dict[PodRequest, dict[str, int]] = {}  # by node, for the pods whose rules look at no other node

    def attempt(self, count: int) -> _Attempt:
        if count not in self._attempts:
            snapshot = self._with_nodes(count)
            states = [*(snapshot[name] for name in self._among), *self._new[:count]]
            owned = [(pods, *group) for pods in self._workloads for group in pods.groups(states) if group[1]]
            groups = [self._group(Judge(request, snapshot), wanted, pods, states) for pods, request, wanted in owned]
            placement = place_together(groups, snapshot, [state.node.name for state in states], self._check_time)
            self._attempts[count] = _Attempt(snapshot, groups, [pods for pods, _, _ in owned], placement)
        return self._attempts[count]

    def lower_bound(self, now: _Attempt) -> int:
        """The nodes that the neediest group would take by itself."""
        snapshot, needs = self._with_nodes(1), [0]
        for group in now.groups:
            rooms = NodeRooms(Judge(group.judge.request, snapshot))
            lacking = group.wanted - sum(rooms.by_own_pods(snapshot[name]) for name in self._among)
            needs.append(math.ceil(lacking / each) if (each := rooms.by_own_pods(self._new[0])) else 0)
        return max(needs)

    def is_hopeless(self, count: int) -> bool:
        """Whether a group is short even without the others, and a new node refuses it for a reason of its own."""
        attempt = self.attempt(count)
        for index in attempt.placement.ruled_out:
            judge = attempt.groups[index].judge.at(attempt.snapshot)
            if not judge.verdict(self._new[0], judge.node_checks).admitted:
                return True
        return False

    def shortfall(self, count: int) -> Shortfall:
        attempt = self.attempt(count)
        placement, snapshot = attempt.placement, self._placed(attempt, self._with_nodes(count + 1))
        short = [*placement.ruled_out, *placement.short] or placement.loads[placement.fragile_node]
        verdicts = {}
        for index in short:
            judge = Judge(attempt.groups[index].judge.request, snapshot)
            verdicts[index] = judge.explained(self._new[count])
            if judge.request.is_daemon and verdicts[index].admitted:
                verdicts[index] = refused("", "a DaemonSet needs room on the nodes that exist")
        index = min(verdicts, key=lambda each: (bool(verdicts[each].admitted), verdicts[each].admitted is None))
        request = attempt.groups[index].judge.request
        return Shortfall(attempt.owners[index], request, placement.short[index], verdicts[index])

    def result(self, count: int) -> NodeCount:
        attempt, fewer = self.attempt(count), self._attempts.get(count - 1)
        loads = {state: attempt.placement.loads.get(state.node.name, Load()) for state in self._new[:count]}
        fullest = max(loads, key=lambda state: sum(loads[state].values()), default=None)
        states = [self._snapshot[name] for name in self._among] if count else []
        judges = [Judge(group.judge.request, self._snapshot) for group in attempt.groups if states]
        return NodeCount(
            count,
            sum(group.wanted for group in attempt.groups),
            sum(sum(load.values()) for load in loads.values()),
            self._left_when_full(attempt, fullest.node.name, loads[fullest]) if fullest else {},
            bool(fewer and not fewer.placement.short),
            sum(
                any(judge.verdict(state).admitted is None for judge in judges)
                for state in states
                if not state.inventory
            ),
        )

    def _left_when_full(self, attempt: _Attempt, node: str, load: Mapping[int, int]) -> Amounts:
        """The node gets its planned load, and then as many more of these pods as its own room allows."""
        snapshot = attempt.snapshot
        for index, count in load.items():
            snapshot = snapshot.with_pods(attempt.groups[index].judge.request, {node: count})
        for judge in (group.judge for group in attempt.groups if not group.judge.request.is_daemon):
            checks = [check for check in judge.node_checks if check.is_per_node]
            snapshot = snapshot.with_pods(judge.request, {node: judge.at(snapshot).room(snapshot[node], checks=checks)})
        state = snapshot[node]
        left = {name: amount - state.requested.get(name, 0) for name, amount in state.node.allocatable.items()}
        return {
            name: amount for name, amount in left.items() if amount > 0 and name not in ("pods", "ephemeral-storage")
        }

    def _group(self, judge: Judge, wanted: int, pods: WorkloadPods, states: Sequence[NodeState]) -> ReplicaGroup:
        if judge.cluster_checks:
            return ReplicaGroup(judge, wanted, None, pods.closed_nodes)
        known, rooms = self._rooms.setdefault(judge.request, {}), NodeRooms(judge)
        known.update({state.node.name: rooms.eventually(state) for state in states if state.node.name not in known})
        return ReplicaGroup(
            judge, wanted, {state.node.name: known[state.node.name] for state in states}, pods.closed_nodes
        )

    def _with_nodes(self, count: int) -> ClusterSnapshot:
        # No real node has a space in its name.
        self._new += [self._template.state(f"new node {number + 1}") for number in range(len(self._new), count)]
        return self._template.joined(self._snapshot, self._new[:count]) if count else self._snapshot

    @staticmethod
    def _placed(attempt: _Attempt, snapshot: ClusterSnapshot) -> ClusterSnapshot:
        for index, group in enumerate(attempt.groups):
            counts = {node: load[index] for node, load in attempt.placement.loads.items() if load[index]}
            snapshot = snapshot.with_pods(group.judge.request, counts)
        return snapshot
