"""Each node's answer for a workload, and their summary."""

from collections.abc import Iterable

from nodetopo.model.admission.admitting import decide
from nodetopo.model.admission.asks import Asks
from nodetopo.model.admission.managers import Managers
from nodetopo.model.admission.replicas import admit_more
from nodetopo.model.admission.room import checked_by_kubelet, room_for, shortage
from nodetopo.model.admission.verdict import Decision
from nodetopo.model.base.errors import printable
from nodetopo.model.base.quantity import base_units
from nodetopo.model.manifests.workloads import Workload
from nodetopo.model.scheduling.candidate import Candidate
from nodetopo.model.scheduling.constraints import Constraints
from nodetopo.model.scheduling.fit_answer import AnswerGroup, NodeFit, Replicas, WorkloadFit
from nodetopo.model.scheduling.notes import notes, unchecked
from nodetopo.model.topology.hardware import zone_name

_NAMED_NODES = 5
_ORDER = {True: 0, None: 1, False: 2}
_NOT_MEANT_FOR = ("NodeName", "NodeAffinity", "PodOSNotSupported", "TaintToleration")  # seldom what one wonders about
_ADMITTED = Decision(True)


class Judge:
    def __init__(self, workload: Workload) -> None:
        self._workload = workload
        self._constraints = Constraints(workload)
        self._asks = Asks(workload.demand)
        self._one_a_node = workload.kind == "DaemonSet" or workload.spec.uses_host_ports

    def answer(self, candidates: Iterable[Candidate]) -> WorkloadFit:
        workload, items, selected = self._workload, [], 0
        for candidate in candidates:
            excluded = self._constraints.excludes(candidate.node)
            selected += not excluded
            refusal = excluded or self._constraints.closed(candidate.node)
            items.append(_refused(candidate, refusal) if refusal else self._node(candidate))
        verdicts = {item.fits for item in items}
        return WorkloadFit(
            workload.kind,
            workload.namespace,
            workload.name,
            workload.demand.qos,
            base_units(workload.demand.requested),
            True if True in verdicts else None if None in verdicts else False,
            Replicas(
                selected if workload.kind == "DaemonSet" else workload.replicas, sum(i.replicas or 0 for i in items)
            ),
            notes(workload),
            unchecked(workload),
            _groups(items),
            items,
        )

    def _node(self, candidate: Candidate) -> NodeFit:
        """In the kubelet's order, so that the reason is its own: the managers first, then the node's totals."""
        decision, managers = self._admission(candidate)
        if decision.admitted is False:
            return _refused(candidate, decision)
        allocatable, requested = candidate.node.allocatable, self._workload.demand.requested
        # No scheduler checks a pod that names its node.
        asked = checked_by_kubelet(requested, allocatable) if self._workload.spec.node_name else requested
        lacking = [name for name, count in requested.items() if count and name not in asked]
        totals = allocatable, candidate.requested, candidate.pods, asked
        if not (room := room_for(*totals)) or not decision.admitted:
            return _refused(candidate, shortage(*totals) or decision)
        room = 1 if self._one_a_node else room
        containers = {name: tuple(map(zone_name, zones)) for name, zones in decision.zones.items()}
        return NodeFit(
            candidate.node.name,
            True,
            message=self._caveat(decision, managers, lacking),
            zones=tuple(map(zone_name, sorted({zone for zones in decision.zones.values() for zone in zones}))),
            containers=containers,
            replicas=1 + admit_more(managers, room - 1) if managers else room,
        )

    def _admission(self, candidate: Candidate) -> tuple[Decision, Managers | None]:
        node, inventory, pod = candidate.node, candidate.inventory, self._asks.pod
        if inventory is None:
            if not (pod.memory or pod.devices):
                return _ADMITTED, None  # no manager has a say
            detail = f"; {printable(candidate.problem)}" if candidate.problem else ""
            return Decision(None, message=f"the node has room, but no agent's report tells of its zones{detail}"), None
        unhealthy = {
            name: count for name in pod.devices if (count := node.capacity.get(name, 0) - node.allocatable.get(name, 0))
        }
        return decide(inventory, self._asks, unhealthy)

    def _caveat(self, decision: Decision, managers: Managers | None, lacking: list[str]) -> str:
        if lacking:
            return f"it would start without {lacking[0]}, which the node lacks"
        if managers and self._asks.pod.cpus and not managers.pools.cpus:
            return "it gets no exclusive CPUs, because the node's cpuManagerPolicy is none"
        if not decision.exact:
            return "the zones may differ, because the kubelet is free to pick other devices"
        if straddling := [name for name, zones in decision.zones.items() if len(zones) > 1]:
            return f"container {straddling[0]} would span zones"
        return ""


def _refused(candidate: Candidate, decision: Decision) -> NodeFit:
    replicas = None if decision.admitted is None else 0
    return NodeFit(candidate.node.name, decision.admitted, decision.reason, decision.message, replicas=replicas)


def _groups(items: list[NodeFit]) -> list[AnswerGroup]:
    members: dict[tuple[bool | None, str, str], list[NodeFit]] = {}
    for item in items:
        members.setdefault(item.shared, []).append(item)
    groups = [
        AnswerGroup(*shared, alike[0].detail, len(alike), tuple(i.name for i in alike[:_NAMED_NODES]))
        for shared, alike in members.items()
    ]
    return sorted(groups, key=lambda group: (_ORDER[group.fits], group.reason in _NOT_MEANT_FOR, -group.count))
