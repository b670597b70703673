"""The ResourceClaims, ResourceClaimTemplates and DeviceClasses that a manifest brings for its pods."""

from collections import ChainMap
from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec.structs import replace

from nodetopo.model.base.value import Value
from nodetopo.model.base.yaml_documents import Path
from nodetopo.model.dra.claims import Catalog, ClaimJson, ClassJson, TemplateJson, to_claim, to_class, to_template
from nodetopo.model.manifests.mistakes import check_way
from nodetopo.model.manifests.objects import ManifestObject

DRA_GROUP = "resource.k8s.io"

_OF_DEVICES = ("requests", "constraints", "config")
_OF_REQUEST = ("name", "exactly", "firstAvailable")
_OF_EXACTLY = ("deviceClassName", "selectors", "allocationMode", "count", "adminAccess", "tolerations", "capacity")


class DraObjects(Value, frozen=True):
    """Each with only the fields that decide an allocation, and so without a driver's configuration."""

    claims: list[ClaimJson] = []
    templates: list[TemplateJson] = []
    classes: list[ClassJson] = []

    def over(self, cluster: Catalog) -> Catalog:
        """The catalog once they are applied. A claim that has its devices keeps them."""
        claims = {(each.namespace, each.name): each for each in map(to_claim, self.claims)}
        allocated = {key for key in claims if key in cluster.claims and cluster.claims[key].allocation}
        templates = {(each.namespace, each.name): each for each in map(to_template, self.templates)}
        return replace(
            cluster,
            claims=ChainMap({key: claims[key] for key in claims.keys() - allocated}, cluster.claims),  # type: ignore[arg-type]
            templates={**cluster.templates, **templates},
            classes={**cluster.classes, **{each.name: each for each in map(to_class, self.classes)}},
        )

    def as_objects(self) -> list[dict[str, Any]]:
        kinds = {"ResourceClaim": self.claims, "ResourceClaimTemplate": self.templates, "DeviceClass": self.classes}
        return [
            {"apiVersion": f"{DRA_GROUP}/v1", "kind": kind} | each
            for kind, objects in kinds.items()
            for each in msgspec.to_builtins(objects)
        ]


def read_dra_objects(objects: Iterable[ManifestObject], namespace: str) -> DraObjects:
    """`namespace` is for those that name none."""
    read = DraObjects()
    for found in objects:
        if found.group != DRA_GROUP:
            continue
        if found.kind == "DeviceClass":
            read.classes.append(found.document.convert(ClassJson, found.path))
        elif found.kind == "ResourceClaim":
            found.data.pop("status", None)  # an allocation is the cluster's to tell
            _normalize(found, namespace, ("spec",))
            read.claims.append(found.document.convert(ClaimJson, found.path))
        elif found.kind == "ResourceClaimTemplate":
            _normalize(found, namespace, ("spec", "spec"))
            read.templates.append(found.document.convert(TemplateJson, found.path))
    return read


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
