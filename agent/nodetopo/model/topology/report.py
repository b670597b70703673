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
    capacity: BaseUnits  # all that there is
    allocatable: BaseUnits  # what the kubelet may give to pods
    available: BaseUnits  # what no pod holds


class ZoneReport(SupplyReport, frozen=True, omit_defaults=True):
    name: str
    id: int  # the NUMA node's number
    costs: Mapping[str, int]  # the distance to each zone
    memory_group: tuple[str, ...] = ()  # the zones that its pinned memory spans
    used: Used | None = None  # what the containers pinned here really use
    idle_cpus: float | None = None  # CPUs that are held exclusively and are not in use


class ContainerReport(Holding, frozen=True, kw_only=True):
    zones: Mapping[str, BaseUnits]  # what it holds in each zone
    aligned: bool  # whether one zone is local to all that it holds
    alignment_unknown: bool = False  # `aligned` is false only because the zone of a DRA device is unknown
    dra_zones: Mapping[str, str | None] = {}  # the zone's name by driver/pool/device


class Overwrite(Value, frozen=True):
    """The last time that the agent had to undo someone else's change to its object."""

    manager: str  # the field manager that wrote
    at: float  # Unix time
    count: int  # how many it has undone since it started


class Report(Value, frozen=True, kw_only=True):
    name: str
    scanned_at: float  # Unix time of the last good scan
    problems: tuple[str, ...] = ()  # why the agent is not ready; the rest may then be out of date
    warnings: tuple[str, ...] = ()  # what the agent works around
    forbidden: tuple[str, ...] = ()  # the problems and warnings that a 403 caused
    overwritten: Overwrite | None = None  # the last foreign write to its object that it undid
    policies: Policies  # the kubelet's settings
    zones: tuple[ZoneReport, ...]  # each zone's pinned resources
    node_wide: SupplyReport  # the resources that the kubelet does not pin
    containers: tuple[ContainerReport, ...]  # what each container holds
    fingerprint: Fingerprint | None  # None with `--pods-fingerprint=false`
    hardware: Hardware  # zones and cores
    allocatable_cpus: tuple[int, ...]  # the CPUs that the kubelet may pin
    memory: tuple[ZoneMemory, ...]  # each zone's memory, if the kubelet pins it
    devices: tuple[Device, ...]  # device plugins' devices
    usage: Usage | None = None  # the last sample
    # `containers` may have only a part of what any other pod holds. An agent without an API server gives None.
    accounted_pods: tuple[str, ...] | None = None  # UIDs of the admitted pods whose holdings are all in `containers`
    ending_pods: tuple[str, ...] = ()  # UIDs of the pods that the kubelet has dropped, and not yet reported as ended
    namespace: str = ""  # if set, what the pods of other namespaces hold is missing, and looks free
    dra_zones: Mapping[str, int] = {}  # the known zones of the node's DRA devices, by driver/pool/device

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
