"""Which running pods a kubelet would reject if it were restarted with another topology policy or scope."""

from collections import Counter
from collections.abc import Iterator, Sequence

from nodetopo.model.admission import Verdict, readmit
from nodetopo.model.base.units import counted
from nodetopo.model.scheduling.node_state import NO_REPORT, NodeState
from nodetopo.model.scheduling.pinning import can_be_pinned
from nodetopo.model.scheduling.plans.documents import PolicyPlan, ReadmittedPod
from nodetopo.model.scheduling.plans.search import OutOfTimeError, Search
from nodetopo.model.topology.policies import TopologyPolicy, TopologyScope

_JUDGED_BY = 15  # seconds from the start
_UNSETTLED = Verdict(None, cause="it depends on the order in which the kubelet has met or will meet the pods")
_GAVE_UP = Verdict(None, cause="there was no time left for the node; ask about fewer")


def plan_policy(search: Search, policy: TopologyPolicy | None, scope: TopologyScope | None) -> PolicyPlan:
    """`search` has the nodes that would restart. None stands for what each has now."""
    search.deadline = _JUDGED_BY
    items = [item for _, state in sorted(search.states.items()) for item in _on_node(search, state, policy, scope)]
    unseen = {f"Could not see all pods: {state.unseen}." for state in search.states.values() if state.unseen}
    pods, counts = counted(len(items), "running pod"), Counter(item.fits for item in items)
    if counts[False]:
        fits, message = False, f"A restart with these settings would end {counts[False]:,} of {pods}."
    elif counts[None] or unseen:
        fits, message = None, f"Unknown: {counts[True]:,} of {pods} are certain to be admitted again."
    else:
        fits, message = True, f"A restart with these settings would end none of {pods}."
    return PolicyPlan(fits=fits, message=message, items=items, notes=tuple(sorted(unseen)))


def _on_node(
    search: Search, state: NodeState, policy: TopologyPolicy | None, scope: TopologyScope | None
) -> Iterator[ReadmittedPod]:
    pods = sorted(state.pods, key=lambda pod: (pod.created, pod.namespace, pod.name))
    try:
        search.tick()
        possible = [readmit(each, pods, policy, scope, state.node) for each in state.inventories()]
        if not all(verdict.admitted for each in possible for verdict in each.values()):
            # What a rejected pod frees may serve a later one, and pods of one second come in any order.
            ties_reversed = sorted(pods, key=lambda pod: pod.created, reverse=True)[::-1]
            possible += [readmit(each, ties_reversed, policy, scope, state.node) for each in state.inventories()]
        unknown = _UNSETTLED if state.inventory else Verdict(None, cause=NO_REPORT, figures=state.problem)
    except OutOfTimeError:
        possible, unknown = [], _GAVE_UP
    for pod in pods:
        judged = possible or can_be_pinned(pod.demand)
        verdict = _agreed([each[pod.uid] for each in possible], unknown) if judged else Verdict(True)
        said = "" if verdict.admitted else ": ".join(filter(None, (verdict.reason, verdict.message)))
        yield ReadmittedPod(pod.namespace, pod.name, state.node.name, verdict.admitted, said)


def _agreed(verdicts: Sequence[Verdict], otherwise: Verdict) -> Verdict:
    return verdicts[0] if len({each.admitted for each in verdicts}) == 1 else otherwise
