"""The JSON of k8s.io/kube-scheduler/extender/v1. Its fields have Go's names, and Go writes null for what is empty."""

from typing import Annotated, NamedTuple, TypeVar

import msgspec

from nodetopo.cluster.pod_records import PodRecordJson, to_record
from nodetopo.model.base.errors import InputError
from nodetopo.model.objects.meta import Named
from nodetopo.model.placement.cluster_pod import ClusterPod

T = TypeVar("T")

MOST_NODES = 20_000

_Bounded = Annotated[list[T], msgspec.Meta(max_length=MOST_NODES)]
_Name = Annotated[str, msgspec.Meta(min_length=1, max_length=253)]


class _Message(msgspec.Struct, frozen=True, rename="pascal", gc=False):
    pass


class NodeList(msgspec.Struct, frozen=True):
    items: _Bounded[msgspec.Raw] | None = None


class _NodesRequest(_Message, frozen=True):
    pod: PodRecordJson
    node_names: _Bounded[str] | None = None
    nodes: NodeList | None = None


class FilterReply(_Message, frozen=True):
    node_names: list[str] | None = None
    nodes: NodeList | None = None
    failed_nodes: dict[str, str] = {}
    failed_and_unresolvable_nodes: dict[str, str] = {}
    error: str = ""


class HostPriority(_Message, frozen=True):
    host: str
    score: int


class BindRequest(_Message, frozen=True):
    pod_name: _Name
    pod_namespace: _Name
    node: _Name
    pod_uid: _Name = msgspec.field(name="PodUID")


class BindReply(_Message, frozen=True):
    error: str = ""


class MetaPod(_Message, frozen=True):
    uid: str = msgspec.field(name="UID")


class MetaVictims(_Message, frozen=True):
    pods: list[MetaPod] | None = None
    violations: int = msgspec.field(default=0, name="NumPDBViolations")


class _Victims(_Message, frozen=True):
    pods: list[Named] | None = None
    violations: int = msgspec.field(default=0, name="NumPDBViolations")


class _PreemptRequest(_Message, frozen=True):
    pod: PodRecordJson
    node_name_to_meta_victims: dict[str, MetaVictims] | None = None
    node_name_to_victims: dict[str, _Victims] | None = None


class PreemptReply(_Message, frozen=True):
    node_name_to_meta_victims: dict[str, MetaVictims]


class VersionedPod(NamedTuple):
    pod: ClusterPod
    version: str  # its resourceVersion


class Offer(NamedTuple):
    """A pod, and the nodes that have passed the scheduler's own filters."""

    pod: VersionedPod
    names: list[str]
    objects: list[msgspec.Raw] | None  # where the scheduler sent whole nodes, which it wants back

    def reply(self, passed: list[str], resolvable: dict[str, str], unresolvable: dict[str, str]) -> FilterReply:
        if self.objects is None:
            return FilterReply(passed, None, resolvable, unresolvable)
        by_name = dict(zip(self.names, self.objects, strict=True))
        return FilterReply(None, NodeList([by_name[name] for name in passed]), resolvable, unresolvable)


def read_offer(body: bytes) -> Offer:
    """The request of filter and of prioritize. Like the other readers, it raises InputError."""
    request = _decoded(body, _NodesRequest)
    pod = _versioned(request.pod)
    if request.node_names is not None:
        return Offer(pod, request.node_names, None)
    if request.nodes is None:
        raise InputError("the request has neither NodeNames nor Nodes")
    objects = request.nodes.items or []
    return Offer(pod, [_decoded(each, Named).metadata.name for each in objects], objects)


def read_bind(body: bytes) -> BindRequest:
    return _decoded(body, BindRequest)


def read_preempt(body: bytes) -> tuple[ClusterPod, dict[str, MetaVictims]]:
    request = _decoded(body, _PreemptRequest)
    victims = request.node_name_to_meta_victims or {
        node: MetaVictims([MetaPod(pod.metadata.uid) for pod in each.pods or ()], each.violations)
        for node, each in (request.node_name_to_victims or {}).items()
    }
    return _versioned(request.pod).pod, victims


def read_pod(body: bytes) -> VersionedPod:
    return _versioned(_decoded(body, PodRecordJson))


def _versioned(pod: PodRecordJson) -> VersionedPod:
    try:
        record = to_record(0, pod)
    except (ValueError, RecursionError) as error:
        raise InputError(f"the pod cannot be read: {str(error)[:200]}") from None
    if not record.demand.containers:
        raise InputError("the pod has no containers")
    return VersionedPod(record, pod.metadata.resource_version)


def _decoded(body: bytes | msgspec.Raw, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(body, type=kind)
    except (ValueError, RecursionError) as error:
        raise InputError(f"the request is not what kube-scheduler sends: {str(error)[:200]}") from None
