"""The kubelet's checkpoint files. They show what podresources hides, but also keep the entries of ended pods."""

import sys
from collections.abc import Iterable, Mapping
from typing import Annotated, TypeVar

import msgspec

from nodetopo.model.base.cpuset import parse_cpulist
from nodetopo.model.base.errors import InputError
from nodetopo.model.base.quantity import Amounts
from nodetopo.model.base.value import Value
from nodetopo.model.topology.inventory import MemoryBlock

T = TypeVar("T")
Entries = Mapping[str, Mapping[str, T]]  # by pod UID, then by container; "" for a pod-level allocation
DeviceZones = Mapping[str, Mapping[str, tuple[int, ...]]]  # by resource, then by id
_Size = Annotated[int, msgspec.Meta(ge=0)]


class DamagedCheckpointError(InputError):
    """A checkpoint that is not JSON at all, as opposed to JSON of a format that we do not know."""


class CpuCheckpoint(Value, frozen=True):
    policy: str
    entries: Entries[tuple[int, ...]]


class MemoryCheckpoint(Value, frozen=True):
    policy: str
    entries: Entries[tuple[MemoryBlock, ...]]
    used: Mapping[int, Amounts]  # by zone
    groups: Mapping[int, tuple[int, ...]] = {}


class DeviceCheckpoint(Value, frozen=True):
    entries: Entries[Mapping[str, tuple[str, ...]]]
    zones: DeviceZones
    resources: frozenset[str] = frozenset()  # of the plugins that have registered, even if they have since ended


class Checkpoints(Value, frozen=True):
    """The three checkpoints; None for one that is unusable."""

    cpu: CpuCheckpoint | None = None
    memory: MemoryCheckpoint | None = None
    devices: DeviceCheckpoint | None = None


class _Envelope(Value, frozen=True):
    data: str | None = None  # from Kubernetes 1.37: the real content, as JSON in a string


class _PodCpus(Value, frozen=True):
    cpu_set: str = ""


class _CpuFile(Value, frozen=True):
    policy_name: str
    default_cpu_set: str
    entries: dict[str, dict[str, str]] | None = None
    pod_entries: dict[str, _PodCpus | str] | None = None


class _Block(Value, frozen=True):
    numa_affinity: tuple[int, ...]
    type: str
    size: _Size


class _PodBlocks(Value, frozen=True):
    memory_blocks: tuple[_Block, ...] | None = None


class _Table(Value, frozen=True):
    reserved: _Size  # by pods


class _ZoneState(Value, frozen=True):
    memory_map: dict[str, _Table]
    cells: tuple[int, ...] | None = None


class _MemoryFile(Value, frozen=True):
    policy_name: str
    machine_state: dict[int, _ZoneState] | None
    entries: dict[str, dict[str, tuple[_Block, ...] | None]] | None = None
    pod_entries: dict[str, _PodBlocks] | None = None


class _DeviceEntry(Value, frozen=True):
    uid: str = msgspec.field(name="PodUID")
    container: str = msgspec.field(name="ContainerName")
    resource: str = msgspec.field(name="ResourceName")
    ids: dict[int, tuple[str, ...]] | tuple[str, ...] | None = msgspec.field(name="DeviceIDs")


class _DeviceData(Value, frozen=True):
    entries: tuple[_DeviceEntry, ...] | None = msgspec.field(name="PodDeviceEntries")
    registered: dict[str, msgspec.Raw] | None = msgspec.field(default=None, name="RegisteredDevices")


class _DeviceFile(Value, frozen=True):
    data: _DeviceData = msgspec.field(name="Data")


def parse_cpu_checkpoint(raw: bytes) -> CpuCheckpoint:
    file = _decode(_content(raw), _CpuFile)
    lists = {uid: dict(containers) for uid, containers in (file.entries or {}).items()}
    for uid, pod in (file.pod_entries or {}).items():
        if cpus := pod if isinstance(pod, str) else pod.cpu_set:
            lists.setdefault(uid, {})[""] = cpus
    entries = {
        uid: {name: tuple(sorted(parse_cpulist(text))) for name, text in containers.items()}
        for uid, containers in lists.items()
    }
    return CpuCheckpoint(file.policy_name, entries)


def parse_memory_checkpoint(raw: bytes) -> MemoryCheckpoint:
    file = _decode(_content(raw), _MemoryFile)
    entries = {
        uid: {name: _blocks(blocks or ()) for name, blocks in containers.items()}
        for uid, containers in (file.entries or {}).items()
    }
    for uid, pod in (file.pod_entries or {}).items():
        if pod.memory_blocks:  # an empty allocation would hide those of the pod's containers
            entries.setdefault(uid, {})[""] = _blocks(pod.memory_blocks)
    used = {
        zone: {resource: table.reserved for resource, table in state.memory_map.items()}
        for zone, state in (file.machine_state or {}).items()
    }
    groups = {zone: tuple(sorted(state.cells)) for zone, state in (file.machine_state or {}).items() if state.cells}
    return MemoryCheckpoint(file.policy_name, entries, used, groups)


def parse_device_checkpoint(raw: bytes) -> DeviceCheckpoint:
    entries: dict[str, dict[str, dict[str, tuple[str, ...]]]] = {}
    zones: dict[str, dict[str, tuple[int, ...]]] = {}
    data = _decode(raw, _DeviceFile).data
    for entry in data.entries or ():
        by_zone = entry.ids if isinstance(entry.ids, dict) else {-1: entry.ids or ()}  # -1: no topology
        ids = tuple(sorted({sys.intern(device) for devices in by_zone.values() for device in devices}))
        entries.setdefault(entry.uid, {}).setdefault(entry.container, {})[entry.resource] = ids
        for zone, devices in by_zone.items():
            if zone >= 0:
                attach(zones.setdefault(entry.resource, {}), devices, (zone,))
    return DeviceCheckpoint(entries, zones, frozenset(data.registered or ()))


def attach(zones_by_id: dict[str, tuple[int, ...]], ids: Iterable[str], zones: tuple[int, ...]) -> None:
    """Add `zones` to those of each id, as the kubelet names a device once for each of its zones."""
    for name in map(sys.intern, ids):  # three sources name each of up to 60,000 ids
        if (earlier := zones_by_id.setdefault(name, zones)) != zones:
            zones_by_id[name] = tuple(sorted({*earlier, *zones}))


def _blocks(blocks: tuple[_Block, ...]) -> tuple[MemoryBlock, ...]:
    return tuple(sorted(MemoryBlock(each.type, each.size, tuple(sorted(each.numa_affinity))) for each in blocks))


def _content(raw: bytes) -> bytes | str:
    return _decode(raw, _Envelope).data or raw


def _decode(raw: bytes | str, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(raw, type=kind)
    except msgspec.ValidationError as error:
        raise InputError(f"of an unknown format: {error}") from None
    except (ValueError, RecursionError) as error:
        raise DamagedCheckpointError(f"damaged: {error}") from None
