"""The new nodes that waiting pods need, where an autoscaler, which goes by totals, sees no need for any."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from nodetopo.model.base.quantity import CPU
from nodetopo.model.placement.checks import ZONE_CHECKS
from nodetopo.model.placement.cluster_pod import ClusterPod
from nodetopo.model.placement.judge import Judge
from nodetopo.model.placement.node_state import NodeState
from nodetopo.model.placement.request import PodRequest
from nodetopo.model.placement.snapshot import ClusterSnapshot
from nodetopo.model.planning.filling import fill
from nodetopo.model.planning.fit import NodeRooms
from nodetopo.model.planning.movers import size
from nodetopo.model.planning.new_nodes import NodeTemplate, make_of
from nodetopo.model.planning.waiting_pods import as_replicas, place_waiting, with_assigned

INSTANCE_TYPE, ZONE = "node.kubernetes.io/instance-type", "topology.kubernetes.io/zone"

# Each platform names its pools by a label of its own, such as cloud.google.com/gke-nodepool.
_NAMES_A_POOL = re.compile(r"(pool|node-?group|instancegroup|cluster-api-machineset)$")


class Pool(NamedTuple):
    """Nodes that are alike, of which an autoscaler may add one more."""

    labels: Mapping[str, str]  # that tell it from the others
    states: Sequence[NodeState]
    spare: str  # the name of its empty node in `ScaleUp`'s snapshot


class NewNode(NamedTuple):
    pods: Sequence[ClusterPod]
    pools: Sequence[Pool]  # each of those whose empty node admits all the pods


class Demanded(NamedTuple):
    """What becomes of some waiting pods. Those that it does not name fit on the nodes that there are."""

    on_new_nodes: Sequence[ClusterPod] = ()
    by_totals: Sequence[ClusterPod] = ()  # the totals are short too, so the autoscaler acts by itself
    hopeless: Sequence[ClusterPod] = ()  # no pool's empty node would admit them


class _Filled(NamedTuple):
    pods: tuple[ClusterPod, ...]
    snapshots: Mapping[int, ClusterSnapshot]  # by each pool that admits the pods, the what-if with them on its node


class ScaleUp:
    """Takes the waiting pods in the order of their turn, so that each counts the room that those before it take."""

    def __init__(self, base: ClusterSnapshot, soon: ClusterSnapshot, check_time: Callable[[], None]) -> None:
        """`soon` is the what-if of `base` in which the terminating pods are gone."""
        self._by_zones = self._by_totals = soon
        self._check_time = check_time
        self._filled: list[_Filled] = []
        self.pools, self._with_spares = _pools(base)

    def add(self, pods: Sequence[ClusterPod], nodes: Sequence[str], *, together: bool) -> Demanded:
        """`nodes` are those that are open to the pods. Pods that go `together` get new nodes only if all then fit."""
        placed = place_waiting(as_replicas(pods, self._by_zones), self._by_zones, nodes, self._check_time)
        if not self._fit_by_totals(pods) and placed.short:
            return Demanded(by_totals=placed.short)
        before, hopeless = list(self._filled), []
        for pod in sorted(placed.short, key=size, reverse=True):
            if not self._put(pod):
                hopeless.append(pod)
        if together and hopeless:
            self._filled = before
            return Demanded(hopeless=pods)
        self._by_zones = with_assigned(self._by_zones, placed.assignments)
        return Demanded([pod for pod in placed.short if pod not in hopeless], hopeless=hopeless)

    def new_nodes(self) -> list[NewNode]:
        return [NewNode(pods, [self.pools[index] for index in admitting]) for pods, admitting in self._filled]

    def _fit_by_totals(self, pods: Iterable[ClusterPod]) -> bool:
        short = 0
        for judge, alike in as_replicas(pods, self._by_totals, skip=ZONE_CHECKS):
            self._check_time()
            counts = fill(
                judge.at(self._by_totals), self._by_totals, NodeRooms(judge, len(alike)).by_own_pods, len(alike)
            )
            self._by_totals = self._by_totals.with_pods(judge.request, counts)
            short += len(alike) - counts.total()
        return not short

    def _put(self, pod: ClusterPod) -> bool:
        """Put the pod on the first new node that admits it, or on a further one."""
        request = PodRequest(pod)
        judge = Judge(request, self._with_spares)
        empty = _Filled((), dict.fromkeys(range(len(self.pools)), self._with_spares))
        for place, (pods, snapshots) in enumerate([*self._filled, empty]):
            self._check_time()
            spares = ((index, each, self.pools[index].spare) for index, each in snapshots.items())
            if admitting := {
                index: each.with_pod(request, spare)
                for index, each, spare in spares
                if judge.at(each).verdict(each[spare]).admitted
            }:
                self._filled[place : place + 1] = [_Filled((*pods, pod), admitting)]
                return True
        return False


def _pools(snapshot: ClusterSnapshot) -> tuple[list[Pool], ClusterSnapshot]:
    """The pools with a reported node, the smallest nodes first, and the cluster with an empty node of each."""
    alike: dict[tuple[object, ...], list[NodeState]] = {}
    naming = {key for state in snapshot for key in state.node.labels}
    naming = {key for key in naming if key in (INSTANCE_TYPE, ZONE) or _NAMES_A_POOL.search(key)}
    for state in (state for state in snapshot if state.inventory):
        labels = tuple(sorted((key, value) for key, value in state.node.labels.items() if key in naming))
        alike.setdefault((labels, make_of(state)), []).append(state)
    pools = []
    for number, states in enumerate(sorted(alike.values(), key=lambda each: each[0].node.allocatable.get(CPU, 0))):
        template, spare = NodeTemplate.like(states[0]), f"new/{number}"
        snapshot = template.joined(snapshot, [template.state(spare)])
        pools.append(Pool({key: value for key, value in states[0].node.labels.items() if key in naming}, states, spare))
    return pools, snapshot
