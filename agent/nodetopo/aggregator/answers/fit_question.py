"""From a request's body and query to the pods that it asks about."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

from nodetopo.aggregator.questions import Question
from nodetopo.api.question import decode_question, encode_question
from nodetopo.cluster.pod_records import PodRecord
from nodetopo.model.base.errors import InputError, quoted
from nodetopo.model.manifests.workloads import GATED, Manifest, Origin, PassedOver, Workload, read_manifest
from nodetopo.model.placement.cluster_pod import ClusterPod
from nodetopo.model.placement.request import PodRequest
from nodetopo.model.placement.snapshot import ClusterSnapshot
from nodetopo.model.planning.workload_pods import WorkloadPods, workload_pods
from nodetopo.serving.errors import NotFoundError

WORKLOAD_PARAMETERS = {
    "namespace": "the namespace of `pod`, and of the objects that name none",
    "pod": "the name of an existing pod to ask about, in place of a body",
    "source": "the body's file name, for error messages",
}

_LONGEST_NAMESPACE = 63


class AskedPods(NamedTuple):
    workloads: list[WorkloadPods]
    snapshot: ClusterSnapshot  # with the objects that the manifest brings
    cluster: ClusterSnapshot  # without them
    identity: bytes  # equal for equal questions
    passed_over: list[PassedOver]


def asked_pods(asked: Question) -> AskedPods:
    """The pods of the body's manifest, or else the one that the query names."""
    namespace, name = asked.query.get("namespace") or "default", asked.query.get("pod")
    cluster = asked.state.cluster
    if len(namespace) > _LONGEST_NAMESPACE:
        raise InputError(f"{quoted(namespace)} is not the name of a namespace")
    if not name:
        source = asked.query.get("source") or "manifest"
        manifest = decode_question(asked.body) or read_manifest(asked.body, source, namespace)
        return pods_of(manifest, cluster.snapshot(), cluster.waiting_pods())
    if asked.body:
        raise InputError("give either a manifest or the parameter pod, not both")
    if not (pod := cluster.pod_named(namespace, name)):
        raise NotFoundError(f"no pod {quoted(name)} is known in the namespace {quoted(namespace)}")
    snapshot = cluster.snapshot()
    return AskedPods([_live_pod(pod)], snapshot, snapshot, pod.uid.encode(), [])


def pods_of(manifest: Manifest, cluster: ClusterSnapshot, waiting: Sequence[ClusterPod] = ()) -> AskedPods:
    snapshot = cluster.with_objects(manifest.companions.over(cluster.catalog))
    workloads = [workload_pods(workload, snapshot, waiting) for workload in manifest.workloads]
    identity = hashlib.sha256(encode_question(manifest)).digest()
    return AskedPods(workloads, snapshot, cluster, identity, manifest.passed_over)


def _live_pod(pod: PodRecord) -> WorkloadPods:
    """For a pod that has a node or has ended, the question is about one more like it."""
    request = PodRequest(pod, is_new=bool(pod.node or pod.finished))
    workload = Workload(
        Origin("Pod", exists=True),
        pod.namespace,
        pod.name,
        1,
        request.spec,
        bound_to=pod.node,
        phase=pod.phase,
        seen_by_scheduler=bool(pod.node or (pod.refusal and pod.refusal.reason != GATED)),
    )
    return WorkloadPods(workload, request, pending=() if request.is_new else (pod,))
