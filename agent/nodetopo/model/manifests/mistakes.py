"""Fields that are misspelt, wrongly indented or repeated. They would be ignored, and the pod would seem to fit."""

from typing import Any

from nodetopo.model.base.errors import InputError
from nodetopo.model.base.value import Value
from nodetopo.model.base.yaml_documents import Document, Path
from nodetopo.model.objects.pod_spec import PodSpec

_OF_POD = (
    *("containers", "initContainers", "resources", "resourceClaims"),
    *("nodeName", "nodeSelector", "affinity", "tolerations", "topologySpreadConstraints"),
    *("priorityClassName", "runtimeClassName"),
)
_HOMES = dict.fromkeys(_OF_POD, "the pod's spec") | {
    "resources": "a container",
    "limits": "resources",
    "requests": "resources",
    "nodeAffinity": "affinity",
    "podAffinity": "affinity",
    "podAntiAffinity": "affinity",
}
_BY_STEM = {field.lower().rstrip("s"): field for field in _HOMES}


class _PodClaim(Value, frozen=True, forbid_unknown_fields=True):
    name: str
    resource_claim_name: str = ""
    resource_claim_template_name: str = ""

    def __post_init__(self) -> None:
        if bool(self.resource_claim_name) == bool(self.resource_claim_template_name):
            raise InputError("needs either resourceClaimName or resourceClaimTemplateName")


def check_way(document: Document, start: Path, spec: Path) -> None:
    """From `start` down to a pod's spec, every step is there and holds no field of the pod."""
    data = document.at(start)
    for depth in range(len(start), len(spec)):
        if not isinstance(data, dict) or spec[depth] not in data:
            raise document.error(spec[: depth + 1], "is missing")
        _refuse_strays(document, spec[:depth], data, ())
        data = data[spec[depth]]


def check_spec(document: Document, spec: Path) -> None:
    """Charts often repeat a label or a variable, so a repeated key is refused only where it may change the answer."""
    data = document.at(spec)
    _refuse_strays(document, spec, data, _OF_POD)
    for field in ("initContainers", "containers") if isinstance(data, dict) else ():
        for index, container in enumerate(data[field] if isinstance(data.get(field), list) else ()):
            _refuse_strays(document, (*spec, field, index), container, ("resources",))
    for path, error in document.repeated:
        on_the_way = path == spec[: len(path)] or path[-1] in ("replicas", "parallelism")
        if on_the_way or (path[: len(spec)] == spec and _decides(path[len(spec) :])):
            raise error


def check_claims(document: Document, path: Path, spec: PodSpec) -> None:
    """Each of the pod's claims names its source, and each claim of a container is one of the pod's."""
    claims = document.convert(list[_PodClaim], (*path, "resourceClaims")) if spec.resource_claims else []
    names = {claim.name for claim in claims}
    for field, containers in (("initContainers", spec.init_containers), ("containers", spec.containers)):
        for index, container in enumerate(containers):
            for used in container.resources.claims:
                if used.name not in names:
                    here = (*path, field, index, "resources", "claims")
                    raise document.error(here, "each must have the name of one of the pod's resourceClaims")


def refuse_joined_objects(document: Document) -> None:
    """A second kind or spec at the top is a missing `---`, by which one object hides another."""
    for path, error in document.repeated:
        if path in (("kind",), ("spec",), ("items",)):
            raise error


def _decides(within_spec: Path) -> bool:
    if within_spec[0] in ("containers", "initContainers") and len(within_spec) > 2:
        return within_spec[2] in ("name", "resources")  # two names are two containers that lack a dash
    return within_spec[0] in _OF_POD


def _refuse_strays(document: Document, path: Path, data: Any, allowed: tuple[str, ...]) -> None:
    for key in data if isinstance(data, dict) else ():
        if key not in allowed and (meant := _BY_STEM.get(key.lower().replace("_", "").replace("-", "").rstrip("s"))):
            advice = f"is it {meant}?" if meant in allowed else f"{meant} belongs in {_HOMES[meant]}"
            raise document.error((*path, key), f"unknown field; {advice}")
