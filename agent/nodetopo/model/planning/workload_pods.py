"""The pods that a workload has, and those that it still needs."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from nodetopo.model.catalog.catalog import Catalog
from nodetopo.model.manifests.workloads import Workload
from nodetopo.model.objects.pod_volumes import ClaimReference, PodVolume
from nodetopo.model.placement.cluster_pod import ClusterPod
from nodetopo.model.placement.creation import REVISION_LABELS, request_for
from nodetopo.model.placement.daemon_sets import DaemonSetNodes
from nodetopo.model.placement.node_state import NodeState
from nodetopo.model.placement.request import PodRequest
from nodetopo.model.placement.snapshot import ClusterSnapshot


class WorkloadPods(NamedTuple):
    workload: Workload
    request: PodRequest  # for any new replica but those of `with_claims`
    running: Sequence[ClusterPod] = ()  # its pods that have a node, if it exists already
    with_claims: Sequence[PodRequest] = ()  # a StatefulSet's missing pods whose claims exist, by ordinal
    next_has_claims: bool = False  # the first of `with_claims` is the next pod to be created
    pending: Sequence[ClusterPod] = ()  # its pods that wait for a node

    @property
    def next(self) -> PodRequest:
        return self.with_claims[0] if self.next_has_claims else self.request

    def wanted(self, states: Iterable[NodeState]) -> int:
        """A DaemonSet wants a pod on each node that it is meant for."""
        if not self.request.is_daemon:
            return self.workload.replicas
        nodes = DaemonSetNodes(self.request.spec)
        return sum(state.node in nodes for state in states)

    def groups(self, states: Sequence[NodeState]) -> Iterator[tuple[PodRequest, int]]:
        """The pods that it lacks on these nodes, as a request and a count for each shape."""
        names = {state.node.name for state in states}
        running = sum(pod.node in names for pod in self.running) if self.request.is_daemon else len(self.running)
        yield from ((each, 1) for each in self.with_claims)
        yield self.request, max(self.wanted(states) - running - len(self.with_claims), 0)

    @property
    def closed_nodes(self) -> list[str]:
        """The nodes on which a DaemonSet has its pod."""
        return [pod.node for pod in self.running] if self.request.is_daemon else []


def workload_pods(workload: Workload, snapshot: ClusterSnapshot, waiting: Iterable[ClusterPod] = ()) -> WorkloadPods:
    """`waiting` are the cluster's pods that have no node."""
    running, pending = [], []
    if workload.origin.exists and workload.kind != "Pod" and not workload.origin.role:
        running = _owned(workload, snapshot.index.by_namespace.get(workload.namespace, ()))
        pending = _owned(workload, waiting)
    elif workload.uid:
        pending = [pod for pod in waiting if pod.uid == workload.uid]
    newest = max((*running, *pending), key=lambda pod: pod.created, default=None)
    revision = newest.labels.get(REVISION_LABELS.get(workload.kind, ""), "") if newest else ""

    def request(variant: Workload) -> PodRequest:
        return dataclasses.replace(
            request_for(variant, snapshot.catalog, revision), counted_by_quota=len(pending) * (not workload.uid)
        )

    names = {pod.name for pod in running}
    claims = _existing_claims(workload, snapshot.catalog)
    ordinals = sorted(ordinal for ordinal in claims if f"{workload.name}-{ordinal}" not in names)
    before_first = range(workload.first_ordinal, ordinals[0]) if ordinals else ()
    return WorkloadPods(
        workload,
        request(workload),
        running,
        [request(_using(workload, claims[ordinal])) for ordinal in ordinals],
        bool(ordinals) and all(f"{workload.name}-{ordinal}" in names for ordinal in before_first),
        pending,
    )


def _owned(workload: Workload, pods: Iterable[ClusterPod]) -> list[ClusterPod]:
    def is_own(pod: ClusterPod) -> bool:
        if workload.kind == "Deployment":  # its ReplicaSets have its name, and a hash
            return pod.controller == "ReplicaSet" and pod.controller_name.rpartition("-")[0] == workload.name
        return (pod.controller, pod.controller_name) == (workload.kind, workload.name)

    return [pod for pod in pods if is_own(pod) and pod.namespace == workload.namespace and not pod.terminating]


def _existing_claims(workload: Workload, catalog: Catalog) -> dict[int, dict[str, str]]:
    """By ordinal and template, the claims that a StatefulSet's pods would find waiting for them."""
    found: dict[int, dict[str, str]] = {}
    ordinals = range(workload.first_ordinal, workload.first_ordinal + workload.replicas)
    prefixes = {f"{each.metadata.name}-{workload.name}": each.metadata.name for each in workload.claim_templates}
    for claim in catalog.volume_claims.in_namespace(workload.namespace) if prefixes else ():
        prefix, _, ordinal = claim.name.rpartition("-")
        if prefix in prefixes and ordinal.isdecimal() and int(ordinal) in ordinals:
            found.setdefault(int(ordinal), {})[prefixes[prefix]] = claim.name
    return found


def _using(workload: Workload, claims: dict[str, str]) -> Workload:
    """The workload with these claims in place of their templates."""
    named = (PodVolume(name=volume, persistent_volume_claim=ClaimReference(name)) for volume, name in claims.items())
    volumes = (*(each for each in workload.spec.volumes if each.name not in claims), *named)
    templates = tuple(each for each in workload.claim_templates if each.metadata.name not in claims)
    return replace(workload, spec=replace(workload.spec, volumes=volumes), claim_templates=templates)
