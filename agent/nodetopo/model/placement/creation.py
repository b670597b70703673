"""From a pod template to the pod that its controller and the API server's admission plugins would make of it."""

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from nodetopo.model.admission import amount_of
from nodetopo.model.base.quantity import parse_amounts
from nodetopo.model.base.selectors import LabelSelector
from nodetopo.model.catalog.catalog import Catalog
from nodetopo.model.catalog.classes import SYSTEM_CLASSES
from nodetopo.model.manifests.resources import demand_of
from nodetopo.model.manifests.workloads import Workload
from nodetopo.model.objects.demand import Resources
from nodetopo.model.objects.pod_affinity import AffinityTerm
from nodetopo.model.objects.pod_spec import PodSpec, Toleration
from nodetopo.model.objects.pod_volumes import Ephemeral, PodVolume
from nodetopo.model.objects.pods import PENDING, Demand
from nodetopo.model.placement.cluster_pod import ClusterPod
from nodetopo.model.placement.request import PodRequest
from nodetopo.model.placement.scheduling_rules import SchedulingRules
from nodetopo.model.placement.verdict import NodeVerdict, refused, unknown, unwatched

# The label by which each kind's controller tells its revisions apart.
REVISION_LABELS = {
    "Deployment": "pod-template-hash",
    "StatefulSet": "controller-revision-hash",
    "DaemonSet": "controller-revision-hash",
}
_NEW_REVISION = "new"


def request_for(workload: Workload, catalog: Catalog, revision: str = "") -> PodRequest:
    """`revision` is the value of the revision label on the workload's pods, if it has any."""
    waits = workload.phase == PENDING and not workload.bound_to
    admission = _Admission(workload, catalog)
    if not waits:
        admission.apply_runtime_class()
        admission.apply_priority_class()
    demand = demand_of(admission.spec) if waits else admission.apply_limit_ranges()
    labels = {**_controller_labels(workload, revision), **workload.labels}
    spec = _as_created(admission.spec, workload, labels)
    pod = ClusterPod(
        workload.uid,
        workload.namespace,
        workload.name,
        node="",
        phase=PENDING,
        demand=demand,
        kubelet_uid=workload.uid,
        encoded_labels=msgspec.json.encode(labels),
        rules=SchedulingRules.of(spec),
        controller="" if workload.kind == "Pod" else workload.kind,
        priority=spec.priority or 0,
        preempts=spec.preemption_policy != "Never",
        scheduler_name=spec.scheduler_name,
        volume_claims=tuple(claim.claim_name for each in spec.volumes if (claim := each.persistent_volume_claim)),
        accepts_far_devices=workload.accepts_far_devices,
    )
    return PodRequest(pod, not waits, obstacle=admission.obstacle(), passed_dry_run=admission.passed_dry_run)


