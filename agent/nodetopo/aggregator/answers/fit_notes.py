"""What a person should know about a workload, whatever the node."""

from collections.abc import Iterator

from nodetopo.api.fit_documents import Replicas
from nodetopo.cluster.pod_records import PodRecord
from nodetopo.model.admission import amount_of, listed
from nodetopo.model.base.errors import shortened
from nodetopo.model.base.quantity import CPU, MEMORY, format_quantity
from nodetopo.model.base.units import counted, some
from nodetopo.model.catalog.catalog import Catalog
from nodetopo.model.manifests.resources import demand_of
from nodetopo.model.manifests.workloads import Workload
from nodetopo.model.objects.pods import GUARANTEED, PENDING, Container, Demand
from nodetopo.model.placement.checks.claims import DynamicResources
from nodetopo.model.placement.checks.pod_affinity import InterPodAffinity
from nodetopo.model.placement.checks.quota import ResourceQuota
from nodetopo.model.placement.judge import Judge
from nodetopo.model.placement.snapshot import ClusterSnapshot
from nodetopo.model.planning.rollouts import passes_with_one_unavailable
from nodetopo.model.planning.workload_pods import WorkloadPods

_DEFAULT_SCHEDULER = ("", "default-scheduler")
_COUNTED_KINDS = ("Pod", "Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController", "Job")
_POD_SECURITY = "pod-security.kubernetes.io/enforce"
_MOST_CAUSES = 3
_LONGEST_NOTE = 1000
_MIB = 1 << 20


def notes(
    pods: WorkloadPods, judge: Judge, replicas: Replicas, *, fits: bool | None, is_stuck: bool, selector_failure: str
) -> tuple[str, ...]:
    """`is_stuck` says that no node takes one more pod."""
    workload, pod = pods.workload, judge.request.pod
    found = [f"The scheduler may give it up on every node, because {selector_failure}."] if selector_failure else []
    found += _not_for_lack_of_room(workload) + _by_the_extender(pods)
    found += _unserved(workload, judge) + _defaults(workload, judge) + _no_exclusive_cpus(pod.demand)
    if tiny := [each.name for each in pod.demand.containers if each.requests.get(MEMORY, _MIB) in range(1, _MIB)]:
        found.append(f"Container {tiny[0]} requests less than 1Mi of memory. The suffix m means thousandths of a byte.")
    if workload.is_placed:
        found.append(f"The pod is already on {workload.bound_to}, so this is the answer for one more like it.")
    if workload.origin.exists and workload.kind not in _COUNTED_KINDS and not pods.running:
        found.append("It exists already. Any pods that it has keep their room, so this is the answer for more.")
    if also_asks := workload.origin.also_asks:
        found.append(f"What the {workload.kind} asks for in {also_asks}, outside its pod templates, is not counted.")
    if fits is False and pod.priority > 0 and pod.preempts and not _by_the_extender(pods):
        found.append(
            f"This is the answer without preemption. With its priority of {pod.priority:,}, it may evict other pods."
        )
    found += rollout_notes(pods, judge.snapshot) if is_stuck else ()
    found += _on_replicas(pods, judge, replicas)
    return tuple(shortened(note, _LONGEST_NOTE) for note in found)


def rollout_notes(pods: WorkloadPods, snapshot: ClusterSnapshot) -> tuple[str, ...]:
    """For a workload whose next pod fits nowhere."""
    surge = max(pods.pending, key=lambda pod: pod.created, default=None)
    if not (surge and passes_with_one_unavailable(surge, snapshot)):
        return ()
    return (
        f"The rolling update of {surge.owner} waits for room beside its old pods. With `maxUnavailable: 1` in its "
        "strategy, an old pod would go first, and the update would pass.",
    )


def unchecked(pods: WorkloadPods, catalog: Catalog) -> tuple[str, ...]:
    """The admission that only a dry run can show, if there has been none."""
    request = pods.next
    if pods.workload.dry_run or not request.is_new:
        return ()
    labels, kinds = (
        catalog.namespace_labels(request.namespace),
        (catalog.mutating_webhooks, catalog.validating_webhooks),
    )
    if any(kind.problem for kind in kinds):
        return ("admission webhooks, whose configurations cannot be read",)
    names = {
        shortened(webhook.name)
        for kind in kinds
        for configuration in kind
        for webhook in configuration.webhooks
        if (catalog.namespaces.problem or webhook.namespaces.matches(labels)) and webhook.pods.matches(request.labels)
    }
    found = [f"the admission webhook{'s' * (len(names) > 1)} {some(sorted(names))}"] if names else []
    if labels.get(_POD_SECURITY, "privileged") != "privileged":
        found.append("the namespace's Pod Security level")
    return tuple(found)


