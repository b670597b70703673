"""Whether a kubelet's managers have anything to give to a pod."""

import msgspec

from nodetopo.model.admission import Asks
from nodetopo.model.objects.pods import Demand
from nodetopo.model.topology.inventory import Inventory

_MOST_DEMANDS = 4096

_by_identity: dict[int, tuple[Demand, Asks]] = {}
_by_value: dict[bytes, Asks] = {}


def asks_of(demand: Demand) -> Asks:
    """The same object for equal demands, so that it is a cheap key for verdicts."""
    if known := _by_identity.get(id(demand)):
        return known[1]
    if len(_by_identity) >= _MOST_DEMANDS:
        _by_identity.clear()
        _by_value.clear()
    encoded = msgspec.json.encode(demand)
    asks = _by_value.get(encoded) or _by_value.setdefault(encoded, Asks(demand))
    _by_identity[id(demand)] = demand, asks  # holding the demand keeps its id from being used again
    return asks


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
