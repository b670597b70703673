"""A node as its kubelet will find it when one more pod arrives."""

import itertools
from collections.abc import Callable, Collection, Hashable, Iterable
from functools import cached_property, reduce
from operator import methodcaller
from typing import Any, NamedTuple, TypeVar

from msgspec.structs import astuple, replace

from nodetopo.model.admission import Asks, Landings, Outline, Possibilities, Verdict
from nodetopo.model.base.errors import printable
from nodetopo.model.base.quantity import CPU, Amounts, total
from nodetopo.model.dra.node_devices import NO_DEVICES, NodeDevices
from nodetopo.model.objects.nodes import Node
from nodetopo.model.objects.pods import Pod
from nodetopo.model.placement.cluster_pod import ClusterPod, cluster_pod
from nodetopo.model.placement.history import History, NodeReport
from nodetopo.model.placement.pinning import is_pinned_on
from nodetopo.model.placement.replay import Step, replay, steps_since, unwatched_pod_requests
from nodetopo.model.placement.verdict import ADMITTED, Doubt, NodeVerdict
from nodetopo.model.topology.hardware import Core
from nodetopo.model.topology.inventory import Inventory
from nodetopo.model.topology.placement import place

__all__ = ["NodeReport", "NodeState"]

T = TypeVar("T")
_Change = Callable[[Possibilities], Possibilities]

NO_HISTORY = History()
NO_REPORT = "no agent's report tells of the node's zones"
_UNSETTLED = "it depends on pods that are starting or ending on the node"
_MOST_ANSWERS = 12  # for each of 5,000 nodes
_generations = itertools.count()


class _Count(NamedTuple):
    bound: int
    admitted: int
    landings: Landings


