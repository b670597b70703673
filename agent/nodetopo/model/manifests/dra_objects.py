"""The ResourceClaims, ResourceClaimTemplates and DeviceClasses that a manifest brings for its pods."""

from collections import ChainMap
from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec.structs import replace

from nodetopo.model.base.value import Value
from nodetopo.model.dra.claims import Catalog, ClaimJson, ClassJson, TemplateJson, to_claim, to_class, to_template
from nodetopo.model.manifests.objects import ManifestObject

DRA_GROUP = "resource.k8s.io"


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


def _normalize(found: ManifestObject, namespace: str, spec: tuple[str, ...]) -> None:
    """Give it its namespace, and the form of v1: before v1beta2, a request held the fields of `exactly` itself."""
    own_namespace, name = found.names()
    found.data["metadata"] = {"namespace": own_namespace or namespace, "name": name}
    devices: Any = found.data
    for step in (*spec, "devices"):
        devices = devices.get(step) if isinstance(devices, dict) else None
    # Wrongly indented, its requests would be ignored, and any node would seem to serve it.
    if not isinstance(devices, dict) or devices.keys() - {"requests", "constraints", "config"}:
        raise found.document.error(
            (*found.path, *spec, "devices"), "needs requests, and may have constraints and config"
        )
    requests = devices.get("requests")
    if found.api_version.endswith(("/v1alpha3", "/v1beta1")) and isinstance(requests, list):
        for request in requests:
            if isinstance(request, dict) and "deviceClassName" in request:
                request["exactly"] = dict(request)
