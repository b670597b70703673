"""Whether the pods of some nodes fit on the others, all together."""

import contextlib
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from nodetopo.model.base.quantity import total
from nodetopo.model.objects.nodes import CORDON
from nodetopo.model.placement.cluster_pod import ClusterPod
from nodetopo.model.placement.judge import Judge
from nodetopo.model.placement.node_state import NodeState
from nodetopo.model.placement.snapshot import ClusterSnapshot
from nodetopo.model.planning.movers import Relocation, lost_by_moving, size
from nodetopo.model.planning.protection import is_evicted, replacement
from nodetopo.model.planning.search import OutOfTimeError, Search, lacks_in_all, lasting_refusal
from nodetopo.model.planning.steering import SteeredMove, steer
from nodetopo.model.planning.stranding import at_risk
from nodetopo.model.planning.victims import Effort, Victims, VictimSearch

# Seconds from the start, by which the pods are placed, and then the risks or the causes found.
_PLACED_BY, _EXPLAINED_BY = 1.0, 1.5
_SECONDS_A_POD, _MOST_EXTRA_SECONDS = 0.004, 10  # a drain of many nodes gets more time
_PREEMPTION_STEPS = 2000


class Waiting(NamedTuple):
    """An evicted pod for which no node was found."""

    pod: ClusterPod
    causes: Counter[str] | None  # how many nodes refuse it for each; None if the search gave up before it could tell
    victims: Victims = ()  # pods of one node that its replacement could preempt


class Drain(NamedTuple):
    placed: tuple[Relocation, ...]  # in the order to carry out
    waiting: tuple[Waiting, ...]
    returning: tuple[ClusterPod, ...]  # their templates name a node
    settled: bool  # no other order or choice of nodes places all; or if all are placed, the risks were looked for
    doubts: Mapping[str, str]  # each cause of an unknown verdict, with the first node that showed it
    losses: Mapping[str, str]  # by UID, as by `lost_by_moving`
    at_risk: ClusterPod | None = None  # all are placed, but the scheduler may leave this one waiting
    steered: Sequence[SteeredMove] = ()  # the way round that


class _Packing(NamedTuple):
    placed: tuple[Relocation, ...]
    waiting: tuple[ClusterPod, ...]
    snapshot: ClusterSnapshot
    losses: Mapping[str, str] = {}

    def plus(self, search: Search, pod: ClusterPod, node: str) -> "_Packing":
        waiting, losses = tuple(each for each in self.waiting if each is not pod), self.losses
        if loss := lost_by_moving(pod, search.snapshot[pod.node], self.snapshot[node]):
            losses = {**losses, pod.uid: loss}
        return _Packing((*self.placed, Relocation(pod, node)), waiting, search.moved(pod, node, self.snapshot), losses)


def plan_drain(snapshot: ClusterSnapshot, drained: Collection[str], clock: Callable[[], float]) -> Drain:
    """The drained nodes stay in the cluster, cordoned, and so remain domains of spread constraints."""
    pods = sorted((pod for name in drained for pod in snapshot[name].pods if is_evicted(pod)), key=lambda pod: pod.name)
    returning = tuple(pod for pod in pods if replacement(pod, snapshot.catalog).node_name)
    pods = [pod for pod in pods if pod not in returning]
    pods.sort(key=lambda pod: (pod.priority, size(pod)), reverse=True)
    cordoned = snapshot.with_node(*(_cordoned(snapshot[name]) for name in drained))
    search, vacated = Search(cordoned, clock, closed=set(drained)), cordoned.without_pod(*pods)
    more = min(len(pods) * _SECONDS_A_POD, _MOST_EXTRA_SECONDS)
    search.deadline = _PLACED_BY + more
    packing, settled = _pack(search, _Packing((), tuple(pods), vacated))
    search.deadline = _EXPLAINED_BY + more
    drain = Drain(packing.placed, (), returning, settled, dict(search.doubts), packing.losses)
    if not packing.waiting:
        return _with_risks(drain, search, vacated)
    explained = dict[Judge, Waiting]()
    for pod in packing.waiting:
        if (judge := search.replacement(pod)) not in explained:
            explained[judge] = _explained(search, pod, packing.snapshot)
    return drain._replace(
        waiting=tuple(explained[search.replacement(pod)]._replace(pod=pod) for pod in packing.waiting)
    )


def _with_risks(drain: Drain, search: Search, vacated: ClusterSnapshot) -> Drain:
    drain = drain._replace(settled=False)
    with contextlib.suppress(OutOfTimeError):
        replaced = [step.pod for step in drain.placed if step.pod.controller]
        drain = drain._replace(at_risk=at_risk(search, vacated, replaced), settled=True)
        if drain.at_risk:
            drain = drain._replace(steered=steer(search, drain.placed))
    return drain


