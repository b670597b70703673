"""From the values that the searches return to the plans' documents."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from nodetopo.api.plan_documents import (
    AskedPod,
    DrainPlan,
    EvictedPod,
    LargestPod,
    Move,
    PolicyPlan,
    ReadmittedPod,
    RoomPlan,
)
from nodetopo.model.admission import listed
from nodetopo.model.base.quantity import base_units
from nodetopo.model.base.units import counted, some
from nodetopo.model.placement.node_state import NodeState
from nodetopo.model.placement.request import PodRequest
from nodetopo.model.planning.budgets import Budgets
from nodetopo.model.planning.drain import Drain, Waiting
from nodetopo.model.planning.movers import Relocation
from nodetopo.model.planning.policy import Readmission
from nodetopo.model.planning.room import Room
from nodetopo.model.planning.workload_pods import WorkloadPods

_MOST_CAUSES, _MOST_DOUBTS = 3, 5
_ROOM_ELSEWHERE = (
    "The scheduler may choose another destination for a moved pod, or give the room to another waiting pod."
)
_DRAIN_ELSEWHERE = (
    "The pods fit in this order and on these nodes. The scheduler may choose others, and leave no room for the last."
)


def room_document(pods: WorkloadPods, room: Room, budgets: Budgets, unchecked: Sequence[str]) -> RoomPlan:
    workload = pods.workload
    asked = AskedPod(workload.kind, workload.namespace, workload.name, base_units(pods.next.demand.requested))
    plan = RoomPlan(
        pod=asked,
        fits=False,
        message="No node is open to the pod, whatever moves; `fit` says why.",
        unchecked=tuple(unchecked),
    )
    if not room.has_open_node:
        return plan
    if room.selector_failure:
        return replace(plan, fits=None, message=f"Unknown: a claim's selector fails: {room.selector_failure}.")
    if not room.moves:
        return _without_moves(plan, room, budgets)
    moves = tuple(Move(pod.namespace, pod.name, pod.node, to) for pod, to in room.moves.steps)
    notes = [_ROOM_ELSEWHERE] if moves else []
    if not room.settled:
        notes.append("The search gave up before it had ruled out a plan with fewer moves.")
    if workload.replicas > 1:
        notes.append(f"This makes room for one pod of its {workload.replicas:,}.")
    if unchecked:
        notes.append(f"Not checked, for want of a dry run: {listed(unchecked)}.")
    when = f"after {counted(len(moves), 'move')}" if moves else "now; nothing needs to move"
    node, message = room.moves.node, f"The pod fits on {room.moves.node} {when}."
    return replace(plan, fits=True, node=node, moves=moves, fewest=room.settled, message=message, notes=tuple(notes))


def _without_moves(plan: RoomPlan, room: Room, budgets: Budgets) -> RoomPlan:
    notes = _doubt_notes(room.doubts)
    if budgets.in_the_way:
        notes += (f"Disruption budgets keep some pods from moving: {some(sorted(budgets.in_the_way))}.",)
    if not room.settled:
        plan = replace(plan, fits=None, message="Unknown: the search gave up before it found moves that make room.")
    elif room.doubts:
        plan = replace(plan, fits=None, message="Unknown: no move that could be judged makes room.")
    else:
        plan = replace(plan, message="No move makes room for the pod.")
    largest = LargestPod(room.largest.node, base_units(room.largest.demand.requested)) if room.largest else None
    return replace(plan, notes=notes, largest=largest)


def drain_document(drain: Drain, drained: Iterable[NodeState], budgets: Budgets) -> DrainPlan:
    items = [_placed(step, budgets) for step in drain.placed]
    items += (_left_waiting(each, certain=drain.settled and not drain.doubts) for each in drain.waiting)
    unseen, verdicts = _unseen_notes(drained), {item.fits for item in items}
    fits = False if False in verdicts else None if None in verdicts or unseen else True
    notes = [_DRAIN_ELSEWHERE] if drain.placed and not drain.waiting else []
    if drain.waiting:
        notes += _doubt_notes(drain.doubts) + ("The search gave up before it had tried every way.",) * (
            not drain.settled
        )
    return DrainPlan(fits=fits, message=_drain_headline(fits, items), items=items, notes=(*notes, *unseen))


def _placed(step: Relocation, budgets: Budgets) -> EvictedPod:
    pod = step.pod
    remarks = [] if pod.controller else ["no controller will recreate it, and a drain needs --force"]
    remarks += (f"the budget {each.name} allows no eviction now" for each in budgets.covering(pod) if not each.allowed)
    return EvictedPod(pod.namespace, pod.name, pod.node, True, step.to, "; ".join(remarks))


def _left_waiting(waiting: Waiting, *, certain: bool) -> EvictedPod:
    pod, causes = waiting
    if causes is None:
        message = "the search gave up before it found a node for it"
    else:
        commonest = (f"on {counted(count, 'node')} {cause}" for cause, count in causes.most_common(_MOST_CAUSES))
        message = PodRequest(pod).with_names("; ".join(commonest)) or "no other node is left"
    return EvictedPod(pod.namespace, pod.name, pod.node, False if certain else None, message=message)


def _drain_headline(fits: bool | None, items: list[EvictedPod]) -> str:
    pods, counts = counted(len(items), "pod"), Counter(item.fits for item in items)
    if fits:
        return f"There is room on the other nodes for {pods}, which is all." if items else "No pod would be evicted."
    if fits is None:
        return f"Unknown: {counts[True]:,} of {pods} are certain to fit on the other nodes."
    return f"{counts[False]:,} of {pods} would be left waiting."


def policy_document(readmissions: Iterable[Readmission], restarted: Iterable[NodeState]) -> PolicyPlan:
    items = []
    for pod, verdict in readmissions:
        said = "" if verdict.admitted else ": ".join(filter(None, (verdict.reason, verdict.message)))
        items.append(ReadmittedPod(pod.namespace, pod.name, pod.node, verdict.admitted, said))
    unseen, pods, counts = (
        _unseen_notes(restarted),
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


def _doubt_notes(doubts: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(f"Could not judge {node}: {cause}." for cause, node in list(doubts.items())[:_MOST_DOUBTS])


def _unseen_notes(states: Iterable[NodeState]) -> tuple[str, ...]:
    return tuple(sorted({f"Could not see all pods: {state.watch_problem}." for state in states if state.watch_problem}))
