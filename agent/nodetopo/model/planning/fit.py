"""How many replicas of a workload there is room for: on each node, and on all together."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from nodetopo.model.placement.checks.check import UNLIMITED
from nodetopo.model.placement.checks.quota import ResourceQuota
from nodetopo.model.placement.checks.topology_spread import PodTopologySpread
from nodetopo.model.placement.judge import Judge
from nodetopo.model.placement.node_state import NodeState
from nodetopo.model.placement.snapshot import ClusterSnapshot
from nodetopo.model.planning.filling import fill, roomiest_domain_first
from nodetopo.model.planning.workload_pods import WorkloadPods

_MOST_SPREAD = 1000  # replicas that are counted one by one under several spread constraints, unless more are wanted


class ReplicaCount(NamedTuple):
    new: int  # beside those that run
    shares: Mapping[str, int] = {}  # by node, where a spread constraint lets a node take more as the others fill
    at_least: bool = False  # the count was cut short


class NodeRooms:
    """A pod's room on single nodes."""

    def __init__(self, judge: Judge, most: int = UNLIMITED) -> None:
        self.judge = judge
        self._most = 1 if judge.request.is_daemon else most
        spread = judge.check(PodTopologySpread)
        self._spread = spread if spread and spread.links_replicas else None
        self._checks = [check for check in judge.checks if check is not self._spread]

    def eventually(self, state: NodeState) -> int:
        """The node's room once the other domains of its spread constraints have caught up."""
        if self._spread and not self._spread.has_keys(state.node):
            return 0
        return self.judge.room(state, self._most, self._checks)

    def now(self, state: NodeState, eventually: int) -> int:
        """The node's room while no other node gets a replica."""
        return self._spread.room(state, eventually) if self._spread else eventually

    def by_own_pods(self, state: NodeState, most: int = UNLIMITED) -> int:
        """The node's room by the checks that look at no other node."""
        return self.judge.room(state, min(most, self._most), self.judge.node_checks)


def count_replicas(
    pods: WorkloadPods,
    judge: Judge,
    states: Sequence[NodeState],
    rooms: Mapping[str, int],
    check_time: Callable[[], None],
) -> ReplicaCount:
    """`judge` is that of the workload's next pod, and `rooms` has its `NodeRooms.eventually` on each of `states`."""
    missing = max(pods.workload.replicas - len(pods.running), 0)
    if pods.request.is_daemon:
        rooms = {**rooms, **{pod.node: 0 for pod in pods.running if pod.node in rooms}}
    if not pods.with_claims:
        return _count_alike(judge, states, rooms, missing)
    snapshot, placed = judge.snapshot, 0
    for request in pods.with_claims:
        check_time()
        if node := _first_with_room(Judge(request, snapshot), snapshot, states):
            snapshot, placed = snapshot.with_pod(request, node), placed + 1
    others, states = NodeRooms(Judge(pods.request, snapshot)), [snapshot[state.node.name] for state in states]
    missing = max(missing - len(pods.with_claims), 0)
    count = _count_alike(others.judge, states, {state.node.name: others.eventually(state) for state in states}, missing)
    # Room for further ordinals does not make up for one whose own claims leave it no node.
    new = count.new if placed == len(pods.with_claims) else min(count.new, missing)
    return ReplicaCount(placed + new, at_least=count.at_least)


def _first_with_room(judge: Judge, snapshot: ClusterSnapshot, states: Sequence[NodeState]) -> str:
    return next((name for state in states if judge.room(snapshot[name := state.node.name], 1)), "")


def _count_alike(judge: Judge, states: Sequence[NodeState], rooms: Mapping[str, int], wanted: int) -> ReplicaCount:
    allowed = quota.replicas if (quota := judge.check(ResourceQuota)) else UNLIMITED
    linking = [check for check in judge.cluster_checks if check.links_replicas]
    spread = judge.check(PodTopologySpread)
    if not linking:
        return ReplicaCount(min(sum(rooms.values()), allowed))
    if spread and linking == [spread] and len(spread.spreads) == 1:
        shares = spread.spreads[0].shares(rooms)
        return ReplicaCount(min(sum(shares.values()), allowed), shares)
    most = max(wanted, _MOST_SPREAD) if spread in linking else UNLIMITED
    shares = fill(judge, roomiest_domain_first(judge, states, rooms), lambda state: rooms[state.node.name], most)
    judge.at(judge.snapshot)
    return ReplicaCount(shares.total(), shares, shares.total() == most)
