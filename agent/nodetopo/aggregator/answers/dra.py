"""DRA devices in the answers: how many are where, and who holds which."""

from collections import Counter
from collections.abc import Mapping

from nodetopo.aggregator.questions import Question
from nodetopo.aggregator.view import View
from nodetopo.api.documents import DraCount, DraDeviceDocument
from nodetopo.cluster.topology import Topology
from nodetopo.kube.api import RESOURCE_CLAIMS, RESOURCE_SLICES
from nodetopo.model.base.units import some
from nodetopo.model.dra.device_requests import CLASS_RESOURCE
from nodetopo.model.dra.node_devices import NodeDevices
from nodetopo.model.objects.gaps import Gap, GapReason
from nodetopo.model.placement.request import PodRequest
from nodetopo.model.topology.hardware import zone_name

ByDriver = Mapping[str, DraCount]


def countable_devices(asked: Question, view: View) -> Mapping[str, NodeDevices]:
    """Each node's devices; none unless every claim is seen, as those of an unseen claim would pass for free."""
    return view.devices if _sees_all_claims(asked) else {}


def counts_by_zone(devices: NodeDevices, topology: Topology | None) -> dict[str | None, ByDriver]:
    """The devices that are in none of the object's zones are under None."""
    if not devices.devices:
        return {}
    zones = {zone.name for zone in topology.zones} if topology else set()
    table: dict[str | None, dict[str, DraCount]] = {}
    for zone, drivers in devices.counts().items():
        name = None if zone is None else zone_name(zone)
        row = table.setdefault(name if name in zones else None, {})
        for driver, (total, free) in drivers.items():
            _add(row, driver, total, free)
    return {zone: dict(sorted(row.items())) for zone, row in table.items()}


def pool_counts(view: View, by_node: Mapping[str, NodeDevices]) -> ByDriver:
    """Each driver's devices on the Ready nodes. As with other resources, nothing is free on a cordoned one."""
    counts: dict[str, DraCount] = {}
    for name, devices in by_node.items():
        if (node := view.nodes.get(name)) and node.ready:
            for drivers in devices.counts().values():
                for driver, (total, free) in drivers.items():
                    _add(counts, driver, total, 0 if node.cordoned else free)
    return dict(sorted(counts.items()))


def device_gaps(asked: Question, view: View) -> list[Gap]:
    """Why devices that slices offer are not counted."""
    if view.devices and not _sees_all_claims(asked):
        reason: GapReason = "Restricted" if asked.state.settings.namespace else "Unavailable"
        return [
            Gap(RESOURCE_CLAIMS.plural, reason, "DRA devices are not counted, as not all ResourceClaims can be seen")
        ]
    faulty = [f"{pool.id} is {pool.fault}" for devices in view.devices.values() for pool in devices.faulty_pools]
    message = f"the devices of some DRA pools are not counted: {some(sorted(faulty))}"
    return [Gap(RESOURCE_SLICES.plural, "Unavailable", message)] if faulty else []


def device_documents(devices: NodeDevices) -> tuple[DraDeviceDocument, ...]:
    return tuple(
        DraDeviceDocument(
            device.driver,
            device.pool,
            device.name,
            free=not claims,
            zone="" if device.zone is None else zone_name(device.zone),
            claims=tuple(sorted(f"{claim.namespace}/{claim.name}" for claim in claims)),
            pods=tuple(sorted({f"{claim.namespace}/{pod}" for claim in claims for pod in claim.reserved_for})),
        )
        for device, claims in zip(devices.devices, devices.holders, strict=True)
    )


def pending_devices(asked: Question) -> Mapping[str, Counter[str]]:
    """By namespace, the devices that waiting pods claim, under the extended resource of each one's class.

    A request counts with its first alternative, and one for all devices counts as one.
    """
    cluster, counted = asked.state.cluster, set[str]()
    pending: dict[str, Counter[str]] = {}
    catalog = cluster.catalog().dra
    for pod in cluster.waiting_pods() if catalog.classes else ():
        for claim in PodRequest(pod).claims(catalog).open if b'"resourceClaims"' in pod.rules.encoded else ():
            for first, *_ in () if claim.shared_as in counted else claim.spec.requests:
                pending.setdefault(pod.namespace, Counter())[CLASS_RESOURCE + first.device_class] += first.count or 1
            counted.update(filter(None, [claim.shared_as]))
    return pending


def held_by_pod(devices: NodeDevices, namespace: str, pod: str) -> Mapping[str, int]:
    """How many of each driver's devices the pod's claims hold."""
    return Counter(
        device.driver
        for device, claims in zip(devices.devices, devices.holders, strict=True)
        if any(claim.namespace == namespace and pod in claim.reserved_for for claim in claims)
    )


def _sees_all_claims(asked: Question) -> bool:
    return asked.watches.watches[RESOURCE_CLAIMS.plural].state.synced and not asked.state.settings.namespace


def _add(counts: dict[str, DraCount], driver: str, total: int, free: int) -> None:
    before = counts.get(driver)
    counts[driver] = DraCount(before.total + total, before.free + free) if before else DraCount(total, free)
