"""Whether the namespace's ResourceQuotas leave room for a new pod, and for the claims that are created with it."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple, Self

from nodetopo.model.base.quantity import CPU, MEMORY, PODS, STORAGE, Amounts, format_quantity, is_extended
from nodetopo.model.catalog.catalog import Catalog
from nodetopo.model.catalog.quotas import Quota, limited_resource
from nodetopo.model.catalog.volumes import VolumeClaim
from nodetopo.model.objects.pods import BEST_EFFORT, Demand
from nodetopo.model.placement.checks.check import UNLIMITED, Check, Question
from nodetopo.model.placement.claimed_volumes import new_claims
from nodetopo.model.placement.cluster_pod import ClusterPod
from nodetopo.model.placement.node_state import NodeState
from nodetopo.model.placement.request import PodRequest
from nodetopo.model.placement.snapshot import Change
from nodetopo.model.placement.verdict import NodeVerdict, refused, unwatched

REASON = "ExceededQuota"

# A quota with one of these keys takes only pods in which every container sets that amount.
_REQUIRED = {
    f"{prefix}{resource}": (resource, prefix == "limits.")
    for prefix in ("", "requests.", "limits.")
    for resource in (CPU, MEMORY)
}


class _Usage(NamedTuple):
    """What one object counts for."""

    scopes: Mapping[str, str]  # those that it is in, with its value for each
    amounts: Amounts  # by the quota's keys
    once: bool = False  # replicas share the object


class ResourceQuota(Check):
    is_per_node = False
    spans_nodes = True

    def __init__(self, question: Question, quotas: list[Quota]) -> None:
        request, snapshot = question.request, question.snapshot
        self._request, self._catalog, self._quotas = request, snapshot.catalog, quotas
        self._usages = list(_usages(request, self._catalog))
        by_quota = request.obstacle and request.obstacle.reason == REASON and not request.counted_by_quota
        self._obstacle = request.obstacle if by_quota else None
        self._used = [Counter(quota.used) for quota in quotas]
        self._placed = 0
        self._answer: tuple[NodeVerdict | None, int] | None = None
        # A quota's own figure is what admission goes by, but it is absent until the quota's controller has run.
        for quota, used in zip(quotas, self._used, strict=True):
            if missing := quota.hard.keys() - quota.used.keys():
                usages = map(_pod_usage, snapshot.index.by_namespace.get(request.namespace, ()))
                for usage in (each for each in usages if quota.scopes.matches(each.scopes)):
                    used.update({key: usage.amounts.get(key, 0) for key in missing})
            if quota.scopes.matches((own := self._usages[0]).scopes):
                used.subtract({key: request.counted_by_quota * own.amounts.get(key, 0) for key in quota.used})

    @classmethod
    def prepare(cls, question: Question) -> Self | None:
        request, quotas = question.request, question.snapshot.catalog.quotas
        own = sorted(quotas.in_namespace(request.namespace), key=lambda each: each.name)
        return cls(question, own) if request.is_new and (own or quotas.problem or request.obstacle) else None

    @property
    def replicas(self) -> int:
        """How many more replicas the quotas allow, on all nodes together."""
        return self._answered()[1]

    def verdict(self, state: NodeState) -> NodeVerdict | None:
        return self._answered()[0]

    def room(self, state: NodeState, most: int) -> int:
        return min(most, self._answered()[1])

    def count(self, change: Change, sign: int) -> None:
        request = change.request
        if change.pod.namespace != self._request.namespace or (request and not request.is_new):
            return
        self._answer = None
        self._placed += sign * change.pods * (request is self._request)
        usages = [_pod_usage(change.pod)]
        if request:  # a replacement takes the place of claims that go with its predecessor, or keeps them
            usages = self._usages if request is self._request else list(_usages(request, self._catalog))
        for quota, used in zip(self._quotas, self._used, strict=True):
            for usage in usages:
                if not usage.once and quota.scopes.matches(usage.scopes):
                    for key in quota.hard.keys() & usage.amounts.keys():
                        used[key] += sign * change.pods * usage.amounts[key]

    def _answered(self) -> tuple[NodeVerdict | None, int]:
        if self._answer is None:
            self._answer = self._judged()
        return self._answer

    def _judged(self) -> tuple[NodeVerdict | None, int]:
        most = UNLIMITED
        for quota, used in zip(self._quotas, self._used, strict=True):
            if quota.scopes.matches(self._usages[0].scopes) and (refusal := _unspecified(self._request, quota)):
                return refusal, 0
            usages = [usage for usage in self._usages if quota.scopes.matches(usage.scopes)]
            for key, hard in quota.hard.items():
                each = sum(usage.amounts.get(key, 0) for usage in usages if not usage.once)
                once = sum(usage.amounts.get(key, 0) for usage in usages if usage.once)
                if each + once and used[key] + each + once > hard:
                    return _exceeded(quota, key, each + once, used[key]), 0
                most = min(most, (hard - used[key] - once) // each) if each else most
        if self._obstacle:
            return self._obstacle, 0
        if problem := self._catalog.quotas.problem:  # a dry run shows that there is room for one pod
            if self._request.passed_dry_run and not self._placed:
                return None, 1
            return unwatched("the namespace's ResourceQuotas", problem), 0
        return None, most


def _usages(request: PodRequest, catalog: Catalog) -> Iterator[_Usage]:
    """The pod's usage comes first."""
    yield _pod_usage(request.pod)
    if request.replaces:
        return
    for claim in new_claims(request, catalog):
        yield _claim_usage(claim, once=claim.name in request.pod.volume_claims)
    for entry in request.spec.resource_claims:
        name = entry.get("resourceClaimTemplateName", "") if isinstance(entry, dict) else ""
        if template := catalog.dra.templates.get((request.namespace, name)):
            amounts = Counter({"count/resourceclaims.resource.k8s.io": 1})
            for options in template.spec.requests:  # each class counts for the most that an alternative asks of it
                most = Counter[str]()
                for each in options:  # a request for all devices counts as the most that a claim can hold
                    most |= Counter({f"{each.device_class}.deviceclass.resource.k8s.io/devices": each.count or 32})
                amounts += most
            yield _Usage({}, amounts)


