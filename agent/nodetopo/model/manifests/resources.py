"""A spec's requests and limits, defaulted and checked as the API server does when it creates a pod."""

import re
from collections.abc import Mapping
from typing import Any

from nodetopo.model.base.errors import InputError, quoted
from nodetopo.model.base.quantity import CPU, MEMORY, Quantity, is_extended, is_memory, parse_milli
from nodetopo.model.base.yaml_documents import Document, Path
from nodetopo.model.objects.demand import ContainerSpec, Resources, compute_demand
from nodetopo.model.objects.pod_spec import PodSpec, ResourcesJson
from nodetopo.model.objects.pods import ContainerKind, Demand

MAX_CONTAINERS = 100
MAX_RESOURCES = 32  # different names in one pod

_CONTAINER_NAME = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")
_RESOURCE_NAME = re.compile(
    r"cpu|memory|ephemeral-storage|hugepages-[1-9]\d{0,9}[KMG]i|[a-z0-9][-a-z0-9.]{0,252}/[A-Za-z0-9][-\w.]{0,62}",
    re.ASCII,
)


def read_demand(document: Document, path: Path, spec: PodSpec) -> Demand:
    if not spec.containers:
        raise document.error((*path, "containers"), "a pod needs at least one container")
    if len(spec.containers) + len(spec.init_containers) > MAX_CONTAINERS:
        raise document.error((*path, "containers"), f"more than the limit of {MAX_CONTAINERS} containers")
    containers: dict[str, ContainerSpec] = {}
    for field, listed in (("initContainers", spec.init_containers), ("containers", spec.containers)):
        for index, each in enumerate(listed):
            here = (*path, field, index)
            if not _CONTAINER_NAME.fullmatch(each.name):
                raise document.error((*here, "name"), f"{quoted(each.name)} is not lower-case letters, digits and -")
            if each.name in containers:
                raise document.error((*here, "name"), f"two containers are named {each.name}")
            kind: ContainerKind = "sidecar" if each.restart_policy == "Always" else "init"
            _check(document, (*here, "resources"), each.resources)
            resources = Resources({**each.resources.limits, **each.resources.requests}, each.resources.limits)
            containers[each.name] = ContainerSpec(each.name, "app" if field == "containers" else kind, resources)
    _check(document, (*path, "resources"), spec.resources)
    _milli(document, (*path, "overhead"), spec.overhead)
    names = {*spec.resources.limits, *spec.resources.requests, *spec.overhead}
    if len(names.union(*(each.resources.requests for each in containers.values()))) > MAX_RESOURCES:
        raise document.error(path, f"more than the limit of {MAX_RESOURCES} different resources in a pod")
    return compute_demand(
        list(containers.values()),
        pod_level=_pod_level(document, (*path, "resources"), spec.resources, list(containers.values())),
        overhead=spec.overhead,
    )


def _pod_level(document: Document, path: Path, resources: ResourcesJson, containers: list[ContainerSpec]) -> Resources:
    """A limit without a request stands in for it only if no container requests that resource."""
    for field, quantities in (("requests", resources.requests), ("limits", resources.limits)):
        for name in quantities:
            if name != CPU and not is_memory(name):
                raise document.error((*path, field, name), "a pod as a whole takes only cpu, memory and hugepages")
    summed = compute_demand(containers).requested if resources.limits else {}
    defaults: dict[str, Quantity] = {
        name: limit if name not in summed or name not in (CPU, MEMORY) else f"{summed[name]}{'m' * (name == CPU)}"
        for name, limit in resources.limits.items()
    }
    return Resources({**defaults, **resources.requests}, resources.limits)


def _check(document: Document, path: Path, resources: ResourcesJson) -> None:
    requests = _milli(document, (*path, "requests"), resources.requests)
    limits = _milli(document, (*path, "limits"), resources.limits)
    for name, request in requests.items():
        if (is_extended(name) or name.startswith("hugepages-")) and limits.get(name) != request:
            raise document.error((*path, "requests", name), "needs a limit equal to the request")
        if request > limits.get(name, request):
            raise document.error((*path, "requests", name), f"is more than the limit of {resources.limits[name]}")
    named = requests.keys() | limits.keys()
    if any(name.startswith("hugepages-") for name in named) and not named & {CPU, MEMORY}:
        raise document.error(path, "hugepages need cpu or memory beside them")


def _milli(document: Document, path: Path, quantities: Mapping[str, Any]) -> dict[str, int]:
    amounts = {}
    for name, quantity in quantities.items():
        try:
            amounts[name] = _amount(name, quantity)
        except InputError as error:
            raise document.error((*path, name), str(error)) from None
    return amounts


def _amount(name: str, quantity: Any) -> int:
    if not _RESOURCE_NAME.fullmatch(name):
        raise InputError("not a resource; write cpu, memory, ephemeral-storage, hugepages-2Mi or vendor.example/device")
    milli = parse_milli(quantity if isinstance(quantity, str | int | float) else repr(quantity))
    if milli < 0:
        raise InputError("must not be negative")
    if is_extended(name) and milli % 1000:
        raise InputError("must be a whole number")
    if name.startswith("hugepages-") and milli % parse_milli(page := name.removeprefix("hugepages-")):
        raise InputError(f"must be a multiple of the page size, {page}")
    return milli
