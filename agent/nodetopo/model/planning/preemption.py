"""Preempt: the scheduler picks victims by a node's totals, and this replaces them with pods that free a zone.

The order of preference is the scheduler's: the fewest broken disruption budgets, then the lowest priority, then the
fewest pods, then the youngest.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from nodetopo.model.placement.checks.resources import NodeResourcesFit
from nodetopo.model.placement.cluster_pod import ClusterPod
from nodetopo.model.placement.judge import Judge
from nodetopo.model.placement.node_state import NodeState
from nodetopo.model.placement.request import PodRequest
from nodetopo.model.placement.scoring import UnknownVerdictPolicy
from nodetopo.model.placement.snapshot import ClusterSnapshot
from nodetopo.model.placement.verdict import NodeVerdict
from nodetopo.model.planning.budgets import Budgets
from nodetopo.model.planning.victims import Effort, Victims, VictimSearch


class Proposal(NamedTuple):
    """The scheduler's victims on one node, and what else bears on the choice there."""

    state: NodeState
    victims: Collection[str]  # UIDs
    nominated: Sequence[ClusterPod]  # the pods to leave room for
    unbound: Collection[str]  # the UIDs of pods that are only reserved, which the scheduler may not find on the node


class _Node:
    """One node's what-ifs. The nominated pods arrive after the victims have gone."""

    def __init__(self, request: PodRequest, proposal: Proposal) -> None:
        self.name, self._nominated = proposal.state.node.name, [PodRequest(pod) for pod in proposal.nominated]
        self._snapshot = ClusterSnapshot({self.name: proposal.state})
        self.judge = Judge(request, self._snapshot, after_scheduler=True)

    def without(self, victims: Sequence[ClusterPod]) -> ClusterSnapshot:
        snapshot = self._snapshot.without_pod(*victims)
        for request in self._nominated:
            snapshot = snapshot.with_pod(request, self.name)
        return snapshot

    def verdict(self, victims: Sequence[ClusterPod]) -> NodeVerdict:
        return self.judge.verdict(self.without(victims)[self.name])

    def is_short_in_total(self, victims: Sequence[ClusterPod]) -> bool:
        totals = self.judge.check(NodeResourcesFit)
        return bool(totals and totals.verdict(self.without(victims)[self.name]))


def choose_victims(
    request: PodRequest, proposal: Proposal, budgets: Budgets, unknown_policy: UnknownVerdictPolicy, effort: Effort
) -> Victims | None:
    """The pods to evict; None if nothing that may go makes room, and empty if the pod fits as the node is."""
    node = _Node(request, proposal)
    lower = [
        each
        for each in proposal.state.pods
        if each.priority < request.pod.priority
        and not each.static  # deleting its mirror would free nothing
        and (each.uid in proposal.victims or each.uid not in proposal.unbound)
    ]
    proposed = tuple(each for each in lower if each.uid in proposal.victims)
    needed = _needed_for_other_rules(request, node, proposed)
    going = tuple(each for each in lower if each.terminating or each in needed)
    snapshot = node.without(going)
    candidates = sorted((each for each in lower if each not in going), key=lambda each: (each.priority, -each.created))

    def frees_room(victims: Sequence[ClusterPod]) -> bool:
        return bool(node.verdict((*going, *victims)).admitted)

    least = [each.priority for each in needed]  # pods up to this priority go anyway
    ceilings = sorted({max([each.priority, *least]) for each in candidates}) or [0]
    for most in range(budgets.violations(going), budgets.violations((*going, *candidates)) + 1):

        def allowed(victims: Victims, most: int = most) -> bool:
            return budgets.violations(going + victims) <= most

        for ceiling in ceilings:
            if effort.spend(len(candidates)):
                among = [each for each in candidates if each.priority <= ceiling]
                for victims in filter(
                    frees_room, VictimSearch(node.judge, snapshot, node.name, among, effort, allowed)
                ):
                    return going + victims
    if frees_room(candidates):
        # The search has run out of effort. So spare one pod after another, as the scheduler does.
        for each in sorted(candidates, key=lambda each: (not budgets.violations([each]), -each.priority, each.created)):
            if frees_room(rest := [other for other in candidates if other is not each]):
                candidates = rest
        return (*going, *candidates)
    return proposed if unknown_policy.passes(node.verdict(proposed)) else None


def _needed_for_other_rules(request: PodRequest, node: _Node, proposed: Victims) -> Victims:
    """The scheduler's victims that must stay victims, as a host port, an affinity or a spread may be why they are."""
    rules, spec = request.pod.rules, request.pod.rules.spec
    if not spec or rules.host_ports or rules.anti_affinity or spec.affinity.pod_affinity.required or spec.hard_spread:
        return proposed
    return tuple(
        victim
        for victim in proposed
        if victim.rules.anti_affinity or not node.is_short_in_total([each for each in proposed if each is not victim])
    )
