"""A pod's effective requests, limits and QoS class, by the scheduler's rule.

Sums are taken in thousandths and rounded once, as Kubernetes does: 0.1Gi is not a whole number of bytes.
"""

from collections.abc import Iterable, Mapping, Sequence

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
from nodetopo.model.objects.pods import BEST_EFFORT, BURSTABLE, GUARANTEED, Container, ContainerKind, Demand

Quantities = Mapping[str, Quantity]


class Resources(Value, frozen=True):
    requests: Quantities = {}
    limits: Quantities = {}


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
    overhead: Quantities | None = None,
    resize_infeasible: bool = False,
) -> Demand:
    """`containers` has the init containers and sidecars first, in the order of the spec."""
    requests, limits = [], []
    for container in containers:
        asked, limit = [container.resources.requests], [container.resources.limits]
        if container.running_with is not None and container.kind != "init":
            if resize_infeasible:
                asked, limit = [], []
            asked += [container.running_with.requests, container.allocated]
            limit += [container.running_with.limits]
        requests.append((container.kind, greatest(map(_milli, asked))))
        limits.append((container.kind, greatest(map(_milli, limit))))
    extra = _milli(overhead or {})
    limited = peak_demand(limits) | _pod_level(pod_level.limits)
    has_pod_level = bool(_pod_level(pod_level.requests) or _pod_level(pod_level.limits))
    return Demand(
        containers=tuple(map(_container, containers)),
        qos=_qos([pod_level] if has_pod_level else [container.resources for container in containers]),
        requested=_whole(total([peak_demand(requests) | _pod_level(pod_level.requests), extra])),
        limits=_whole({name: limit + (extra.get(name, 0) if limit else 0) for name, limit in limited.items()}),
        pod_level=has_pod_level,
    )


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
    return Container(spec.name, spec.kind, _whole(requests), _whole(_milli(spec.resources.limits)), fractional)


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