def _pod_usage(pod: ClusterPod) -> _Usage:
    scopes = {"BestEffort" if pod.demand.qos == BEST_EFFORT else "NotBestEffort": ""}
    spec = pod.rules.spec
    scopes["Terminating" if spec and spec.active_deadline_seconds is not None else "NotTerminating"] = ""
    if spec and spec.priority_class_name:
        scopes["PriorityClass"] = spec.priority_class_name
    if spec and (spec.affinity.pod_affinity.crosses_namespaces or spec.affinity.pod_anti_affinity.crosses_namespaces):
        scopes["CrossNamespacePodAffinity"] = ""
    return _Usage(scopes, _compute_amounts(pod.demand))


def _compute_amounts(demand: Demand) -> Amounts:
    amounts = {PODS: 1, "count/pods": 1}
    amounts |= {f"requests.{name}": amount for name, amount in demand.requested.items()}
    amounts |= {name: amount for name, amount in demand.requested.items() if not is_extended(name)}
    return amounts | {f"limits.{name}": demand.limits.get(name, 0) for name in (CPU, MEMORY, STORAGE)}


def _claim_usage(claim: VolumeClaim, *, once: bool) -> _Usage:
    traits = claim.traits
    amounts = {"persistentvolumeclaims": 1, "requests.storage": traits.size}
    by_class = {f"{traits.storage_class}.storageclass.storage.k8s.io/{key}": each for key, each in amounts.items()}
    scopes = {"VolumeAttributesClass": traits.attributes_class} if traits.attributes_class else {}
    return _Usage(scopes, amounts | by_class | {"count/persistentvolumeclaims": 1}, once)


def _unspecified(request: PodRequest, quota: Quota) -> NodeVerdict | None:
    demand = request.asks.demand
    for key in () if demand.pod_level else sorted(quota.hard.keys() & _REQUIRED.keys()):
        resource, is_limit = _REQUIRED[key]
        for container in demand.containers:
            if resource not in (container.limits if is_limit else container.requests):
                lacks = f"container {container.name} has no {resource} {'limit' if is_limit else 'request'}"
                return refused(REASON, f"the ResourceQuota {quota.name} limits {key}, and {lacks}")
    return None


def _exceeded(quota: Quota, key: str, needed: int, used: int) -> NodeVerdict:
    resource = MEMORY if key.endswith("storage") else limited_resource(key)  # which decides the unit
    needs, taken, hard = (format_quantity(resource, each) for each in (needed, used, quota.hard[key]))
    return refused(
        REASON, f"the pod needs {key}={needs}, and the ResourceQuota {quota.name} has used {taken} of {hard}"
    )
