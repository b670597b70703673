"""The containers of an agent's report, as far as the API server bears them out."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from nodetopo.aggregator.state import AggregatorState
from nodetopo.aggregator.view import View
from nodetopo.api.documents import MisalignedContainer
from nodetopo.model.dra.node_devices import NO_DEVICES
from nodetopo.model.topology.hardware import zone_name
from nodetopo.model.topology.inventory import Inventory
from nodetopo.model.topology.placement import Placement, place
from nodetopo.model.topology.report import ContainerReport, container_report

_UNKNOWN = "<unknown>"


def containers(state: AggregatorState, view: View, node: str, inventory: Inventory) -> tuple[ContainerReport, ...]:
    return tuple(map(container_report, _believed(state, node, _placements(view, node, inventory))))


def misaligned(state: AggregatorState, view: View, node: str, inventory: Inventory) -> tuple[MisalignedContainer, ...]:
    """The containers with DRA devices that are known not to be aligned. It costs nothing on a node without claims."""
    claiming = tuple(holding for holding in inventory.holdings if holding.claims)
    placements = _placements(view, node, replace(inventory, holdings=claiming)) if claiming else ()
    apart = [each for each in placements if each.dra_zones and not (each.aligned or each.alignment_unknown)]
    return tuple(map(_misaligned, _believed(state, node, apart))) if apart else ()


def _placements(view: View, node: str, inventory: Inventory) -> Sequence[Placement]:
    """The slices' zones come first: the agent may be unable to read them."""
    zones = {**inventory.dra_zones, **view.devices.get(node, NO_DEVICES).zones()}
    return place(replace(inventory, dra_zones=zones))


def _believed(state: AggregatorState, node: str, placements: Iterable[Placement]) -> Iterator[Placement]:
    """What a pod holds that the API server does not place here is still taken, but its name is not believed."""
    known = {(pod.namespace, pod.name) for pod in state.cluster.pods_on(node)}
    for each in placements:
        if (each.holding.namespace, each.holding.pod) in known:
            yield each
        else:
            yield replace(each, holding=replace(each.holding, namespace=_UNKNOWN, pod=_UNKNOWN, uid="", claims=()))


def _misaligned(placement: Placement) -> MisalignedContainer:
    holding, device_zones = placement.holding, {zone for zone in placement.dra_zones.values() if zone is not None}
    zones = (tuple(map(zone_name, sorted(each))) for each in (placement.zones, device_zones))
    return MisalignedContainer(holding.namespace, holding.pod, holding.container, *zones)
