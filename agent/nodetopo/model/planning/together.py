"""Places all replicas of several workloads at once.

A yes is a placement that holds in whatever order the pods reach each kubelet. The search is greedy, and starts again
with the replicas that were left without a node. Where that fails for a few replicas, it backtracks.
"""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from nodetopo.model.placement.judge import Judge
from nodetopo.model.placement.node_state import NodeState
from nodetopo.model.placement.snapshot import ClusterSnapshot
from nodetopo.model.planning.arrival_orders import ArrivalOrders
from nodetopo.model.planning.backtracking import Load, Loads, Replica, backtrack, is_few
from nodetopo.model.planning.filling import fill, roomiest_domain_first
from nodetopo.model.planning.fit import NodeRooms

_MOST_ATTEMPTS = 6
_NO_LOAD = Load()


class ReplicaGroup(NamedTuple):
    """Pods of one shape that need a node."""

    judge: Judge
    wanted: int
    rooms: Mapping[str, int] | None = None  # by node, `NodeRooms.eventually`, if the caller has worked it out
    closed_nodes: Collection[str] = ()  # those on which a DaemonSet has its pod


class Placement(NamedTuple):
    loads: Loads  # by node, the replicas of each group
    short: Counter[int]  # by group, the replicas that have no node
    fragile_node: str = ""  # it admits its load only in some orders of arrival, or has too many orders to try
    ruled_out: Collection[int] = ()  # the groups that would be short of room even without the others


def place_together(
    groups: Sequence[ReplicaGroup], snapshot: ClusterSnapshot, nodes: Sequence[str], check_time: Callable[[], None]
) -> Placement:
    """The best placement on `nodes` that is found. `check_time` is called between steps, and may raise."""
    return _Search(groups, snapshot, nodes, check_time).placement()


