"""The aggregator's JSON documents. CPU is in cores, the rest in bytes or units; ages are seconds, times Unix time.

What is unknown is absent: `used` is empty without a sample. A field that has its default is left out.

    GET /api/v1/cluster                                      Cluster
    GET /api/v1/nodes?labelSelector=                         Items[NodeDocument]
    GET /api/v1/nodes/NAME                                   NodeDetail
    GET /api/v1/namespaces                                   Items[Namespace]
    GET /api/v1/namespaces/NAME                              Namespace
    GET /api/v1/pods?namespace=&node=&labelSelector=
                    &state=&sortBy=&limit=&continue=         PodPage
    GET /api/v1/outdated?labelSelector=&namespace=&group=    Outdated

Any other status than 200 comes with a Failure.
"""

from collections.abc import Mapping
from typing import Generic, TypeVar

import msgspec

from nodetopo.model.base.value import Value
from nodetopo.model.objects.gaps import Gap
from nodetopo.model.objects.pods import Restarting
from nodetopo.model.objects.room_conditions import RoomCondition
from nodetopo.model.topology.currency import Difference, TopologyCounts, TopologyState
from nodetopo.model.topology.hardware import Hardware
from nodetopo.model.topology.inventory import Device, ZoneMemory
from nodetopo.model.topology.policies import Policies
from nodetopo.model.topology.report import BaseUnits, ContainerReport, Overwrite, SupplyReport

T = TypeVar("T")


class Failure(Value, frozen=True, omit_defaults=True):
    message: str
    line: int | None = None  # of the request's body, from 1, where the fault is there


class Answer(Value, frozen=True, kw_only=True, omit_defaults=True):
    age: float = 0  # for how long a watch has been broken, so that the data may be that old


class Items(Answer, Generic[T], frozen=True):
    items: list[T]


class NodeCounts(Value, frozen=True):
    total: int  # that match --node-selector
    ready: int  # the pool
    cordoned: int


class PodCounts(Value, frozen=True):
    bound: int
    pending: int


class Coverage(Value, frozen=True):
    nodes: int  # of the pool, that `used` covers
    age: float | None  # of the oldest sample


class DraCount(Value, frozen=True):
    """One DRA driver's devices in one place."""

    total: int
    free: int  # that no claim holds


class Cluster(Answer, frozen=True):
    """The cluster's totals. Amounts cover the pool, but for `pending` and `outside_pool`."""

    nodes: NodeCounts
    pods: PodCounts
    allocatable: BaseUnits
    requested: BaseUnits
    limits: BaseUnits
    estimated: BaseUnits
    free: BaseUnits
    pending: BaseUnits
    used: BaseUnits
    outside_pool: BaseUnits  # requested on other nodes
    usage: Coverage
    topology: TopologyCounts
    orphans: list[str]  # topology objects whose Node is gone
    missing: list[Gap]
    skipped: int  # malformed objects
    simulated: bool
    version: str
    dra: Mapping[str, DraCount] = {}  # by driver


class DraDeviceDocument(Value, frozen=True, omit_defaults=True):
    driver: str
    pool: str
    name: str
    free: bool
    zone: str = ""  # empty where it is not known
    claims: tuple[str, ...] = ()  # namespace/name of those that it is allocated to
    pods: tuple[str, ...] = ()  # namespace/name of those that the claims are reserved for


class MisalignedContainer(Value, frozen=True):
    """A container that holds DRA devices, and to which no one zone is local."""

    namespace: str
    pod: str
    container: str
    zones: tuple[str, ...]  # of its CPUs, memory and device plugins' devices
    device_zones: tuple[str, ...]  # of its DRA devices


class ZoneDocument(Value, frozen=True, omit_defaults=True):
    name: str
    capacity: BaseUnits
    allocatable: BaseUnits
    available: BaseUnits
    used: BaseUnits = {}  # by the containers pinned here
    idle_cpus: float | None = None  # held exclusively, and not in use
    dra: Mapping[str, DraCount] = {}  # by driver


class AgentDocument(Value, frozen=True, omit_defaults=True):
    answers: bool
    age: float | None = None  # of its last good report
    problems: tuple[str, ...] = ()  # why it does not answer, or is not ready
    warnings: tuple[str, ...] = ()
    overwritten: Overwrite | None = None
    forbidden: tuple[str, ...] = ()  # the problems and warnings that a 403 caused


