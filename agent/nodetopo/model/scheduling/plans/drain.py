"""Whether the pods of some nodes fit on the others, all together."""

import contextlib
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from nodetopo.model.base.quantity import total
from nodetopo.model.base.units import counted
from nodetopo.model.scheduling.budgets import Budgets
from nodetopo.model.scheduling.cluster_pod import ClusterPod
from nodetopo.model.scheduling.node_state import NodeState
from nodetopo.model.scheduling.plans.documents import DrainPlan, EvictedPod
from nodetopo.model.scheduling.plans.movers import Relocation, is_evicted, size
from nodetopo.model.scheduling.plans.neighbours import unjudged
from nodetopo.model.scheduling.plans.search import (
    Changes,
    OutOfTimeError,
    Search,
    closed_to,
    doubt_notes,
    kind_of,
    lacks_in_all,
)

# Seconds from the start, by which the pods are placed and then the causes found.
_PLACED_BY, _EXPLAINED_BY = 1.2, 1.6
_MOST_CAUSES = 3
_ELSEWHERE = (
    "The pods fit in this order and on these nodes. The scheduler may choose others, and leave no room for the last."
)


class _Packing(NamedTuple):
    placed: tuple[Relocation, ...]
    waiting: tuple[ClusterPod, ...]
    changes: Changes

    def plus(self, pod: ClusterPod, state: NodeState) -> "_Packing":
        name = state.node.name
        waiting = tuple(each for each in self.waiting if each is not pod)
        return _Packing((*self.placed, Relocation(pod, name)), waiting, {**self.changes, name: state.with_pod(pod)})


def plan_drain(search: Search, drained: Sequence[NodeState], budgets: Budgets) -> DrainPlan:
    """`search` has the nodes that stay."""
    pods = sorted((pod for state in drained for pod in state.pods if is_evicted(pod)), key=lambda pod: pod.name)
    pods.sort(key=lambda pod: (pod.priority, size(pod)), reverse=True)
    search.deadline = _PLACED_BY
    packing, settled = _pack(search, tuple(pods))
    search.deadline = _EXPLAINED_BY
    certain = settled and not search.doubts
    causes: dict[Hashable, str] = {}
    items = [_placed(pod, to, budgets) for pod, to in packing.placed]
    for pod in packing.waiting:
        if (kind := _replicas_key(pod)) not in causes:
            causes[kind] = _why_not(search, pod, packing.changes)
        items.append(EvictedPod(pod.namespace, pod.name, pod.node, False if certain else None, message=causes[kind]))
    unseen = next((f"Could not see all pods: {state.unseen}." for state in drained if state.unseen), "")
    verdicts = {item.fits for item in items}
    fits = False if False in verdicts else None if None in verdicts or unseen else True
    notes = [_ELSEWHERE] if packing.placed and not packing.waiting else []
    if packing.waiting:
        notes += doubt_notes(search) + ("The search gave up before it had tried every way.",) * (not settled)
    return DrainPlan(fits=fits, message=_headline(fits, items), items=items, notes=(*notes, *filter(None, [unseen])))


def _pack(search: Search, pods: tuple[ClusterPod, ...]) -> tuple[_Packing, bool]:
    """The best packing found, and whether it is certain that none places all where it does not."""
    packing, settled = _Packing((), pods, {}), False
    with contextlib.suppress(OutOfTimeError):
        for pod in pods:
            if state := next(search.destinations(pod, packing.changes), None):
                packing = packing.plus(pod, state)
        hopeless = tuple(pod for pod in packing.waiting if _is_stuck(search, pod, {}))
        rest = tuple(pod for pod in pods if not any(pod is each for each in hopeless))
        too_many = lacks_in_all(search.states.values(), total(pod.demand.requested for pod in rest))
        settled = bool(hopeless) or too_many
        if len(packing.placed) < len(rest) and not too_many and (whole := _place_all(search, rest)):
            packing = whole._replace(waiting=hopeless)
        settled = True
    return packing, settled


def _is_stuck(search: Search, pod: ClusterPod, changes: Changes) -> bool:
    """No node takes a lone container later that does not now. Of several, the first may be pushed to a luckier zone."""
    return len(pod.demand.containers) == 1 and next(search.destinations(pod, changes), None) is None


def _place_all(search: Search, pods: tuple[ClusterPod, ...]) -> _Packing | None:
    """Depth first, over every choice of nodes and every order of arrival at each."""
    seen: set[Hashable] = set()
    paths = [iter([_Packing((), pods, {})])]
    while paths:
        search.tick()
        if (packing := next(paths[-1], None)) is None:
            paths.pop()
        elif not packing.waiting:
            return packing
        elif (key := _arrivals(packing)) not in seen:
            seen.add(key)
            paths.append(_one_more(search, packing))
    return None


def _one_more(search: Search, packing: _Packing) -> Iterator[_Packing]:
    pods = {_replicas_key(pod): pod for pod in reversed(packing.waiting)}.values()
    if not any(_is_stuck(search, pod, packing.changes) for pod in pods):
        for pod in sorted(pods, key=size, reverse=True):
            for state in search.destinations(pod, packing.changes):
                yield packing.plus(pod, state)


def _arrivals(packing: _Packing) -> Hashable:
    """Equal for packings in which the same kinds of pod came to the same nodes, in the same order at each."""
    return tuple((to, _replicas_key(pod)) for pod, to in sorted(packing.placed, key=lambda each: each.to))


def _replicas_key(pod: ClusterPod) -> Hashable:
    return kind_of(pod), pod.namespace, pod.encoded_labels


def _placed(pod: ClusterPod, to: str, budgets: Budgets) -> EvictedPod:
    remarks = []
    if what := unjudged(pod):
        remarks.append(f"there is room, but plans do not check {what}")
    if not pod.controller:
        remarks.append("no controller will recreate it, and a drain needs --force")
    remarks += (f"the budget {each.name} allows no eviction now" for each in budgets.covering(pod) if not each.allowed)
    return EvictedPod(pod.namespace, pod.name, pod.node, None if what else True, to, "; ".join(remarks))


def _why_not(search: Search, pod: ClusterPod, changes: Changes) -> str:
    """The commonest causes once the other pods are placed, on the nodes that are open to the pod if there are any."""
    try:
        search.tick()
        states = [changes.get(name, state) for name, state in search.states.items()]
        states = [state for state in states if not closed_to(pod, state)] or states
        verdicts = [search.judge_replacement(state, pod) for state in states]
    except OutOfTimeError:
        return "no node was found for it"
    if any(verdict.admitted for verdict in verdicts):
        return "the search gave up before it was placed"
    causes = Counter(verdict.cause for verdict in verdicts).most_common(_MOST_CAUSES)
    return "; ".join(f"on {counted(count, 'node')} {cause}" for cause, count in causes) or "no other node is left"


def _headline(fits: bool | None, items: list[EvictedPod]) -> str:
    pods, counts = counted(len(items), "pod"), Counter(item.fits for item in items)
    if fits:
        return f"There is room on the other nodes for {pods}, which is all." if items else "No pod would be evicted."
    if fits is None:
        return f"Unknown: {counts[True]:,} of {pods} are certain to fit on the other nodes."
    return f"{counts[False]:,} of {pods} would be left waiting."
