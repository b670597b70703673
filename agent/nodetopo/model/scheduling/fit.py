"""Each node's answer for a workload, and their summary."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

from nodetopo.model.base.quantity import base_units
from nodetopo.model.dra.claims import Catalog
from nodetopo.model.dra.judging import ClaimAsks
from nodetopo.model.manifests.workloads import Workload
from nodetopo.model.objects.nodes import Node
from nodetopo.model.scheduling.constraints import Constraints
from nodetopo.model.scheduling.fit_answer import AnswerGroup, NodeFit, Replicas, WorkloadFit
from nodetopo.model.scheduling.node_state import NodeState, NodeVerdict
from nodetopo.model.scheduling.notes import notes, unchecked
from nodetopo.model.topology.hardware import zone_name

NO_CATALOG = Catalog(problem="DRA's objects were not read")

_NAMED_NODES = 5
_ORDER = {True: 0, None: 1, False: 2}
_NOT_MEANT_FOR = ("NodeName", "NodeAffinity", "PodOSNotSupported", "TaintToleration")  # seldom what one wonders about
_FAILING = "The scheduler may give it up on every node, because {}."
_ONE_NODE = "Its replicas share a ResourceClaim, so they all go to one node."
_NO_LIMIT = 2**31


class Judge:
    """Answers for one workload."""

    def __init__(self, workload: Workload, catalog: Catalog = NO_CATALOG) -> None:
        self.workload = workload
        self.claims = ClaimAsks(
            workload.namespace,
            workload.spec.resource_claims,
            workload.demand.requested,
            catalog,
            workload.generated_claims,
        )
        self.is_daemon = workload.kind == "DaemonSet"
        self._constraints = Constraints(workload.spec, daemon=self.is_daemon)
        self._most = 1 if self.is_daemon or workload.spec.uses_host_ports else _NO_LIMIT
        self._scheduled = not workload.spec.node_name

    def selects(self, node: Node) -> bool:
        """Whether the pod is meant for the node, be it open or not."""
        return not self._constraints.excludes(node)

    def on(self, state: NodeState) -> NodeFit:
        node, demand = state.node, self.workload.demand
        if refusal := self._constraints.excludes(node) or self._constraints.closed(node):
            return node_fit(node.name, refusal)
        replicas = state.replicas(demand, self._most, scheduled=self._scheduled, claims=self.claims)
        return node_fit(node.name, self.room_on(state), replicas)

    def room_on(self, state: NodeState) -> NodeVerdict:
        """The verdict on one pod, whether or not it is meant for the node."""
        return state.judge(self.workload.demand, scheduled=self._scheduled, claims=self.claims)

    def summary(self, states: Sequence[NodeState], items: list[NodeFit]) -> WorkloadFit:
        """`items` are the answers on `states`."""
        workload = self.workload
        wanted = sum(self.selects(state.node) for state in states) if self.is_daemon else workload.replicas
        counts = [item.replicas or 0 for item in items]
        fits, remarks = fits_anywhere(items), notes(workload)
        if self.claims.failure:  # the scheduler then gives the pod up for every node
            fits, remarks = False if fits is False else None, (_FAILING.format(self.claims.failure), *remarks)
        if self.claims.shared and wanted > 1:
            remarks += (_ONE_NODE,)
        return WorkloadFit(
            kind=workload.kind,
            namespace=workload.namespace,
            name=workload.name,
            role=workload.origin.role,
            qos=workload.demand.qos,
            requested=base_units(workload.demand.requested),
            fits=fits,
            replicas=Replicas(wanted, max(counts, default=0) if self.claims.shared else sum(counts)),
            notes=remarks,
            unchecked=unchecked(workload),
            groups=grouped(items),
            items=items,
        )


def node_fit(name: str, verdict: NodeVerdict, replicas: int = 0) -> NodeFit:
    # The command of release 0.1 takes a message up to its first semicolon for the cause.
    fits, cause, detail = verdict.admitted, verdict.cause.replace("; ", ", "), verdict.detail
    message = f"{cause}; {detail}" if detail else cause
    if not fits:
        return NodeFit(name, fits, verdict.reason, message, (), {}, None if fits is None else 0, cause, detail)
    return NodeFit(name, True, "", message, *_zone_names(tuple(verdict.zones.items())), replicas, cause, detail)


def fits_anywhere(items: Iterable[NodeFit]) -> bool | None:
    verdicts = {item.fits for item in items}
    return True if True in verdicts else None if None in verdicts else False


def grouped(items: Iterable[NodeFit]) -> list[AnswerGroup]:
    members: dict[tuple[bool | None, str, str], list[NodeFit]] = {}
    for item in items:
        members.setdefault(item.group_key, []).append(item)
    groups = [
        AnswerGroup(*key, alike[0].detail, len(alike), tuple(item.name for item in alike[:_NAMED_NODES]))
        for key, alike in members.items()
    ]
    return sorted(groups, key=lambda group: (_ORDER[group.fits], group.reason in _NOT_MEANT_FOR, -group.count))


@lru_cache(maxsize=256)
def _zone_names(zones: tuple[tuple[str, tuple[int, ...]], ...]) -> tuple[tuple[str, ...], dict[str, tuple[str, ...]]]:
    """The pod's zones and each container's. Thousands of nodes share a few such answers."""
    every = sorted({zone for _, ids in zones for zone in ids})
    return tuple(map(zone_name, every)), {container: tuple(map(zone_name, ids)) for container, ids in zones}
