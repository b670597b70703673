"""Which nodes to cordon during each move, so that a plan holds wherever else the scheduler puts the replacement."""

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from nodetopo.model.objects.nodes import CORDON
from nodetopo.model.placement.cluster_pod import ClusterPod
from nodetopo.model.placement.judge import Judge
from nodetopo.model.placement.snapshot import ClusterSnapshot
from nodetopo.model.planning.movers import Relocation, lost_by_moving
from nodetopo.model.planning.search import Search

_MOST_CORDONS = 20
_HOST = "kubernetes.io/hostname"


class Goal(NamedTuple):
    """The pod that must fit on the node after the moves."""

    judge: Judge
    node: str


class SteeredMove(NamedTuple):
    pod: ClusterPod
    to: str
    cordons: frozenset[str]  # until the replacement has a node
    loss: str = ""  # as by `lost_by_moving`
    unsteerable: str = ""  # why no cordon keeps the replacement from a node where it would spoil the plan


def steer(search: Search, steps: Sequence[Relocation], goal: Goal | None = None) -> list[SteeredMove]:
    steered, snapshot = [], search.snapshot
    for index, (pod, to) in enumerate(steps):
        rest, vacated = _Rest(search, pod, steps[index + 1 :], goal), snapshot.without_pod(pod)
        cordons = ({pod.node, *rest.nodes()} | set(rest.spoilers_from_afar(vacated))) - {to}
        cause = ""
        if len(cordons) > _MOST_CORDONS:
            cause = "the scheduler could send it to too many nodes where it would be in the way"
        elif tolerates_cordon(pod):
            # A StatefulSet waits for the old pod to end. Other owners create the new one at once.
            met = vacated if pod.controller == "StatefulSet" else snapshot
            open_nodes = (
                name for name in sorted(cordons) if search.verdict(search.replacement(pod), met, name).admitted
            )
            if spoiler := next((name for name in open_nodes if not rest.holds(vacated, name)), ""):
                cause = f"it tolerates a cordon, so the scheduler could send it to {spoiler}"
        loss = lost_by_moving(pod, search.snapshot[pod.node], vacated[to])
        steered.append(SteeredMove(pod, to, frozenset(cordons), loss, cause))
        snapshot = search.moved(pod, to, vacated)
    return steered


def tolerates_cordon(pod: ClusterPod) -> bool:
    return bool(pod.rules.spec and any(each.tolerates(CORDON) for each in pod.rules.spec.tolerations))


class _Rest:
    """What must still work once one pod's replacement has landed."""

    def __init__(self, search: Search, pod: ClusterPod, steps: Sequence[Relocation], goal: Goal | None) -> None:
        self._search, self._pod, self._steps, self._goal = search, pod, steps, goal
        self._goals = [*(Goal(search.replacement(each), to) for each, to in steps), *filter(None, [goal])]

    def nodes(self) -> set[str]:
        return {each.node for each in self._goals}

    def holds(self, vacated: ClusterSnapshot, landing: str) -> bool:
        search, snapshot = self._search, self._search.moved(self._pod, landing, vacated)
        for pod, to in self._steps:
            snapshot = snapshot.without_pod(pod)
            if not search.verdict(search.replacement(pod), snapshot, to).admitted:
                return False
            snapshot = search.moved(pod, to, snapshot)
        return not self._goal or bool(search.verdict(self._goal.judge, snapshot, self._goal.node).admitted)

    def spoilers_from_afar(self, vacated: ClusterSnapshot) -> Iterator[str]:
        """The other nodes on which the replacement would break a later pod's affinity or spread constraint.

        One node is tried for each combination of the topology domains that those rules look at.
        """
        pod, own = self._pod, self.nodes()
        judges = [judge for judge, _ in self._goals if judge.minds_from_afar(pod, vacated[pod.node])]
        keys = sorted(_topology_keys(pod).union(*(_topology_keys(each.request.pod) for each in judges)) - {_HOST})
        holds: dict[Hashable, bool] = {}
        for name in self._search.admitting(pod, vacated) if judges else ():
            if name not in own:
                domains = tuple(map(vacated[name].node.labels.get, keys))
                if domains not in holds:
                    holds[domains] = self.holds(vacated, name)
                if not holds[domains]:
                    yield name


def _topology_keys(pod: ClusterPod) -> set[str]:
    if not (spec := pod.rules.spec):
        return set()
    terms = (*spec.affinity.pod_affinity.required, *spec.affinity.pod_anti_affinity.required)
    return {each.topology_key for each in terms} | {each.topology_key for each in spec.hard_spread}
