"""Room by any sequence of moves, breadth first: one pod may make way for another, or come back to another zone.

It settles what direct moves leave open, but only a few nodes have few enough sequences.
"""

from collections.abc import Collection, Hashable, Iterator
from typing import NamedTuple

from nodetopo.model.placement.cluster_pod import ClusterPod
from nodetopo.model.placement.judge import Judge
from nodetopo.model.placement.snapshot import ClusterSnapshot
from nodetopo.model.planning.budgets import Budgets
from nodetopo.model.planning.movers import Moves, Relocation
from nodetopo.model.planning.search import Search, lacks_in_all, lasting_refusal


class _Position(NamedTuple):
    """The cluster after some moves."""

    steps: tuple[Relocation, ...]
    snapshot: ClusterSnapshot
    landings: frozenset[Hashable]  # equal for moves that differ only in an order that made no difference


def shortest_chain(
    search: Search, judge: Judge, budgets: Budgets, targets: Collection[str], most: int | None
) -> Moves | None:
    """The cheapest of the shortest sequences that free one of `targets`; None if there is none of up to `most`."""
    # A pod on any node may be in the way of one that has anti-affinity or a spread constraint.
    far_reaching = any(
        judge.at(search.snapshot).verdict(search.snapshot[name], judge.cluster_checks).admitted is False
        for name in targets
    )
    nodes, pods = _within_reach(search, [state.node.name for state in search.open_nodes] if far_reaching else targets)
    if lacks_in_all(search.snapshot, (search.snapshot[name] for name in nodes), judge.request.demand.requested):
        return None
    level = [_Position((), search.snapshot, frozenset())]
    for _ in range(len(pods) if most is None else most):
        following: dict[Hashable, _Position] = {}
        found: list[Moves] = []
        for before in level:
            for after in _one_move_on(search, budgets, pods, before):
                if following.setdefault(after.landings, after) is after:
                    pod, to = after.steps[-1]
                    found += (
                        Moves(name, after.steps)
                        for name in (targets if far_reaching else sorted({pod.node, to}))
                        if name in targets and search.verdict(judge, after.snapshot, name).admitted
                    )
            if found:
                break  # a cheaper one is not worth the risk of running out of time
        if found:
            return min(found, key=Moves.cost)
        level = list(following.values())
    return None


def _within_reach(search: Search, targets: Collection[str]) -> tuple[list[str], list[ClusterPod]]:
    """The targets and every node that a move could lead to from there, and their pods that may move."""
    nodes, known = list(targets), set(targets)
    others = {state.node.name: state for state in search.open_nodes if state.node.name not in known}
    pods, judges = [], set()
    for name in nodes:  # which grows
        search.tick()
        for pod in filter(search.may_move, search.snapshot[name].pods):
            pods.append(pod)
            if others and (judge := search.replacement(pod)) not in judges:
                judges.add(judge)
                reached = [other for other, state in others.items() if not lasting_refusal(judge, state)]
                nodes += (others.pop(other).node.name for other in reached)
    return nodes, sorted(pods, key=lambda pod: pod.priority)


def _one_move_on(search: Search, budgets: Budgets, pods: list[ClusterPod], before: _Position) -> Iterator[_Position]:
    moved = [step.pod for step in before.steps]
    for pod in pods:
        search.tick()
        if any(each is pod for each in moved) or not budgets.allow([*moved, pod]):
            continue
        vacated, asks = before.snapshot.without_pod(pod), search.replacement(pod).request.asks
        for name in search.destinations(pod, vacated):
            zones = vacated[name].admission(asks).zones
            if (
                name == pod.node
                and len(zones) <= 1
                and before.snapshot[name].zones_of(pod) == set().union(*zones.values())
            ):
                continue  # it would come back to where it is
            landing = pod.uid, name, frozenset(zones.items())
            steps = (*before.steps, Relocation(pod, name))
            yield _Position(steps, search.moved(pod, name, vacated), before.landings | {landing})
