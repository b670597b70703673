"""The workloads in a manifest."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Any

import msgspec

from nodetopo.model.base.errors import InputError, printable, quoted
from nodetopo.model.base.value import Value
from nodetopo.model.base.yaml_documents import Document, Path, read_documents
from nodetopo.model.manifests.resources import read_demand
from nodetopo.model.objects.pod_spec import PodSpec
from nodetopo.model.objects.pods import Demand

MAX_WORKLOADS = 50

_GROUPS = ("", "apps", "batch", "extensions")
# Where each kind has the object with the pod's template and its count.
_OWNERS: dict[str, Path] = {
    **dict.fromkeys(("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController"), ("spec",)),
    "Job": ("spec",),
    "CronJob": ("spec", "jobTemplate", "spec"),
    "PodTemplate": (),
}
_TEXT_FIELDS = ("nodeSelector", "name", "namespace", "value", "values")
# Misspelt or wrongly indented, these would be ignored and the pod would seem to fit.
_OF_POD = ("containers", "initContainers", "resources", "nodeName", "nodeSelector", "affinity", "tolerations")
_HOMES = dict.fromkeys(_OF_POD, "the pod's spec") | {
    "resources": "a container",
    "limits": "resources",
    "requests": "resources",
    "nodeAffinity": "affinity",
}
_BY_STEM = {field.lower().rstrip("s"): field for field in _HOMES}

_Count = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]


class Workload(Value, frozen=True):
    kind: str
    namespace: str
    name: str
    replicas: int
    spec: PodSpec
    demand: Demand
    claims_volumes: bool
    bound_to: str = ""  # for a pod that exists, the node that it was given
    phase: str = ""


class _Metadata(Value, frozen=True):
    name: str = ""
    generate_name: str = ""
    namespace: str = ""


class _Object(Value, frozen=True):
    api_version: str = ""
    kind: str = ""


class _Status(Value, frozen=True):
    phase: str = ""


class _Named(Value, frozen=True):
    metadata: _Metadata = _Metadata()
    status: _Status = _Status()


class _Owner(Value, frozen=True):
    replicas: _Count | None = None
    parallelism: _Count = 1
    completions: _Count = 2**31 - 1
    volume_claim_templates: tuple[Any, ...] = ()


def read_workloads(raw: bytes, source: str) -> list[Workload]:
    """At least one. Objects of other kinds are passed over. `source` names the input in errors."""
    workloads: list[Workload] = []
    others: list[tuple[Document, Path, str]] = []
    for written in read_documents(raw, source):
        document = replace(written, data=_plain(written.data))
        for path, group, kind in _objects(document, (), document.data, ""):
            if group not in _GROUPS or (kind != "Pod" and kind not in _OWNERS):
                others.append((document, path, f"{kind}.{group}" if group not in _GROUPS else kind))
            elif len(workloads) == MAX_WORKLOADS:
                raise document.error(path, f"more than the limit of {MAX_WORKLOADS} workloads")
            else:
                workloads.append(_workload(document, path, kind))
    if workloads:
        return workloads
    wanted = "no Pod, Deployment, StatefulSet, DaemonSet, Job or CronJob"
    if not others:
        raise InputError(f"{printable(source)}:1: {wanted}: it is empty")
    kinds = list(dict.fromkeys(kind for _, _, kind in others))
    document, path, _ = others[0]
    raise document.error(
        (*path, "kind"), f"{wanted}, only {', '.join(map(quoted, kinds[:5]))}{' and others' * (len(kinds) > 5)}"
    )


def _plain(data: Any, text: bool = False) -> Any:
    """Without nulls, which mean absent, and with unquoted numbers and booleans as text where text is meant."""
    if isinstance(data, dict):
        return {key: _plain(value, text or key in _TEXT_FIELDS) for key, value in data.items() if value is not None}
    if isinstance(data, list):
        return [_plain(each, text) for each in data]
    if text and isinstance(data, int | float):
        return str(data).lower()
    return int(data) if isinstance(data, float) and data.is_integer() else data


def _objects(document: Document, path: Path, data: Any, implied: str) -> Iterator[tuple[Path, str, str]]:
    """Each object's path, API group and kind. The items of a PodList and the like need not state their kind."""
    if isinstance(data, list):
        for index, item in enumerate(data):
            yield from _objects(document, (*path, index), item, implied)
        return
    if not isinstance(data, dict):
        raise document.error(path, "not a Kubernetes object, which has apiVersion, kind and spec")
    found = document.convert(_Object, path)
    if not (kind := found.kind or implied):
        raise document.error(path, "not a Kubernetes object: it has no kind")
    if kind.endswith("List") and isinstance(data.get("items"), list):
        yield from _objects(document, (*path, "items"), data["items"], kind.removesuffix("List"))
    else:
        yield path, found.api_version.rpartition("/")[0], kind


def _workload(document: Document, path: Path, kind: str) -> Workload:
    named = document.convert(_Named, path)
    where = (*path, "spec") if kind == "Pod" else (*path, *_OWNERS[kind], "template", "spec")
    _check_fields(document, path, where)
    spec = document.convert(PodSpec, where)
    owner = _Owner() if kind == "Pod" else document.convert(_Owner, (*path, *_OWNERS[kind]))
    phase = named.status.phase if kind == "Pod" else ""
    return Workload(
        kind,
        named.metadata.namespace,
        named.metadata.name or named.metadata.generate_name,
        min(owner.parallelism, owner.completions) if owner.replicas is None else owner.replicas,
        # In a pod that exists, nodeName is the scheduler's choice and not the author's.
        msgspec.structs.replace(spec, node_name="") if phase else spec,
        read_demand(document, where, spec),
        bool(owner.volume_claim_templates)
        or any(v.keys() & {"persistentVolumeClaim", "ephemeral"} for v in spec.volumes),
        spec.node_name if phase else "",
        phase,
    )


def _check_fields(document: Document, start: Path, spec: Path) -> None:
    """Walk from the object to its pod's containers."""
    data = document.data
    for depth, step in enumerate(spec):
        if depth >= len(start):
            if not isinstance(data, dict) or step not in data:
                raise document.error(spec[: depth + 1], "is missing")
            _refuse_strays(document, spec[:depth], data, ())
        data = data[step]
    _refuse_strays(document, spec, data, _OF_POD)
    for field in ("initContainers", "containers") if isinstance(data, dict) else ():
        for index, container in enumerate(data[field] if isinstance(data.get(field), list) else ()):
            _refuse_strays(document, (*spec, field, index), container, ("resources",))


def _refuse_strays(document: Document, path: Path, data: Any, allowed: tuple[str, ...]) -> None:
    for key in data if isinstance(data, dict) else ():
        if key not in allowed and (meant := _BY_STEM.get(key.lower().replace("_", "").replace("-", "").rstrip("s"))):
            advice = f"is it {meant}?" if meant in allowed else f"{meant} belongs in {_HOMES[meant]}"
            raise document.error((*path, key), f"unknown field; {advice}")
