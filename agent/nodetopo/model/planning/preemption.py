"""Preempt: the scheduler picks victims by a node's totals, and this replaces them with pods that free a zone.

The order of preference is the scheduler's: the fewest broken disruption budgets, then the lowest priority, then the
fewest pods, then those that started last.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from nodetopo.model.placement.checks import CHECKS
from nodetopo.model.placement.checks.kubelet import KubeletAdmission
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


def preference(victims: Victims, budgets: Budgets) -> tuple[float, ...]:
    """Of several nodes' victims, the least are preferred."""
    highest = max(each.priority for each in victims)
    first_start = min(each.started for each in victims if each.priority == highest)
    return budgets.violations(victims), highest, len(victims), -first_start


class _Node:
    """One node's what-ifs. The nominated pods arrive after the victims have gone."""

    def __init__(self, judge: Judge, snapshot: ClusterSnapshot, proposal: Proposal) -> None:
        self.judge, self._snapshot = judge, snapshot
        self.name, self._nominated = proposal.state.node.name, [PodRequest(pod) for pod in proposal.nominated]

    def without(self, victims: Sequence[ClusterPod]) -> ClusterSnapshot:
        snapshot = self._snapshot.without_pod(*victims)
        for request in self._nominated:
            snapshot = snapshot.with_pod(request, self.name)
        return snapshot

    def verdict(self, victims: Sequence[ClusterPod]) -> NodeVerdict:
        after = self.without(victims)
        return self.judge.at(after).verdict(after[self.name])

    def satisfies_scheduler(self, victims: Sequence[ClusterPod]) -> bool:
        after, checks = (
            self.without(victims),
            (each for each in self.judge.checks if type(each) is not KubeletAdmission),
        )
        return bool(self.judge.at(after).verdict(after[self.name], checks).admitted)


class Preemption:
    """The search for one pod's victims. One thread must own it."""

    def __init__(
        self, request: PodRequest, snapshot: ClusterSnapshot, budgets: Budgets, unknown_policy: UnknownVerdictPolicy
    ) -> None:
        """`snapshot` has the states of the proposals."""
        self._pod, self._budgets, self._unknown_policy = request.pod, budgets, unknown_policy
        self._snapshot = snapshot = snapshot.with_objects(snapshot.catalog, {})
        self._every_check = Judge(request, snapshot, after_scheduler=True, repeat=CHECKS)
        self._kubelets_checks = Judge(request, snapshot, after_scheduler=True)

    def victims(self, proposal: Proposal, effort: Effort, *, recent: bool = True) -> Victims | None:
        """The pods to evict; None if nothing that may go makes room, and empty if the pod fits as the node is.

        Where our checks cannot tell why the scheduler named a victim, only a `recent` proposal is believed.
        """
        node = _Node(self._every_check, self._snapshot, proposal)
        lower = [
            each
            for each in proposal.state.pods
            if each.priority < self._pod.priority
            and not each.static  # deleting its mirror would free nothing
            and (each.uid in proposal.victims or each.uid not in proposal.unbound)
        ]
        proposed = tuple(each for each in lower if each.uid in proposal.victims)
        if not recent and (not node.satisfies_scheduler(lower) or node.verdict(()).admitted):
            return None
        if recent and not node.satisfies_scheduler(proposed):
            node, needed = _Node(self._kubelets_checks, self._snapshot, proposal), proposed
        else:  # a victim that none of our checks explains is one for some other plugin of the scheduler's
            needed = tuple(
                one for one in proposed if node.satisfies_scheduler([each for each in proposed if each is not one])
            )
        if needed and not recent:
            return None
        going = tuple(each for each in lower if each.terminating or each in needed)
        candidates = sorted(
            (each for each in lower if each not in going), key=lambda each: (each.priority, -each.started)
        )
        found = self._fewest(node, going, candidates, [each.priority for each in needed], effort)
        if found is not None:
            return going + found
        return proposed if recent and self._unknown_policy.passes(node.verdict(proposed)) else None

    def _fewest(
        self, node: _Node, going: Victims, candidates: list[ClusterPod], least: list[int], effort: Effort
    ) -> Victims | None:
        """The candidates that must go too. Pods up to the priorities in `least` go anyway."""
        budgets, snapshot = self._budgets, node.without(going)

        def frees_room(victims: Sequence[ClusterPod]) -> bool:
            return bool(node.verdict((*going, *victims)).admitted)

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
                        return victims
        if not frees_room(candidates):
            return None
        # The search has run out of effort. So spare one pod after another, as the scheduler does.
        for each in sorted(candidates, key=lambda each: (not budgets.violations([each]), -each.priority, each.started)):
            if frees_room(rest := [other for other in candidates if other is not each]):
                candidates = rest
        return tuple(candidates)
