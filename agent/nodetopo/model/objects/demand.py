"""A pod's effective requests, limits and QoS class, by the scheduler's rule.

Sums are taken in thousandths and rounded once, as Kubernetes does: 0.1Gi is not a whole number of bytes.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence

from msgspec.structs import replace

from nodetopo.model.base.quantity import (
    CPU,
    MEMORY,
    Amounts,
    Quantity,
    from_milli,
    greatest,
    is_memory,
    parse_milli,
    total,
)
from nodetopo.model.base.value import Value
from nodetopo.model.objects.pods import BEST_EFFORT, BURSTABLE, GUARANTEED, ClaimUse, Container, ContainerKind, Demand

Quantities = Mapping[str, Quantity]
_Stages = tuple[Amounts, ...]


class Resources(Value, frozen=True):
    requests: Quantities = {}
    limits: Quantities = {}
    claims: tuple[ClaimUse, ...] = ()


class ContainerSpec(Value, frozen=True):
    name: str
    kind: ContainerKind
    resources: Resources
    running_with: Resources | None = None  # from its status; differs from `resources` during a resize
    allocated: Quantities = {}


_NOTHING = Resources()


def compute_demand(
    containers: Sequence[ContainerSpec],
    *,
    pod_level: Resources = _NOTHING,
    pod_running_with: Resources | None = None,
    pod_allocated: Quantities | None = None,
    overhead: Quantities | None = None,
    resize_infeasible: bool = False,
) -> Demand:
    """`containers` has the init containers and sidecars first, in the order of the spec.

    `pod_running_with` and `pod_allocated` are the pod's own status.resources and status.allocatedResources.
    """
    kinds = [each.kind for each in containers]
    stages = [_stages(each, resize_infeasible) for each in containers]
    whole_pod = _stages(ContainerSpec("", "app", pod_level, pod_running_with, pod_allocated or {}), resize_infeasible)
    requests, limits = _pod_level(pod_level.requests), _pod_level(pod_level.limits)
    extra = _milli(overhead or {})

    def amounts(peak: Callable[[list[_Stages]], dict[str, int]]) -> tuple[Amounts, Amounts]:
        asked = peak([each[0] for each in stages]) | _only(greatest(whole_pod[0]), requests)
        limited = peak([each[1] for each in stages]) | _only(greatest(whole_pod[1]), limits)
        with_overhead = {name: limit + (extra.get(name, 0) if limit else 0) for name, limit in limited.items()}
        return _whole(total([asked, extra])), _whole(with_overhead)

    def sum_of_greatest(table: list[_Stages]) -> dict[str, int]:
        return peak_demand(zip(kinds, map(greatest, table), strict=True))

    def greatest_of_sums(table: list[_Stages]) -> dict[str, int]:
        return greatest(peak_demand(zip(kinds, stage, strict=True)) for stage in zip(*table, strict=True))

    qos = _qos([pod_level] if requests or limits else [container.resources for container in containers])
    demand = Demand(tuple(map(_container, containers)), qos, *amounts(sum_of_greatest), bool(requests or limits))
    if len(containers) < 2 or all(each.running_with is None for each in containers):
        return demand
    requested, limited = amounts(greatest_of_sums)
    newer = replace(demand, requested=requested, limits=limited)
    return demand if newer == demand else replace(demand, since_1_37=newer)


def _stages(spec: ContainerSpec, infeasible: bool) -> tuple[_Stages, _Stages]:
    """The requests and the limits as wanted, running and allocated. They differ during a resize."""
    requests, limits = _milli(spec.resources.requests), _milli(spec.resources.limits)
    if spec.running_with is None or spec.kind == "init":
        return (requests,) * 3, (limits,) * 3
    running, running_limits = _milli(spec.running_with.requests), _milli(spec.running_with.limits)
    return (
        ({} if infeasible else requests, running, _milli(spec.allocated) or running),
        ({} if infeasible else limits, running_limits, running_limits),
    )


def _only(amounts: Amounts, names: Iterable[str]) -> dict[str, int]:
    return {name: amounts.get(name, 0) for name in names}


def peak_demand(containers: Iterable[tuple[ContainerKind, Amounts]]) -> dict[str, int]:
    """The most that runs at once: all apps and sidecars, or one init container and the sidecars before it."""
    steady: dict[str, int] = {}
    moments = []
    for kind, amounts in containers:
        if kind == "init":
            moments.append(total([steady, amounts]))
        else:
            steady = total([steady, amounts])
    return greatest([steady, *moments])


def _container(spec: ContainerSpec) -> Container:
    requests = _milli(spec.resources.requests)
    fractional = any(amount % 1000 for resource, amount in requests.items() if is_memory(resource))
    limits = _whole(_milli(spec.resources.limits))
    return Container(spec.name, spec.kind, _whole(requests), limits, fractional, spec.resources.claims)


def _milli(quantities: Quantities) -> dict[str, int]:
    return {resource: parse_milli(quantity) for resource, quantity in quantities.items()}


def _whole(milli: Amounts) -> dict[str, int]:
    return {resource: from_milli(resource, amount) for resource, amount in milli.items()}


def _pod_level(quantities: Quantities) -> dict[str, int]:
    return {name: amount for name, amount in _milli(quantities).items() if name == CPU or is_memory(name)}


def _qos(parts: Sequence[Resources]) -> str:
    pairs = [
        (parse_milli(part.requests.get(resource, 0)), parse_milli(part.limits.get(resource, 0)))
        for part in parts
        for resource in (CPU, MEMORY)
    ]
    if not any(request or limit for request, limit in pairs):
        return BEST_EFFORT
    return GUARANTEED if all(limit and request == limit for request, limit in pairs) else BURSTABLE
