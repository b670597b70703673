"""What keeps `kubectl drain` from ending, or makes it destroy work, however much room the other nodes have."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from nodetopo.model.base.units import some
from nodetopo.model.catalog.catalog import Catalog
from nodetopo.model.objects.disruption_budgets import DisruptionBudget
from nodetopo.model.objects.pods import PENDING
from nodetopo.model.placement.cluster_pod import ClusterPod
from nodetopo.model.placement.snapshot import ClusterSnapshot
from nodetopo.model.planning.budgets import Budgets
from nodetopo.model.planning.protection import ends_job, replacement
from nodetopo.model.planning.steering import tolerates_cordon


class Obstacle(NamedTuple):
    certain: bool
    cause: str  # a clause


def obstacles(pods: Sequence[ClusterPod], snapshot: ClusterSnapshot, budgets: Budgets) -> dict[str, Obstacle]:
    """The gravest of each evicted pod that has any, by UID."""
    of_owner = Counter((pod.namespace, pod.controller, pod.controller_name) for pod in pods)
    covered: dict[int, list[ClusterPod]] = {}
    for pod in pods:
        for budget in budgets.covering(pod):
            covered.setdefault(id(budget), []).append(pod)
    found, of_budget = {}, dict[int, list[Obstacle]]()
    for pod in pods:
        siblings = of_owner[pod.namespace, pod.controller, pod.controller_name]
        all_of_them = list(_of_its_owner(pod, snapshot.catalog, siblings))
        if (charged := budgets.charged(pod))[1:]:
            names = some(sorted(each.name for each in charged))
            all_of_them.append(Obstacle(True, f"several budgets cover it ({names}), so its eviction is refused"))
        elif charged:
            if (key := id(charged[0])) not in of_budget:
                of_budget[key] = list(_of_its_budget(charged[0], covered[key], budgets, snapshot))
            all_of_them += of_budget[key]
        if all_of_them:
            found[pod.uid] = max(all_of_them, key=lambda each: each.certain)
    return found


def drain_flags(pods: Collection[ClusterPod]) -> Iterator[str]:
    """The flags without which kubectl refuses to drain nodes that have these unfinished pods."""
    checked = [pod for pod in pods if not pod.static and pod.controller != "DaemonSet"]
    if any(pod.controller == "DaemonSet" for pod in pods):
        yield "--ignore-daemonsets"
    if any(pod.safeguards.has_empty_dir for pod in checked):
        yield "--delete-emptydir-data"
    if any(not pod.controller for pod in checked):
        yield "--force"


def _of_its_owner(pod: ClusterPod, catalog: Catalog, evictions: int) -> Iterator[Obstacle]:
    new = replacement(pod, catalog)
    if new.node_name:
        cause = f"its template has nodeName: {new.node_name}, so it comes back on that node"
        yield Obstacle(new.node_name == pod.node, cause)
    if new.job and ends_job(new.job, evictions):
        by = "podFailurePolicy" if new.job.on_eviction == "Fail" else "backoffLimit"
        yield Obstacle(True, f"its Job {new.job.name} would fail for good, by its {by}")
    if new.doubt:
        yield Obstacle(False, new.doubt)
    if pod.controller and tolerates_cordon(pod):
        yield Obstacle(False, "it tolerates a cordon, so it may come back on the drained node")


def _of_its_budget(
    budget: DisruptionBudget, evicted: list[ClusterPod], budgets: Budgets, snapshot: ClusterSnapshot
) -> Iterator[Obstacle]:
    """kubectl tries an eviction again until the budget allows it, which each Ready replacement makes it do."""
    charged = [pod for pod in evicted if budgets.charged(pod)]
    unreplaced = sum(not pod.controller for pod in charged)
    if budget.never_allows and not budget.allowed:
        yield Obstacle(True, f"the budget {budget.name} never allows an eviction")
    elif not budget.allowed and _is_recovering(budget, budgets, snapshot):
        yield Obstacle(False, f"the budget {budget.name} allows no eviction until it counts its new pods as Ready")
    elif not budget.allowed:
        may_recover = any(pod.controller and not budgets.charged(pod) for pod in evicted)
        until = "the replacements of its unready pods are" if may_recover else "more of its pods are"
        yield Obstacle(not may_recover, f"the budget {budget.name} allows no eviction until {until} Ready")
    elif unreplaced >= budget.allowed < len(charged):
        cause = f"pods that nothing replaces use up the budget {budget.name}"
        yield Obstacle(unreplaced > budget.allowed, cause)


def _is_recovering(budget: DisruptionBudget, budgets: Budgets, snapshot: ClusterSnapshot) -> bool:
    """Whether more of its pods are Ready or starting than its status has counted."""
    pods = snapshot.index.matching([budget.namespace], budget.selector) if budget.selector else ()
    covered = (pod for pod in pods if budget in budgets.covering(pod))
    return sum(pod.ready or pod.phase == PENDING for pod in covered) > budget.healthy
