"""From the values that the searches return to the plans' documents. The drain's has a file of its own."""

from collections import Counter
from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from nodetopo.aggregator.answers.plan_steps import move_commands
from nodetopo.api.plan_documents import (
    AskedPod,
    LargestPod,
    Move,
    NodesPlan,
    PolicyPlan,
    ProtectedPod,
    ReadmittedPod,
    RoomPlan,
)
from nodetopo.model.base.quantity import base_units
from nodetopo.model.base.units import amounts, counted, some
from nodetopo.model.objects.safeguards import EVICTABLE
from nodetopo.model.placement.node_state import NodeState
from nodetopo.model.placement.request import PodRequest
from nodetopo.model.placement.snapshot import ClusterSnapshot
from nodetopo.model.planning.budgets import Budgets
from nodetopo.model.planning.nodes import MOST_NODES, NodeCount
from nodetopo.model.planning.policy import Readmission
from nodetopo.model.planning.protection import protection
from nodetopo.model.planning.room import Room
from nodetopo.model.planning.workload_pods import WorkloadPods

_MOST_DOUBTS = 5
_ELSEWHERE = (
    "The scheduler may choose another destination for a moved pod. The cordons keep it from the nodes that the plan "
    "needs. Another waiting pod may take the room first."
)


def asked_pod(pods: WorkloadPods, request: PodRequest) -> AskedPod:
    workload = pods.workload
    return AskedPod(workload.kind, workload.namespace, workload.name, base_units(request.demand.requested))


def room_document(asked: AskedPod, room: Room, budgets: Budgets, snapshot: ClusterSnapshot) -> RoomPlan:
    plan = RoomPlan(pod=asked, fits=False, message="No node is open to the pod, whatever moves; `fit` says why.")
    if not room.has_open_node:
        return plan
    if room.selector_failure:
        return replace(plan, fits=None, message=f"Unknown: a claim's selector fails: {room.selector_failure}.")
    if not room.node:
        return _without_moves(plan, room, budgets, snapshot)
    moves = tuple(
        Move(pod.namespace, pod.name, pod.node, to, loss and f"it loses {loss}") for pod, to, _, loss, _ in room.moves
    )
    plan = replace(plan, node=room.node, moves=moves, fewest=room.settled)
    when = f"after {counted(len(moves), 'move')}" if moves else "now; nothing needs to move"
    if astray := next((move for move in room.moves if move.unsteerable), None):
        cause = f"if {astray.pod.namespace}/{astray.pod.name} lands on {astray.to}, but {astray.unsteerable}"
        return replace(plan, fits=None, message=f"Unknown: the pod fits on {room.node} {when} {cause}.")
    notes = [_ELSEWHERE] if moves else []
    if not room.settled:
        notes.append("The search gave up before it had ruled out a plan with fewer moves.")
    steps, message = tuple(move_commands(room.moves, snapshot)), f"The pod fits on {room.node} {when}."
    return replace(plan, fits=True, steps=steps, message=message, notes=tuple(notes))


def _without_moves(plan: RoomPlan, room: Room, budgets: Budgets, snapshot: ClusterSnapshot) -> RoomPlan:
    notes = doubt_notes(room.doubts)
    if budgets.in_the_way:
        notes += (f"Disruption budgets keep some pods from moving: {some(sorted(budgets.in_the_way))}.",)
    if not room.settled:
        plan = replace(plan, fits=None, message="Unknown: the search gave up before it found moves that make room.")
    elif room.doubts:
        plan = replace(plan, fits=None, message="Unknown: no move that could be judged makes room.")
    else:
        plan = replace(plan, message="No move makes room for the pod.")
    if moves := room.with_protected:
        causes = ((pod, protection(pod, snapshot.catalog)) for pod, _ in moves.steps)
        protected = tuple(ProtectedPod(pod.namespace, pod.name, pod.node, cause) for pod, cause in causes if cause)
        names = "; ".join(f"{each.namespace}/{each.name}, as {each.message}" for each in protected)
        only = f"It would fit on {moves.node} only by moving what is protected: {names}."
        plan = replace(plan, protected=protected, message=f"{plan.message} {only}") if protected else plan
        notes += (f"The annotation {EVICTABLE}=true lets a pod be moved, unless another forbids it.",) * bool(protected)
    largest = LargestPod(room.largest.node, base_units(room.largest.demand.requested)) if room.largest else None
    return replace(plan, notes=notes, largest=largest)


def nodes_document(found: NodeCount, like: str) -> NodesPlan:
    if short := found.shortfall:
        verdict, title = short.verdict, short.pods.workload.title
        cause = short.request.with_names(verdict.message)
        if verdict.admitted is None:
            return NodesPlan(
                fits=None, count=None, like=like, message=f"Unknown whether {title} fits a node like {like}: {cause}."
            )
        if verdict.admitted:
            message = (
                f"Unknown: no number of nodes like {like} was found that is enough, up to the limit of {MOST_NODES:,}."
            )
            return NodesPlan(fits=None, count=None, like=like, message=message)
        message = f"No number of nodes like {like} helps {counted(short.replicas, 'replica')} of {title}: {cause}."
        return NodesPlan(fits=False, count=None, like=like, message=message)
    if not found.nodes:
        return NodesPlan(fits=True, count=0, like=like, message="No node needs to be added: all replicas fit now.")
    shares = f"The new nodes take {found.on_new_nodes:,} of the {found.replicas:,} replicas to place."
    if found.on_new_nodes == found.replicas:
        shares = "All replicas go there."
    stranded = base_units(found.stranded)
    notes = [f"A new node that is full of these pods has this left, and so stranded: {amounts(stranded)}."] * bool(
        stranded
    )
    if found.for_any_order:
        notes.append("Fewer nodes have the room, but only if the pods reach each kubelet in a lucky order.")
    if found.unjudged_nodes:
        notes.append(
            f"No room is counted on {counted(found.unjudged_nodes, 'node')} without a report, so fewer may do."
        )
    message = f"Add {counted(found.nodes, 'node')} like {like}. {shares}"
    return NodesPlan(fits=True, count=found.nodes, like=like, message=message, stranded=stranded, notes=tuple(notes))


def policy_document(readmissions: Iterable[Readmission], restarted: Iterable[NodeState]) -> PolicyPlan:
    items = []
    for pod, verdict in readmissions:
        said = "" if verdict.admitted else ": ".join(filter(None, (verdict.reason, verdict.message)))
        items.append(ReadmittedPod(pod.namespace, pod.name, pod.node, verdict.admitted, said))
    unseen, pods, counts = (
        unseen_notes(restarted),
        counted(len(items), "running pod"),
        Counter(item.fits for item in items),
    )
    if counts[False]:
        fits, message = False, f"A restart with these settings would end {counts[False]:,} of {pods}."
    elif counts[None] or unseen:
        fits, message = None, f"Unknown: {counts[True]:,} of {pods} are certain to be admitted again."
    else:
        fits, message = True, f"A restart with these settings would end none of {pods}."
    return PolicyPlan(fits=fits, message=message, items=items, notes=unseen)


def doubt_notes(doubts: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(f"Could not judge {node}: {cause}." for cause, node in list(doubts.items())[:_MOST_DOUBTS])


def unseen_notes(states: Iterable[NodeState]) -> tuple[str, ...]:
    return tuple(sorted({f"Could not see all pods: {state.watch_problem}." for state in states if state.watch_problem}))
