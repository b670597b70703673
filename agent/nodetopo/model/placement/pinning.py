"""What a pod asks of a kubelet's managers, and whether they have anything to give to it."""

import re
from collections.abc import Mapping

import msgspec
from msgspec.structs import replace

from nodetopo.model.admission import Asks
from nodetopo.model.objects.pods import Demand
from nodetopo.model.topology.inventory import Inventory

_MOST_DEMANDS, _MOST_BYTES = 4096, 2 << 20
_NUMBERED = re.compile(r"(?:(?<=container )|(?<=sidecar ))#\d+")


class _AsksCache:
    """It is emptied when it has too many demands, or too many bytes of them."""

    def __init__(self) -> None:
        self.by_identity: dict[int, tuple[Demand, Asks]] = {}  # holding the demand keeps its id from being used again
        self._by_shape: dict[bytes, Asks] = {}
        self._bytes = 0

    def add(self, demand: Demand) -> Asks:
        containers = tuple(replace(each, name=f"#{index}") for index, each in enumerate(demand.containers))
        nameless = replace(demand, containers=containers, since_1_37=None)
        shape = msgspec.json.encode(nameless, order="deterministic")
        if len(self.by_identity) >= _MOST_DEMANDS or self._bytes > _MOST_BYTES:
            self.by_identity, self._by_shape, self._bytes = {}, {}, 0
        asks = self._by_shape.get(shape) or self._by_shape.setdefault(shape, Asks(nameless))
        self.by_identity[id(demand)] = demand, asks
        self._bytes += len(shape)
        return asks


_cache = _AsksCache()


def asks_of(demand: Demand) -> Asks:
    """The same object for demands that differ only in their containers' names, so that they share their verdicts.

    Its containers are named by their positions, as in "#0". `with_names` puts the real names into a sentence.
    """
    known = _cache.by_identity.get(id(demand))
    return known[1] if known else _cache.add(demand)


def container_names(demand: Demand) -> dict[str, str]:
    """The real name of each of the containers of `asks_of(demand)`."""
    return {f"#{index}": each.name for index, each in enumerate(demand.containers)}


def with_names(text: str, names: Mapping[str, str]) -> str:
    return _NUMBERED.sub(lambda found: names.get(found[0], found[0]), text) if "#" in text else text


def can_be_pinned(demand: Demand) -> bool:
    """Whether the managers of some kubelet would have a say in admitting the pod."""
    return not asks_of(demand).pins_nothing


def is_pinned_on(inventory: Inventory, demand: Demand) -> bool:
    """Whether the managers of this kubelet would give the pod anything."""
    asks, policies = asks_of(demand), inventory.policies
    return not asks.pins_nothing and bool(
        (asks.pod.cpus and policies.pins_cpus)
        or (asks.pod.memory and policies.pins_memory)
        or (asks.pod.devices and any(asks.pod.devices.get(device.resource) for device in inventory.devices))
    )
