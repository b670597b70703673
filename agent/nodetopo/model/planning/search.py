"""What the plans have in common: where a pod's replacement can go, for how long to look, and what was not judged."""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping
from functools import cached_property
from itertools import tee

from nodetopo.model.base.quantity import CPU, is_extended
from nodetopo.model.placement.checks.check import Check
from nodetopo.model.placement.cluster_pod import ClusterPod
from nodetopo.model.placement.judge import Judge
from nodetopo.model.placement.node_state import NodeState
from nodetopo.model.placement.request import PodRequest
from nodetopo.model.placement.snapshot import ClusterSnapshot
from nodetopo.model.placement.verdict import NodeVerdict
from nodetopo.model.planning.movers import lost_by_moving
from nodetopo.model.planning.protection import can_move, protection, replacement

_FEW_NODES, _WIND_UP_SECONDS = 100, 0.15


class OutOfTimeError(Exception):
    """The search has had its share of time."""


class Search:
    def __init__(
        self,
        snapshot: ClusterSnapshot,
        clock: Callable[[], float],
        closed: Collection[str] = (),
        *,
        movable: Callable[[ClusterPod], bool] = lambda _: True,
        skip: Collection[type[Check]] = (),
    ) -> None:
        """`clock` gives seconds, and a step raises OutOfTimeError after `deadline` of them. No pod goes to `closed`.

        `movable` narrows the pods that may move, and `skip` names checks that their replacements need not pass.
        """
        self.snapshot, self._closed, self._movable, self._skip = snapshot, closed, movable, skip
        self.deadline = 0.0
        self.doubts: dict[str, str] = {}  # each cause of an unknown, with the first node that showed it
        self._clock, self._started = clock, clock()
        self._by_uid: dict[str, Judge] = {}
        self._by_shape: dict[Hashable, Judge] = {}
        self._open: dict[Judge, Iterator[tuple[NodeState, NodeVerdict]]] = {}
        self.moves_protected = False  # to learn whether a plan exists that may not be carried out
        self.has_met_protected = False

    def tick(self) -> None:
        if self._clock() - self._started > self.deadline:
            raise OutOfTimeError

    def go_on(self, until: float, at_least: float) -> None:
        """Set the next step's deadline, which leaves it some seconds however long the earlier steps took."""
        self.deadline = max(until, self._clock() - self._started + at_least)

    def wind_up(self) -> None:
        """There is an answer. A better one is worth only a moment more where there are too many nodes to try."""
        if len(self.snapshot) > _FEW_NODES:
            self.deadline = min(self.deadline, self._clock() - self._started + _WIND_UP_SECONDS)

    def verdict(
        self, judge: Judge, snapshot: ClusterSnapshot, node: str, checks: Iterable[Check] | None = None
    ) -> NodeVerdict:
        """The judge's verdict in that what-if. The cause of an unknown goes into `doubts`."""
        self.tick()
        verdict = judge.at(snapshot).verdict(snapshot[node], checks)
        if verdict.admitted is None:
            self.doubts.setdefault(judge.request.with_names(verdict.cause), node)
        return verdict

    def may_move(self, pod: ClusterPod) -> bool:
        catalog = self.snapshot.catalog
        if not (can_move(pod, catalog) and self._movable(pod)):
            return False
        if self.moves_protected or not protection(pod, catalog):
            return True
        self.has_met_protected = True
        if doubt := replacement(pod, catalog).doubt:
            self.doubts.setdefault(f"a pod there may be able to move, but {doubt}", pod.node)
        return False

    def replacement(self, pod: ClusterPod) -> Judge:
        """The judge of the pod that would take the place of `pod`. Replicas share one."""
        if pod.uid not in self._by_uid:
            request = PodRequest.replacing(pod)
            if request.shape not in self._by_shape:
                self._by_shape[request.shape] = Judge(request, self.snapshot, skip=self._skip)
            self._by_uid[pod.uid] = self._by_shape[request.shape]
        return self._by_uid[pod.uid]

    def destinations(self, pod: ClusterPod, snapshot: ClusterSnapshot) -> Iterator[str]:
        """The nodes that are certain to run the pod's replacement, in a what-if from which `pod` is gone.

        Those on which it would lose its pinning or its alignment come last.
        """
        worse = []
        for name in self.admitting(pod, snapshot):
            if lost_by_moving(pod, self.snapshot[pod.node], snapshot[name]):
                worse.append(name)
            else:
                yield name
        yield from worse

    def admitting(self, pod: ClusterPod, snapshot: ClusterSnapshot) -> Iterator[str]:
        """`destinations`, the roomiest first."""
        judge, tried = self.replacement(pod), set()
        if not self.may_be_created(pod, snapshot):
            return
        for state, by_own_pods in self._open_today(judge):
            tried.add(name := state.node.name)
            is_known = by_own_pods.admitted and snapshot[name] is state and name not in snapshot.nominated
            if self.verdict(judge, snapshot, name, judge.cluster_checks if is_known else None).admitted:
                yield name
        for name in sorted(snapshot.changed_nodes):
            if name not in tried and name not in self._closed and self.verdict(judge, snapshot, name).admitted:
                yield name

    def may_be_created(self, pod: ClusterPod, snapshot: ClusterSnapshot) -> bool:
        """False if the API server would refuse the pod's replacement, so that no node need be tried."""
        judge = self.replacement(pod)
        checks = judge.creation_checks
        return not checks or self.verdict(judge, snapshot, pod.node, checks).admitted is not False

    def moved(self, pod: ClusterPod, to: str, snapshot: ClusterSnapshot) -> ClusterSnapshot:
        """The what-if with the pod's replacement on that node."""
        return snapshot.with_pod(self.replacement(pod).request, to)

    @cached_property
    def open_nodes(self) -> list[NodeState]:
        return roomiest_first(state for state in self.snapshot if state.node.name not in self._closed)

    def _open_today(self, judge: Judge) -> Iterator[tuple[NodeState, NodeVerdict]]:
        """Each node is judged once for all replicas, and only when one of them gets that far."""

        def judged(state: NodeState) -> tuple[NodeState, NodeVerdict]:
            self.tick()
            return state, judge.verdict(state, judge.node_checks)

        if judge not in self._open:
            self._open[judge] = filter(lambda each: each[1].admitted is not False, map(judged, self.open_nodes))
        self._open[judge], from_the_start = tee(self._open[judge])
        return from_the_start


def lasting_refusal(judge: Judge, state: NodeState) -> NodeVerdict | None:
    """Why the pod may not go to the node, whichever pods move."""
    verdict = judge.verdict(state, [check for check in judge.checks if not check.depends_on_pods])
    return verdict if verdict.admitted is False else None


def roomiest_first(states: Iterable[NodeState]) -> list[NodeState]:
    """The nodes with the most unrequested CPUs first, as the default scheduler prefers them."""
    return sorted(
        states, key=lambda state: (state.requested.get(CPU, 0) - state.node.allocatable.get(CPU, 0), state.node.name)
    )


def lacks_in_all(snapshot: ClusterSnapshot, states: Iterable[NodeState], wanted: Mapping[str, int]) -> bool:
    """Whether the nodes together have too little left, which no moving among them can change."""
    by_dra = {each.extended_resource for each in snapshot.catalog.dra.classes.values()}
    left = {
        name: 0 for name in wanted if not is_extended(name) or (name in snapshot.index.resources and name not in by_dra)
    }
    for state in states:
        for name in left:
            left[name] += max(state.node.allocatable.get(name, 0) - state.requested.get(name, 0), 0)
    return any(amount < wanted[name] for name, amount in left.items())
