"""Preempt: the scheduler picks victims by a node's totals, and this replaces them with pods that free a zone.

The order of preference is the scheduler's: the fewest broken disruption budgets, then the lowest priority, then the
fewest pods, then the youngest.
"""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from nodetopo.model.scheduling.budgets import Budgets
from nodetopo.model.scheduling.cluster_pod import ClusterPod
from nodetopo.model.scheduling.node_checks import shortage
from nodetopo.model.scheduling.node_state import NodeState
from nodetopo.model.scheduling.scoring import Leniency
from nodetopo.model.scheduling.victims import Effort, Victims, VictimSearch


class Proposal(NamedTuple):
    """The scheduler's victims on one node, and what else bears on the choice there."""

    state: NodeState
    victims: Collection[str]  # UIDs
    nominated: Sequence[ClusterPod]  # the pods to leave room for
    unbound: Collection[str]  # the UIDs of pods that are only reserved, which the scheduler may not find on the node


def choose_victims(
    pod: ClusterPod, proposal: Proposal, budgets: Budgets, leniency: Leniency, effort: Effort
) -> Victims | None:
    """The pods to evict; None if nothing that may go makes room, and empty if the pod fits as the node is."""
    lower = [
        each
        for each in proposal.state.pods
        if each.priority < pod.priority
        and not each.static  # deleting its mirror would free nothing
        and (each.uid in proposal.victims or each.uid not in proposal.unbound)
    ]
    proposed = tuple(each for each in lower if each.uid in proposal.victims)
    needed = _needed_for_other_rules(pod, proposal, proposed)
    going = tuple(each for each in lower if each.terminating or each in needed)
    state = _without(proposal.state, going, proposal.nominated)
    candidates = sorted((each for each in lower if each not in going), key=lambda each: (each.priority, -each.created))

    def frees_room(victims: Sequence[ClusterPod]) -> bool:
        return bool(_without(proposal.state, (*going, *victims), proposal.nominated).judge(pod.demand).admitted)

    least = [each.priority for each in needed]  # pods up to this priority go anyway
    ceilings = sorted({max([each.priority, *least]) for each in candidates}) or [0]
    for most in range(budgets.violations(going), budgets.violations((*going, *candidates)) + 1):

        def allowed(victims: Victims, most: int = most) -> bool:
            return budgets.violations(going + victims) <= most

        for ceiling in ceilings:
            if effort.spend(len(candidates)):
                among = [each for each in candidates if each.priority <= ceiling]
                for victims in filter(frees_room, VictimSearch(state, pod.demand, among, effort, allowed)):
                    return going + victims
    if frees_room(candidates):
        # The search has run out of effort. So spare one pod after another, as the scheduler does.
        for each in sorted(candidates, key=lambda each: (not budgets.violations([each]), -each.priority, each.created)):
            if frees_room(rest := [other for other in candidates if other is not each]):
                candidates = rest
        return (*going, *candidates)
    verdict = _without(proposal.state, proposed, proposal.nominated).judge(pod.demand)
    return proposed if leniency.passes(verdict) else None


def _needed_for_other_rules(pod: ClusterPod, proposal: Proposal, proposed: Victims) -> Victims:
    """The scheduler's victims that must stay victims, as a host port, an affinity or a spread may be why they are."""
    if not pod.spec or pod.spec.depends_on_other_pods:
        return proposed

    def is_needed_for_totals(victim: ClusterPod) -> bool:
        state = _without(proposal.state, [each for each in proposed if each is not victim], proposal.nominated)
        return bool(shortage(state.node.allocatable, state.requested, len(state.pods), pod.demand.requested))

    return tuple(
        each
        for each in proposed
        if not each.spec or each.spec.affinity.pod_anti_affinity.required or not is_needed_for_totals(each)
    )


def _without(state: NodeState, victims: Iterable[ClusterPod], nominated: Iterable[ClusterPod]) -> NodeState:
    state = state.without({each.uid for each in victims})
    for each in nominated:
        state = state.with_pod(each)
    return state
