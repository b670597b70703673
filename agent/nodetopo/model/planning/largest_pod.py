"""The largest pod of a given shape that fits as things are.

The largest is that whose most reduced resource keeps the greatest share. The other resources then get back what fits.
"""

import contextlib
import dataclasses
import math
from collections.abc import Iterable, Mapping
from fractions import Fraction
from functools import cache
from typing import NamedTuple

from msgspec.structs import replace

from nodetopo.model.base.quantity import CPU, MEMORY, STORAGE, Amounts, is_memory, parse_amount
from nodetopo.model.objects.demand import peak_demand
from nodetopo.model.objects.pods import Container, Demand
from nodetopo.model.placement.judge import Judge
from nodetopo.model.placement.node_state import NodeState
from nodetopo.model.placement.request import PodRequest
from nodetopo.model.planning.search import OutOfTimeError, Search

_MIB, _GIB = 1 << 20, 1 << 30
_MOST_SHARES = 128  # of one resource


class SmallerPod(NamedTuple):
    node: str
    demand: Demand


def largest_pod(search: Search, request: PodRequest, targets: Iterable[NodeState]) -> SmallerPod | None:
    """The largest that is found in the time."""
    demand = request.demand
    if demand.pod_level:
        return None

    @cache
    def judge_of(kept: tuple[Fraction, ...]) -> Judge:
        smaller = replace(request.pod, demand=_scaled(demand, dict(zip(shares, kept, strict=True))))
        return Judge(dataclasses.replace(request, pod=smaller), search.snapshot)

    def fits(state: NodeState, judge: Judge) -> bool:
        return bool(search.verdict(judge, search.snapshot, state.node.name).admitted)

    shares = {name: _shares(name, demand) for name in _requested(demand.containers)}
    # The coarsest resource comes first, such as GPUs.
    shares = dict(sorted(shares.items(), key=lambda item: len(item[1])))
    ladder: list[tuple[Fraction, Judge]] = []
    best = None
    with contextlib.suppress(OutOfTimeError):
        for share in sorted(set[Fraction]().union(*shares.values()), reverse=True):
            search.tick()
            ladder.append((share, judge_of((share,) * len(shares))))
        for state in targets:
            if (step := next((step for step, (_, judge) in enumerate(ladder) if fits(state, judge)), None)) is None:
                continue
            least, ladder = ladder[step][0], ladder[:step]
            kept = (least,) * len(shares)
            for index, options in enumerate(shares.values()):
                larger = ((*kept[:index], share, *kept[index + 1 :]) for share in options if share > least)
                kept = next((each for each in larger if fits(state, judge_of(each))), kept)
            best = SmallerPod(state.node.name, judge_of(kept).request.demand)
            search.wind_up()
    return best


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
