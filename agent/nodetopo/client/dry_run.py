"""Learns what admission makes of a manifest's pods, webhooks included, by server-side dry runs. They store nothing."""

from http import HTTPStatus
from typing import Any

import msgspec
from msgspec.structs import replace

from nodetopo.kube import reviews
from nodetopo.kube.api import PODS, Api, ApiError, RefusedError
from nodetopo.model.base.errors import InputError, shortened
from nodetopo.model.base.value import Value
from nodetopo.model.manifests.workloads import DryRun, Manifest, Workload, placement_spec
from nodetopo.model.objects.pod_spec import PodSpec
from nodetopo.model.objects.pods import PENDING

_SECONDS = 35  # the API server gives each webhook up to 30
_PREFIX = "nodetopo-dry-run-"
# The fields by which a pod names an object of each kind. Admission refuses a pod if that object does not exist yet.
_NAMING_FIELDS = {
    "ServiceAccount": ("serviceAccountName", "serviceAccount"),
    "PriorityClass": ("priorityClassName",),
    "RuntimeClass": ("runtimeClassName",),
}
_BY_ADMISSION = ("denied the request", "denied request", "failed calling webhook")


class _Labels(Value, frozen=True):
    labels: dict[str, str] = {}


class _Pod(Value, frozen=True):
    spec: PodSpec
    metadata: _Labels = _Labels()


def with_dry_runs(api: Api, manifest: Manifest) -> Manifest:
    """The manifest with the outcome of each dry run that the caller may make."""
    pairs = zip(manifest.workloads, manifest.pods, strict=True)
    return replace(manifest, workloads=[_tried(api, manifest, workload, written) for workload, written in pairs])


def _tried(api: Api, manifest: Manifest, workload: Workload, written: dict[str, Any]) -> Workload:
    if workload.phase == PENDING and not workload.bound_to:  # it has been through admission
        return workload
    spec = dict(written["spec"])
    held_back = {
        field: spec.pop(field)
        for kind, fields in _NAMING_FIELDS.items()
        for field in fields
        if (kind, str(spec.get(field))) in manifest.names
    }
    body = msgspec.json.encode(_pod(workload, written["metadata"], spec))
    try:
        answer = api.request("POST", PODS.path(namespace=workload.namespace), {"dryRun": "All"}, body, timeout=_SECONDS)
        admitted = _as_admitted(workload, msgspec.json.decode(answer, type=_Pod), held_back)
        admitted.check(lambda _, cause: InputError(cause))
    except RefusedError as error:
        if not _is_refusal_of_the_pod(api, error, workload):
            return workload
        # Its name is made up, and differs each time.
        said = error.said.partition(" is forbidden: ")[2] or error.said.partition(" is invalid: ")[2] or error.said
        return replace(workload, dry_run=DryRun(shortened(said, 1000)))
    except (ApiError, ValueError):
        return workload
    return admitted


def _pod(workload: Workload, metadata: dict[str, Any], spec: dict[str, Any]) -> dict[str, Any]:
    """The pod that the workload's controller would create."""
    for field in ("containers", "initContainers"):  # an operator may supply the image
        spec[field] = [{"image": "unknown", **each} for each in spec.get(field, ())]
    claims = [each.metadata.name for each in workload.claim_templates]
    volumes = [each for each in spec.get("volumes", ()) if each.get("name") not in claims]
    spec["volumes"] = volumes + [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in claims]
    if workload.phase:  # one more like a pod that exists
        for field in ("nodeName", "ephemeralContainers", "priority"):
            spec.pop(field, None)
    marks = {"labels": workload.labels, "annotations": metadata.get("annotations", {})}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"generateName": _PREFIX, **marks}, "spec": spec}


def _as_admitted(workload: Workload, pod: _Pod, held_back: dict[str, Any]) -> Workload:
    """What was held back is put in again, for the aggregator to apply."""
    claims = {each.metadata.name for each in workload.claim_templates}
    spec = replace(pod.spec, volumes=tuple(each for each in pod.spec.volumes if each.name not in claims))
    if "priorityClassName" in held_back:
        spec = replace(spec, priority_class_name=workload.spec.priority_class_name, priority=workload.spec.priority)
    if "runtimeClassName" in held_back:
        spec = replace(spec, runtime_class_name=workload.spec.runtime_class_name)
    return replace(workload, spec=placement_spec(spec), labels=pod.metadata.labels, dry_run=DryRun())


def _is_refusal_of_the_pod(api: Api, error: RefusedError, workload: Workload) -> bool:
    """Else the caller may not create pods, the namespace is yet to be created, or the template is no whole pod."""
    if any(words in error.said for words in _BY_ADMISSION):
        return True
    if error.status == HTTPStatus.UNPROCESSABLE_ENTITY:
        return workload.is_built_in
    try:
        return error.status == HTTPStatus.FORBIDDEN and reviews.may_caller(api, "create", PODS, workload.namespace)
    except ApiError:
        return False
