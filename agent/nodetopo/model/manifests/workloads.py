"""The workloads in a manifest: one for each pod template, in an object of any kind."""

import unicodedata
from collections.abc import Mapping

import msgspec

from nodetopo.model.base.errors import InputError, printable, quoted
from nodetopo.model.base.value import Value
from nodetopo.model.base.yaml_documents import Path, SizeLimits, path_text, read_documents
from nodetopo.model.manifests import mistakes
from nodetopo.model.manifests.dra_objects import DRA_GROUP, DraObjects, read_dra_objects
from nodetopo.model.manifests.objects import ManifestObject, objects_in
from nodetopo.model.manifests.resources import read_demand
from nodetopo.model.manifests.roles import holders, replica_count, role_names
from nodetopo.model.manifests.shapes import Shape, shapes_in
from nodetopo.model.objects.pod_spec import PodSpec
from nodetopo.model.objects.pods import Demand

MAX_WORKLOADS = 50
REQUEST_LIMITS = SizeLimits()
FILE_LIMITS = SizeLimits(mebibytes=16, aliases=5000, values=2_000_000)  # a chart's CRDs alone can be several MiB
GATED = "SchedulingGated"  # the API server's own reason for PodScheduled, which outlasts the gates
ORIGIN = "nodetopo.io/stands-for"  # the annotation by which a stand-in tells what it was read from

_GROUPS = ("", "apps", "batch", "extensions")
_DESCRIBING_GROUPS = ("apiextensions.k8s.io", DRA_GROUP)  # schemas and devices, which only look like requests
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


class Workload(Value, frozen=True):
    origin: Origin
    namespace: str
    name: str
    replicas: int
    spec: PodSpec
    demand: Demand
    claims_volumes: bool = False
    labels: Mapping[str, str] = {}  # of its pods
    bound_to: str = ""  # for a pod that exists, the node that it was given
    phase: str = ""
    seen_by_scheduler: bool = False  # for a pod that exists, whether one has set its condition PodScheduled
    generated_claims: Mapping[str, str] = {}  # for a pod that waits, the claims that were made from its templates

    @property
    def kind(self) -> str:
        return self.origin.kind

    @property
    def title(self) -> str:
        return title(self.kind, self.namespace, self.name, self.origin.role)


class PassedOver(Value, frozen=True):
    """An object that asks for resources, but whose pods cannot be told from it."""

    kind: str
    namespace: str
    name: str
    message: str


class Manifest(Value, frozen=True):
    workloads: list[Workload]  # at least one
    passed_over: list[PassedOver] = []
    dra: DraObjects = msgspec.field(default_factory=DraObjects)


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
            workloads.append(_workload(found, spec, _origin(found, role, also_asks), namespace))
    passed_over = [_passed_over(found, ask, namespace) for found, ask in unjudged]
    if workloads:
        return Manifest(workloads, passed_over, read_dra_objects(objects, namespace))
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


def _origin(found: ManifestObject, role: str, also_asks: str) -> Origin:
    metadata = found.data.get("metadata")
    metadata = metadata if isinstance(metadata, dict) else {}
    if isinstance(notes := metadata.get("annotations"), dict) and ORIGIN in notes:
        return found.document.convert(Origin, (*found.path, "metadata", "annotations", ORIGIN))
    return Origin(found.kind, role, "uid" in metadata, also_asks)


def _workload(found: ManifestObject, path: Path, origin: Origin, namespace: str) -> Workload:
    document = found.document
    own_namespace, name = found.names()
    mistakes.check_spec(document, path)
    spec = document.convert(PodSpec, path)
    mistakes.check_claims(document, path, spec)
    status = document.convert(_Pod, found.path).status if found.kind == "Pod" else _PodStatus()
    metadata = document.at(path[:-1]).get("metadata") if path[-1] == "spec" else None
    labels = metadata.get("labels") if isinstance(metadata, dict) else None
    return Workload(
        origin,
        own_namespace or namespace,
        name,
        replica_count(found, path),
        # In a pod that exists, nodeName is the scheduler's choice and not the author's.
        msgspec.structs.replace(spec, node_name="") if status.phase else spec,
        read_demand(document, path, spec),
        any(data.get("volumeClaimTemplates") for _, data in holders(found, path)) or spec.claims_volumes,
        {key: str(value) for key, value in labels.items()} if isinstance(labels, dict) else {},
        spec.node_name if status.phase else "",
        status.phase,
        any(each.type == "PodScheduled" and each.reason != GATED for each in status.conditions),
    )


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