class NodeState:
    """The agent's report, with the pods that it lacks replayed over it and those that have ended taken out.

    It never changes. All is worked out when first asked for, and kept; threads may share it.
    """

    def __init__(
        self,
        node: Node,
        pods: Iterable[Pod] = (),
        report: NodeReport | None = None,
        problem: str = "",
        history: History = NO_HISTORY,
        *,
        watch_problem: str = "",
        devices: NodeDevices = NO_DEVICES,
        earlier: "NodeState | None" = None,
    ) -> None:
        """`problem` says why there is no report. `watch_problem` says why `pods` may lack some, so nothing is a yes.

        What the `earlier` state of the node has worked out from the same report is used again.
        """
        if report and report.asked < history.forgotten:
            report, problem = None, "pods have changed since its last report"
        self.node, self.problem, self.watch_problem, self.devices = node, problem, watch_problem, devices
        self.inventory = report.inventory if report else None
        self.generation = next(_generations)
        self._report, self._history = report, history
        self._placed = tuple(map(cluster_pod, pods))
        self._answers: dict[Hashable, Any] = {}
        self._is_trusted = False
        if earlier and self.inventory and earlier.inventory is self.inventory and earlier.node is node:
            self._reported = earlier._reported

    @cached_property
    def pods(self) -> tuple[ClusterPod, ...]:
        """The unfinished pods that are bound to the node or reserved on it."""
        unfinished = tuple(pod for pod in self._placed if not pod.finished)
        return self._placed if len(unfinished) == len(self._placed) else unfinished

    @cached_property
    def requested(self) -> Amounts:
        version = self.node.kubelet_version
        return total([*(pod.demand.on(version).requested for pod in self.pods), *self._unwatched_pod_requests])

    @cached_property
    def pod_count(self) -> int:
        return len(self.pods) + len(self._unwatched_pod_requests)

    @cached_property
    def volume_count(self) -> int:
        """A volume that several pods use counts for each."""
        return sum(pod.volume_count for pod in self.pods)

    @cached_property
    def pods_with_anti_affinity(self) -> tuple[ClusterPod, ...]:
        return tuple([pod for pod in self.pods if pod.rules.anti_affinity])

    @cached_property
    def in_flight(self) -> tuple[Pod, ...]:
        """The unfinished pods that the kubelet pins, or is about to, and that the report does not have yet."""
        return tuple(step.pod for step in self._steps if step.arrives and step.certain)

    @property
    def unadmitted(self) -> list[str]:
        """The UIDs of those pods `in_flight` that are still on their way to the kubelet."""
        return [pod.uid for pod in self.in_flight if not pod.acknowledged]

    @cached_property
    def possibilities(self) -> Possibilities:
        """Every inventory that the kubelet may have when it meets one more pod."""
        return self._settled if self._is_settled else replay(self._reported, self._steps)

    def prepare(self) -> None:
        """Work out now what every question needs, so that the first is as quick as the rest."""
        _ = self.possibilities, self.requested, self.pods_with_anti_affinity

    def outline(self) -> Outline | None:
        """Equal for nodes whose managers give every pod the same verdict and zones. None if there can be no such."""
        return self.possibilities.outline() if self._is_settled and not self.watch_problem else None

    def forget_verdicts(self) -> None:
        """Empty the cache, for a caller with its own. A refusal holds kilobytes, in case its sentence is asked for."""
        self._answers = {}

    @cached_property
    def zone_supply(self) -> dict[int, tuple[Amounts, Amounts]]:
        """By zone, what is free and what an idle node has for pods. DRA devices are counted by their drivers."""
        if not self.inventory:
            return {}
        free, whole = self.free(), {zone.id: dict[str, int]() for zone in self.inventory.hardware.zones}
        for zone, cpus in _zone_cpus(self.inventory.hardware.cores, self.inventory.allocatable_cpus).items():
            whole[zone][CPU] = 1000 * cpus
        for device in self.inventory.devices:
            for zone in whole.keys() & device.zones:
                whole[zone][device.resource] = whole[zone].get(device.resource, 0) + device.count
        counts = self.devices.counts()
        return {
            zone: (
                {**free.get(zone, {}), **{driver: each.free for driver, each in counts.get(zone, {}).items()}},
                {**amounts, **{driver: each.total for driver, each in counts.get(zone, {}).items()}},
            )
            for zone, amounts in whole.items()
        }

    def inventories(self) -> tuple[Inventory, ...]:
        """Possible inventories: all of them, or else those in which no pod has left yet. None may be known."""
        return self._known.inventories

    def free(self) -> dict[int, Amounts]:
        """What is free in each zone in all of `inventories`."""
        return self._known.free()

    def outlasts_departures(self, asks: Asks) -> bool:
        """For a pod that is admitted: whether that holds whichever of the node's pods leave before it comes."""
        return self._known.still_admits(asks)

    def depends_on_departures(self, asks: Asks) -> bool:
        """Whether a yes could be wrong if a pod had left unseen. That also moves the pods that the report lacks."""
        has_holders = bool(self.inventory and self.inventory.holdings) or len(self._steps) > 1
        may_move = self.has_arrivals and has_holders and not self._has_zone_for_all_arrivals(asks)
        return may_move or not self.outlasts_departures(asks)

    def may_land_elsewhere(self, asks: Asks) -> bool:
        """Whether the pod's zones could be others if a pod had left unseen."""
        if not (self.has_arrivals or (self.inventory and self.inventory.holdings)):
            return False
        idle = self.without({pod.uid for pod in self.pods})
        return len(asks.containers) > 1 or idle.admission(asks).zones != self.admission(asks).zones

    def zones_of(self, pod: Pod) -> frozenset[int]:
        """The zones in which the pod may hold something."""
        return frozenset(self._zones.get(pod.kubelet_uid, ()))

    def is_aligned(self, pod: Pod) -> bool:
        """Whether the report shows the pod with holdings, and each of its containers within one zone."""
        placed = place(self.inventory) if self.inventory else ()
        widths = {len(each.zones) for each in placed if each.holding.uid == pod.kubelet_uid}
        return widths - {0} == {1}

    def admission(self, asks: Asks) -> NodeVerdict:
        """The verdict of the kubelet's topology, CPU, memory and device managers."""
        verdict: NodeVerdict | None = self._answers.get(asks.serial)
        if verdict is None:
            passes = asks.pins_nothing or self._is_trusted
            verdict = ADMITTED if passes else self._with_doubt(asks, self.possibilities.judge(asks))
            self._cache(asks.serial, verdict)
        return verdict

    def replicas(self, asks: Asks, most: int) -> int:
        """How many such pods, up to `most`, the managers are certain to admit one after another."""
        return most if asks.pins_nothing or self._is_trusted else self._counted(asks, most).admitted

    def landings(self, asks: Asks, replicas: int) -> Landings:
        """The zones of at least that many replicas, which the managers admit."""
        return () if asks.pins_nothing else self._counted(asks, replicas).landings

    def with_pod(self, pod: Pod, devices: NodeDevices | None = None, *, is_due: bool = False) -> "NodeState":
        """The state once the kubelet has met the pod, after all the others. `devices` has the pod's share taken.

        For a pod that `is_due` to be bound there, the work is kept for the states that follow.
        """
        if any(each.uid == pod.uid for each in self.pods):
            return self
        pinned = self.inventory is not None and is_pinned_on(self.inventory, pod.demand)
        changes = [methodcaller("admit", pod, remember=is_due)] if pinned else []
        state = _WhatIf(self, (*self.pods, cluster_pod(pod)), devices or self.devices, changes)
        state.has_arrivals |= pinned
        state.requested = total([self.requested, pod.demand.on(self.node.kubelet_version).requested])
        return state

    def without(self, uids: Collection[str]) -> "NodeState":
        """The state once these pods are gone."""
        if not (gone := [pod for pod in self.pods if pod.uid in uids]):
            return self
        kept = tuple(pod for pod in self.pods if pod.uid not in uids)
        changes = [methodcaller("release", pod.kubelet_uid) for pod in gone]
        return _WhatIf(self, kept, reduce(NodeDevices.without, gone, self.devices), changes)

    def with_node(self, node: Node) -> "NodeState":
        """The state once the Node has other labels or taints, or is cordoned."""
        state = _WhatIf(self, self.pods, self.devices, ())
        state.node = node
        return state

    def without_ended_claims(self) -> "NodeState":
        """The state once the controller has deallocated the claims of the pods that are gone."""
        if not self.devices.held and not self.devices.has_shared:
            return self
        names = {(pod.namespace, pod.name) for pod in self.pods}
        devices = self.devices.keeping(
            lambda claim: not claim.reserved_for or any((claim.namespace, each) in names for each in claim.reserved_for)
        )
        return self if devices is self.devices else _WhatIf(self, self.pods, devices, ())

    def trusted(self) -> "NodeState":
        """The state of a node without a report, whose managers are taken to admit every pod."""
        state = _WhatIf(self, self.pods, self.devices, ())
        state._is_trusted = True
        return state

    @cached_property
    def _steps(self) -> tuple[Step, ...]:
        return tuple(steps_since(self._report, self._placed, self._history)) if self._report else ()

    @cached_property
    def _is_settled(self) -> bool:
        return all(step.arrives or step.certain for step in self._steps)

    @cached_property
    def has_arrivals(self) -> bool:
        """Whether the report lacks a pod, whose zones are therefore only worked out."""
        return any(step.arrives for step in self._steps)

    @property
    def has_departures(self) -> bool:
        """Whether a pod is ending whose zones the kubelet may or may not have freed."""
        return not self._is_settled

    @property
    def _known(self) -> Possibilities:
        return self.possibilities if self.possibilities.policies or self._is_settled else self._settled

    @cached_property
    def _reported(self) -> Possibilities:
        if self.inventory is None:
            return Possibilities.unknown(NO_REPORT, printable(self.problem))
        return Possibilities.of(self.inventory, self.node)

    @cached_property
    def _settled(self) -> Possibilities:
        """The possible inventories for as long as the pods that are ending hold on."""
        return replay(self._reported, [step for step in self._steps if step.arrives or step.certain])

    @cached_property
    def _unwatched_pod_requests(self) -> list[Amounts]:
        known = (*self._placed, *(lifetime.pod for lifetime in self._history.lifetimes.values()))
        return unwatched_pod_requests(self.inventory, known) if self.inventory else []

    @cached_property
    def _zones(self) -> dict[str, set[int]]:
        zones: dict[str, set[int]] = {}
        for inventory in self.inventories():
            for placement in place(inventory):
                zones.setdefault(placement.holding.uid, set()).update(placement.zones)
        return zones

    def _counted(self, asks: Asks, most: int) -> _Count:
        """A count that stopped short of its bound serves any bound, and one that reached it serves any lower one."""
        known: _Count | None = self._answers.get(~asks.serial)
        if known is None or known.admitted == known.bound < most:
            verdict, admitted, landings = self.possibilities.count(asks, most)
            if self._cache(asks.serial, self._with_doubt(asks, verdict)).admitted and not verdict.admitted:
                admitted, landings = min(most, 1), ()  # where the first lands depends on who leaves
            known = self._cache(~asks.serial, _Count(most, admitted, landings))
        return known if known.admitted <= most else known._replace(admitted=most)

    def _with_doubt(self, asks: Asks, verdict: Verdict) -> NodeVerdict:
        """The verdict over all possibilities, with the kind of its doubt."""
        doubt: Doubt = ""
        if verdict.admitted is None:
            settled = verdict if self._is_settled else self._settled.judge(asks)
            if settled.admitted is False:  # until a pod has ended, which may take long
                verdict = settled
            elif self.inventory is None:
                doubt = "report"
            elif settled.admitted and not self.has_arrivals and self._settled.still_admits(asks, self._leaving()):
                verdict = replace(settled, cause="the zones may differ, because pods are ending", exact=False)
            elif settled.admitted or any(step.arrives for step in self._steps):
                return NodeVerdict(None, "", _UNSETTLED, lambda: verdict.message, doubt="history")
            else:
                doubt = "model"
        return NodeVerdict(*astuple(verdict), doubt=doubt)

    def _has_zone_for_all_arrivals(self, asks: Asks) -> bool:
        """Whether the report has a zone with room for the pod even if every pod that it lacks has landed there."""
        outline = self._reported.outline()
        if not (outline and len(asks.containers) == 1 and outline.kind.limits(asks, for_zones=True)):
            return False
        demands = (asks.demand, *(step.pod.demand for step in self._steps if step.arrives))
        needed = total(container.requests for demand in demands for container in demand.containers)
        return any(
            all(needed.get(name, 0) <= amount for name, amount in free.items())
            for free in self._reported.free().values()
        )

    def _leaving(self) -> set[str]:
        return {step.pod.kubelet_uid for step in self._steps if not step.certain}

    def _cache(self, key: Hashable, answer: T) -> T:
        if len(self._answers) >= _MOST_ANSWERS:
            self._answers = {}
        self._answers[key] = answer
        return answer


