"""The fewest moves after which a pod fits."""

import contextlib
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from nodetopo.model.placement.checks.claims import DynamicResources
from nodetopo.model.placement.judge import Judge
from nodetopo.model.placement.node_state import NodeState
from nodetopo.model.planning.budgets import Budgets
from nodetopo.model.planning.chained_moves import shortest_chain
from nodetopo.model.planning.direct_moves import DirectMoves
from nodetopo.model.planning.largest_pod import SmallerPod, largest_pod
from nodetopo.model.planning.movers import Moves
from nodetopo.model.planning.search import OutOfTimeError, Search, lasting_refusal, roomiest_first
from nodetopo.model.planning.steering import Goal, SteeredMove, steer

# Seconds from the start, by which each node is judged as it is, and each of the later steps is over.
_JUDGED_BY, _MOVES_BY, _STEERED_BY, _PROTECTED_BY, _LARGEST_BY = 15, 1.1, 1.6, 1.35, 1.6
_LEAST_SECONDS = 0.2


class Room(NamedTuple):
    node: str = ""  # on which the pod fits after the moves; empty if none was found
    moves: Sequence[SteeredMove] = ()
    settled: bool = True  # there is no plan with fewer moves, or without a `node` none at all
    has_open_node: bool = True  # else no move could help, as with a node selector that matches nothing
    doubts: Mapping[str, str] = {}  # each cause of an unknown verdict, with the first node that showed it
    selector_failure: str = ""  # of a DRA claim, for which the scheduler gives the pod up on every node
    # Where no moves were found:
    with_protected: Moves | None = None  # a plan that moves pods which may not go
    largest: SmallerPod | None = None


def plan_room(search: Search, judge: Judge, among: Iterable[NodeState], budgets: Budgets) -> Room:
    """`among` are the nodes that the judge's pod is asked about. Moved pods may go to any."""
    targets = roomiest_first(state for state in among if not lasting_refusal(judge, state))
    # No move helps a pod that the API server refuses: a move leaves a quota as it is.
    if not targets or judge.verdict(targets[0], judge.creation_checks).admitted is False:
        return Room(has_open_node=False)
    search.deadline = _JUDGED_BY
    if claims := judge.check(DynamicResources):
        for state in targets:
            claims.verdict(state)
        if claims.claims.failure:
            return Room(selector_failure=claims.claims.failure)
    best, settled = best_moves(search, judge, targets, budgets, _MOVES_BY)
    if best:
        search.go_on(_STEERED_BY, 2 * _LEAST_SECONDS)
        with contextlib.suppress(OutOfTimeError):
            return Room(best.node, steer(search, best.steps, Goal(judge, best.node)), settled)
        return Room(settled=False)
    doubts, with_protected = dict(search.doubts), None
    if search.has_met_protected:
        search.moves_protected = True
        with_protected, _ = best_moves(search, judge, targets, budgets.copy(), _PROTECTED_BY)
    search.go_on(_LARGEST_BY, _LEAST_SECONDS)
    largest = largest_pod(search, judge.request, targets)
    return Room(settled=settled, doubts=doubts, with_protected=with_protected, largest=largest)


def best_moves(
    search: Search, judge: Judge, targets: Sequence[NodeState], budgets: Budgets, deadline: float
) -> tuple[Moves | None, bool]:
    """The best that was found, and whether the search has ruled out any with fewer moves."""
    direct = DirectMoves(search, judge, budgets)
    try:
        for state in () if search.moves_protected else targets:
            if search.verdict(judge, search.snapshot, state.node.name).admitted:
                return Moves(state.node.name, ()), True
        search.go_on(deadline, _LEAST_SECONDS)
        direct.look(targets)
        most = len(direct.best.steps) - 1 if direct.best else None
        hopeful = [name for name, fewest in direct.hopeful.items() if most is None or fewest <= most]
        shorter = shortest_chain(search, judge, budgets, dict.fromkeys(hopeful), most) if hopeful else None
    except OutOfTimeError:
        return direct.best, bool(direct.best and len(direct.best.steps) == 1)
    return shorter or direct.best, True
