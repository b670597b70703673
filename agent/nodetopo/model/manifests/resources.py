"""A spec's requests and limits, defaulted and checked as the API server does when it creates a pod."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from nodetopo.model.base.errors import InputError, quoted
from nodetopo.model.base.quantity import CPU, MEMORY, Quantity, is_extended, is_memory, parse_milli
from nodetopo.model.base.yaml_documents import Path
from nodetopo.model.objects.demand import ContainerSpec, Resources, compute_demand
from nodetopo.model.objects.pod_spec import PodSpec, ResourcesJson
from nodetopo.model.objects.pods import ContainerKind, Demand

MAX_CONTAINERS = 100
MAX_RESOURCES = 32  # different names in one pod

ErrorAt = Callable[[Path, str], Exception]  # from a path within a pod's spec and a cause

_NO_DEFAULTS = Resources()
_CONTAINER_NAME = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")
_RESOURCE_NAME = re.compile(
    r"cpu|memory|ephemeral-storage|hugepages-[1-9]\d{0,9}[KMG]i|[a-z0-9][-a-z0-9.]{0,252}/[A-Za-z0-9][-\w.]{0,62}",
    re.ASCII,
)


def check_resources(spec: PodSpec, error: ErrorAt) -> None:
    """Raises what `error` makes of the first mistake."""
    if not spec.containers:
        raise error(("containers",), "a pod needs at least one container")
    if len(spec.containers) + len(spec.init_containers) > MAX_CONTAINERS:
        raise error(("containers",), f"more than the limit of {MAX_CONTAINERS} containers")
    containers, names = set(), {*spec.resources.limits, *spec.resources.requests, *spec.overhead}
    for field, listed in (("initContainers", spec.init_containers), ("containers", spec.containers)):
        for index, each in enumerate(listed):
            if not _CONTAINER_NAME.fullmatch(each.name):
                raise error((field, index, "name"), f"{quoted(each.name)} is not lower-case letters, digits and -")
            if each.name in containers:
                raise error((field, index, "name"), f"two containers are named {each.name}")
            _check(error, (field, index, "resources"), each.resources)
            containers.add(each.name)
            names.update(each.resources.limits, each.resources.requests)
    _check(error, ("resources",), spec.resources)
    _milli(error, ("overhead",), spec.overhead)
    if len(names) > MAX_RESOURCES:
        raise error((), f"more than the limit of {MAX_RESOURCES} different resources in a pod")
    for field, quantities in (("requests", spec.resources.requests), ("limits", spec.resources.limits)):
        for name in quantities:
            if name != CPU and not is_memory(name):
                raise error(("resources", field, name), "a pod as a whole takes only cpu, memory and hugepages")


def demand_of(spec: PodSpec, defaults: Resources = _NO_DEFAULTS) -> Demand:
    """The demand of a spec that `check_resources` has passed. `defaults` are those of the namespace's LimitRanges."""
    pod_level = _pod_level(spec.resources, list(_containers(spec, _NO_DEFAULTS)))
    return compute_demand(list(_containers(spec, defaults)), pod_level=pod_level, overhead=spec.overhead)


def _containers(spec: PodSpec, defaults: Resources) -> Iterator[ContainerSpec]:
    """A container's own limit stands in for its missing request before any default does."""
    for index, each in enumerate(spec.init_containers + spec.containers):
        kind: ContainerKind = "sidecar" if each.restart_policy == "Always" else "init"
        requests, limits = each.resources.requests, each.resources.limits
        resources = Resources(
            {**defaults.requests, **limits, **requests}, {**defaults.limits, **limits}, each.resources.claims
        )
        yield ContainerSpec(each.name, kind if index < len(spec.init_containers) else "app", resources)


def _pod_level(resources: ResourcesJson, containers: list[ContainerSpec]) -> Resources:
    """A limit without a request stands in for it only if no container requests that resource."""
    summed = compute_demand(containers).requested if resources.limits else {}
    defaults: dict[str, Quantity] = {
        name: limit if name not in summed or name not in (CPU, MEMORY) else f"{summed[name]}{'m' * (name == CPU)}"
        for name, limit in resources.limits.items()
    }
    return Resources({**defaults, **resources.requests}, resources.limits)


def _check(error: ErrorAt, path: Path, resources: ResourcesJson) -> None:
    requests = _milli(error, (*path, "requests"), resources.requests)
    limits = _milli(error, (*path, "limits"), resources.limits)
    for name, request in requests.items():
        if (is_extended(name) or name.startswith("hugepages-")) and limits.get(name) != request:
            raise error((*path, "requests", name), "needs a limit equal to the request")
        if request > limits.get(name, request):
            raise error((*path, "requests", name), f"is more than the limit of {resources.limits[name]}")
    named = requests.keys() | limits.keys()
    if any(name.startswith("hugepages-") for name in named) and not named & {CPU, MEMORY}:
        raise error(path, "hugepages need cpu or memory beside them")


def _milli(error: ErrorAt, path: Path, quantities: Mapping[str, Any]) -> dict[str, int]:
    amounts = {}
    for name, quantity in quantities.items():
        try:
            amounts[name] = _amount(name, quantity)
        except InputError as cause:
            raise error((*path, name), str(cause)) from None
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
