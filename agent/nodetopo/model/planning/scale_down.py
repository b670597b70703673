"""The nodes that an autoscaler would remove, although their pinned pods fit elsewhere only by totals."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import islice

from nodetopo.model.placement.checks import ZONE_CHECKS
from nodetopo.model.placement.cluster_pod import ClusterPod
from nodetopo.model.placement.judge import Judge
from nodetopo.model.placement.node_state import NodeState
from nodetopo.model.placement.pinning import is_pinned_on
from nodetopo.model.placement.snapshot import ClusterSnapshot
from nodetopo.model.planning.movers import size
from nodetopo.model.planning.protection import is_evicted
from nodetopo.model.planning.search import Search
from nodetopo.model.planning.waiting_pods import CREATION_CHECKS

_MOST_AT_ONCE = 20  # nodes that an autoscaler is taken to remove together
_PLENTY = 10 * _MOST_AT_ONCE  # nodes with room for a pod, beyond which it needs no closer look


def pinned_pods(state: NodeState) -> list[ClusterPod]:
    """Those that the node's removal would evict."""
    inventory = state.inventory
    return [pod for pod in state.pods if is_evicted(pod) and is_pinned_on(inventory, pod.demand)] if inventory else []


class ScaleDown:
    """One round of verdicts. The methods raise OutOfTimeError after `seconds` on the clock."""

    def __init__(self, snapshot: ClusterSnapshot, clock: Callable[[], float], seconds: float) -> None:
        self._snapshot = snapshot
        self._by_zones = Search(snapshot, clock, skip=CREATION_CHECKS)
        self._by_totals = Search(snapshot, clock, skip=(*CREATION_CHECKS, *ZONE_CHECKS))
        self._by_zones.deadline = self._by_totals.deadline = seconds
        self._has_plenty: dict[Judge, bool] = {}

    def verdicts(self, names: Iterable[str]) -> Iterator[tuple[str, bool]]:
        """Whether each node must be kept. Give the emptiest first: each must also do without those before it."""
        gone = {state.node.name for state in self._snapshot if not any(map(is_evicted, state.pods))}
        together, removed = self._snapshot, 0
        for name in names:
            self._by_zones.tick()
            if all(map(self._has_plenty_of_nodes, pinned_pods(self._snapshot[name]))):
                yield name, False
            elif self._moved(self._by_zones, self._snapshot, name, ()) is None:
                yield name, self._moved(self._by_totals, self._snapshot, name, ()) is not None
            elif removed >= _MOST_AT_ONCE:
                yield name, False
            elif (after := self._moved(self._by_zones, together, name, gone)) is not None:
                together, removed = after, removed + 1
                gone.add(name)
                yield name, False
            else:
                yield name, self._moved(self._by_totals, together, name, gone) is not None

    def _has_plenty_of_nodes(self, pod: ClusterPod) -> bool:
        if (judge := self._by_zones.replacement(pod)) not in self._has_plenty:
            nodes = self._by_zones.admitting(pod, self._snapshot) if len(self._snapshot) > _PLENTY else ()
            self._has_plenty[judge] = len(list(islice(nodes, _PLENTY))) == _PLENTY
        return self._has_plenty[judge]

    def _moved(
        self, search: Search, snapshot: ClusterSnapshot, name: str, gone: Collection[str]
    ) -> ClusterSnapshot | None:
        """The what-if in which the node's pods are on other nodes; None if one is left without."""
        pods: Sequence[ClusterPod] = sorted(filter(is_evicted, snapshot[name].pods), key=size, reverse=True)
        snapshot = snapshot.without_pod(*pods)
        for pod in pods:
            others = (each for each in search.admitting(pod, snapshot) if each != name and each not in gone)
            if (to := next(others, None)) is None:
                return None
            snapshot = search.moved(pod, to, snapshot)
        return snapshot
