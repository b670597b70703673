"""The workloads in a manifest: one for each pod template, in an object of any kind."""

import unicodedata
from collections.abc import Mapping
from typing import Any

import msgspec

from nodetopo.model.base.errors import InputError, printable, quoted
from nodetopo.model.base.value import Value
from nodetopo.model.base.yaml_documents import Path, SizeLimits, path_text, read_documents
from nodetopo.model.manifests import mistakes
from nodetopo.model.manifests.companions import DRA_GROUP, Companions, read_companions
from nodetopo.model.manifests.objects import ManifestObject, objects_in
from nodetopo.model.manifests.resources import ErrorAt, check_resources
from nodetopo.model.manifests.roles import holders, replica_count, role_names
from nodetopo.model.manifests.shapes import Shape, shapes_in
from nodetopo.model.objects.pod_spec import PodSpec
from nodetopo.model.objects.pod_volumes import VolumeClaimTemplate
from nodetopo.model.objects.pods import ALIGN_DEVICES, FAILED, PREFERRED, SUCCEEDED

MAX_WORKLOADS = 50
REQUEST_LIMITS = SizeLimits()
FILE_LIMITS = SizeLimits(mebibytes=16, aliases=5000, values=2_000_000)  # a chart's CRDs alone can be several MiB
GATED = "SchedulingGated"  # the API server's own reason for PodScheduled, which outlasts the gates

_GROUPS = ("", "apps", "batch", "extensions")
_DESCRIBING_GROUPS = ("apiextensions.k8s.io", DRA_GROUP)  # schemas and devices, which only look like requests
_NAMED_BY_PODS = ("ServiceAccount", "PriorityClass", "RuntimeClass")
_MOST_WORKLOAD_BYTES = 128 << 10
_TEMPLATE = ("template", "spec")
# Where Kubernetes' own kinds must have their pod's spec. In these a mistake on the way is an error.
_SPECS: dict[str, Path] = {
    "Pod": ("spec",),
    "PodTemplate": _TEMPLATE,
    "CronJob": ("spec", "jobTemplate", "spec", *_TEMPLATE),
} | dict.fromkeys(
    ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController", "Job"), ("spec", *_TEMPLATE)
)
_BY_LETTERS = {kind.lower(): kind for kind in _SPECS}


class Origin(Value, frozen=True):
    """What a workload's object says beyond its pods."""

    kind: str
    role: str = ""  # which of the object's templates it is
    exists: bool = False  # it was read from a cluster
    also_asks: str = ""  # where the object asks for resources outside its templates


class DryRun(Value, frozen=True):
    """What the API server said to a dry run of the pod. If it took the pod, the workload has the spec that it gave."""

    refusal: str = ""


class Workload(Value, frozen=True, omit_defaults=True):
    """A pod template and its count, with only the fields that decide where its pods can run."""

    origin: Origin
    namespace: str
    name: str
    replicas: int
    spec: PodSpec
    labels: Mapping[str, str] = {}  # of its pods
    claim_templates: tuple[VolumeClaimTemplate, ...] = ()  # a StatefulSet's volumeClaimTemplates
    first_ordinal: int = 0  # of a StatefulSet's pods
    dry_run: DryRun | None = None
    accepts_far_devices: bool = False
    # Of a pod that exists:
    uid: str = ""
    bound_to: str = ""  # the node that it was given
    phase: str = ""
    seen_by_scheduler: bool = False  # whether one has set its condition PodScheduled

    def check(self, error: ErrorAt) -> None:
        """Raises what `error` makes of the first mistake, or of a workload that is too large."""
        check_resources(self.spec, error)
        if len(msgspec.json.encode(self)) > _MOST_WORKLOAD_BYTES:
            limit = f"the limit of {_MOST_WORKLOAD_BYTES >> 10} KiB"
            raise error((), f"the pod's labels, resources, volume claims and scheduling rules are larger than {limit}")

    @property
    def kind(self) -> str:
        return self.origin.kind

    @property
    def is_placed(self) -> bool:
        """Whether it is a pod that has a node, and has not ended."""
        return bool(self.bound_to) and self.phase not in (FAILED, SUCCEEDED)

    @property
    def is_built_in(self) -> bool:
        """Whether Kubernetes' own controllers make its pods, which are then just as the template says."""
        return self.kind in _SPECS and not self.origin.role

    @property
    def title(self) -> str:
        return title(self.kind, self.namespace, self.name, self.origin.role)


