"""The fewest moves after which a pod fits."""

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

# Seconds from the start, by which each node is judged as it is, the moves are found, and then the largest pod.
_JUDGED_BY, _MOVES_BY, _LARGEST_BY = 15, 1.3, 1.6
_LEAST_SECONDS = 0.3


class Room(NamedTuple):
    moves: Moves | None = None
    settled: bool = True  # there is no plan with fewer moves, or without `moves` none at all
    has_open_node: bool = True  # else no move could help, as with a node selector that matches nothing
    doubts: Mapping[str, str] = {}  # each cause of an unknown verdict, with the first node that showed it
    selector_failure: str = ""  # of a DRA claim, for which the scheduler gives the pod up on every node
    largest: SmallerPod | None = None  # where no moves were found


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
    best, settled = _best_moves(search, judge, targets, budgets)
    if best:
        return Room(best, settled)
    doubts = dict(search.doubts)
    search.go_on(_LARGEST_BY, _LEAST_SECONDS)
    return Room(None, settled, doubts=doubts, largest=largest_pod(search, judge.request, targets))


def _best_moves(
    search: Search, judge: Judge, targets: Sequence[NodeState], budgets: Budgets
) -> tuple[Moves | None, bool]:
    """The best that was found, and whether the search has ruled out any with fewer moves."""
    direct = DirectMoves(search, judge, budgets)
    try:
        for state in targets:
            if search.verdict(judge, search.snapshot, state.node.name).admitted:
                return Moves(state.node.name, ()), True
        search.go_on(_MOVES_BY, _LEAST_SECONDS)
        direct.look(targets)
        most = len(direct.best.steps) - 1 if direct.best else None
        hopeful = [name for name, fewest in direct.hopeful.items() if most is None or fewest <= most]
        shorter = shortest_chain(search, judge, budgets, dict.fromkeys(hopeful), most) if hopeful else None
    except OutOfTimeError:
        return direct.best, bool(direct.best and len(direct.best.steps) == 1)
    return shorter or direct.best, True
