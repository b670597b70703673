"""Room by any sequence of moves, breadth first: one pod may make way for another, or come back to another zone.

It settles what direct moves leave open, but only a few nodes have few enough sequences.
"""

from collections.abc import Collection, Hashable, Iterator
from typing import NamedTuple

from nodetopo.model.objects.pods import Demand
from nodetopo.model.scheduling.budgets import Budgets
from nodetopo.model.scheduling.cluster_pod import ClusterPod
from nodetopo.model.scheduling.plans.movers import Moves, Relocation, is_recreated
from nodetopo.model.scheduling.plans.neighbours import unjudged
from nodetopo.model.scheduling.plans.search import Changes, Search, closed_to, kind_of, lacks_in_all


class _Position(NamedTuple):
    """The cluster after some moves."""

    steps: tuple[Relocation, ...]
    changes: Changes
    landings: frozenset[Hashable]  # equal for moves that differ only in an order that made no difference


def shortest_chain(
    search: Search, demand: Demand, budgets: Budgets, targets: Collection[str], most: int | None
) -> Moves | None:
    """The cheapest of the shortest sequences that free one of `targets`; None if there is none of up to `most`."""
    nodes, pods = _within_reach(search, targets)
    if lacks_in_all((search.states[name] for name in nodes), demand.requested):
        return None
    level = [_Position((), {}, frozenset())]
    for _ in range(len(pods) if most is None else most):
        following: dict[Hashable, _Position] = {}
        found: list[Moves] = []
        for before in level:
            for after in _one_move_on(search, budgets, pods, before):
                if following.setdefault(after.landings, after) is after:
                    pod, to = after.steps[-1]
                    found += (
                        Moves(name, after.steps)
                        for name in sorted({pod.node, to})
                        if name in targets and search.judge(after.changes[name], demand).admitted
                    )
            if found:
                break  # a cheaper one is not worth the risk of running out of time
        if found:
            return min(found, key=Moves.cost)
        level = list(following.values())
    return None


def _within_reach(search: Search, targets: Collection[str]) -> tuple[list[str], list[ClusterPod]]:
    """The targets and every node that a move could lead to from there, and their pods that may move."""
    nodes, others = list(targets), {name: state for name, state in search.states.items() if name not in targets}
    pods, kinds = [], set()
    for name in nodes:  # which grows
        search.tick()
        for pod in filter(is_recreated, search.states[name].pods):
            if kind_of(pod) not in kinds:
                kinds.add(kind_of(pod))
                reached = [other for other, state in others.items() if not closed_to(pod, state)]
                nodes += (others.pop(other).node.name for other in reached)
            if what := unjudged(pod):
                search.doubt(f"a move of {pod.namespace}/{pod.name}", f"plans do not check {what}")
            else:
                pods.append(pod)
    return nodes, sorted(pods, key=lambda pod: pod.priority)


def _one_move_on(search: Search, budgets: Budgets, pods: list[ClusterPod], before: _Position) -> Iterator[_Position]:
    moved = [step.pod for step in before.steps]
    for pod in pods:
        search.tick()
        if any(each is pod for each in moved) or not budgets.allow([*moved, pod]):
            continue
        source = before.changes.get(pod.node, search.states[pod.node])
        changes = {**before.changes, pod.node: source.without({pod.uid})}
        for state in search.destinations(pod, changes):
            name, zones = state.node.name, search.judge(state, pod.demand).zones
            if name == pod.node and len(zones) <= 1 and source.zones_of(pod) == set().union(*zones.values()):
                continue  # it would come back to where it is
            landing = pod.uid, name, frozenset(zones.items())
            steps = (*before.steps, Relocation(pod, name))
            yield _Position(steps, {**changes, name: state.with_pod(pod)}, before.landings | {landing})