class _WhatIf(NodeState):
    """A node with pods added or removed. Its inventories are worked out only if a verdict needs them."""

    def __init__(
        self, before: NodeState, pods: tuple[ClusterPod, ...], devices: NodeDevices, changes: Iterable[_Change]
    ) -> None:
        super().__init__(
            before.node, (), before._report, before.problem, watch_problem=before.watch_problem, devices=devices
        )
        self.pods, self._is_trusted = pods, before._is_trusted
        self._unwatched_pod_requests, self.has_arrivals = before._unwatched_pod_requests, before.has_arrivals
        self._steps = tuple(step for step in before._steps if any(pod.uid == step.pod.uid for pod in pods))
        self._is_settled = before._is_settled or not (before.has_arrivals or self._leaving())
        self._origin: NodeState = before
        self._changes: tuple[_Change, ...] = tuple(changes)
        if isinstance(before, _WhatIf) and "_settled" not in vars(before):  # so that a long chain takes no recursion
            self._origin, self._changes = before._origin, before._changes + self._changes

    @cached_property
    def possibilities(self) -> Possibilities:
        return self._settled if self._is_settled else self._changed(self._origin.possibilities)

    @cached_property
    def _settled(self) -> Possibilities:
        return self._changed(self._origin._settled)

    def _changed(self, possible: Possibilities) -> Possibilities:
        for change in self._changes:
            possible = change(possible)
        return possible


def _zone_cpus(cores: Iterable[Core], allocatable_cpus: Iterable[int]) -> dict[int, int]:
    cpus, allocatable = dict[int, int](), set(allocatable_cpus)
    for core in cores:
        cpus[core.zone] = cpus.get(core.zone, 0) + len(allocatable.intersection(core.cpus))
    return cpus