class _Admission:
    """The admission plugins that change a pod. Each leaves a pod that has been through it as it is."""

    def __init__(self, workload: Workload, catalog: Catalog) -> None:
        self.spec, self._workload, self._catalog = workload.spec, workload, catalog
        self.passed_dry_run = workload.dry_run is not None and not workload.dry_run.refusal
        self._obstacles: list[NodeVerdict] = []

    def obstacle(self) -> NodeVerdict | None:
        """Our own refusal if there is one, then the dry run's, and then a doubt that no dry run has settled."""
        if refusal := next((each for each in self._obstacles if each.admitted is False), None):
            return refusal
        if (dry_run := self._workload.dry_run) and dry_run.refusal:
            by_quota = "exceeded quota: " in dry_run.refusal or "failed quota: " in dry_run.refusal
            reason = "ExceededQuota" if by_quota else "AdmissionDenied"
            return refused(reason, f"the API server refuses the pod: {dry_run.refusal}")
        return None if self.passed_dry_run else next(iter(self._obstacles), None)

    def apply_runtime_class(self) -> None:
        spec, classes = self.spec, self._catalog.runtime_classes
        found = classes.get(spec.runtime_class_name)
        if spec.runtime_class_name and classes.problem:
            self._obstacles.append(unwatched("RuntimeClasses", classes.problem))
        elif spec.runtime_class_name and not found:
            self._refuse("RuntimeClass", f"there is no RuntimeClass {spec.runtime_class_name}")
        elif spec.overhead and parse_amounts(spec.overhead) != parse_amounts(found.overhead if found else {}):
            self._refuse("RuntimeClass", "the pod's overhead is not that of its RuntimeClass")
        elif found:
            for key, value in found.node_selector.items():
                if spec.node_selector.get(key, value) != value:
                    self._refuse("RuntimeClass", f"the RuntimeClass {found.name} wants the nodeSelector {key}={value}")
            selector, tolerations = {**spec.node_selector, **found.node_selector}, spec.tolerations + found.tolerations
            self.spec = replace(spec, overhead=found.overhead, node_selector=selector, tolerations=tolerations)

    def apply_priority_class(self) -> None:
        spec, classes = self.spec, self._catalog.priority_classes
        name = spec.priority_class_name
        defaults = (each for each in classes if each.is_default and not name)
        found = classes.get(name) or SYSTEM_CLASSES.get(name) or min(defaults, key=lambda e: e.value, default=None)
        if classes.problem and not found:
            quotas = self._catalog.quotas.in_namespace(self._workload.namespace)
            if name or any(scope.key == "PriorityClass" for quota in quotas for scope in quota.scopes.requirements):
                self._obstacles.append(unwatched("PriorityClasses", classes.problem))
        elif name and not found:
            self._refuse("Priority", f"there is no PriorityClass {name}")
        elif spec.priority not in (None, found.value if found else 0) and not self._workload.phase:
            self._refuse("Priority", "the pod's priority is not that of its PriorityClass")
        elif found:
            settings = {"priority": found.value, "preemption_policy": found.preemption_policy}
            self.spec = replace(spec, priority_class_name=found.name, **settings)

    def apply_limit_ranges(self) -> Demand:
        """The first LimitRange to have a default gives it, and the API server takes them in no fixed order."""
        ranges = list(self._catalog.limit_ranges.in_namespace(self._workload.namespace))
        demands = [
            demand_of(self.spec, _merged(*(each.defaults for each in order))) for order in (ranges, ranges[::-1])
        ]
        if demands[0] != demands[1]:
            self._obstacles.append(unknown("the namespace's LimitRanges have different defaults for the pod"))
            return demand_of(self.spec)
        for container in demands[0].containers:
            for name, limit in container.limits.items():
                if container.requests.get(name, 0) > limit:
                    default = f"the default limit of {amount_of(name, limit)} that a LimitRange gives it"
                    self._refuse("LimitRanger", f"container {container.name} requests more than {default}")
        return demands[0]

    def _refuse(self, reason: str, cause: str) -> None:
        self._obstacles.append(refused(reason, cause))


def _merged(*defaults: Resources) -> Resources:
    return Resources(
        {name: amount for each in defaults for name, amount in each.requests.items()},
        {name: amount for each in defaults for name, amount in each.limits.items()},
    )


def _controller_labels(workload: Workload, revision: str) -> dict[str, str]:
    if key := REVISION_LABELS.get(workload.kind):
        return {key: revision or _NEW_REVISION}
    return dict.fromkeys(("job-name", "batch.kubernetes.io/job-name"), workload.name) if workload.kind == "Job" else {}


def _as_created(spec: PodSpec, workload: Workload, labels: Mapping[str, str]) -> PodSpec:
    """With its controller's volumes and tolerations, and with the label keys of its anti-affinity filled in."""
    own = {
        each.metadata.name: PodVolume(name=each.metadata.name, ephemeral=Ephemeral(each))
        for each in workload.claim_templates
    }
    apart = spec.affinity.pod_anti_affinity
    apart = replace(apart, required=tuple(_with_label_keys(term, labels) for term in apart.required))
    return replace(
        spec,
        affinity=replace(spec.affinity, pod_anti_affinity=apart),
        volumes=(*(each for each in spec.volumes if each.name not in own), *own.values()),
        tolerations=(*spec.tolerations, *_default_tolerations(spec, daemon=workload.kind == "DaemonSet")),
    )


def _with_label_keys(term: AffinityTerm, labels: Mapping[str, str]) -> AffinityTerm:
    selector = term.filter(labels).selector
    changes: dict[str, Any] = {"match_label_keys": (), "mismatch_label_keys": ()}
    return replace(term, label_selector=LabelSelector(None, selector.requirements), **changes) if selector else term


def _default_tolerations(spec: PodSpec, *, daemon: bool) -> Iterator[Toleration]:
    """Those that the API server adds to every pod, and the DaemonSet controller to its own."""
    for key in ("not-ready", "unreachable"):
        yield Toleration(f"node.kubernetes.io/{key}", "Exists", effect="NoExecute")
    keys = [
        "disk-pressure",
        "memory-pressure",
        "pid-pressure",
        "unschedulable",
        *["network-unavailable"] * spec.host_network,
    ]
    for key in keys if daemon else ():
        yield Toleration(f"node.kubernetes.io/{key}", "Exists", effect="NoSchedule")
