"""What a kubelet's verdicts depend on, in a form that is equal for nodes which must judge a pod alike."""

from collections.abc import Hashable
from typing import NamedTuple

import msgspec

from nodetopo.model.admission.asks import Asks
from nodetopo.model.admission.pools import NodeFacts, Pools
from nodetopo.model.base.quantity import CPU
from nodetopo.model.topology.inventory import Inventory


class NodeKind(NamedTuple):
    """All but how much is free."""

    settings: Hashable
    columns: tuple[str, ...]  # the resource of each of an outline's amounts
    counts_cpus: bool  # no CPU manager option makes it matter which CPUs of a zone are free
    is_first_fit: bool  # each container goes to the first zone that has enough, so the amounts decide its zone too

    def limits(self, asks: Asks, *, for_zones: bool = False) -> tuple[int, ...] | None:
        """The amounts beyond which more makes no difference to the pod's verdict; None if there are no such.

        `for_zones` also asks that it makes none to the zones of its containers.
        """
        is_alone = len(asks.containers) == 1 and not for_zones
        if not (self.counts_cpus and (is_alone or (self.is_first_fit and not asks.init_cpus))):
            return None
        return tuple(
            sum(
                ask.cpus if name == CPU else ask.memory.get(name) or ask.devices.get(name, 0) for ask in asks.containers
            )
            for name in self.columns
        )


class Outline(NamedTuple):
    kind: NodeKind
    amounts: tuple[int, ...]  # that are free
    free_cpus: int  # a mask


def outline_of(inventory: Inventory, facts: NodeFacts, pools: Pools) -> Outline:
    cpus, memory, policies = pools.cpus, pools.memory, inventory.policies
    free: list[tuple[str, int]] = []
    if cpus:
        free += [(CPU, (cpus.free & zone).bit_count()) for zone in cpus.layout.zones.values()]
        free.append((CPU, cpus.most_admissible()))
    for amounts in memory.free.values() if memory else ():
        free += amounts.items()
    for name, pool in pools.devices.items():
        free += [(name, pool.free.get(attached, 0)) for attached in pool.installed.counts]
    installed = [(each.installed, *each.installed.counts) for each in pools.devices.values()]
    described = inventory.hardware.zones, policies, facts, installed, memory and (memory.allocatable, memory.groups)
    settings = cpus and cpus.settings
    has_options = bool(settings and (settings.chooser or settings.spread or settings.by_socket))
    # Part of a reserved core counts towards a zone, but not towards the node.
    has_broken_cores = bool(settings and settings.admissible != settings.allocatable)
    one_zone_each = all(
        attached.bit_count() < 2 for pool in pools.devices.values() for attached in pool.installed.counts
    )
    kind = NodeKind(
        (msgspec.msgpack.encode(described), settings),
        tuple([name for name, _ in free]),
        counts_cpus=not has_options,
        is_first_fit=policies.topology_manager_policy == "single-numa-node" and one_zone_each and not has_broken_cores,
    )
    return Outline(kind, tuple([amount for _, amount in free]), cpus.free if cpus else 0)