class PassedOver(Value, frozen=True):
    """An object that asks for resources, but whose pods cannot be told from it."""

    kind: str
    namespace: str
    name: str
    message: str  # why it cannot be judged


class Manifest(Value, frozen=True):
    workloads: list[Workload]  # at least one
    passed_over: list[PassedOver] = []
    companions: Companions = msgspec.field(default_factory=Companions)
    # These are for a dry run, and are never sent to the aggregator:
    pods: list[dict[str, Any]] = []  # each workload's metadata and spec, as written
    names: frozenset[tuple[str, str]] = frozenset()  # the kind and name of each object that a pod may name


class _Ordinals(Value, frozen=True):
    start: int = 0


class _Stateful(Value, frozen=True):
    volume_claim_templates: tuple[VolumeClaimTemplate, ...] = ()
    ordinals: _Ordinals = _Ordinals()


class _Condition(Value, frozen=True):
    type: str = ""
    reason: str = ""


class _PodStatus(Value, frozen=True):
    phase: str = ""
    conditions: tuple[_Condition, ...] = ()


class _Pod(Value, frozen=True):
    status: _PodStatus = _PodStatus()


def title(kind: str, namespace: str, name: str, role: str = "") -> str:
    return printable(f"{kind} {namespace}/{name or '<unnamed>'}{f', role {role}' if role else ''}")


def read_manifest(raw: bytes, source: str, namespace: str = "", limits: SizeLimits = REQUEST_LIMITS) -> Manifest:
    """`source` names the input in errors, and `namespace` is for objects that name none."""
    documents = read_documents(raw, source, last_key_wins=True, limits=limits)
    for document in documents:
        mistakes.refuse_joined_objects(document)
    objects = list(objects_in(documents))
    namespace = namespace or "default"
    workloads: list[Workload] = []
    pods: list[dict[str, Any]] = []
    unjudged: list[tuple[ManifestObject, Shape]] = []
    for found in objects:
        specs, asks = _shapes(found)
        # Beside templates, a request is mostly a helper's, such as an autoscaler's. Devices are for a role of its own.
        if whole := [ask for ask in asks if not specs or ask.has_devices or "template" in str(ask.path).lower()]:
            unjudged.append((found, whole[0]))
        if len(workloads) + len(specs) + len(unjudged) > MAX_WORKLOADS:
            raise found.document.error(found.path, f"more than the limit of {MAX_WORKLOADS} workloads")
        also_asks = _place(found, asks[0]) if asks and not whole else ""
        for spec, role in zip(specs, role_names(found, specs), strict=True):
            workloads.append(_workload(found, spec, role, also_asks, namespace))
            pods.append(_written_pod(found, spec))
    passed_over = [_passed_over(found, ask, namespace) for found, ask in unjudged]
    if workloads:
        names = frozenset((each.kind, each.names()[1]) for each in objects if each.kind in _NAMED_BY_PODS)
        return Manifest(workloads, passed_over, read_companions(objects, namespace), pods, names)
    if unjudged:
        found = unjudged[0][0]
        raise found.document.error((*found.path, "kind"), passed_over[0].message)
    raise _nothing_to_judge(objects, source)


def _shapes(found: ManifestObject) -> tuple[list[Path], list[Shape]]:
    """An object's pod specs, and where else it asks for resources."""
    if _is_standard(found):
        spec = (*found.path, *_SPECS[found.kind])
        mistakes.check_way(found.document, found.path, spec)
        return [spec], []
    shapes = [] if found.group in _DESCRIBING_GROUPS else list(shapes_in(found.data, found.path))
    specs = [each.path for each in shapes if each.is_pod_spec]
    if specs and found.group in _GROUPS and (meant := _BY_LETTERS.get(_letters(found.kind))):
        raise found.document.error((*found.path, "kind"), f"there is no kind {quoted(found.kind)}; is it {meant}?")
    for spec in specs:
        for index, container in enumerate(found.document.at(spec)["containers"]):
            container.setdefault("name", f"container-{index}")  # an operator may supply it
        if len(spec) > len(found.path) + 1 and spec[-1] == "spec" and "template" in str(spec[-2]).lower():
            mistakes.check_way(found.document, spec[:-1], spec)
    return specs, [each for each in shapes if not each.is_pod_spec and not found.is_built_in]


