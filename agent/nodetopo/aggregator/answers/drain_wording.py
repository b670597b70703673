"""From a drain's placement and obstacles to its document."""

from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from nodetopo.aggregator.answers.plan_steps import drain_command, move_commands
from nodetopo.aggregator.answers.plan_wording import doubt_notes, unseen_notes
from nodetopo.api.plan_documents import DrainPlan, EvictedPod
from nodetopo.model.admission import listed
from nodetopo.model.base.units import counted, some
from nodetopo.model.catalog.catalog import Catalog
from nodetopo.model.placement.cluster_pod import ClusterPod
from nodetopo.model.placement.request import PodRequest
from nodetopo.model.placement.snapshot import ClusterSnapshot
from nodetopo.model.planning.budgets import Budgets
from nodetopo.model.planning.drain import Drain, Waiting
from nodetopo.model.planning.drain_obstacles import Obstacle, drain_flags, obstacles
from nodetopo.model.planning.protection import replacement

_MOST_CAUSES = 3
_COSTS = {"--delete-emptydir-data": " (which deletes that data)", "--force": " (which ends pods that nothing replaces)"}


def drain_document(drain: Drain, snapshot: ClusterSnapshot, drained: Sequence[str], budgets: Budgets) -> DrainPlan:
    catalog, states = snapshot.catalog, [snapshot[name] for name in drained]
    certain = drain.settled and not drain.doubts
    evicted = [
        *((pod, _placed(pod, to, drain.losses.get(pod.uid, ""), catalog)) for pod, to in drain.placed),
        *((each.pod, _left_waiting(each, certain=certain)) for each in drain.waiting),
        *((pod, EvictedPod(pod.namespace, pod.name, pod.node, True)) for pod in drain.returning),
    ]
    blocked = obstacles([pod for pod, _ in evicted], snapshot, budgets)
    items = [_with_obstacle(item, blocked.get(pod.uid)) for pod, item in evicted]
    unseen, verdicts = unseen_notes(states), {item.fits for item in items}
    is_doubtful = None in verdicts or unseen or drain.at_risk or not drain.settled
    fits = False if False in verdicts else None if is_doubtful else True
    flags = list(drain_flags([pod for state in states for pod in state.pods]))
    sentences = list(_blockers([(pod, blocked[pod.uid]) for pod, _ in evicted if pod.uid in blocked]))
    sentences += _room(drain, len(items), certain=certain, alone=not sentences)
    if flags:
        sentences.append(f"kubectl drain needs {listed([flag + _COSTS.get(flag, '') for flag in flags])}.")
    steps: tuple[str, ...] = (drain_command(drained, flags),) if fits else ()
    if drain.steered and verdicts == {True} and not any(move.unsteerable for move in drain.steered):
        steps = (*move_commands(drain.steered, snapshot, drained), drain_command(drained, flags))
    notes = doubt_notes(drain.doubts) if drain.waiting else ()
    notes += ("The search gave up before it had tried every way.",) * (not drain.settled)
    message = "Unknown: " * (fits is None) + " ".join(sentences)
    return DrainPlan(fits=fits, message=message, items=items, steps=steps, notes=(*notes, *unseen))


def _blockers(blocked: list[tuple[ClusterPod, Obstacle]]) -> Iterator[str]:
    """A sentence for each of the first few causes, the certain ones first."""
    pods: dict[Obstacle, list[str]] = {}
    for pod, obstacle in sorted(blocked, key=lambda each: not each[1].certain):
        pods.setdefault(obstacle, []).append(f"{pod.namespace}/{pod.name}")
    for obstacle, names in list(pods.items())[:_MOST_CAUSES]:
        others = f" and {counted(len(names) - 1, 'other pod')}" * (len(names) > 1)
        yield f"The drain {'is' if obstacle.certain else 'may be'} blocked by {names[0]}{others}: {obstacle.cause}."
    if (more := len(pods) - _MOST_CAUSES) > 0:
        yield f"The table has {counted(more, 'more obstacle')}."


def _room(drain: Drain, evicted: int, *, certain: bool, alone: bool) -> Iterator[str]:
    """`alone` says that nothing else stands in the drain's way."""
    pods = counted(evicted, "pod")
    if drain.waiting and certain:
        yield f"{len(drain.waiting):,} of {pods} would be left waiting."
    elif drain.waiting:
        yield f"{len(drain.placed):,} of {pods} are certain to fit on the other nodes."
    elif pod := drain.at_risk:
        yield (
            f"There is room for {pods}, but if all are evicted at once, the scheduler may place them so that "
            f"{pod.namespace}/{pod.name} has none."
        )
    elif not drain.settled:
        yield f"There is room for {pods}, but too little time to check that the scheduler cannot leave one waiting."
    elif alone:
        yield f"There is room on the other nodes for {pods}, which is all." if evicted else "No pod would be evicted."
    if preempting := sum(bool(each.victims) for each in drain.waiting):
        yield f"{counted(preempting, 'replacement')} would preempt other pods."
    if drain.losses:
        yield f"{counted(len(drain.losses), 'pod')} would lose pinning or alignment."


def _placed(pod: ClusterPod, to: str, loss: str, catalog: Catalog) -> EvictedPod:
    new, remarks = replacement(pod, catalog), [f"it loses {loss}"] * bool(loss)
    if not pod.controller:
        remarks.append("no controller will recreate it, and a drain needs --force")
    elif not new.is_known:
        remarks.append(f"a {pod.controller} is not known to replace its pod")
    elif new.job:
        remarks.append("its Job starts the work again")
    if pod.safeguards.has_empty_dir:
        remarks.append("its emptyDir is lost")
    return EvictedPod(pod.namespace, pod.name, pod.node, True, to, "; ".join(remarks))


def _left_waiting(waiting: Waiting, *, certain: bool) -> EvictedPod:
    pod, causes, victims = waiting
    message = "the search gave up before it found a node for it" if causes is None else _commonest(pod, causes)
    if victims:
        names = some([f"{each.namespace}/{each.name}" for each in victims], _MOST_CAUSES)
        message = f"its replacement would preempt others, such as {names} on {victims[0].node}; {message}"
    return EvictedPod(pod.namespace, pod.name, pod.node, False if certain else None, message=message)


def _commonest(pod: ClusterPod, causes: Counter[str]) -> str:
    commonest = (f"on {counted(count, 'node')} {cause}" for cause, count in causes.most_common(_MOST_CAUSES))
    return PodRequest(pod).with_names("; ".join(commonest)) or "no other node is left"


def _with_obstacle(item: EvictedPod, obstacle: Obstacle | None) -> EvictedPod:
    if not obstacle:
        return item
    fits = False if obstacle.certain or item.fits is False else None
    return replace(item, fits=fits, message="; ".join(filter(None, (obstacle.cause, item.message))))
