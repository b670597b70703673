"""Which pods a preemption may end, and which of several sets of victims is the cheapest.

The order is the scheduler's: the fewest broken disruption budgets, then the lowest priority, then the fewest pods, then
those that started last. A victim without which its pod group cannot run counts for all of the group.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from nodetopo.model.objects.pod_groups import GroupName
from nodetopo.model.placement.cluster_pod import ClusterPod
from nodetopo.model.placement.judge import Judge
from nodetopo.model.placement.snapshot import ClusterSnapshot
from nodetopo.model.planning.budgets import Budgets
from nodetopo.model.planning.victims import Effort, Victims, VictimSearch

Cost = tuple[float, ...]


class RunningGroup(NamedTuple):
    minimum: int
    members: Sequence[ClusterPod]  # those that have a node, and are not ending


@dataclass(frozen=True)
class VictimRules:
    budgets: Budgets
    groups: Mapping[GroupName, RunningGroup] = field(default_factory=dict)
    # Set where the extender evicts: it says whether the caps allow the victims, and no budget may be broken.
    within_caps: Callable[[Victims], bool] | None = None
    earlier: Victims = ()  # chosen already, for other members of the preemptor's group

    def candidates(self, pods: Iterable[ClusterPod], priority: int) -> list[ClusterPod]:
        """The pods that one of that priority may preempt, the cheapest first. Deleting a mirror pod frees nothing."""
        lower = (
            pod
            for pod in pods
            if pod.priority < priority
            and not pod.static
            and not (pod.member_of and any(each.priority >= priority for each in self._lost((pod,))))
        )
        return sorted(lower, key=lambda pod: (pod.priority, -pod.started))

    def allow(self, victims: Victims) -> bool:
        every = self.earlier + victims
        return not self.within_caps or (self.budgets.allow(every) and self.within_caps(every))

    def lost(self, victims: Victims) -> list[ClusterPod]:
        """The victims, and the other members of the groups that they leave below their minimum."""
        known = {pod.uid for pod in self._lost(self.earlier)}
        return [pod for pod in self._lost(self.earlier + victims) if pod.uid not in known]

    def cost(self, victims: Victims) -> Cost:
        if not (lost := self.lost(victims)):
            return 0, -math.inf, 0, len(victims), 0
        priorities = [each.priority for each in lost]
        first_start = min(each.started for each in lost if each.priority == max(priorities))
        return self.budgets.violations(victims), max(priorities), len(lost), sum(priorities), -first_start

    def cheapest(
        self,
        judge: Judge,
        snapshot: ClusterSnapshot,
        node: str,
        candidates: Sequence[ClusterPod],
        effort: Effort,
        going: Victims = (),
        frees_room: Callable[[Victims], bool] | None = None,
    ) -> Victims | None:
        """The `candidates` that must go, besides the pods `going`, which the snapshot lacks already.

        `frees_room` is for a caller to whom the judge's verdict on the snapshot is not the last word.
        """

        def is_admitted(victims: Victims) -> bool:
            after = snapshot.without_pod(*victims)
            return bool(judge.at(after).verdict(after[node]).admitted)

        budgets, least = self.budgets, [each.priority for each in going if not each.terminating]
        ceilings = sorted({max([each.priority, *least]) for each in candidates}) or [0]
        fewest, most = budgets.violations(going), budgets.violations((*going, *candidates))
        for broken in [most] if self.within_caps else range(fewest, most + 1):

            def allowed(victims: Victims, broken: int = broken) -> bool:
                return self.allow(going + victims) and budgets.violations(going + victims) <= broken

            for ceiling in ceilings:
                if effort.spend(len(candidates)):
                    among = [each for each in candidates if each.priority <= ceiling]
                    found = VictimSearch(judge, snapshot, node, among, effort, allowed)
                    if (best := self._least_lost(filter(frees_room, found) if frees_room else found)) is not None:
                        return best
        victims = self._by_sparing(candidates, frees_room or is_admitted)
        return victims if victims is not None and self.allow(going + victims) else None

    def _least_lost(self, smallest_first: Iterable[Victims]) -> Victims | None:
        best, fewest = None, math.inf
        for victims in smallest_first:
            if (lost := len(self.lost(victims))) < fewest:
                best, fewest = victims, lost
            if fewest <= len(victims):
                break
        return best

    def _by_sparing(self, candidates: Sequence[ClusterPod], frees_room: Callable[[Victims], bool]) -> Victims | None:
        """For a search that has run out of effort. It spares one pod after another, as the scheduler does."""
        victims = tuple(candidates)
        if not frees_room(victims):
            return None
        for pod in sorted(victims, key=lambda each: self.cost((each,)), reverse=True):
            if frees_room(rest := tuple(each for each in victims if each is not pod)):
                victims = rest
        return victims

    def _lost(self, victims: Victims) -> Iterable[ClusterPod]:
        lost = {pod.uid: pod for pod in victims}
        hit = Counter(pod.member_of.group for pod in victims if pod.member_of and not pod.terminating)
        for name, count in hit.items():
            group = self.groups.get(name)
            if group and len(group.members) - count < group.minimum <= len(group.members):
                lost.update({pod.uid: pod for pod in group.members})
        return lost.values()
