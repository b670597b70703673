"""What all of a kubelet's resource managers have free. Unlike an inventory, pools change as pods are admitted."""

from collections.abc import Hashable
from typing import NamedTuple

from nodetopo.model.admission.asks import Ask
from nodetopo.model.admission.cpus import Cpus, cpus_of
from nodetopo.model.admission.devices import Devices, devices_of
from nodetopo.model.admission.hints import Hints
from nodetopo.model.admission.masks import each_zone, mask_of
from nodetopo.model.admission.memory import Memory, memory_of
from nodetopo.model.admission.picks import Picks, Reach, Subject
from nodetopo.model.base.quantity import Amounts, is_extended
from nodetopo.model.objects.nodes import Node
from nodetopo.model.topology.inventory import Inventory

NO_PREFERENCE = -1  # every bit is set


class NodeFacts(NamedTuple):
    """Facts about the kubelet that are in the Node object but not in the agent's report."""

    unhealthy: Amounts = {}  # devices by resource
    version: tuple[int, ...] = ()  # major and minor; empty where unknown


def facts_of(node: Node | None) -> NodeFacts:
    if node is None:
        return NodeFacts()
    capacity, allocatable = node.capacity, node.allocatable
    unhealthy = {name: n for name in capacity if is_extended(name) and (n := capacity[name] - allocatable.get(name, 0))}
    return NodeFacts(unhealthy, node.kubelet_version)


class Pools:
    __slots__ = ("cpus", "devices", "every_zone", "memory", "zones")

    def __init__(self, every_zone: int, cpus: Cpus | None, memory: Memory | None, devices: dict[str, Devices]) -> None:
        self.every_zone, self.cpus, self.memory, self.devices = every_zone, cpus, memory, devices
        self.zones = each_zone(every_zone)

    def __bool__(self) -> bool:
        return bool(self.cpus or self.memory or self.devices)

    def only_for(self, pod: Ask) -> "Pools":
        """The pools of the resources that the pod requests. They are not copied."""
        devices = {name: self.devices[name] for name in pod.devices if name in self.devices} if pod.devices else {}
        return Pools(self.every_zone, self.cpus if pod.cpus else None, self.memory if pod.memory else None, devices)

    def copy(self) -> "Pools":
        return Pools(
            self.every_zone,
            self.cpus and self.cpus.copy(),
            self.memory and self.memory.copy(),
            {name: pool.copy() for name, pool in self.devices.items()} if self.devices else {},
        )

    def key(self) -> Hashable:
        """Equal for copies that will treat further pods alike."""
        return (
            self.cpus and self.cpus.free,
            self.memory and self.memory.key(),
            *[frozenset(pool.free.items()) for pool in self.devices.values()],
        )

    def zoned_devices(self, ask: Ask) -> list[tuple[Devices, int]]:
        return [(pool, ask.devices[n]) for n, pool in self.devices.items() if n in ask.devices and pool.has_zones]

    def single_zones(self, ask: Ask, *, with_memory: bool = True) -> int:
        """The zones that can serve all of `ask` alone, or NO_PREFERENCE if nothing in it belongs to a zone."""
        zones = self.cpus.single_zones(ask.cpus) if self.cpus and ask.cpus else NO_PREFERENCE
        for pool, count in self.zoned_devices(ask) if ask.devices else ():
            zones = pool.single_zones(count, zones)
        if zones and with_memory and self.memory and ask.memory:
            zones &= self.memory.single_zones(ask.memory)
        return zones

    def memory_abstains(self, ask: Ask) -> bool:
        """With no set of zones to offer, the memory manager states no preference, and fails only when it allocates."""
        if not self.memory or not ask.memory or self.memory.single_zones(ask.memory):
            return False
        return not self.memory.hints(ask.memory).families

    def hints(self, ask: Ask, picks: Picks) -> tuple[Hints, ...]:
        hints = [_device_hints(pool, count, picks) for pool, count in self.zoned_devices(ask)]
        if self.cpus and ask.cpus:
            hints.append(self.cpus.hints(ask.cpus))
        if self.memory and ask.memory and (memory := self.memory.hints(ask.memory)).families:
            hints += [memory] * len(ask.memory)  # memory and each size of hugepages vote separately
        return tuple(hints)

    def forget_reusable(self) -> None:
        """CPUs and devices that only an init container used stay with the pod."""
        if self.cpus:
            self.cpus.reusable = 0
        if self.memory:
            self.memory.reusable.clear()
        for pool in self.devices.values():
            pool.reusable.clear()


def pools_of(inventory: Inventory, facts: NodeFacts) -> Pools:
    """Every manager's pool in an inventory. Raises UnknownError."""
    every_zone = mask_of([zone.id for zone in inventory.hardware.zones])
    return Pools(
        every_zone,
        cpus_of(inventory) if inventory.policies.pins_cpus else None,
        memory_of(inventory) if inventory.policies.pins_memory else None,
        devices_of(inventory, facts.unhealthy, every_zone, facts.version) if inventory.devices else {},
    )


def _device_hints(pool: Devices, count: int, picks: Picks) -> Hints:
    """The kubelet lists no idle unhealthy devices, yet they count when it computes the fewest zones that could fit."""
    hints = pool.hints(count)
    if not pool.installed.unlisted:
        return hints
    widths = range(hints.preferred_width, pool.hints(count, pool.installed.unlisted).preferred_width - 1, -1)
    if len(widths) > 1:
        unhealthy = f"unhealthy {pool.installed.resource}, which the kubelet does not tell"
        doubt = f"it depends on the zones of {unhealthy}"
        subject = Subject(doubt, f"the zones may differ with those of {unhealthy}", doubt)
        return hints._replace(preferred_width=picks.one_of(iter(widths), Reach.THIS_POD, subject))
    return hints