def _by_the_extender(pods: WorkloadPods) -> list[str]:
    """What it says on the workload's oldest waiting pod."""
    told = (pod for pod in pods.pending if isinstance(pod, PodRecord) and pod.room_conditions)
    pod = min(told, key=lambda each: each.created, default=None)
    return [f"The extender, on {pod.name}: {each.message}" for each in pod.room_conditions] if pod else []


def _unserved(workload: Workload, judge: Judge) -> list[str]:
    name = workload.spec.scheduler_name
    if (
        name in _DEFAULT_SCHEDULER
        or workload.phase
        or workload.spec.node_name
        or judge.snapshot.index.has_pod_of_scheduler(name)
    ):
        return []
    return [f"No running pod was placed by its scheduler, {name}. It waits for ever unless that scheduler is running."]


def _defaults(workload: Workload, judge: Judge) -> list[str]:
    has_ranges = judge.snapshot.catalog.limit_ranges.in_namespace(workload.namespace)
    if workload.phase or not has_ranges:
        return []
    pairs = zip(demand_of(workload.spec).containers, judge.request.demand.containers, strict=True)
    changed = [after.name for before, after in pairs if before != after]
    return [f"A LimitRange gives default resources to container {some(changed)}."] if changed else []


def _on_replicas(pods: WorkloadPods, judge: Judge, replicas: Replicas) -> Iterator[str]:
    if replicas.wanted <= 1:
        return
    if pods.next_has_claims:
        yield "Its replicas have claims of their own already, so the nodes below are those for its next pod."
    quota = judge.check(ResourceQuota)
    if quota and 0 < quota.replicas == replicas.fit - replicas.running:
        yield f"The namespace's quotas allow {counted(quota.replicas, 'more replica')}."
    for check in judge.cluster_checks:
        if isinstance(check, DynamicResources):
            yield "Its replicas share a ResourceClaim, so they all go to one node."
        elif check.gathers_replicas:
            cause = "have affinity for each other" if isinstance(check, InterPodAffinity) else "share a volume"
            yield f"Its replicas {cause}, so the first one's node decides where the others go. The best is counted."
            return


def _not_for_lack_of_room(workload: Workload) -> list[str]:
    spec = workload.spec
    if gates := listed([gate.name for gate in spec.scheduling_gates]):
        return [f"Whatever the room, no scheduler looks at it until its gates are removed: {gates}."]
    # Every scheduler sets a pod's condition PodScheduled as soon as it has tried it.
    if workload.phase == PENDING and not workload.bound_to and not workload.seen_by_scheduler:
        return [
            "It does not wait for room: no scheduler has tried it. Check that one is running for its schedulerName, "
            f"{spec.scheduler_name or _DEFAULT_SCHEDULER[1]}."
        ]
    return []


def _no_exclusive_cpus(demand: Demand) -> list[str]:
    if demand.pod_level:
        return ["It gets no exclusive CPUs or pinned memory, because it sets resources for the pod as a whole."]
    if demand.qos != GUARANTEED:
        causes = [cause for container in demand.containers for cause in _not_guaranteed(container)]
        shown = causes[:_MOST_CAUSES] + [f"{len(causes) - _MOST_CAUSES} more"] * (len(causes) > _MOST_CAUSES)
        return [
            f"It gets no exclusive CPUs or pinned memory, because it is {demand.qos} and not Guaranteed: "
            f"{'; '.join(shown)}. Give every container CPU and memory limits equal to its requests."
        ]
    return [
        f"Container {each.name} gets no exclusive CPUs, because its request of {amount_of(CPU, each.requests[CPU])} "
        f"is fractional. Ask for a whole number, such as {each.requests[CPU] // 1000 + 1}."
        for each in demand.containers
        if not demand.exclusive_cpus(each)
    ]


def _not_guaranteed(container: Container) -> list[str]:
    unlimited = [name for name in (CPU, MEMORY) if not container.limits.get(name)]
    causes = [f"container {container.name} has no {listed(unlimited, 'or')} limit"] if unlimited else []
    for name in (CPU, MEMORY):
        request, limit = container.requests.get(name, 0), container.limits.get(name)
        if limit and request != limit:
            amounts = f"{format_quantity(name, request)} {name} but is limited to {format_quantity(name, limit)}"
            causes.append(f"container {container.name} requests {amounts}")
    return causes
