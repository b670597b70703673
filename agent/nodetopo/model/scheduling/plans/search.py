"""The cluster as a plan tries it out: where a pod can go, for how long to look, and what could not be judged."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from functools import cached_property
from itertools import tee

from nodetopo.model.base.quantity import CPU
from nodetopo.model.dra.claims import Catalog
from nodetopo.model.objects.pods import Demand
from nodetopo.model.scheduling.cluster_pod import ClusterPod
from nodetopo.model.scheduling.node_checks import NodeVerdict, checked_by_kubelet, room_for
from nodetopo.model.scheduling.node_state import NodeState
from nodetopo.model.scheduling.pinning import asks_of
from nodetopo.model.scheduling.plans.neighbours import clash

Changes = Mapping[str, NodeState]  # the nodes that differ from today's, by name

_FEW_NODES, _WIND_UP_SECONDS = 100, 0.15
_FULL = NodeVerdict(False, "", "other pods' requests leave too little")
_BY_DRA = NodeVerdict(None, "", "plans do not judge an extended resource that DRA provides")


class OutOfTimeError(Exception):
    """The search has had its share of time."""


class Search:
    def __init__(self, states: Mapping[str, NodeState], clock: Callable[[], float], catalog: Catalog) -> None:
        """`clock` gives seconds. A step of a plan raises OutOfTimeError once `deadline` of them have passed."""
        self.states = states
        self.deadline = 0.0
        self.doubts: dict[str, str] = {}  # each cause of an unknown, with the first node or pod that showed it
        self._clock, self._started = clock, clock()
        self._provided = {each.extended_resource for each in catalog.classes.values()}
        self._open: dict[Hashable, Iterator[NodeState]] = {}

    def tick(self) -> None:
        if self._clock() - self._started > self.deadline:
            raise OutOfTimeError

    def go_on(self, until: float, at_least: float) -> None:
        """Set the next step's deadline, which leaves it some seconds however long the earlier steps took."""
        self.deadline = max(until, self._clock() - self._started + at_least)

    def wind_up(self) -> None:
        """There is an answer. A better one is worth only a moment more where there are too many nodes to try."""
        if len(self.states) > _FEW_NODES:
            self.deadline = min(self.deadline, self._clock() - self._started + _WIND_UP_SECONDS)

    def doubt(self, subject: str, cause: str) -> None:
        self.doubts.setdefault(cause, subject)

    def judge(self, state: NodeState, demand: Demand) -> NodeVerdict:
        """The totals go first, as they cost a twentieth of the zones."""
        self.tick()
        allocatable = state.node.allocatable
        asked = checked_by_kubelet(demand.requested, allocatable)
        if not room_for(allocatable, state.requested, len(state.pods), asked):
            return _FULL
        by_dra = len(asked) < len(demand.requested) and self._provided.intersection(demand.requested.keys() - asked)
        verdict = _BY_DRA if by_dra and state.devices.devices else state.judge(demand)
        if verdict.admitted is None:
            self.doubt(state.node.name, verdict.cause)
        return verdict

    def judge_replacement(self, state: NodeState, pod: ClusterPod) -> NodeVerdict:
        """The verdict on the pod that would take the place of `pod`."""
        return closed_to(pod, state) or clash(pod, state) or self.judge(state, pod.demand)

    def destinations(self, pod: ClusterPod, changes: Changes) -> Iterator[NodeState]:
        """The nodes that are certain to run the pod's replacement."""
        tried = set()
        for state in self._open_today(pod):
            if (name := state.node.name) in changes:
                tried.add(name)
                if self.judge_replacement(changes[name], pod).admitted:
                    yield changes[name]
            elif not clash(pod, state):
                yield state
        for name in sorted(changes.keys() - tried):
            if self.judge_replacement(changes[name], pod).admitted:
                yield changes[name]

    def _open_today(self, pod: ClusterPod) -> Iterator[NodeState]:
        """Each node is judged once for all replicas, and only when one of them gets that far."""
        key = kind_of(pod)
        if key not in self._open:
            allowed = (state for state in self._roomiest_first if not closed_to(pod, state))
            self._open[key] = (state for state in allowed if self.judge(state, pod.demand).admitted)
        self._open[key], from_the_start = tee(self._open[key])
        return from_the_start

    @cached_property
    def _roomiest_first(self) -> list[NodeState]:
        return roomiest_first(self.states.values())


def closed_to(pod: ClusterPod, state: NodeState) -> NodeVerdict | None:
    """Why the pod's replacement may not go to the node, whatever runs there."""
    constraints = pod.constraints
    return (constraints.excludes(state.node) or constraints.closed(state.node)) if constraints else None


def kind_of(pod: ClusterPod) -> Hashable:
    """Equal for pods that the same nodes admit."""
    return asks_of(pod.demand), pod.encoded_spec


def roomiest_first(states: Iterable[NodeState]) -> list[NodeState]:
    """The nodes with the most unrequested CPUs first, as the default scheduler prefers them."""
    return sorted(
        states, key=lambda state: (state.requested.get(CPU, 0) - state.node.allocatable.get(CPU, 0), state.node.name)
    )


def lacks_in_all(states: Iterable[NodeState], wanted: Mapping[str, int]) -> bool:
    """Whether the nodes together have too little left, which no moving among them can change."""
    left = dict.fromkeys(wanted, 0)
    for state in states:
        for name in left:
            left[name] += max(state.node.allocatable.get(name, 0) - state.requested.get(name, 0), 0)
    return any(left[name] < amount for name, amount in wanted.items())


def doubt_notes(search: Search) -> tuple[str, ...]:
    return tuple(f"Could not judge {subject}: {cause}." for cause, subject in list(search.doubts.items())[:5])
