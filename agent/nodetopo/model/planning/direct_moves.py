"""Room on a node by sending some of its pods straight to others. It is quick, so it serves clusters of any size."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from nodetopo.model.admission import Possibilities
from nodetopo.model.placement.cluster_pod import ClusterPod
from nodetopo.model.placement.judge import Judge
from nodetopo.model.placement.node_state import NodeState
from nodetopo.model.placement.snapshot import ClusterSnapshot
from nodetopo.model.planning.budgets import Budgets
from nodetopo.model.planning.movers import Moves, Relocation, size
from nodetopo.model.planning.new_nodes import make_of
from nodetopo.model.planning.search import Search
from nodetopo.model.planning.victims import Effort, Victims, VictimSearch
from nodetopo.model.topology.inventory import ZoneMemory

_STEPS_A_NODE = 5000
_NOT_MOVED = ("", "DaemonSet", "Node")  # by their controller


class DirectMoves:
    """What it has found stands in its fields, also when the search runs out of time."""

    def __init__(self, search: Search, judge: Judge, budgets: Budgets) -> None:
        self.best: Moves | None = None
        self.hopeful: dict[str, int] = {}  # nodes that moves might free, with the fewest that it could take
        self._search, self._judge, self._budgets = search, judge, budgets
        self._is_monotonic = judge.is_monotonic
        self._refused_when_idle: dict[bytes, bool] = {}

    def look(self, targets: Sequence[NodeState]) -> None:
        lowest = min(
            (pod.priority for state in targets for pod in state.pods if pod.controller not in _NOT_MOVED), default=0
        )
        for state in targets:
            self._search.tick()
            # Once the priorities cannot be bettered, only fewer moves are worth looking for.
            most = len(self.best.steps) - (self.best.cost()[1] == lowest) if self.best else len(state.pods)
            if self.best and not most:
                return
            if not self._never_serves(state):
                self._look_at(state, most)

    def _never_serves(self, state: NodeState) -> bool:
        """Whether the node would refuse the pod even when idle, which is worked out once for each make of node."""
        if not (inventory := state.inventory) or not self._is_monotonic:
            return False
        if (make := make_of(state)) not in self._refused_when_idle:
            memory = tuple(ZoneMemory(each.zone, each.allocatable, each.allocatable) for each in inventory.memory)
            idle = Possibilities.of(replace(inventory, memory=memory, holdings=()), state.node)
            self._refused_when_idle[make] = idle.judge(self._judge.request.asks).admitted is False
        return self._refused_when_idle[make]

    def _look_at(self, state: NodeState, most: int) -> None:
        name, snapshot = state.node.name, self._search.snapshot
        if self._judge.at(snapshot).verdict(state, self._judge.cluster_checks).admitted is False:
            self.hopeful[name] = 1  # what is in the way may be on another node, which only a chain of moves looks at
        pods = sorted(filter(self._search.may_move, state.pods), key=lambda pod: (pod.priority, size(pod), pod.name))
        if self.best and len(self.best.steps) == 1:
            pods = [pod for pod in pods if pod.priority < self.best.steps[0].pod.priority]
        if not pods:
            return
        candidates = VictimSearch(self._judge, snapshot, name, pods, Effort(_STEPS_A_NODE), self._may_go)
        if candidates.fewest is None or not (self.best or self._could_serve(state, pods)):
            return
        self.hopeful.setdefault(name, max(candidates.fewest, 1))
        for count in range(candidates.fewest, min(len(pods), most) + 1):
            if self.best and count > len(self.best.steps):
                return
            for victims in candidates.of_size(count):
                self._try(state, sorted(victims, key=size, reverse=True))

    def _could_serve(self, state: NodeState, pods: Sequence[ClusterPod]) -> bool:
        """Whether the going of some of these pods might do."""
        emptied = self._search.verdict(self._judge, self._search.snapshot.without_pod(*pods), state.node.name)
        fewer_may_do = not self._is_monotonic or any(map(self._judge.is_helped_by, pods))
        return emptied.admitted or (emptied.admitted is False and fewer_may_do)

    def _may_go(self, victims: Victims) -> bool:
        return self._budgets.allow(victims) and all(
            any(name != pod.node for name in self._search.admitting(pod, self._search.snapshot.without_pod(pod)))
            for pod in victims
        )

    def _try(self, state: NodeState, victims: Sequence[ClusterPod]) -> None:
        name = state.node.name
        if self.best and self.best.cost() <= Moves(name, tuple(Relocation(pod, "") for pod in victims)).cost():
            return
        if (steps := next(self._relocations(name, victims, self._search.snapshot), None)) is not None:
            self.best = Moves(name, steps)
            self._search.wind_up()

    def _relocations(
        self, node: str, pods: Sequence[ClusterPod], snapshot: ClusterSnapshot
    ) -> Iterator[tuple[Relocation, ...]]:
        """Each way to move the pods in turn after which the pod fits: a moved pod may still keep it out from afar."""
        if not pods:
            if self._search.verdict(self._judge, snapshot, node).admitted:
                yield ()
            return
        vacated = snapshot.without_pod(pods[0])
        for name in self._search.destinations(pods[0], vacated):
            if name != node:
                for rest in self._relocations(node, pods[1:], self._search.moved(pods[0], name, vacated)):
                    yield (Relocation(pods[0], name), *rest)
