"""A Node, reduced to what accounting and scheduling need."""

import re
import sys
from collections.abc import Mapping
from functools import lru_cache

from nodetopo.model.base.quantity import Amounts, Quantity, parse_amounts
from nodetopo.model.base.value import Value
from nodetopo.model.objects.meta import Meta


class Taint(Value, frozen=True):
    key: str
    effect: str
    value: str = ""


CORDON = Taint("node.kubernetes.io/unschedulable", "NoSchedule")  # a controller sets it on each cordoned node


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


class _NodeMeta(Meta, frozen=True):
    labels: dict[str, str] = {}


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
    status = node.status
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
    )


@lru_cache(maxsize=64)
def minor_version(text: str) -> tuple[int, ...]:
    """(1, 34) for "v1.34.3-eks-113cf36", and () for what is no version."""
    found = re.match(r"v?(\d{1,4})\.(\d{1,4})", text, re.ASCII)
    return (int(found[1]), int(found[2])) if found else ()
