"""The largest pod of a given shape that fits as things are.

The largest is that whose most reduced resource keeps the greatest share. The other resources then get back what fits.
"""

import contextlib
import math
from collections.abc import Iterable, Mapping
from fractions import Fraction

from msgspec.structs import replace

from nodetopo.model.base.quantity import CPU, MEMORY, STORAGE, Amounts, base_units, is_memory, parse_amount
from nodetopo.model.objects.demand import peak_demand
from nodetopo.model.objects.pods import Container, Demand
from nodetopo.model.scheduling.node_state import NodeState
from nodetopo.model.scheduling.plans.documents import LargestPod
from nodetopo.model.scheduling.plans.search import OutOfTimeError, Search

_MIB, _GIB = 1 << 20, 1 << 30
_MOST_SHARES = 128  # of one resource


def largest_pod(search: Search, demand: Demand, targets: Iterable[NodeState]) -> LargestPod | None:
    """The largest that is found in the time."""
    if demand.pod_level:
        return None
    shares = {name: _shares(name, demand) for name in _requested(demand.containers)}
    ladder = [
        (share, _scaled(demand, dict.fromkeys(shares, share)))
        for share in sorted(set[Fraction]().union(*shares.values()), reverse=True)
    ]
    best, reached = None, Fraction(0)
    with contextlib.suppress(OutOfTimeError):
        for state in targets:
            better = ((share, smaller) for share, smaller in ladder if share > reached)
            if share := next((share for share, smaller in better if search.judge(state, smaller).admitted), None):
                grown = _grown(search, state, demand, shares, share)
                best, reached = LargestPod(state.node.name, base_units(grown.requested)), share
                search.wind_up()
    return best


def _grown(
    search: Search, state: NodeState, demand: Demand, shares: Mapping[str, list[Fraction]], least: Fraction
) -> Demand:
    kept = dict.fromkeys(shares, least)
    for name in sorted(shares, key=lambda name: len(shares[name])):  # the coarsest first, such as GPUs
        larger = (share for share in shares[name] if share > least)
        fitting = (each for each in larger if search.judge(state, _scaled(demand, kept | {name: each})).admitted)
        kept[name] = next(fitting, least)
    return _scaled(demand, kept)


def _shares(name: str, demand: Demand) -> list[Fraction]:
    """The shares of the resource that are worth trying, from the whole down."""
    amount = max(each.requests.get(name, 0) for each in demand.containers)
    count = min(max(amount // _unit(name, amount), 1), _MOST_SHARES)
    return [Fraction(part, count) for part in range(count, 0, -1)]


def _unit(name: str, amount: int) -> int:
    """The step in which people would write the amount. Whole CPUs stay whole, and so exclusive."""
    if name == CPU:
        return 100 if amount % 1000 else 1000
    if name in (MEMORY, STORAGE):
        return _GIB if amount >= 8 * _GIB else 64 * _MIB
    return parse_amount(MEMORY, name.removeprefix("hugepages-")) if is_memory(name) else 1


def _scaled(demand: Demand, shares: Mapping[str, Fraction]) -> Demand:
    def cut(amounts: Amounts) -> Amounts:
        units = {name: _unit(name, amount) for name, amount in amounts.items()}
        return {
            name: min(math.ceil(amount * shares.get(name, 1) / units[name]) * units[name], amount)
            for name, amount in amounts.items()
        }

    containers = tuple(
        replace(each, requests=cut(each.requests), limits=cut(each.limits)) for each in demand.containers
    )
    before, after = _requested(demand.containers), _requested(containers)
    requested = {name: amount - before.get(name, 0) + after.get(name, 0) for name, amount in demand.requested.items()}
    return replace(demand, containers=containers, requested=requested)


def _requested(containers: Iterable[Container]) -> Amounts:
    return peak_demand((each.kind, each.requests) for each in containers)
