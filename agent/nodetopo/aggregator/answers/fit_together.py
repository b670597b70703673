"""The part of `fit`'s answer for `together=true`."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from nodetopo.api.fit_documents import PlacedWorkload, Together, WorkloadFit
from nodetopo.model.base.units import counted
from nodetopo.model.placement.judge import Judge
from nodetopo.model.placement.node_state import NodeState
from nodetopo.model.placement.snapshot import ClusterSnapshot
from nodetopo.model.planning.together import Placement, ReplicaGroup, place_together
from nodetopo.model.planning.workload_pods import WorkloadPods


class Judged(NamedTuple):
    """One workload, judged alone."""

    pods: WorkloadPods
    judge: Judge  # of its next pod
    rooms: Mapping[str, int]  # that pod's, by node
    document: WorkloadFit


def together_document(
    judged: Sequence[Judged], snapshot: ClusterSnapshot, states: Sequence[NodeState], check_time: Callable[[], None]
) -> Together:
    owned = [(index, group) for index, each in enumerate(judged) for group in _groups(each, snapshot, states)]
    owners = [index for index, _ in owned]
    placement = place_together(
        [group for _, group in owned], snapshot, [state.node.name for state in states], check_time
    )
    nodes = [Counter[str]() for _ in judged]
    for name, load in sorted(placement.loads.items()):
        for group, count in load.items():
            nodes[owners[group]][name] += count
    items = []
    for (*_, each), on in zip(judged, nodes, strict=True):
        placed = min(each.replicas.running, each.replicas.wanted) + on.total()
        items.append(PlacedWorkload(each.kind, each.namespace, each.name, each.role, each.replicas.wanted, placed, on))
    fits, message = _shortage(judged, owners, placement) if placement.short else _success(judged, snapshot, placement)
    return Together(fits, message, items)


def _groups(judged: Judged, snapshot: ClusterSnapshot, states: Sequence[NodeState]) -> Iterator[ReplicaGroup]:
    for request, wanted in judged.pods.groups(states):
        if request is judged.judge.request:
            yield ReplicaGroup(judged.judge, wanted, judged.rooms, judged.pods.closed_nodes)
        elif wanted:
            yield ReplicaGroup(Judge(request, snapshot), wanted)


def _success(judged: Sequence[Judged], snapshot: ClusterSnapshot, placement: Placement) -> tuple[bool | None, str]:
    if placement.fragile_node:
        cause = f"whether {placement.fragile_node} admits its share may depend on the order in which the pods arrive"
        return None, f"There is room for all replicas, but {cause}."
    for pods, judge, _, document in judged:
        if document.replicas.wanted and judge.request.claims(snapshot.catalog.dra).failure:
            cause = f"the failing device selector of {pods.workload.title} may forbid it"
            return None, f"There is room for all replicas, but {cause}."
    new = sum(load.total() for load in placement.loads.values())
    running = sum(min(each.document.replicas.running, each.document.replicas.wanted) for each in judged)
    if running and not new:
        return True, f"All run already: {counted(running, 'replica')}."
    beside = f", beside the {running:,} that run already" if running else ""
    return True, f"All fit at once: {counted(new, 'replica')} on {counted(len(placement.loads), 'node')}{beside}."


def _shortage(judged: Sequence[Judged], owners: Sequence[int], placement: Placement) -> tuple[bool | None, str]:
    short = Counter[int]()
    for group, count in placement.short.items():
        short[owners[group]] += count
    first = next(iter(short))
    lacking = f"{short[first]:,} of {counted(judged[first].document.replicas.wanted, 'replica')}"
    others = f", nor for all of {counted(len(short) - 1, 'other workload')}" * (len(short) > 1)
    cause = f"no place was found for {lacking} of {judged[first].pods.workload.title}{others}"
    unsure = [any(group.fits is None for group in each.document.groups) for each in judged]
    if any(unsure) and all(unsure[owners[group]] for group in placement.ruled_out):
        return None, f"Not known to fit at once: on the nodes whose answer is known, {cause}."
    return False, f"They do not all fit at once: {cause}."