class _Search:
    def __init__(
        self,
        groups: Sequence[ReplicaGroup],
        snapshot: ClusterSnapshot,
        nodes: Sequence[str],
        check_time: Callable[[], None],
    ) -> None:
        self._groups, self._snapshot, self._nodes, self._check_time = groups, snapshot, nodes, check_time
        self._judges = [group.judge.at(snapshot) for group in groups]
        self._orders = ArrivalOrders(snapshot, [judge.request for judge in self._judges], check_time)
        # For each group, the others whose pods could open a node to it, as those that its affinity asks for do.
        self._helpers = [
            {
                other
                for other, each in enumerate(self._judges)
                if each is not judge and judge.is_helped_by(each.request.pod)
            }
            for judge in self._judges
        ]
        self._node_rooms = [NodeRooms(judge) for judge in self._judges]
        self._rooms = [self._most_room(index) for index in range(len(groups))]
        self._totals = [sum(rooms.values()) for rooms in self._rooms]
        self._ruled_out = [index for index, group in enumerate(groups) if self._totals[index] < group.wanted]

    def placement(self) -> Placement:
        order, loads = self._best_attempt()
        if self._short(loads) and not self._ruled_out:
            loads = self._backtracked(order, careful=False) or loads
        if short := self._short(loads):
            return Placement(loads, short, ruled_out=self._ruled_out)
        if fragile := next((node for node, load in loads.items() if not self._orders.all_admit(node, load)), None):
            greedy = self._attempt(order, careful=True)
            careful = self._backtracked(order, careful=True) if self._short(greedy) else greedy
            return Placement(careful, Counter()) if careful else Placement(loads, Counter(), fragile)
        return Placement(loads, Counter())

    def _most_room(self, index: int) -> Mapping[str, int]:
        """An upper bound of the group's room on each node, whatever the other groups do."""
        group, rooms = self._groups[index], self._node_rooms[index]
        self._check_time()
        if self._helpers[index] or group.rooms is None:
            room_on = rooms.by_own_pods if self._helpers[index] else rooms.eventually
            group = group._replace(rooms={name: room_on(self._snapshot[name]) for name in self._nodes})
        return {**(group.rooms or {}), **dict.fromkeys(group.closed_nodes, 0)}

    def _best_attempt(self) -> tuple[list[int], Loads]:
        """DaemonSets go first, as they have no choice. Groups that depend on others go last, and the tightest first."""

        def ease(index: int) -> tuple[bool, bool, float]:
            spare = self._totals[index] / max(self._groups[index].wanted, 1)
            return not self._judges[index].request.is_daemon, bool(self._helpers[index]), spare

        order = sorted(range(len(self._groups)), key=ease)
        attempts: list[tuple[list[int], Loads]] = []
        while len(attempts) < (1 if self._ruled_out else _MOST_ATTEMPTS) and all(
            order != tried for tried, _ in attempts
        ):
            attempts.append((order, self._attempt(order, careful=False)))
            short = self._short(attempts[-1][1])
            order = [*short, *(index for index in order if index not in short)]
        best_order, loads = min(attempts, key=lambda attempt: self._short(attempt[1]).total())
        return sorted(best_order, key=lambda index: bool(self._helpers[index])), loads

    def _attempt(self, order: list[int], *, careful: bool) -> Loads:
        """A `careful` one gives a node only what it admits in any order."""
        snapshot, loads, left = self._snapshot, dict[str, Load](), [group.wanted for group in self._groups]
        while order:
            grown = set()
            for turn, index in enumerate(order):
                judge = self._judges[index].at(snapshot)
                states = self._preferred(index, order[turn + 1 :], snapshot, loads) if left[index] else ()
                room_on = partial(self._room, index, left[index], loads, careful=careful)
                if counts := fill(judge, states, room_on, left[index]):
                    snapshot, left[index] = snapshot.with_pods(judge.request, counts), left[index] - counts.total()
                    loads.update({name: loads.get(name, _NO_LOAD) + Load({index: n}) for name, n in counts.items()})
                    grown.add(index)
            order = [index for index in range(len(left)) if left[index] and self._helpers[index] & grown]
        return loads

    def _backtracked(self, order: list[int], *, careful: bool) -> Loads | None:
        def allows(node: str, load: Load) -> bool:
            self._check_time()
            has_room = all(count <= self._rooms[index][node] for index, count in load.items())
            return has_room and (not careful or self._orders.all_admit(node, load))

        if not is_few(sum(group.wanted for group in self._groups)):
            return None
        replicas = []
        for index in order:
            usable = [name for name in self._nodes if self._rooms[index][name]]
            replicas += [Replica(index, self._judges[index], usable)] * self._groups[index].wanted
        return backtrack(self._snapshot, replicas, allows)

    def _preferred(self, index: int, later: list[int], snapshot: ClusterSnapshot, loads: Loads) -> list[NodeState]:
        """First the nodes that suit the groups that must follow this one, then those that the others need least."""
        own, judge = self._rooms[index], self._judges[index]
        followers = [other for other in later if index in self._helpers[other] or self._share_a_claim(index, other)]
        needs = [(self._rooms[other], self._groups[other].wanted / max(self._totals[other], 1)) for other in later]

        def cost(name: str) -> tuple[float, float, int]:
            served = min(
                (self._rooms[other][name] / max(self._groups[other].wanted, 1) for other in followers), default=0
            )
            lost = sum(rooms[name] * need for rooms, need in needs)
            return -min(served, 1), lost / own[name], sum(map(self._orders.takes_zones, loads.get(name, ())))

        names = sorted((name for name in self._nodes if own[name]), key=cost)
        states = [snapshot[name] for name in names]
        return states if followers else roomiest_domain_first(judge, states, own)

    def _share_a_claim(self, one: int, other: int) -> bool:
        first, second, dra = self._judges[one].request, self._judges[other].request, self._snapshot.catalog.dra
        volumes = first.namespace == second.namespace and {*first.pod.volume_claims} & {*second.pod.volume_claims}
        return bool(volumes or first.claims(dra).shared & second.claims(dra).shared)

    def _room(self, index: int, most: int, loads: Loads, state: NodeState, *, careful: bool) -> int:
        self._check_time()
        name, load = state.node.name, loads.get(state.node.name, _NO_LOAD)
        room = min(most, self._rooms[index][name] - load[index])
        if load:
            room = self._node_rooms[index].by_own_pods(state, room)
        while careful and room and not self._orders.all_admit(name, load + Load({index: room})):
            room -= 1
        return room

    def _short(self, loads: Loads) -> Counter[int]:
        short = Counter({index: group.wanted for index, group in enumerate(self._groups)})
        for load in loads.values():
            short.subtract(load)
        return +short
