"""The agent's /api/v1/node document. CPU is in cores, the rest in bytes or units."""

from collections.abc import Mapping

import msgspec

from nodetopo.model.base.quantity import base_units
from nodetopo.model.base.value import Value
from nodetopo.model.topology.hardware import Hardware, zone_name
from nodetopo.model.topology.inventory import Device, Holding, Inventory, ZoneMemory
from nodetopo.model.topology.placement import Placement
from nodetopo.model.topology.policies import Policies
from nodetopo.model.topology.snapshot import Fingerprint, Snapshot, Supply
from nodetopo.model.topology.zone_usage import zone_usage
from nodetopo.model.usage.amounts import Usage, Used

BaseUnits = Mapping[str, int | float]


class SupplyReport(Value, frozen=True):
    capacity: BaseUnits
    allocatable: BaseUnits
    available: BaseUnits


class ZoneReport(SupplyReport, frozen=True, omit_defaults=True):
    name: str
    id: int
    costs: Mapping[str, int]
    memory_group: tuple[str, ...] = ()
    used: Used | None = None
    idle_cpus: float | None = None


class ContainerReport(Holding, frozen=True, kw_only=True):
    zones: Mapping[str, BaseUnits]
    aligned: bool
    alignment_unknown: bool = False  # `aligned` is false only because the zone of a DRA device is unknown
    dra_zones: Mapping[str, str | None] = {}  # the zone's name by driver/pool/device


class Overwrite(Value, frozen=True):
    """The last time that the agent had to undo someone else's change to its object."""

    manager: str
    at: float  # Unix time
    count: int  # since the agent started


class Report(Value, frozen=True, kw_only=True):
    name: str
    scanned_at: float  # Unix time of the last good scan
    problems: tuple[str, ...] = ()  # why the agent is not ready; the rest may then be out of date
    warnings: tuple[str, ...] = ()
    forbidden: tuple[str, ...] = ()  # those of both that come from a 403
    overwritten: Overwrite | None = None
    policies: Policies
    zones: tuple[ZoneReport, ...]
    node_wide: SupplyReport
    containers: tuple[ContainerReport, ...]
    fingerprint: Fingerprint | None
    hardware: Hardware
    allocatable_cpus: tuple[int, ...]
    memory: tuple[ZoneMemory, ...]
    devices: tuple[Device, ...]
    usage: Usage | None = None
    # The API server's UIDs of the pods whose admission is over and whose holdings, if any, are all in `containers`.
    # What any other pod holds there may be a part only. None from an agent without an API server.
    accounted_pods: tuple[str, ...] | None = None
    ending_pods: tuple[str, ...] = ()  # UIDs of the pods that the kubelet has dropped, and not yet reported as ended
    namespace: str = ""  # if set, what the pods of other namespaces hold is missing, and looks free
    dra_zones: Mapping[str, int] = {}  # of the node's DRA devices by driver/pool/device, where known

    def inventory(self) -> Inventory:
        holdings = (Holding(*(getattr(each, name) for name in Holding.__struct_fields__)) for each in self.containers)
        offer = self.allocatable_cpus, self.memory, self.devices
        return Inventory(self.hardware, self.policies, *offer, tuple(holdings), self.dra_zones)


def build_report(
    snapshot: Snapshot,
    scanned_at: float,
    usage: Usage | None = None,
    *,
    problems: tuple[str, ...] = (),
    warnings: tuple[str, ...] = (),
    forbidden: tuple[str, ...] = (),
    overwritten: Overwrite | None = None,
) -> Report:
    inventory = snapshot.inventory
    by_zone = zone_usage(inventory.hardware, snapshot.placements, usage) if usage else {}
    return Report(
        name=snapshot.name,
        scanned_at=scanned_at,
        problems=problems,
        warnings=warnings,
        forbidden=forbidden,
        overwritten=overwritten,
        policies=inventory.policies,
        zones=tuple(
            ZoneReport(
                *_supply(zone.supply),
                name=zone_name(zone.id),
                id=zone.id,
                costs={zone_name(other): cost for other, cost in zone.costs.items()},
                memory_group=tuple(map(zone_name, zone.memory_group)),
                used=by_zone[zone.id].used if usage else None,
                idle_cpus=by_zone[zone.id].idle_cpus if usage else None,
            )
            for zone in snapshot.zones
        ),
        node_wide=SupplyReport(*_supply(snapshot.node_wide)),
        containers=tuple(map(container_report, snapshot.placements)),
        fingerprint=snapshot.fingerprint,
        hardware=inventory.hardware,
        allocatable_cpus=inventory.allocatable_cpus,
        memory=inventory.memory,
        devices=inventory.devices,
        usage=usage,
        accounted_pods=snapshot.accounted,
        ending_pods=snapshot.ending,
        namespace=snapshot.namespace,
        dra_zones=inventory.dra_zones,
    )


def container_report(placement: Placement) -> ContainerReport:
    return ContainerReport(
        *msgspec.structs.astuple(placement.holding),
        zones={zone_name(zone): base_units(amounts) for zone, amounts in placement.zones.items()},
        aligned=placement.aligned,
        alignment_unknown=placement.alignment_unknown,
        dra_zones={name: None if zone is None else zone_name(zone) for name, zone in placement.dra_zones.items()},
    )


def _supply(supply: Supply) -> tuple[BaseUnits, BaseUnits, BaseUnits]:
    return base_units(supply.capacity), base_units(supply.allocatable), base_units(supply.available)