class NodeDocument(Value, frozen=True, kw_only=True, omit_defaults=True):
    name: str
    ready: bool
    cordoned: bool
    pods: int
    allocatable: BaseUnits
    requested: BaseUnits
    limits: BaseUnits
    estimated: BaseUnits
    free: BaseUnits  # zero unless it is Ready and not cordoned
    used: BaseUnits  # by its pods
    usage_age: float | None = None
    topology: TopologyState
    stale_for: float | None = None
    differing: Difference | None = None  # known if the fingerprint once matched, or the agent reported it
    zones: list[ZoneDocument]  # without the node-wide resources. A device counts in each zone that it is attached to.
    largest_block: BaseUnits = {}  # of each resource, the most that one zone can still give
    stranded: BaseUnits = {}  # free, but beyond that block
    node_wide: SupplyReport | None = None  # what the object repeats in every zone because the kubelet does not pin it
    # Each as far as it is known: the object tells only of the topology manager, the agent of all.
    topology_manager_policy: str = ""
    topology_manager_scope: str = ""
    cpu_manager_policy: str = ""
    memory_manager_policy: str = ""
    publishers: tuple[str, ...] = ()  # the field managers that own its zones or attributes
    agent: AgentDocument | None = None  # absent where no agent's address is known
    dra_without_zone: Mapping[str, DraCount] = {}  # by driver, the devices that are in none of `zones`
    slow_admission: str = ""  # why the kubelet may take very long to merge a pod's hints
    misaligned: tuple[MisalignedContainer, ...] = ()


class Advice(Value, frozen=True):
    """One of `doctor`'s findings."""

    reason: str
    message: str
    remedy: str
    details: tuple[str, ...] = ()


class NodeDetail(NodeDocument, frozen=True, kw_only=True):
    age: float = 0
    labels: Mapping[str, str]
    fingerprint: str = ""
    machine_used: BaseUnits = {}  # system daemons included
    advice: tuple[Advice, ...] = ()
    dra_devices: tuple[DraDeviceDocument, ...] = ()
    # The rest is from the agent's report.
    policies: Policies | None = None
    hardware: Hardware | None = None
    allocatable_cpus: tuple[int, ...] = ()
    memory: tuple[ZoneMemory, ...] = ()
    devices: tuple[Device, ...] = ()
    containers: tuple[ContainerReport, ...] = ()


class QuotaDocument(Value, frozen=True):
    """One ResourceQuota, by its own keys, such as `limits.cpu`."""

    name: str
    hard: BaseUnits
    used: BaseUnits
    scoped: bool  # it covers only some pods, so it does not bound `free`


class Measured(Value, frozen=True):
    """The bound pods whose usage is known. Compare `used` with their requests, and not with those of all pods."""

    pods: int = 0  # how many they are
    requested: BaseUnits = {}  # their requests for CPU and memory


class Namespace(Answer, frozen=True):
    name: str
    pods: PodCounts
    requested: BaseUnits
    limits: BaseUnits
    estimated: BaseUnits
    pending: BaseUnits
    used: BaseUnits
    quota: BaseUnits  # the least that a quota allows of each resource
    free: BaseUnits
    quotas: list[QuotaDocument]
    measured: Measured = Measured()


class PodDocument(Value, frozen=True, kw_only=True, omit_defaults=True):
    namespace: str
    name: str
    uid: str
    node: str  # empty while pending
    phase: str
    qos: str
    owner: str = ""  # KIND/NAME of its workload
    scheduler_name: str = ""
    requested: BaseUnits
    limits: BaseUnits
    used: BaseUnits
    peak: BaseUnits
    cumulative: BaseUnits  # CPU in core-seconds
    usage_age: float | None = None
    dra: Mapping[str, int] = {}  # by driver, the devices that its claims hold
    restarts: int
    restarting: tuple[Restarting, ...] = ()
    reason: str = ""  # the scheduler's for a pending pod, the kubelet's for a rejected one
    message: str = ""
    since: float | None = None  # when it was found unschedulable, or was rejected
    making_room: tuple[RoomCondition, ...] = ()  # what the extender does for a pending pod, or why it does nothing


class PodPage(Answer, frozen=True):
    """One page of a list of pods.

    `sortBy` is `name`, `node`, `restarts`, or one of requested, limits, used, peak and cumulative with a resource,
    such as `used.cpu`. Numbers sort greatest first. `limit` is 500 unless given, and 5,000 at most.

    `state` is bound, pending, restarting, or rejected by the kubelet within the last hour; without it, the first two.
    The pages after the first are of one moment, for as long as they are asked for within a few seconds of it.
    """

    items: list[PodDocument]
    total: int  # on all pages
    next: str = msgspec.field(default="", name="continue")


class DaemonPod(Value, frozen=True):
    namespace: str
    name: str
    daemon_set: str
    has: str  # revision hashes; empty where unknown
    wants: str
    revision: int | None  # the number of the wanted one


class OutdatedNode(Value, frozen=True):
    name: str
    groups: list[str]
    pods: list[DaemonPod]


class Outdated(Answer, frozen=True):
    items: list[OutdatedNode]
    unknown: list[OutdatedNode]  # pods that lack a hash, or whose DaemonSet has no revision with one
