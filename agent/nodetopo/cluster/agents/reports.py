"""An agent's report, checked like any other input and reduced to what the aggregator keeps of 5,000 of them."""

from functools import lru_cache
from typing import NamedTuple

import msgspec

from nodetopo.cluster.usage.samples import ZoneSample, zone_sample
from nodetopo.model.base.errors import InputError, quoted
from nodetopo.model.base.value import Value
from nodetopo.model.objects.gaps import Gap
from nodetopo.model.topology.hardware import Core, Hardware, NumaZone
from nodetopo.model.topology.inventory import Device, Holding, Inventory, ZoneMemory
from nodetopo.model.topology.policies import Policies
from nodetopo.model.topology.report import Overwrite
from nodetopo.model.topology.snapshot import Fingerprint
from nodetopo.model.usage.amounts import Usage, Used

_MOST_REMARKS, _LONGEST_REMARK = 10, 500
_MOST_ZONES = 1024  # as in Linux


class KeptReport(Value, frozen=True):
    read_at: float  # on the monotonic clock
    inventory: Inventory
    problems: tuple[str, ...]
    warnings: tuple[str, ...]
    overwritten: Overwrite | None
    fingerprint: str
    fingerprint_pods: str  # one a line, which takes a third of the memory


class Contact(Value, frozen=True):
    """With one node's agent."""

    found: bool = True  # there is an address to try
    failure: str = ""  # of the last attempt
    reading: KeptReport | None = None  # the last good one, until it expires
    kubelet_failure: Gap | None = None  # of the last attempt to read usage through the node proxy instead


class Decoded(NamedTuple):
    reading: KeptReport
    usage: Usage | None
    zones: dict[str, ZoneSample]


class _Zone(Value, frozen=True):
    name: str
    used: Used | None = None
    idle_cpus: float | None = None


class _Hardware(Value, frozen=True):
    zones: tuple[NumaZone, ...]
    cores: msgspec.Raw
    core_types: dict[str, str] = {}


class _Report(Value, frozen=True, kw_only=True):
    """`model.report.Report`. What machines of one make have in common stays undecoded, as a cache key."""

    name: str
    problems: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    overwritten: Overwrite | None = None
    policies: msgspec.Raw
    zones: tuple[_Zone, ...]
    containers: tuple[Holding, ...]
    fingerprint: Fingerprint | None
    hardware: _Hardware
    allocatable_cpus: msgspec.Raw
    memory: tuple[ZoneMemory, ...]
    devices: tuple[Device, ...]
    usage: Usage | None = None


_decode = msgspec.json.Decoder(_Report).decode


def decode_report(body: bytes, node: str, now: float) -> Decoded:
    """Raises InputError."""
    try:
        report = _decode(body)
        policies, cores, cpus = _shared(*map(bytes, (report.policies, report.hardware.cores, report.allocatable_cpus)))
    except (ValueError, RecursionError) as error:
        raise InputError(f"its answer is not a report: {str(error)[:_LONGEST_REMARK]}") from None
    if report.name != node:
        raise InputError(f"its report is of the node {quoted(report.name)}")
    hardware = Hardware(report.hardware.zones, cores, report.hardware.core_types)
    zone_ids = {zone.id for zone in hardware.zones}
    named = {core.zone for core in cores} | {each.zone for each in report.memory}
    if not (named <= zone_ids and all(0 <= zone < _MOST_ZONES for zone in zone_ids)):
        raise InputError("its report does not agree with itself about the node's zones")
    reading = KeptReport(
        read_at=now,
        inventory=Inventory(hardware, policies, cpus, report.memory, report.devices, report.containers),
        problems=_remarks(report.problems),
        warnings=_remarks(report.warnings),
        overwritten=report.overwritten,
        fingerprint=report.fingerprint.value if report.fingerprint else "",
        fingerprint_pods="\n".join(report.fingerprint.pods) if report.fingerprint else "",
    )
    zones = {zone.name: zone_sample(zone.used, zone.idle_cpus) for zone in report.zones if zone.used is not None}
    return Decoded(reading, report.usage, zones)


@lru_cache(maxsize=64)
def _shared(policies: bytes, cores: bytes, cpus: bytes) -> tuple[Policies, tuple[Core, ...], tuple[int, ...]]:
    decode = msgspec.json.decode
    return decode(policies, type=Policies), decode(cores, type=tuple[Core, ...]), decode(cpus, type=tuple[int, ...])


def _remarks(remarks: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(remark[:_LONGEST_REMARK] for remark in remarks[:_MOST_REMARKS])
