"""What a pod asks of the managers, whatever the node."""

import itertools
from collections.abc import Hashable
from typing import Any, NamedTuple

from nodetopo.model.base.quantity import CPU, Amounts, is_extended, is_memory
from nodetopo.model.objects.demand import peak_demand
from nodetopo.model.objects.pods import GUARANTEED, ContainerKind, Demand

_KINDS = {"init": "init container", "sidecar": "sidecar", "app": "container"}
_serials = itertools.count()


class Ask(NamedTuple):
    """What one container, or the whole pod, asks for. An amount of 0 counts: the kubelet makes hints for it too."""

    who: str
    cpus: int
    memory: Amounts
    devices: Amounts
    fractional_memory: bool
    name: str = ""
    kind: ContainerKind = "app"
    asked_later: frozenset[str] = frozenset()  # the resources that containers after it ask for


class Asks:
    """A demand, prepared once for all the nodes that judge it."""

    def __init__(self, demand: Demand) -> None:
        self.demand = demand
        self.serial = next(_serials)  # a key for caches that must not keep the demand alive
        self.plans: dict[Hashable, Any] = {}  # first_fit's, by the kind of node
        self.containers = [
            Ask(
                f"{_KINDS[each.kind]} {each.name}",
                demand.exclusive_cpus(each),
                {name: size for name, size in each.requests.items() if demand.can_pin and is_memory(name)},
                {name: count for name, count in each.limits.items() if is_extended(name)},
                each.fractional_memory,
                each.name,
                each.kind,
                frozenset(name for later in demand.containers[index + 1 :] for name in later.limits),
            )
            for index, each in enumerate(demand.containers)
        ]
        memory = peak_demand((ask.kind, ask.memory) for ask in self.containers)
        # For the pod as a whole, the kubelet overlooks a size of hugepages that no app container asks for.
        counted = {name for ask in self.containers if ask.kind == "app" for name in ask.memory}
        self.pod = Ask(
            "the pod",
            peak_demand((ask.kind, {CPU: ask.cpus}) for ask in self.containers).get(CPU, 0),
            {name: size for name, size in memory.items() if name in counted},
            peak_demand((ask.kind, ask.devices) for ask in self.containers),
            any(ask.fractional_memory for ask in self.containers),
        )
        self.has_init = any(ask.kind == "init" for ask in self.containers)
        self.resources = bool(self.pod.cpus) + len(memory) + len(self.pod.devices)  # that may each have hints
        pinning = [ask for ask in self.containers if ask.cpus]
        self.init_cpus = tuple(ask.cpus for ask in pinning if ask.kind == "init")
        self.lasting_cpus = tuple(ask.cpus for ask in pinning if ask.kind != "init")
        self.pins_cpus_before_init = any(ask.kind != "init" for ask in pinning[: len(self.init_cpus)])
        self.wants_exclusive = bool(self.pod.cpus or any(self.pod.devices.values()))  # more than pinned memory
        # No manager of any node has a say. Behind a feature gate, some pin what a Guaranteed pod asks for as a whole.
        self.pins_nothing = demand.qos != GUARANTEED and not self.pod.devices
