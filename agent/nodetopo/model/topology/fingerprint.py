"""The pod fingerprint, by which the scheduler tells whether a node's zones are current."""

import struct
from collections.abc import Iterable
from typing import Literal

from xxhash import xxh64_hexdigest, xxh64_intdigest

from nodetopo.model.base.quantity import CPU, is_extended, is_memory
from nodetopo.model.objects.pods import GUARANTEED, PENDING, RUNNING, Container, Pod

Method = Literal["all", "with-exclusive-resources"]
Informer = Literal["dedicated", "shared"]


def fingerprint(pods: Iterable[tuple[str, str]]) -> str:
    """The hash of pods, given by namespace and name in any order."""
    hashes = sorted(xxh64_intdigest(name.encode(), xxh64_intdigest(namespace.encode())) for namespace, name in pods)
    return "pfp0v001" + xxh64_hexdigest(struct.pack(f"<{len(hashes)}Q", *hashes))


def scheduler_counts(pod: Pod, method: Method, informer: Informer) -> bool:
    """Whether the scheduler puts the pod into its own fingerprint of the pod's node."""
    seen = pod.phase == RUNNING if informer == "shared" else pod.phase != PENDING
    return seen and bool(pod.node) and method_covers(pod, method)


def method_covers(pod: Pod, method: Method) -> bool:
    return method == "all" or any(is_exclusive(pod, container) for container in pod.demand.containers)


def is_exclusive(pod: Pod, container: Container) -> bool:
    """The scheduler's rule, which goes by the request and not by what the kubelet pinned."""
    return any(
        is_extended(resource)
        or (pod.demand.qos == GUARANTEED and amount > 0 and (is_memory(resource) or _whole_cpus(resource, amount)))
        for resource, amount in container.requests.items()
    )


def _whole_cpus(resource: str, amount: int) -> bool:
    return resource == CPU and amount % 1000 == 0
