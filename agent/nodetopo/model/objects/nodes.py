"""A Node, reduced to what accounting and scheduling need."""

import re
import sys
from collections.abc import Mapping
from functools import lru_cache

import msgspec

from nodetopo.model.base.quantity import Amounts, Quantity, parse_amounts
from nodetopo.model.base.value import Value
from nodetopo.model.objects.meta import Meta


class Taint(Value, frozen=True):
    key: str
    effect: str
    value: str = ""


CORDON = Taint("node.kubernetes.io/unschedulable", "NoSchedule")  # a controller sets it on each cordoned node
KEPT_FROM = "nodetopo.io/kept-from"
KEEPING_ANNOTATIONS = {  # with the value "true", each keeps that autoscaler from removing the node
    "cluster-autoscaler": "cluster-autoscaler.kubernetes.io/scale-down-disabled",
    "karpenter": "karpenter.sh/do-not-disrupt",
}


class Node(Value, frozen=True):
    uid: str
    name: str
    capacity: Amounts
    allocatable: Amounts
    ready: bool = True
    cordoned: bool = False
    address: str = ""  # the first InternalIP
    labels: Mapping[str, str] = {}
    taints: tuple[Taint, ...] = ()
    kubelet_version: tuple[int, ...] = ()  # major and minor; empty where the kubelet has not told
    created: str = ""  # its creationTimestamp
    kept_from: str = ""  # the autoscaler from which the extender keeps it
    annotated_for: tuple[str, ...] = ()  # the autoscalers that have an annotation of their own on it, whoever set it


class _Annotations(Value, frozen=True):
    kept_from: str = msgspec.field(default="", name=KEPT_FROM)
    cluster_autoscaler: str | None = msgspec.field(default=None, name=KEEPING_ANNOTATIONS["cluster-autoscaler"])
    karpenter: str | None = msgspec.field(default=None, name=KEEPING_ANNOTATIONS["karpenter"])


class _NodeMeta(Meta, frozen=True):
    labels: dict[str, str] = {}
    annotations: _Annotations = _Annotations()
    creation_timestamp: str | None = None


class _Spec(Value, frozen=True):
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class _Condition(Value, frozen=True):
    type: str
    status: str


class _Address(Value, frozen=True):
    type: str
    address: str


class _NodeInfo(Value, frozen=True):
    kubelet_version: str = ""


class _Status(Value, frozen=True):
    capacity: dict[str, Quantity] = {}
    allocatable: dict[str, Quantity] = {}
    conditions: tuple[_Condition, ...] = ()
    addresses: tuple[_Address, ...] = ()
    node_info: _NodeInfo = _NodeInfo()


class NodeJson(Value, frozen=True):
    metadata: _NodeMeta
    spec: _Spec = _Spec()
    status: _Status = _Status()


def to_node(node: NodeJson) -> Node:
    status, notes = node.status, node.metadata.annotations
    theirs = zip(KEEPING_ANNOTATIONS, (notes.cluster_autoscaler, notes.karpenter), strict=True)
    return Node(
        uid=node.metadata.uid,
        name=sys.intern(node.metadata.name),
        capacity=parse_amounts(status.capacity),
        allocatable=parse_amounts(status.allocatable),
        ready=_Condition("Ready", "True") in status.conditions,
        cordoned=node.spec.unschedulable,
        address=next((each.address for each in status.addresses if each.type == "InternalIP"), ""),
        labels={sys.intern(key): sys.intern(value) for key, value in node.metadata.labels.items()},
        taints=node.spec.taints,
        kubelet_version=minor_version(status.node_info.kubelet_version),
        created=node.metadata.creation_timestamp or "",
        kept_from=notes.kept_from,
        annotated_for=tuple(name for name, value in theirs if value is not None),
    )


@lru_cache(maxsize=64)
def minor_version(text: str) -> tuple[int, ...]:
    """(1, 34) for "v1.34.3-eks-113cf36", and () for what is no version."""
    found = re.match(r"v?(\d{1,4})\.(\d{1,4})", text, re.ASCII)
    return (int(found[1]), int(found[2])) if found else ()
