"""The document of POST /api/v1/fit and of `nodetopo fit -o json`. Every field is always there."""

from collections.abc import Mapping

from nodetopo.model.base.value import Value
from nodetopo.model.topology.report import BaseUnits


class NodeFit(Value, frozen=True):
    name: str
    fits: bool | None  # None is unknown
    reason: str = ""  # where it does not fit: the kubelet's word, or else the scheduler's
    message: str = ""  # why not, why unknown, or a caveat
    zones: tuple[str, ...] = ()  # that the pod would be tied to
    containers: Mapping[str, tuple[str, ...]] = {}  # the same for each container
    replicas: int | None = 0  # that the node would take, one after another

    @property
    def shared(self) -> tuple[bool | None, str, str]:
        """What the nodes of its `Group` have in common."""
        return self.fits, self.reason, self.message.partition("; ")[0]

    @property
    def detail(self) -> str:
        return self.message.partition("; ")[2]


class AnswerGroup(Value, frozen=True):
    """Nodes with the same answer, but for each one's own figures."""

    fits: bool | None
    reason: str
    message: str  # what they share
    detail: str  # the rest of the first node's message
    count: int
    nodes: tuple[str, ...]  # the first few


class Replicas(Value, frozen=True):
    wanted: int  # for a DaemonSet, one on each node that it selects
    fit: int  # on the nodes whose answer is known


class WorkloadFit(Value, frozen=True):
    kind: str
    namespace: str
    name: str
    qos: str
    requested: BaseUnits  # by one pod
    fits: bool | None  # on some node
    replicas: Replicas
    notes: tuple[str, ...]  # such as why it gets no exclusive CPUs
    unchecked: tuple[str, ...]  # what else may keep it off a node
    groups: list[AnswerGroup]  # those that fit, then the unknown, then the others, with selectors and taints last
    items: list[NodeFit]


class FitAnswer(WorkloadFit, frozen=True):
    """For the manifest's first workload. Each is judged alone, against the cluster as it is."""

    others: list[WorkloadFit]
    age: float = 0  # seconds for which one of the aggregator's watches has been broken
