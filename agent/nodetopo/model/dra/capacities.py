"""A device's capacities, and how much of each a request takes. Amounts are in thousandths."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

from nodetopo.model.base.quantity import Quantity, parse_milli
from nodetopo.model.base.value import Value


class Capacity(NamedTuple):
    name: str  # as the driver writes it. A request must write it alike
    value: int
    default: int  # what a request takes that does not name it
    steps: tuple[int, ...] = ()  # a request is rounded up to one of these
    least: int = 0  # or to this, and a multiple of `step` more
    step: int = 0
    most: int | None = None

    def taken_by(self, wanted: int | None) -> int | None:
        """None if the device's policy does not allow that much."""
        if wanted is None:
            return self.default
        if self.steps:
            return next((each for each in self.steps if each >= wanted), None)
        amount = max(wanted, self.least)
        amount += -(amount - self.least) % self.step if self.step else 0
        return None if self.most is not None and amount > self.most else amount


def consumption(capacities: Iterable[Capacity], wanted: Mapping[str, int]) -> dict[str, int] | None:
    """What one allocation takes of each capacity. None if even an unused device could not give it."""
    taken = {}
    for each in capacities:
        amount = each.taken_by(wanted.get(each.name))
        if amount is None or amount > each.value:
            return None
        taken[each.name] = amount
    return taken if wanted.keys() <= taken.keys() else None


class _Range(Value, frozen=True):
    min: Quantity = 0
    max: Quantity | None = None
    step: Quantity = 0


class _Policy(Value, frozen=True):
    default: Quantity | None = None
    valid_values: tuple[Quantity, ...] = ()
    valid_range: _Range = _Range()


class CapacityJson(Value, frozen=True):
    value: Quantity
    request_policy: _Policy = _Policy()


@lru_cache(maxsize=256)
def to_capacities(wire: tuple[tuple[str, CapacityJson], ...]) -> tuple[Capacity, ...]:
    return tuple(_capacity(name, each.value, each.request_policy) for name, each in wire)


def _capacity(name: str, value: Quantity, policy: _Policy) -> Capacity:
    default, bounds = value if policy.default is None else policy.default, policy.valid_range
    steps, most = tuple(map(parse_milli, policy.valid_values)), None if bounds.max is None else parse_milli(bounds.max)
    return Capacity(
        name, parse_milli(value), parse_milli(default), steps, parse_milli(bounds.min), parse_milli(bounds.step), most
    )
