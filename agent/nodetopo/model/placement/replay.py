"""From a report and the pods that came and went since, to every inventory that the kubelet may have by now."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from typing import NamedTuple

from nodetopo.model.admission import Possibilities
from nodetopo.model.base.quantity import CPU, Amounts, total
from nodetopo.model.objects.pods import Pod
from nodetopo.model.placement.cluster_pod import ClusterPod
from nodetopo.model.placement.history import History, NodeReport
from nodetopo.model.placement.pinning import asks_of, is_pinned_on
from nodetopo.model.topology.inventory import Holding, Inventory
from nodetopo.model.topology.placement import counted_blocks

_MOST_STEPS = 200  # enough for five pods that start at once
_TOO_BUSY = "too many pods have started or ended since the agent's report"
_UNOWNED = "the agent cannot tell yet which pod has some of the holdings"
_CONTRADICTION = "a pod runs for which the agent's report has no room"


class Step(NamedTuple):
    """A pod's arrival at the kubelet or its departure, at some time between two ticks."""

    pod: Pod
    arrives: bool
    earliest: float
    latest: float
    certain: bool = True  # else it may never happen
    shown: bool = False  # the report has holdings of the arriving pod: either all, or the first few


def steps_since(report: NodeReport, pods: Iterable[ClusterPod], history: History) -> Iterator[Step]:
    """What has happened or is about to, but is not in the report. `pods` are the node's, finished ones too."""
    holders = report.holders()
    for lifetime in history.lifetimes.values():
        if lifetime.ended is not None:
            pod = lifetime.pod
            arrives = not (lifetime.reported or report.accounts_for(pod)) and is_pinned_on(report.inventory, pod.demand)
            if arrives:  # unless it was deleted before the kubelet heard of it, or was gone before the report
                met = lifetime.ended if lifetime.acknowledged is None else lifetime.acknowledged
                yield Step(pod, True, lifetime.bound, met, certain=False, shown=pod.kubelet_uid in holders)
            if arrives or pod.kubelet_uid in holders:
                yield Step(pod, False, -math.inf, lifetime.ended)
    for pod in pods:
        holds = pod.kubelet_uid in holders
        if pod.finished:
            if holds and pod.uid not in history.lifetimes:
                yield Step(pod, False, -math.inf, 0)
            continue
        ending = pod.terminating or pod.exited or pod.uid in report.ending
        if not report.accounts_for(pod) and is_pinned_on(report.inventory, pod.demand):
            lifetime = history.lifetime(pod)
            ending |= lifetime.reported  # the kubelet no longer lists it, and has yet to tell the API server why
            ending |= lifetime.overtaken and not pod.acknowledged
            if not (holds and lifetime.reported):
                latest = math.inf if lifetime.acknowledged is None else lifetime.acknowledged
                yield Step(pod, True, lifetime.bound, latest, shown=holds)
                holds = True
        if holds and ending:
            yield Step(pod, False, -math.inf, math.inf, certain=False)


def unwatched_pod_requests(inventory: Inventory, known: Iterable[Pod]) -> list[Amounts]:
    """The least that each pod requests which the kubelet runs and the watch has not shown: a static or a new one."""
    uids = {pod.kubelet_uid for pod in known}
    by_pod: dict[tuple[str, str], list[Holding]] = {}
    for holding in inventory.holdings:
        if holding.uid not in uids:
            by_pod.setdefault((holding.namespace, holding.pod), []).append(holding)
    return [_held(holdings) for holdings in by_pod.values()]


def _held(holdings: list[Holding]) -> Amounts:
    cpus = {cpu for holding in holdings for cpu in holding.cpus}
    devices = {(name, each) for holding in holdings for name, ids in holding.devices.items() for each in ids}
    memory = ({block.resource: block.size} for block in counted_blocks(holdings))
    return total([{CPU: 1000 * len(cpus)}, *memory, *({name: 1} for name, _ in devices)])


def replay(reported: Possibilities, steps: Sequence[Step]) -> Possibilities:
    """The outcomes of the steps in every order that their times allow."""
    arrivals = [step for step in steps if step.arrives]
    if arrivals and _has_unowned_holdings(reported, arrivals):
        return Possibilities.unknown(_UNOWNED)
    coming = {step.pod.uid for step in arrivals}
    first = min((step.earliest for step in arrivals), default=math.inf)
    start, unordered = reported, []
    for step in steps:
        if step.shown:  # where it stays, its arrival changes nothing
            start |= start.release(step.pod.kubelet_uid)
        if not arrivals or (step.pod.uid not in coming and step.latest < first):
            start = _taken(start, step) or start
        else:
            unordered.append(step)
    return _in_every_order(start, unordered)


def _has_unowned_holdings(reported: Possibilities, arrivals: Iterable[Step]) -> bool:
    """Whether holdings without a UID may be those of an arriving pod, or of another of its name."""
    unowned = {(one.namespace, one.pod) for each in reported.inventories for one in each.holdings if not one.uid}
    return any((step.pod.namespace, step.pod.name) in unowned for step in arrivals)


def _in_every_order(start: Possibilities, steps: Sequence[Step]) -> Possibilities:
    """Orders that have taken the same steps so far are merged, so the work grows with their subsets."""
    if not steps:
        return start
    waits_for = [{index for index, other in enumerate(steps) if _precedes(other, step)} for step in steps]
    reached, budget = {frozenset[int](): start}, _MOST_STEPS
    for _ in steps:
        following: dict[frozenset[int], Possibilities] = {}
        for done, possible in reached.items():
            for index, step in enumerate(steps):
                if index in done or not waits_for[index] <= done:
                    continue
                if (budget := budget - 1) < 0:
                    return Possibilities.unknown(_TOO_BUSY)
                if after := _taken(possible, step):
                    key = done | {index}
                    following[key] = following[key] | after if key in following else after
        reached = following
    return reduce(Possibilities.__or__, reached.values()) if reached else Possibilities.unknown(_CONTRADICTION)


def _precedes(one: Step, other: Step) -> bool:
    if one.pod.uid == other.pod.uid:
        return one.arrives and not other.arrives
    return one.latest < other.earliest


def _taken(before: Possibilities, step: Step) -> Possibilities | None:
    """What may be after the step. None if it cannot have come at this point: the pod runs, but would not fit."""
    if not step.arrives:
        after = before.release(step.pod.kubelet_uid)
    elif step.certain and step.pod.acknowledged:
        if (
            not (step.shown or before.has_admitted(step.pod))
            and before.judge(asks_of(step.pod.demand)).admitted is False
        ):
            return None
        after = before.admit(step.pod, running=True, remember=True)
    else:
        after = before.admit(step.pod, remember=True)
    return after if step.certain else before | after
