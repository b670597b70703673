"""How long the kubelet takes over a pod's hints, during which it admits nothing else.

Each manager lists every set of zones, and the topology manager tries every combination of one set for each resource.
benchmarks/hint_merging.py measures what that costs.
"""

from math import prod

from nodetopo.model.admission.asks import Ask
from nodetopo.model.admission.managers import Rules
from nodetopo.model.admission.masks import Family
from nodetopo.model.admission.picks import Picks
from nodetopo.model.admission.pools import Pools, facts_of, pools_of
from nodetopo.model.admission.verdict import UnknownError, Verdict
from nodetopo.model.admission.wording import listed
from nodetopo.model.base.quantity import MEMORY
from nodetopo.model.objects.nodes import Node
from nodetopo.model.topology.inventory import Inventory

# A step is one combination. Ten million take some 4 to 7 CPU seconds: that is slow, but the pod is admitted.
_SLOW_STEPS, _MOST_STEPS = 10_000_000, 100_000_000
_STEPS_TO_LIST_CPUS, _STEPS_TO_LIST = 100, 8  # one set of zones
_CPUS = "CPUs"
_MOST_BRANCHES = 256  # in counting a family's sets


def too_slow(rules: Rules, pools: Pools) -> Verdict | None:
    """Unknown in place of a yes, where the kubelet may not get to the end."""
    asks = rules.asks
    if _is_surely_quick(len(pools.zones), asks.resources, len(asks.containers)):
        return None
    steps = sum(_steps(pools, ask, rules.policy) for ask in ([asks.pod] if rules.by_pod else asks.containers))
    if steps <= _MOST_STEPS:
        return None
    cause = "the kubelet may stall on its topology hints, and admit no other pod meanwhile"
    return Verdict(None, "", cause, f"{len(pools.zones)} zones give it about {_rounded(steps)} combinations to try")


def slow_merge(inventory: Inventory, node: Node | None = None) -> str:
    """A warning if a container that asks for a little of each thing that the idle node aligns is too slow, or ""."""
    zones, policy = len(inventory.hardware.zones), inventory.policies.topology_manager_policy
    kinds = 3 + len({each.resource for each in inventory.devices})  # CPUs, memory and hugepages too
    if _is_surely_quick(zones, kinds):
        return ""
    try:
        pools = pools_of(inventory, facts_of(node))
    except UnknownError:
        return ""
    sizes = _listed_sets(pools, policy)
    if pools.memory:
        huge = sorted({name for each in inventory.memory for name, size in each.allocatable.items() if size} - {MEMORY})
        sizes |= dict.fromkeys(huge[:1], sizes[MEMORY])
    for count in range(1, len(sizes) + 1):
        names = list(sizes)[:count]
        merged = prod(sizes[name] for name in names) if policy in ("restricted", "best-effort") else 0
        if (steps := merged + _listing({name: sizes[name] for name in names})) > _SLOW_STEPS:
            return (
                f"under {policy}, its {zones} zones give the kubelet about {_rounded(steps)} combinations "
                f"to try for a container with {listed(names)}"
            )
    return ""


def _is_surely_quick(zones: int, resources: int, merges: int = 1) -> bool:
    return merges * ((1 << zones * resources) + (_STEPS_TO_LIST_CPUS * resources << zones)) <= _SLOW_STEPS


def _listed_sets(pools: Pools, policy: str) -> dict[str, int]:
    """How many sets of zones each manager goes through. Under the policy none, only the memory manager does."""
    zones = {}
    if pools.cpus and policy != "none":
        zones[_CPUS] = len(pools.cpus.layout.zones)
    if pools.memory:
        zones[MEMORY] = len(pools.memory.free)
    for name, pool in pools.devices.items() if policy != "none" else ():
        if pool.has_zones:
            zones[name] = pool.installed.hinted_zones.bit_count()
    return {name: 2**count - 1 for name, count in zones.items()}


def _listing(sets: dict[str, int]) -> int:
    return sum(count * (_STEPS_TO_LIST_CPUS if name == _CPUS else _STEPS_TO_LIST) for name, count in sets.items())


def _steps(pools: Pools, ask: Ask, policy: str) -> int:
    steps = _listing(_listed_sets(pools.only_for(ask), policy))
    if policy in ("restricted", "best-effort") and steps <= _MOST_STEPS:  # single-numa-node merges only single zones
        steps += prod(sum(map(_size, each.families)) or 1 for each in pools.hints(ask, Picks()))
    return steps


def _size(family: Family) -> int:
    """How many sets the family has, or more if they take long to count."""
    found, branches, waiting = 0, _MOST_BRANCHES, [(0, family.zones)]
    while waiting:
        kept, undecided = waiting.pop(0)
        if branches <= 0 or family.has(kept):
            found += 2 ** undecided.bit_count()
        elif family.has(kept | undecided):
            zone = undecided & -undecided
            waiting += [(kept | zone, undecided ^ zone), (kept, undecided ^ zone)]
            branches -= 1
    return found


def _rounded(count: int) -> str:
    for size, word in ((10**9, "billion"), (10**6, "million")):
        if size <= count < 1000 * size:
            return f"{count // size} {word}"
    return f"10^{len(str(count)) - 1}"
