"""The managers that have a say on one kind of pod, asked together."""

from nodetopo.model.admission.asks import Ask
from nodetopo.model.admission.cpus import Cpus
from nodetopo.model.admission.devices import Devices
from nodetopo.model.admission.hints import Hints
from nodetopo.model.admission.masks import mask_of
from nodetopo.model.admission.memory import Memory
from nodetopo.model.topology.inventory import Inventory

NO_PREFERENCE = -1  # every bit is set


class Pools:
    def __init__(self, inventory: Inventory, pod: Ask) -> None:
        policies = inventory.policies
        self.every_zone = mask_of([zone.id for zone in inventory.hardware.zones])
        self.cpus = Cpus(inventory) if pod.cpus and policies.pins_cpus else None
        self.memory = Memory(inventory) if pod.memory and policies.pins_memory else None
        offered = {device.resource for device in inventory.devices} if pod.devices else ()
        self.devices = {name: Devices(inventory, name, self.every_zone) for name in pod.devices if name in offered}

    def __bool__(self) -> bool:
        return bool(self.cpus or self.memory or self.devices)

    def zoned_devices(self, ask: Ask) -> list[tuple[Devices, int]]:
        return [(pool, ask.devices[n]) for n, pool in self.devices.items() if n in ask.devices and pool.has_zones]

    def single_zones(self, ask: Ask) -> int:
        """The zones that can serve all of `ask` alone, or NO_PREFERENCE if nothing in it belongs to a zone."""
        zones = self.cpus.single_zones(ask.cpus) if self.cpus and ask.cpus else NO_PREFERENCE
        if self.memory and ask.memory:
            zones &= self.memory.single_zones(ask.memory)
        for pool, count in self.zoned_devices(ask) if ask.devices else ():
            zones &= pool.single_zones(count)
        return zones

    def memory_abstains(self, ask: Ask) -> bool:
        """With no set of zones to offer, the memory manager states no preference, and fails only when it allocates."""
        if not self.memory or not ask.memory or self.memory.single_zones(ask.memory):
            return False
        return not self.memory.hints(ask.memory).families

    def hints(self, ask: Ask) -> list[Hints]:
        hints = [pool.hints(count) for pool, count in self.zoned_devices(ask)]
        if self.cpus and ask.cpus:
            hints.append(self.cpus.hints(ask.cpus))
        if self.memory and ask.memory and (memory := self.memory.hints(ask.memory)).families:
            hints += [memory] * len(ask.memory)  # memory and each size of hugepages vote separately
        return hints

    def forget_reusable(self) -> None:
        """CPUs and devices that only an init container used stay with the pod."""
        if self.cpus:
            self.cpus.reusable = 0
        if self.memory:
            self.memory.reusable.clear()
        for pool in self.devices.values():
            pool.reusable.clear()