def _cordoned(state: NodeState) -> NodeState:
    return state.with_node(replace(state.node, cordoned=True, taints=(*state.node.taints, CORDON)))


def _pack(search: Search, start: _Packing) -> tuple[_Packing, bool]:
    """The best packing found, and whether it is certain that none places all where it does not."""
    packing, settled = start, False
    with contextlib.suppress(OutOfTimeError):
        turn = start.waiting
        while turn:
            placed = len(packing.placed)
            for pod in turn:
                if node := next(search.destinations(pod, packing.snapshot), None):
                    packing = packing.plus(search, pod, node)
            newly = [step.pod for step in packing.placed[placed:]]
            turn = tuple(pod for pod in packing.waiting if any(map(search.replacement(pod).is_helped_by, newly)))
        hopeless = tuple(pod for pod in packing.waiting if _is_stuck(search, pod, start))
        rest = tuple(pod for pod in start.waiting if not any(pod is each for each in hopeless))
        too_many = lacks_in_all(search.snapshot, search.open_nodes, total(pod.demand.requested for pod in rest))
        settled = bool(hopeless) or too_many
        if (
            len(packing.placed) < len(rest)
            and not too_many
            and (whole := _place_all(search, start._replace(waiting=rest)))
        ):
            packing = whole._replace(waiting=hopeless)
        settled = True
    return packing, settled


def _is_stuck(search: Search, pod: ClusterPod, packing: _Packing) -> bool:
    """Whether the pod has no node now, and will get none by the placing of the other waiting pods.

    Of several containers, the first may be pushed to a luckier zone. Another pod may be what its affinity asks for.
    """
    judge = search.replacement(pod)
    if next(search.admitting(pod, packing.snapshot), None):
        return False
    others = (each for each in packing.waiting if search.replacement(each) is not judge)
    is_independent = judge.is_monotonic and not any(map(judge.is_helped_by, others))
    if is_independent or not search.may_be_created(pod, packing.snapshot):
        return True
    return all(lasting_refusal(judge, state) for state in search.open_nodes)


def _place_all(search: Search, start: _Packing) -> _Packing | None:
    """Depth first, over every choice of nodes and every order of arrival at each."""
    seen: set[Hashable] = set()
    paths = [iter([start])]
    while paths:
        search.tick()
        if (packing := next(paths[-1], None)) is None:
            paths.pop()
        elif not packing.waiting:
            return packing
        elif (key := _arrivals(search, packing)) not in seen:
            seen.add(key)
            paths.append(_one_more(search, packing))
    return None


def _one_more(search: Search, packing: _Packing) -> Iterator[_Packing]:
    pods = {search.replacement(pod): pod for pod in reversed(packing.waiting)}.values()
    if not any(_is_stuck(search, pod, packing) for pod in pods):
        for pod in sorted(pods, key=size, reverse=True):
            for node in search.destinations(pod, packing.snapshot):
                yield packing.plus(search, pod, node)


def _arrivals(search: Search, packing: _Packing) -> Hashable:
    """Equal for packings in which the same kinds of pod came to the same nodes, in the same order at each."""
    return tuple((to, search.replacement(pod)) for pod, to in sorted(packing.placed, key=lambda each: each.to))


def _explained(search: Search, pod: ClusterPod, snapshot: ClusterSnapshot) -> Waiting:
    """The causes once the other pods are placed, on the nodes that are open to the pod if there are any."""
    judge = search.replacement(pod)
    try:
        search.tick()
        states = [state for state in search.open_nodes if not lasting_refusal(judge, state)]
        verdicts = [search.verdict(judge, snapshot, state.node.name) for state in states or search.open_nodes]
    except OutOfTimeError:
        return Waiting(pod, None)
    if any(verdict.admitted for verdict in verdicts):
        return Waiting(pod, None)
    waiting = Waiting(pod, Counter(verdict.cause for verdict in verdicts))
    with contextlib.suppress(OutOfTimeError):
        for state in states if pod.preempts and pod.controller else ():
            search.tick()
            lower = [each for each in state.pods if each.priority < pod.priority and not each.static]
            lower.sort(key=lambda each: (each.priority, -each.started))
            ways = VictimSearch(judge, snapshot, state.node.name, lower, Effort(_PREEMPTION_STEPS)) if lower else ()
            if victims := next(iter(ways), ()):
                return waiting._replace(victims=victims)
    return waiting
