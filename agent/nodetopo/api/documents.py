"""The aggregator's JSON documents. CPU is in cores, the rest in bytes or units; ages are seconds, times Unix time.

What is unknown is absent: `used` is empty without a sample. A field that has its default is left out.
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
    message: str  # what went wrong
    line: int | None = None  # the line of the request's body that is wrong, from 1


class Answer(Value, frozen=True, kw_only=True, omit_defaults=True):
    age: float = 0  # seconds for which a watch has been broken, so the data may be that old


class Items(Answer, Generic[T], frozen=True):
    items: list[T]  # sorted by name


class NodeCounts(Value, frozen=True):
    total: int  # the nodes that match `--node-selector`
    ready: int  # those that are Ready: the pool
    cordoned: int  # those that are cordoned


class PodCounts(Value, frozen=True):
    bound: int  # unfinished pods that have a node
    pending: int  # unfinished pods that have none


class Coverage(Value, frozen=True):
    nodes: int  # the nodes of the pool that `used` covers
    age: float | None  # the oldest sample's age


class DraCount(Value, frozen=True):
    """One DRA driver's devices in one place."""

    total: int  # all devices
    free: int  # the devices that no claim holds


class Cluster(Answer, frozen=True):
    """The cluster's totals. Amounts cover the pool, except `pending` and `outsidePool`."""

    nodes: NodeCounts  # counts of nodes
    pods: PodCounts  # counts of pods
    allocatable: BaseUnits  # what pods may be given
    requested: BaseUnits  # the bound pods' requests
    limits: BaseUnits  # the bound pods' limits
    estimated: BaseUnits  # `requested`, plus a guess for containers that request nothing
    free: BaseUnits  # what new pods can still request
    pending: BaseUnits  # the requests of pods without a node
    used: BaseUnits  # what pods really use
    outside_pool: BaseUnits  # the requests on nodes that are not in the pool
    usage: Coverage  # how complete `used` is
    topology: TopologyCounts  # counts of nodes by the state of their topology object
    orphans: list[str]  # topology objects whose Node is gone
    missing: list[Gap]  # what the aggregator cannot see
    skipped: int  # the number of malformed objects
    simulated: bool  # whether this is the demo
    version: str  # the aggregator's version
    dra: Mapping[str, DraCount] = {}  # DRA devices by driver


class DraDeviceDocument(Value, frozen=True, omit_defaults=True):
    driver: str
    pool: str
    name: str
    free: bool  # whether no claim holds it
    zone: str = ""  # empty if it is not known
    claims: tuple[str, ...] = ()  # the claims that hold it, as namespace/name
    pods: tuple[str, ...] = ()  # the pods that those claims are reserved for, as namespace/name


class MisalignedContainer(Value, frozen=True):
    """A container that holds DRA devices, and to which no one zone is local."""

    namespace: str
    pod: str
    container: str
    zones: tuple[str, ...]  # the zones of its CPUs, memory and device plugins' devices
    device_zones: tuple[str, ...]  # the zones of its DRA devices


class ZoneDocument(Value, frozen=True, omit_defaults=True):
    name: str
    capacity: BaseUnits  # all that the zone has
    allocatable: BaseUnits  # what the kubelet may give to pods
    available: BaseUnits  # what no pod holds
    used: BaseUnits = {}  # what the containers pinned here really use
    idle_cpus: float | None = None  # CPUs that are held exclusively and are not in use
    dra: Mapping[str, DraCount] = {}  # DRA devices by driver


class AgentDocument(Value, frozen=True, omit_defaults=True):
    answers: bool  # whether the last read succeeded
    age: float | None = None  # the age of its last good report
    problems: tuple[str, ...] = ()  # why it does not answer, or is not ready
    warnings: tuple[str, ...] = ()  # what it works around
    overwritten: Overwrite | None = None  # the last foreign write to its object that it undid
    forbidden: tuple[str, ...] = ()  # the problems and warnings that a 403 caused


class NodeDocument(Value, frozen=True, kw_only=True, omit_defaults=True):
    name: str
    ready: bool  # whether the node is Ready
    cordoned: bool  # whether it is cordoned
    pods: int  # its unfinished pods
    allocatable: BaseUnits  # what pods may be given
    requested: BaseUnits  # its pods' requests
    limits: BaseUnits  # its pods' limits
    estimated: BaseUnits  # `requested`, plus a guess for containers that request nothing
    free: BaseUnits  # what new pods can still request; zero unless it is Ready and not cordoned
    used: BaseUnits  # what its pods really use
    usage_age: float | None = None  # the age of its usage sample
    topology: TopologyState  # the state of its topology object
    stale_for: float | None = None  # seconds for which the object has been stale
    differing: Difference | None = None  # the pods that make the object stale, if they are known
    zones: list[ZoneDocument]  # without `node_wide`. A device counts in each zone that it is attached to
    largest_block: BaseUnits = {}  # the most that one zone can still give
    stranded: BaseUnits = {}  # what is free beyond the largest block
    node_wide: SupplyReport | None = None  # what the kubelet does not pin, which the object repeats in every zone
    topology_manager_policy: str = ""  # from the object, or else from the agent
    topology_manager_scope: str = ""  # from the object, or else from the agent
    cpu_manager_policy: str = ""  # known only from the agent
    memory_manager_policy: str = ""  # known only from the agent
    publishers: tuple[str, ...] = ()  # the field managers that own the object's zones or attributes
    agent: AgentDocument | None = None  # absent if no agent's address is known
    dra_without_zone: Mapping[str, DraCount] = {}  # by driver, the DRA devices that are in none of `zones`
    slow_admission: str = ""  # why the kubelet may take very long to merge a pod's hints
    misaligned: tuple[MisalignedContainer, ...] = ()  # containers whose DRA devices are in another zone


