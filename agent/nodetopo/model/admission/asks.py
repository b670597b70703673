"""What a pod asks of the managers, whatever the node."""

from typing import NamedTuple

from nodetopo.model.demand import peak_demand
from nodetopo.model.pods import ContainerKind, Demand
from nodetopo.model.quantity import CPU, Amounts, is_extended, is_memory

_KINDS = {"init": "init container", "sidecar": "sidecar", "app": "container"}


class Ask(NamedTuple):
    """Of one container or of the whole pod. An amount of 0 counts: the kubelet makes hints for it too."""

    who: str
    cpus: int
    memory: Amounts
    devices: Amounts
    name: str = ""
    kind: ContainerKind = "app"


class Asks:
    def __init__(self, demand: Demand) -> None:
        self.demand = demand
        self.containers = [
            Ask(
                f"{_KINDS[each.kind]} {each.name}",
                demand.exclusive_cpus(each),
                {name: size for name, size in each.requests.items() if demand.can_pin and is_memory(name)},
                {name: count for name, count in each.limits.items() if is_extended(name)},
                each.name,
                each.kind,
            )
            for each in demand.containers
        ]
        memory = peak_demand((ask.kind, ask.memory) for ask in self.containers)
        # For the pod as a whole, the kubelet overlooks a size of hugepages that no app container asks for.
        counted = {name for ask in self.containers if ask.kind == "app" for name in ask.memory}
        self.pod = Ask(
            "the pod",
            peak_demand((ask.kind, {CPU: ask.cpus}) for ask in self.containers).get(CPU, 0),
            {name: size for name, size in memory.items() if name in counted},
            peak_demand((ask.kind, ask.devices) for ask in self.containers),
        )
        self.has_init = any(ask.kind == "init" for ask in self.containers)
        # Only then can the kubelet's free pick of devices for one container change its verdict on another.
        self.shares_devices = len(self.pod.devices) < sum(len(ask.devices) for ask in self.containers)
