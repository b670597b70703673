"""The objects that a manifest brings for its pods, such as their claims, classes and quotas."""

from collections import ChainMap
from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from nodetopo.model.base.value import Value
from nodetopo.model.base.yaml_documents import Path
from nodetopo.model.catalog.catalog import CATALOG_KINDS, Catalog
from nodetopo.model.catalog.classes import PriorityClassJson, RuntimeClassJson
from nodetopo.model.catalog.limit_ranges import LimitRangeJson
from nodetopo.model.catalog.namespaces import NamespaceJson
from nodetopo.model.catalog.quotas import QuotaJson
from nodetopo.model.catalog.storage import StorageClassJson
from nodetopo.model.catalog.volumes import VolumeClaimJson, VolumeJson
from nodetopo.model.dra.claims import ClaimJson, ClassJson, DraCatalog, TemplateJson, to_claim, to_class, to_template
from nodetopo.model.manifests.mistakes import check_way
from nodetopo.model.manifests.objects import ManifestObject

DRA_GROUP = "resource.k8s.io"

_OF_DEVICES = ("requests", "constraints", "config")
_OF_REQUEST = ("name", "exactly", "firstAvailable")
_OF_EXACTLY = ("deviceClassName", "selectors", "allocationMode", "count", "adminAccess", "tolerations", "capacity")


class Companions(Value, frozen=True, omit_defaults=True):
    """Each has only the fields that decide where a pod runs, and so no driver's configuration."""

    resource_claims: list[ClaimJson] = []
    resource_claim_templates: list[TemplateJson] = []
    device_classes: list[ClassJson] = []
    # These are named as the fields of `Catalog` are:
    namespaces: list[NamespaceJson] = []
    limit_ranges: list[LimitRangeJson] = []
    quotas: list[QuotaJson] = []
    runtime_classes: list[RuntimeClassJson] = []
    priority_classes: list[PriorityClassJson] = []
    volume_claims: list[VolumeClaimJson] = []
    volumes: list[VolumeJson] = []
    storage_classes: list[StorageClassJson] = []

    def over(self, cluster: Catalog) -> Catalog:
        """The catalog once they are applied. A claim or volume that exists keeps what it is bound to."""
        changed = {}
        for field in _CATALOG_FIELDS.values():
            existing = getattr(cluster, field)
            objects = [CATALOG_KINDS[field].convert(each) for each in getattr(self, field)]
            if field in ("volume_claims", "volumes"):
                objects = [each for each in objects if not existing.get(each.name, each.namespace)]
            elif field == "quotas":
                objects = [
                    replace(each, used=old.used) if (old := existing.get(each.name, each.namespace)) else each
                    for each in objects
                ]
            changed[field] = existing.with_objects(objects)
        return replace(cluster, dra=self._over_dra(cluster.dra), **changed)

    def _over_dra(self, cluster: DraCatalog) -> DraCatalog:
        if not (self.resource_claims or self.resource_claim_templates or self.device_classes):
            return cluster
        claims = {(each.namespace, each.name): each for each in map(to_claim, self.resource_claims)}
        allocated = {key for key in claims if key in cluster.claims and cluster.claims[key].allocation}
        templates = {(each.namespace, each.name): each for each in map(to_template, self.resource_claim_templates)}
        return replace(
            cluster,
            claims=ChainMap({key: claims[key] for key in claims.keys() - allocated}, cluster.claims),  # type: ignore[arg-type]
            templates={**cluster.templates, **templates},
            classes={**cluster.classes, **{each.name: each for each in map(to_class, self.device_classes)}},
        )


# By API group and kind.
_CATALOG_FIELDS = {
    (kind.api_version.rpartition("/")[0], kind.kind): field
    for field, kind in CATALOG_KINDS.items()
    if field in Companions.__struct_fields__
}


def read_companions(objects: Iterable[ManifestObject], namespace: str) -> Companions:
    """`namespace` is for those that name none."""
    read = Companions()
    for found in objects:
        if field := _CATALOG_FIELDS.get((found.group, found.kind)):
            getattr(read, field).append(_catalog_object(found, field, namespace))
        elif found.group != DRA_GROUP:
            continue
        elif found.kind == "DeviceClass":
            read.device_classes.append(found.document.convert(ClassJson, found.path))
        elif found.kind == "ResourceClaim":
            found.data.pop("status", None)  # an allocation is the cluster's to tell
            _normalize(found, namespace, ("spec",))
            read.resource_claims.append(found.document.convert(ClaimJson, found.path))
        elif found.kind == "ResourceClaimTemplate":
            _normalize(found, namespace, ("spec", "spec"))
            read.resource_claim_templates.append(found.document.convert(TemplateJson, found.path))
    return read


def _catalog_object(found: ManifestObject, field: str, namespace: str) -> Any:
    """The object as one that is yet to be created."""
    kind, (own_namespace, name) = CATALOG_KINDS[field], found.names()
    metadata = found.data.get("metadata", {})
    found.data.pop("status", None)
    found.data["metadata"] = {key: metadata[key] for key in ("labels", "annotations") if key in metadata} | {
        "namespace": (own_namespace or namespace) if kind.namespaced else "",
        "name": name,
    }
    wire = found.document.convert(kind.wire, found.path)
    try:
        kind.convert(wire)
    except ValueError as error:
        raise found.document.error(found.path, f"{found.kind} {name}: {error}") from None
    return wire


def _normalize(found: ManifestObject, namespace: str, spec: Path) -> None:
    """Give it its namespace, and the form of v1: before v1beta2, a request held the fields of `exactly` itself."""
    own_namespace, name = found.names()
    found.data["metadata"] = {"namespace": own_namespace or namespace, "name": name}
    path = (*found.path, *spec, "devices")
    check_way(found.document, found.path, path)
    requests = _checked(found, path, _OF_DEVICES).get("requests")
    for index, request in enumerate(requests if isinstance(requests, list) else ()):
        if found.api_version.endswith(("/v1alpha3", "/v1beta1")) and isinstance(request, dict):
            flat = {key: request.pop(key) for key in request.keys() & _OF_EXACTLY}
            request.update({"exactly": flat} if "deviceClassName" in flat else {})
        if "exactly" in _checked(found, (*path, "requests", index), _OF_REQUEST):
            _checked(found, (*path, "requests", index, "exactly"), _OF_EXACTLY)


def _checked(found: ManifestObject, path: Path, known: tuple[str, ...]) -> dict[str, Any]:
    """A misspelt or wrongly indented field would be ignored, and the claim would seem to ask for less."""
    fields = found.document.convert(dict[str, Any], path)
    if unknown := fields.keys() - known:
        raise found.document.error((*path, min(unknown)), f"unknown field; here belong {', '.join(known)}")
    return fields