def _letters(kind: str) -> str:
    return "".join(filter(str.isalpha, unicodedata.normalize("NFKC", kind))).lower().removesuffix("s")


def _is_standard(found: ManifestObject) -> bool:
    return found.group in _GROUPS and found.kind in _SPECS


def _workload(found: ManifestObject, path: Path, role: str, also_asks: str, namespace: str) -> Workload:
    document = found.document
    own_namespace, name = found.names()
    mistakes.check_spec(document, path)
    spec = document.convert(PodSpec, path)
    mistakes.check_claims(document, path, spec)
    status = document.convert(_Pod, found.path).status if found.kind == "Pod" else _PodStatus()
    uid = str(found.data.get("metadata", {}).get("uid", ""))
    labels, annotations = map(_written_pod(found, path)["metadata"].get, ("labels", "annotations"))
    with_templates = (at for at, data in holders(found, path) if data.get("volumeClaimTemplates"))
    stateful = next((document.convert(_Stateful, at) for at in with_templates), _Stateful())
    workload = Workload(
        Origin(found.kind, role, bool(uid), also_asks),
        own_namespace or namespace,
        name,
        replica_count(found, path),
        # In a pod that exists, nodeName is the scheduler's choice and not the author's.
        placement_spec(msgspec.structs.replace(spec, node_name="") if status.phase else spec),
        {key: str(value) for key, value in labels.items()} if isinstance(labels, dict) else {},
        stateful.volume_claim_templates,
        stateful.ordinals.start,
        accepts_far_devices=isinstance(annotations, dict) and annotations.get(ALIGN_DEVICES) == PREFERRED,
        uid=uid if status.phase else "",
        bound_to=spec.node_name if status.phase else "",
        phase=status.phase,
        seen_by_scheduler=any(each.type == "PodScheduled" and each.reason != GATED for each in status.conditions),
    )
    workload.check(lambda within, cause: document.error((*path, *within), cause))
    return workload


def placement_spec(spec: PodSpec) -> PodSpec:
    """The spec without the volumes that no scheduler looks at, such as Secrets."""
    volumes = (each for each in spec.volumes if each.persistent_volume_claim or each.ephemeral or each.disk)
    return msgspec.structs.replace(spec, volumes=tuple(volumes))


def _written_pod(found: ManifestObject, spec: Path) -> dict[str, Any]:
    metadata = found.document.at(spec[:-1]).get("metadata") if spec[-1] == "spec" else None
    return {"metadata": metadata if isinstance(metadata, dict) else {}, "spec": found.document.at(spec)}


def _place(found: ManifestObject, ask: Shape) -> str:
    return printable(path_text(ask.path[len(found.path) :])[:200])


def _passed_over(found: ManifestObject, ask: Shape, namespace: str) -> PassedOver:
    own_namespace, name = found.names()
    names = found.kind, own_namespace or namespace, name
    return PassedOver(
        *names,
        f"{title(*names)} asks for resources in {_place(found, ask)}, but has no pod template for them, so they are "
        "not judged. Ask about the pod that it creates with `nodetopo fit pod/NAME`, or about a Pod with those "
        "resources.",
    )


def _nothing_to_judge(objects: list[ManifestObject], source: str) -> InputError:
    wanted = "no Pod, Deployment, StatefulSet, DaemonSet, Job or CronJob, nor any other pod template"
    if not objects:
        return InputError(f"{printable(source)}:1: {wanted}: it is empty")
    kinds = list(dict.fromkeys(found.kind for found in objects))
    only = f"{', '.join(map(quoted, kinds[:5]))}{' and others' * (len(kinds) > 5)}"
    return objects[0].document.error((*objects[0].path, "kind"), f"{wanted}, only {only}")