class Advice(Value, frozen=True):
    """One of `doctor`'s findings."""

    reason: str  # as in doctor's findings
    message: str  # what was found
    remedy: str  # what to do
    details: tuple[str, ...] = ()  # the causes


class NodeDetail(NodeDocument, frozen=True, kw_only=True):
    """A node, with its agent's report."""

    age: float = 0  # seconds for which a watch has been broken
    labels: Mapping[str, str]  # the node's labels
    fingerprint: str = ""  # the pod fingerprint in its object
    machine_used: BaseUnits = {}  # the whole machine's usage, system daemons included
    advice: tuple[Advice, ...] = ()  # what is wrong with its agent or object
    dra_devices: tuple[DraDeviceDocument, ...] = ()  # each DRA device, with its holders
    # The rest is from the agent's report.
    policies: Policies | None = None  # the kubelet's settings
    hardware: Hardware | None = None  # zones and cores
    allocatable_cpus: tuple[int, ...] = ()  # the CPUs that the kubelet may pin
    memory: tuple[ZoneMemory, ...] = ()  # each zone's memory, if the kubelet pins it
    devices: tuple[Device, ...] = ()  # device plugins' devices
    containers: tuple[ContainerReport, ...] = ()  # what each container holds


class QuotaDocument(Value, frozen=True):
    """One ResourceQuota, by its own keys, such as `limits.cpu`."""

    name: str
    hard: BaseUnits  # its limits
    used: BaseUnits  # what counts against them
    scoped: bool  # whether it covers only some pods, and so does not bound `free`


class Measured(Value, frozen=True):
    """The bound pods whose usage is known. Compare `used` with their requests, and not with those of all pods."""

    pods: int = 0  # their number
    requested: BaseUnits = {}  # their requests for CPU and memory


class Namespace(Answer, frozen=True):
    name: str
    pods: PodCounts  # counts of pods
    requested: BaseUnits  # the bound pods' requests
    limits: BaseUnits  # the bound pods' limits
    estimated: BaseUnits  # `requested`, plus a guess for containers that request nothing
    pending: BaseUnits  # the requests of pods without a node
    used: BaseUnits  # what the measured pods really use
    quota: BaseUnits  # the least that a quota allows of each resource
    free: BaseUnits  # what new pods can still request, within the quotas and the pool
    quotas: list[QuotaDocument]  # its ResourceQuotas
    measured: Measured = Measured()  # the pods that `used` covers


class PodDocument(Value, frozen=True, kw_only=True, omit_defaults=True):
    namespace: str
    name: str
    uid: str
    node: str  # empty while the pod is pending
    phase: str  # as in the pod's status
    qos: str  # its QoS class
    owner: str = ""  # its workload, as KIND/NAME
    scheduler_name: str = ""  # as in the pod's spec
    requested: BaseUnits  # its requests, by the scheduler's rule
    limits: BaseUnits  # its limits
    used: BaseUnits  # what it really uses
    peak: BaseUnits  # its greatest usage in the agent's `--usage-window`
    cumulative: BaseUnits  # its CPU time, in core-seconds
    usage_age: float | None = None  # the age of the usage sample
    dra: Mapping[str, int] = {}  # by driver, the devices that its claims hold
    restarts: int  # of all its containers
    restarting: tuple[Restarting, ...] = ()  # the containers above `--restart-threshold`
    reason: str = ""  # the scheduler's reason for a pending pod, or the kubelet's for a rejected one
    message: str = ""  # the text that goes with `reason`
    since: float | None = None  # when it was found unschedulable, or was rejected
    making_room: tuple[RoomCondition, ...] = ()  # what the extender does for a pending pod, or why it does nothing


class PodPage(Answer, frozen=True):
    """One page of a list of pods."""

    items: list[PodDocument]  # this page's pods
    total: int  # the number of pods on all pages
    next: str = msgspec.field(default="", name="continue")  # pass it as `continue` for the next page


class DaemonPod(Value, frozen=True):
    namespace: str
    name: str
    daemon_set: str  # its owner's name
    has: str  # the pod's revision hash; empty if it is unknown
    wants: str  # the newest revision's hash; empty if it is unknown
    revision: int | None  # the newest revision's number


class OutdatedNode(Value, frozen=True):
    name: str
    groups: list[str]  # the node groups that it is in
    pods: list[DaemonPod]  # its pods that are out of date, or unknown


class Outdated(Answer, frozen=True):
    items: list[OutdatedNode]  # the nodes with an out-of-date pod
    unknown: list[OutdatedNode]  # the nodes with a pod whose revision cannot be told
