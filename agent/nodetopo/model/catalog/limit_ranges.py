"""LimitRanges: the defaults that they give to containers, and their bounds."""

from collections.abc import Iterator, Mapping

import msgspec

from nodetopo.model.admission import amount_of
from nodetopo.model.base.quantity import Amounts, Quantity, parse_amounts, parse_milli
from nodetopo.model.base.value import Value
from nodetopo.model.objects.demand import Quantities, Resources
from nodetopo.model.objects.meta import Meta


class Bounds(Value, frozen=True):
    """One entry of a LimitRange."""

    subject: str  # Container, Pod or PersistentVolumeClaim
    least: Amounts
    most: Amounts
    ratio: Amounts  # of the limit to the request, in thousandths

    def violations(self, requests: Amounts, limits: Amounts) -> Iterator[str]:
        """Each is a phrase such as "a limit of at most 4 CPUs"."""
        for name, least in self.least.items():
            if name not in requests or min(requests[name], limits.get(name, least)) < least:
                yield f"a request of at least {amount_of(name, least)}"
        for name, most in self.most.items():
            if name not in limits or max(limits[name], requests.get(name, 0)) > most:
                yield f"a limit of at most {amount_of(name, most)}"
        for name, ratio in self.ratio.items():
            if not (requests.get(name) and limits.get(name)) or 1000 * limits[name] > ratio * requests[name]:
                yield f"a {name} limit of at most {ratio / 1000:g} times its request"


class LimitRange(Value, frozen=True):
    namespace: str
    name: str
    defaults: Resources  # for a container
    bounds: tuple[Bounds, ...]


class _Item(Value, frozen=True):
    type: str
    default: Quantities = {}
    default_request: Quantities = {}
    least: Quantities = msgspec.field(default={}, name="min")
    most: Quantities = msgspec.field(default={}, name="max")
    max_limit_request_ratio: Quantities = {}


class _Spec(Value, frozen=True):
    limits: tuple[_Item, ...] | None = None


class LimitRangeJson(Value, frozen=True):
    metadata: Meta
    spec: _Spec = _Spec()


def to_limit_range(wire: LimitRangeJson) -> LimitRange:
    """The API server fills in a missing default limit from the maximum, and a default request from that limit."""
    items = wire.spec.limits or ()
    requests: dict[str, Quantity] = {}
    limits: dict[str, Quantity] = {}
    for item in items:
        if item.type == "Container":
            limits |= {**item.most, **item.default}
            requests |= {**item.least, **item.most, **item.default, **item.default_request}
    for defaults in (requests, limits):
        parse_amounts(defaults)
    bounds = (
        Bounds(item.type, parse_amounts(item.least), parse_amounts(item.most), _milli(item.max_limit_request_ratio))
        for item in items
    )
    return LimitRange(wire.metadata.namespace, wire.metadata.name, Resources(requests, limits), tuple(bounds))


def _milli(quantities: Quantities) -> Mapping[str, int]:
    return {name: parse_milli(quantity) for name, quantity in quantities.items()}
