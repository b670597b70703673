"""The scheduler picks victims by a node's totals, and this replaces them with pods that free a zone."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from nodetopo.model.placement.checks import CHECKS, ZONE_CHECKS
from nodetopo.model.placement.cluster_pod import ClusterPod
from nodetopo.model.placement.judge import Judge
from nodetopo.model.placement.node_state import NodeState
from nodetopo.model.placement.request import PodRequest
from nodetopo.model.placement.scoring import UnknownVerdictPolicy
from nodetopo.model.placement.snapshot import ClusterSnapshot
from nodetopo.model.placement.verdict import NodeVerdict
from nodetopo.model.planning.victim_rules import VictimRules
from nodetopo.model.planning.victims import Effort, Victims


class Proposal(NamedTuple):
    """The scheduler's victims on one node, and what else bears on the choice there."""

    state: NodeState
    victims: Collection[str]  # UIDs
    nominated: Sequence[ClusterPod]  # the pods to leave room for
    unbound: Collection[str]  # the UIDs of pods that are only reserved, which the scheduler may not find on the node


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
            (each for each in self.judge.checks if type(each) not in ZONE_CHECKS),
        )
        return bool(self.judge.at(after).verdict(after[self.name], checks).admitted)


class Preemption:
    """The search for one pod's victims. One thread must own it."""

    def __init__(
        self, request: PodRequest, snapshot: ClusterSnapshot, rules: VictimRules, unknown_policy: UnknownVerdictPolicy
    ) -> None:
        """`snapshot` has the states of the proposals."""
        self._pod, self._rules, self._unknown_policy = request.pod, rules, unknown_policy
        self._snapshot = snapshot = snapshot.with_objects(snapshot.catalog, {})
        self._every_check = Judge(request, snapshot, after_scheduler=True, repeat=CHECKS)
        self._kubelets_checks = Judge(request, snapshot, after_scheduler=True)

    def victims(self, proposal: Proposal, effort: Effort, *, recent: bool = True) -> Victims | None:
        """The pods to evict; None if nothing that may go makes room, and empty if the pod fits as the node is.

        Where our checks cannot tell why the scheduler named a victim, only a `recent` proposal is believed.
        """
        node = _Node(self._every_check, self._snapshot, proposal)
        bound = (
            each for each in proposal.state.pods if each.uid in proposal.victims or each.uid not in proposal.unbound
        )
        lower = self._rules.candidates(bound, self._pod.priority)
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
        found = self._rules.cheapest(
            node.judge,
            node.without(going),
            node.name,
            [each for each in lower if each not in going],
            effort,
            going,
            lambda victims: bool(node.verdict((*going, *victims)).admitted),
        )
        if found is not None:
            return going + found
        return proposed if recent and self._unknown_policy.passes(node.verdict(proposed)) else None
