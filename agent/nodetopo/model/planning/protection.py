"""May this pod go? The one rule for the plans and for the extender's consolidation."""

from typing import NamedTuple

from nodetopo.model.catalog.catalog import Catalog
from nodetopo.model.catalog.classes import SYSTEM_CLASSES
from nodetopo.model.catalog.object_set import ObjectSet
from nodetopo.model.catalog.owners import Job, ReplicaOwner
from nodetopo.model.placement.claimed_volumes import named_claims
from nodetopo.model.placement.cluster_pod import ClusterPod

_CRITICAL = SYSTEM_CLASSES["system-cluster-critical"].value
_HOST = "kubernetes.io/hostname"


class Replacement(NamedTuple):
    """What a pod's owner does once the pod is evicted."""

    node_name: str = ""  # it creates the new pod on this node, past the scheduler
    job: Job | None = None
    doubt: str = ""  # why the new pod cannot be judged
    is_known: bool = True  # else the owner may make no new pod at all


def is_evicted(pod: ClusterPod) -> bool:
    """Whether a drain evicts the pod."""
    return not (pod.static or pod.terminating or pod.controller in ("DaemonSet", "Node"))


def can_move(pod: ClusterPod, catalog: Catalog) -> bool:
    """Whether a new pod could take the pod's place on another node, whatever that would cost."""
    return bool(pod.controller) and is_evicted(pod) and not replacement(pod, catalog).node_name


def may_move(pod: ClusterPod, catalog: Catalog) -> bool:
    return can_move(pod, catalog) and not protection(pod, catalog)


def protection(pod: ClusterPod, catalog: Catalog) -> str:
    """Why a pod that `can_move` is left where it is, as a clause. Empty if it may go."""
    safeguards, new = pod.safeguards, replacement(pod, catalog)
    if safeguards.forbidden_by:
        return f"its annotation {safeguards.forbidden_by} forbids it"
    if new.doubt:
        return new.doubt
    if new.job and ends_job(new.job, 1):
        return "its Job would fail"
    if safeguards.allowed:
        return ""
    if not new.is_known:
        return f"a {pod.controller} is not known to replace its pod"
    if new.job and new.job.on_eviction != "Ignore":
        return "its Job would count a failure, and start the work again"
    if pod.priority >= _CRITICAL:
        return "it is critical to the system"
    if kind := safeguards.local_storage or _local_volume(pod, catalog):
        return f"it has local storage ({kind})"
    return ""


def ends_job(job: Job, evictions: int) -> bool:
    """Whether the Job fails for good when that many of its pods are evicted."""
    return job.on_eviction == "Fail" or (job.on_eviction == "Count" and evictions > job.failures_left)


def owners_of(pod: ClusterPod, catalog: Catalog) -> ObjectSet[ReplicaOwner] | ObjectSet[Job] | None:
    """The objects of the kind of the pod's controller, if that is one of Kubernetes' own."""
    if pod.controller == "Job":
        return catalog.jobs
    return {
        "ReplicaSet": catalog.replica_sets,
        "StatefulSet": catalog.stateful_sets,
        "ReplicationController": catalog.replication_controllers,
    }.get(pod.controller)


def replacement(pod: ClusterPod, catalog: Catalog) -> Replacement:
    if (owners := owners_of(pod, catalog)) is None:
        return Replacement(is_known=False)
    if owners.problem:
        return Replacement(doubt=f"its {pod.controller} cannot be read: {owners.problem}")
    owner = owners.get(pod.controller_name, pod.namespace)
    if isinstance(owner, Job):
        return Replacement(owner.node_name, owner)
    if owner is None:  # the garbage collector is about to end the pod anyway, unless it is a Job's that is new
        return Replacement(is_known=pod.controller != "Job")
    if _is_outdated(pod, owner):
        return Replacement(owner.node_name, doubt="its StatefulSet would replace it from a newer template")
    return Replacement(owner.node_name)


def _is_outdated(pod: ClusterPod, owner: ReplicaOwner) -> bool:
    revision, ordinal = pod.labels.get("controller-revision-hash"), pod.name.rpartition("-")[2]
    is_held_back = ordinal.isdecimal() and int(ordinal) < owner.partition
    return bool(owner.update_revision and revision and revision != owner.update_revision and not is_held_back)


def _local_volume(pod: ClusterPod, catalog: Catalog) -> str:
    for claim in named_claims(pod, catalog):
        volume = catalog.volumes.get(claim.volume_name)
        terms = volume.topology.terms or () if volume else ()
        if (
            len(
                {
                    host
                    for term in terms
                    for each in term.requirements
                    if each.key == _HOST
                    for host in each.values or ()
                }
            )
            == 1
        ):
            return f"the claim {claim.name}"
    return ""
