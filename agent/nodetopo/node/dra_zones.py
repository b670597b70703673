"""The zones of this node's DRA devices, from its ResourceSlices and sysfs. The agent works without them."""

from collections.abc import Callable, Iterator, Mapping

from nodetopo.kube.api import RESOURCE_SLICES, Api
from nodetopo.kube.watch import Store, Watch
from nodetopo.model.base.units import some
from nodetopo.model.dra.slices import ResourceSlice, SliceJson, pools_of, to_slice
from nodetopo.model.topology.inventory import Inventory

_REFUSED_SECONDS = 300  # between tries where the API or the permission is missing, which seldom changes


class DraZones:
    def __init__(
        self, api: Api, node: str, pci_zone: Callable[[str], int | None], on_change: Callable[[], None]
    ) -> None:
        self._pci_zone, self._slices = pci_zone, Store[ResourceSlice](on_change)
        self._found: tuple[object, dict[str, int]] = None, {}  # the slices, and the zones that come from them
        self.watch = Watch(
            api,
            RESOURCE_SLICES,
            SliceJson,
            to_slice,
            self._slices,
            field_selector=f"spec.nodeName={node}",
            from_cache=True,
            often_absent=True,
            refused_delay=_REFUSED_SECONDS,
        )

    def zones(self) -> Mapping[str, int]:
        """The zone of each device that has one, by driver/pool/device. For one thread only."""
        slices = self._slices.items
        if self._found[0] is not slices:
            devices = (
                device for pool in pools_of(slices.values()) if pool.fault != "invalid" for device in pool.devices
            )
            zones = {
                each.id: self._pci_zone(each.pci_address) if each.zone is None and each.pci_address else each.zone
                for each in devices
            }
            self._found = slices, {name: zone for name, zone in zones.items() if zone is not None}
        return self._found[1]

    def warnings(self, inventory: Inventory) -> Iterator[str]:
        """What is missing. A cluster without the API misses nothing until a container holds a claim."""
        held = {name for holding in inventory.holdings for claim in holding.claims for name in claim.devices}
        unknown, state = sorted(held - inventory.dra_zones.keys()), self.watch.state
        if state.status == 403 or (unknown and state.problem):
            cause = self.watch.kind.why_not_served if state.status == 404 else state.problem
            yield f"the zones of DRA devices are unknown: {cause}"
        elif unknown and len(inventory.hardware.zones) > 1:
            yield f"no ResourceSlice of this node gives a zone or a usable PCI address for {some(unknown, 3)}"
