"""The fewest moves after which a pod fits."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from nodetopo.model.admission import listed
from nodetopo.model.base.quantity import base_units
from nodetopo.model.base.units import counted, some
from nodetopo.model.dra.judging import ClaimAsks
from nodetopo.model.manifests.workloads import Workload
from nodetopo.model.objects.pods import Demand
from nodetopo.model.scheduling.budgets import Budgets
from nodetopo.model.scheduling.constraints import Constraints
from nodetopo.model.scheduling.fit import Judge
from nodetopo.model.scheduling.node_state import NodeState
from nodetopo.model.scheduling.notes import unchecked
from nodetopo.model.scheduling.plans.chained_moves import shortest_chain
from nodetopo.model.scheduling.plans.direct_moves import DirectMoves
from nodetopo.model.scheduling.plans.documents import AskedPod, Move, RoomPlan
from nodetopo.model.scheduling.plans.largest_pod import largest_pod
from nodetopo.model.scheduling.plans.movers import Moves
from nodetopo.model.scheduling.plans.search import OutOfTimeError, Search, doubt_notes, roomiest_first

# Seconds from the start, by which each node is judged as it is, the moves are found, and then the largest pod.
_JUDGED_BY, _MOVES_BY, _LARGEST_BY = 15, 1.3, 1.6
_LEAST_SECONDS = 0.3
_ELSEWHERE = "The scheduler may choose another destination for a moved pod, or give the room to another waiting pod."


def plan_room(search: Search, judge: Judge, among: Iterable[NodeState], budgets: Budgets) -> RoomPlan:
    """`among` are the nodes that the judge's pod is asked about. Moved pods may go to any."""
    workload = judge.workload
    demand, constraints = workload.demand, Constraints(workload.spec, daemon=judge.is_daemon)
    asked = AskedPod(workload.kind, workload.namespace, workload.name, base_units(demand.requested))
    plan = RoomPlan(pod=asked, fits=False, message="No node is open to the pod, whatever moves; `fit` says why.")
    targets = roomiest_first(
        state for state in among if not (constraints.excludes(state.node) or constraints.closed(state.node))
    )
    if not targets:
        return plan
    if judge.claims:
        targets = [state for state in targets if _has_the_devices(search, judge.claims, state)]
        if judge.claims.failure:  # on one node's device, for which the scheduler gives the pod up everywhere
            return replace(plan, fits=None, message=f"Unknown: a claim's selector fails: {judge.claims.failure}.")
        if state := next((state for state in targets if judge.room_on(state).admitted), None):
            return _found(plan, workload, Moves(state.node.name, ()), fewest=True)
    search.deadline = _JUDGED_BY
    best, settled = _best_moves(search, demand, targets, budgets)
    if best:
        return _found(plan, workload, best, fewest=settled)
    notes = doubt_notes(search)
    if budgets.in_the_way:
        notes += (f"Disruption budgets keep some pods from moving: {some(sorted(budgets.in_the_way))}.",)
    if not settled:
        plan = replace(plan, fits=None, message="Unknown: the search gave up before it found moves that make room.")
    elif search.doubts:
        plan = replace(plan, fits=None, message="Unknown: no move that could be judged makes room.")
    else:
        plan = replace(plan, message="No move makes room for the pod.")
    search.go_on(_LARGEST_BY, _LEAST_SECONDS)
    return replace(plan, notes=notes, largest=largest_pod(search, demand, targets))


def _has_the_devices(search: Search, claims: ClaimAsks, state: NodeState) -> bool:
    """Whether the node can serve the claims as it is. No pod is moved for the sake of its DRA devices."""
    verdict = claims.judge(state.node, state.devices)
    if verdict.admitted is None:
        search.doubt(state.node.name, verdict.cause)
    elif not verdict.admitted and any(state.devices.holders):
        search.doubt(state.node.name, "plans do not move pods to free DRA devices")
    return bool(verdict.admitted)


def _best_moves(
    search: Search, demand: Demand, targets: Sequence[NodeState], budgets: Budgets
) -> tuple[Moves | None, bool]:
    """The best that was found, and whether the search has ruled out any with fewer moves."""
    direct = DirectMoves(search, demand, budgets)
    try:
        for state in targets:
            if search.judge(state, demand).admitted:
                return Moves(state.node.name, ()), True
        search.go_on(_MOVES_BY, _LEAST_SECONDS)
        direct.look(targets)
        most = len(direct.best.steps) - 1 if direct.best else None
        hopeful = [name for name, fewest in direct.hopeful.items() if most is None or fewest <= most]
        shorter = shortest_chain(search, demand, budgets, dict.fromkeys(hopeful), most) if hopeful else None
    except OutOfTimeError:
        return direct.best, bool(direct.best and len(direct.best.steps) == 1)
    return shorter or direct.best, True


def _found(plan: RoomPlan, workload: Workload, best: Moves, *, fewest: bool) -> RoomPlan:
    moves = tuple(Move(pod.namespace, pod.name, pod.node, to) for pod, to in best.steps)
    notes = [_ELSEWHERE] if moves else []
    if not fewest:
        notes.append("The search gave up before it had ruled out a plan with fewer moves.")
    if workload.replicas > 1:
        notes.append(f"This makes room for one pod of its {workload.replicas:,}.")
    notes.append(f"Not checked: {listed(unchecked(workload))}.")
    when = f"after {counted(len(moves), 'move')}" if moves else "now; nothing needs to move"
    message = f"The pod fits on {best.node} {when}."
    return replace(plan, fits=True, node=best.node, moves=moves, fewest=fewest, message=message, notes=tuple(notes))
