"""Which running pods a kubelet would reject if it were restarted with another topology policy or scope."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from nodetopo.model.admission import Verdict, readmit
from nodetopo.model.placement.cluster_pod import ClusterPod
from nodetopo.model.placement.node_state import NO_REPORT, NodeState
from nodetopo.model.placement.pinning import can_be_pinned
from nodetopo.model.planning.search import OutOfTimeError, Search
from nodetopo.model.topology.policies import TopologyPolicy, TopologyScope

_JUDGED_BY = 15  # seconds from the start
_UNSETTLED = Verdict(None, cause="it depends on the order in which the kubelet has met or will meet the pods")
_STARTING = Verdict(None, cause="the agent's report lacks a pod that is starting; ask again in a moment")
_GAVE_UP = Verdict(None, cause="there was no time left for the node; ask about fewer")


class Readmission(NamedTuple):
    pod: ClusterPod
    verdict: Verdict


def plan_policy(
    search: Search, restarted: Iterable[str], policy: TopologyPolicy | None, scope: TopologyScope | None
) -> list[Readmission]:
    """Each pod of the nodes that would restart. None stands for the setting that a node has now."""
    search.deadline = _JUDGED_BY
    return [item for name in sorted(restarted) for item in _on_node(search, search.snapshot[name], policy, scope)]


def _on_node(
    search: Search, state: NodeState, policy: TopologyPolicy | None, scope: TopologyScope | None
) -> Iterator[Readmission]:
    pods = sorted(state.pods, key=lambda pod: (pod.created, pod.namespace, pod.name))
    try:
        search.tick()
        # The kubelet keeps a new pod's init containers' memory for a while, which only its own report shows.
        inventories = () if state.has_arrivals else state.inventories()
        possible = [readmit(each, pods, policy, scope, state.node) for each in inventories]
        if not all(verdict.admitted for each in possible for verdict in each.values()):
            # What a rejected pod frees may serve a later one, and pods of one second come in any order.
            ties_reversed = sorted(pods, key=lambda pod: pod.created, reverse=True)[::-1]
            possible += [readmit(each, ties_reversed, policy, scope, state.node) for each in inventories]
        unknown = _UNSETTLED if state.inventory else Verdict(None, cause=NO_REPORT, figures=state.problem)
        unknown = _STARTING if state.has_arrivals else unknown
    except OutOfTimeError:
        possible, unknown = [], _GAVE_UP
    for pod in pods:
        judged = possible or can_be_pinned(pod.demand)
        verdict = _agreed([each[pod.uid] for each in possible], unknown) if judged else Verdict(True)
        yield Readmission(pod, verdict)


def _agreed(verdicts: Sequence[Verdict], otherwise: Verdict) -> Verdict:
    return verdicts[0] if len({each.admitted for each in verdicts}) == 1 else otherwise
