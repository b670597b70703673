"""The document of POST /api/v1/fit and of `nodetopo fit -o json`. Every field is always there."""

from collections.abc import Mapping

from msgspec.structs import replace

from nodetopo.model.base.value import Value
from nodetopo.model.manifests.workloads import PassedOver
from nodetopo.model.topology.report import BaseUnits


class NodeFit(Value, frozen=True):
    name: str
    fits: bool | None  # None if it is unknown
    reason: str = ""  # the check that refuses the pod
    message: str = ""  # `cause` and `detail` in one sentence
    zones: tuple[str, ...] = ()  # the first replica's zones
    containers: Mapping[str, tuple[str, ...]] = {}  # the same for each container
    replicas: int | None = 0  # how many the node is certain to take, one after another
    cause: str = ""  # why not, why unknown, or a caveat. It is equal on every node of the group
    detail: str = ""  # this node's figures
    zone_replicas: Mapping[str, int] = {}  # `replicas` by zone, or by zones joined with +, if a policy chooses them
    device_zones: tuple[str, ...] = ()  # the zones of the first replica's DRA devices

    @property
    def group_key(self) -> tuple[bool | None, str, str]:
        return self.fits, self.reason, self.cause


class AnswerGroup(Value, frozen=True):
    """Nodes with the same answer, but for each one's own figures."""

    fits: bool | None  # None if it is unknown
    reason: str  # the check that refuses the pod
    message: str  # the nodes' `cause`
    detail: str  # the first node's figures
    count: int  # the number of nodes
    nodes: tuple[str, ...]  # the first few names

    @property
    def key(self) -> tuple[bool | None, str, str]:
        return self.fits, self.reason, self.message


class Replicas(Value, frozen=True):
    wanted: int  # the workload's replicas. A DaemonSet wants one on each node that it selects
    fit: int  # those that run, and as many more as have room on the nodes whose answer is known
    running: int = 0  # the existing pods that have a node
    at_least: bool = False  # whether counting stopped at `fit`


class WorkloadFit(Value, frozen=True, kw_only=True):
    kind: str
    namespace: str
    name: str
    role: str = ""  # which of the object's pod templates it is
    qos: str  # the pod's QoS class
    requested: BaseUnits  # one pod's requests
    fits: bool | None  # whether it fits on some node, or all its replicas run; None if it is unknown
    replicas: Replicas  # how many are wanted, and how many fit
    notes: tuple[str, ...]  # what keeps it waiting, what the extender does, or why it gets no exclusive CPUs
    unchecked: tuple[str, ...]  # admission that only a dry run could show
    groups: list[AnswerGroup]  # the nodes by answer: yes, unknown, no. Nodes with the pod's devices come first
    items: list[NodeFit]  # each node's answer


class PlacedWorkload(Value, frozen=True):
    kind: str
    namespace: str
    name: str
    role: str  # which of the object's pod templates it is
    wanted: int  # its replicas
    placed: int  # those that were found a node
    nodes: Mapping[str, int]  # the number of replicas on each node


class Together(Value, frozen=True):
    """All replicas of all workloads at once."""

    fits: bool | None  # None if it is unknown
    message: str  # the answer in a sentence
    items: list[PlacedWorkload]  # in the order of the workloads


class FitAnswer(WorkloadFit, frozen=True, kw_only=True):
    """The answer on a manifest's first workload, with the others. Each is judged alone, on the cluster as it is."""

    others: list[WorkloadFit]  # the manifest's further workloads
    passed_over: list[PassedOver] = []  # objects that ask for resources without a pod template
    together: Together | None = None  # None unless it was asked for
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
