"""The document of POST /api/v1/fit and of `nodetopo fit -o json`. Every field is always there."""

from collections.abc import Mapping

from msgspec.structs import replace

from nodetopo.model.base.value import Value
from nodetopo.model.manifests.workloads import PassedOver
from nodetopo.model.topology.report import BaseUnits


class NodeFit(Value, frozen=True):
    name: str
    fits: bool | None  # None is unknown
    reason: str = ""  # where it does not fit: the kubelet's word, or else the scheduler's
    message: str = ""  # why not, why unknown, or a caveat: the cause and the detail in one sentence
    zones: tuple[str, ...] = ()  # that the first replica would be tied to
    containers: Mapping[str, tuple[str, ...]] = {}  # the same for each container
    replicas: int | None = 0  # that the node is certain to take, one after another
    cause: str = ""  # equal on every node of its group
    detail: str = ""  # this node's figures
    zone_replicas: Mapping[str, int] = {}  # `replicas` by zone, or by zones joined with +, if a policy chooses them
    device_zones: tuple[str, ...] = ()  # that the first replica's DRA devices would come from

    @property
    def group_key(self) -> tuple[bool | None, str, str]:
        return self.fits, self.reason, self.cause


class AnswerGroup(Value, frozen=True):
    """Nodes with the same answer, but for each one's own figures."""

    fits: bool | None
    reason: str
    message: str  # their cause
    detail: str  # the first node's
    count: int
    nodes: tuple[str, ...]  # the first few

    @property
    def key(self) -> tuple[bool | None, str, str]:
        return self.fits, self.reason, self.message


class Replicas(Value, frozen=True):
    wanted: int  # for a DaemonSet, one on each node that it selects
    fit: int  # those that run, and as many more as have room on the nodes whose answer is known
    running: int = 0  # of a workload that exists, the pods that have a node
    at_least: bool = False  # counting stopped at `fit`


class WorkloadFit(Value, frozen=True, kw_only=True):
    kind: str
    namespace: str
    name: str
    role: str = ""  # which of the object's pod templates it is
    qos: str
    requested: BaseUnits  # by one pod
    fits: bool | None  # on some node
    replicas: Replicas
    notes: tuple[str, ...]  # first what keeps it waiting whatever the room, then such as why it gets no exclusive CPUs
    unchecked: tuple[str, ...]  # admission that only a dry run could show
    groups: list[AnswerGroup]  # those that fit, then the unknown, then the others, with selectors and taints last
    items: list[NodeFit]


class PlacedWorkload(Value, frozen=True):
    kind: str
    namespace: str
    name: str
    role: str
    wanted: int
    placed: int
    nodes: Mapping[str, int]  # how many replicas go to each


class Together(Value, frozen=True):
    """All replicas of all workloads at once."""

    fits: bool | None
    message: str
    items: list[PlacedWorkload]  # in the order of the workloads


class FitAnswer(WorkloadFit, frozen=True, kw_only=True):
    """The answer on a manifest's first workload, with the others. Each is judged alone, on the cluster as it is."""

    others: list[WorkloadFit]
    passed_over: list[PassedOver] = []
    together: Together | None = None  # on request
    age: float = 0  # seconds for which one of the aggregator's watches has been broken

    @property
    def needs_dry_run(self) -> bool:
        return any(each.unchecked for each in (self, *self.others))

    @property
    def some_node(self) -> str:
        return self.items[0].name if self.items else ""

    def with_passed_over(self, objects: list[PassedOver]) -> "FitAnswer":
        """What was passed over needs room too, so the whole is then not known to fit."""
        together = self.together
        if objects and together and together.fits:
            together = replace(together, fits=None, message=f"{together.message} That leaves out what was not judged.")
        return replace(self, passed_over=objects, together=together)
