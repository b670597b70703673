"""A node's usage, as far as it is believed: only for the pods that the API server places there."""

import struct
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache

from nodetopo.model.base.errors import InputError
from nodetopo.model.base.quantity import CPU, MEMORY
from nodetopo.model.base.value import Value
from nodetopo.model.objects.pods import Pod
from nodetopo.model.topology.report import BaseUnits
from nodetopo.model.usage.amounts import MEASURED, PodUsage, Usage, Used

# Nanocores, bytes of memory and bytes of ephemeral storage: integers, so that running totals never drift.
Figures = tuple[int, int, int]

_ABSENT = -1
_LARGEST = 2**62
_NANO = 10**9
_PACKED = struct.Struct("6qd")  # used, peak and CPU seconds, in a third of the memory that objects take
_pack, _unpack = _PACKED.pack, _PACKED.unpack


class UsedSum(Value, frozen=True):
    """A sum that figures join and leave. It counts them too: a resource that none has stays absent."""

    cpu: int = 0
    memory: int = 0
    storage: int = 0
    with_cpu: int = 0
    with_memory: int = 0
    with_storage: int = 0

    def plus(self, figures: Figures, sign: int) -> "UsedSum":
        cpu, memory, storage = figures
        with_cpu, with_memory, with_storage = sign * (cpu >= 0), sign * (memory >= 0), sign * (storage >= 0)
        return UsedSum(
            self.cpu + with_cpu * cpu,
            self.memory + with_memory * memory,
            self.storage + with_storage * storage,
            self.with_cpu + with_cpu,
            self.with_memory + with_memory,
            self.with_storage + with_storage,
        )

    def figures(self) -> Figures:
        return (
            self.cpu if self.with_cpu else _ABSENT,
            self.memory if self.with_memory else _ABSENT,
            self.storage if self.with_storage else _ABSENT,
        )


class PodSample(Value, frozen=True):
    namespace: str
    packed: bytes
    requested: Figures = (_ABSENT, _ABSENT, _ABSENT)  # millicores and bytes, of the resources whose usage is known

    def used(self) -> Figures:
        return _unpack(self.packed)[:3]

    def peak(self) -> Figures:
        return _unpack(self.packed)[3:6]

    def cumulative(self) -> BaseUnits:
        seconds = _unpack(self.packed)[6]
        return {} if seconds == _ABSENT else {CPU: seconds}


NO_SAMPLE = PodSample("", _pack(*[_ABSENT] * 7))
NO_USE = UsedSum()


class ZoneSample(Value, frozen=True):
    used: BaseUnits
    idle_cpus: float | None


class Sample(Value, frozen=True):
    taken_at: float  # on the monotonic clock
    machine: Figures
    used: Figures  # by `pods`
    pods: Mapping[str, PodSample]  # by their UID at the API server
    zones: Mapping[str, ZoneSample]

    def only(self, pods: Collection[Pod]) -> "Sample":
        """The sample without the pods that have finished or gone."""
        kept = {pod.uid: self.pods[pod.uid] for pod in pods if pod.uid in self.pods and not pod.finished}
        if len(kept) == len(self.pods):
            return self
        return Sample(self.taken_at, self.machine, _total(kept), kept, self.zones)


def take_sample(usage: Usage, zones: Mapping[str, ZoneSample], pods: Iterable[Pod], taken_at: float) -> Sample:
    """A node's sample. Raises InputError for an amount that cannot be, which would spoil every total."""
    told = {each.uid: each for each in usage.pods}
    believed = {
        pod.uid: _pod_sample(pod, each) for pod in pods if (each := told.get(pod.kubelet_uid)) and not pod.finished
    }
    return Sample(taken_at, _figures(usage.node), _total(believed), believed, zones)


def zone_sample(used: Used, idle_cpus: float | None) -> ZoneSample:
    """One zone's usage. Raises InputError, as `take_sample` does."""
    _whole(idle_cpus)
    return ZoneSample(used_units(_figures(used)), idle_cpus)


def used_units(figures: Figures) -> BaseUnits:
    amounts = zip(MEASURED, (figures[0] / _NANO, figures[1], figures[2]), strict=True)
    return {resource: amount for resource, amount in amounts if amount >= 0}


def _pod_sample(pod: Pod, usage: PodUsage) -> PodSample:
    seconds = _ABSENT if _whole(usage.cpu_seconds) == _ABSENT else usage.cpu_seconds
    used, asked = _figures(usage.used), pod.demand.requested
    cpu, memory = asked.get(CPU, 0) if used[0] >= 0 else _ABSENT, asked.get(MEMORY, 0) if used[1] >= 0 else _ABSENT
    return PodSample(pod.namespace, _pack(*used, *_figures(usage.peak), seconds), _shared_requests(cpu, memory))


@lru_cache(maxsize=1024)
def _shared_requests(cpu: int, memory: int) -> Figures:
    return cpu, memory, _ABSENT


def _figures(used: Used) -> Figures:
    return _whole(used.cpu and used.cpu * _NANO), _whole(used.memory), _whole(used.ephemeral_storage)


def _whole(amount: float | None) -> int:
    if amount is None:
        return _ABSENT
    if not 0 <= amount <= _LARGEST:
        raise InputError("its usage has an amount that is negative or too large")
    return round(amount)


def _total(pods: Mapping[str, PodSample]) -> Figures:
    if not pods:
        return 0, 0, _ABSENT
    columns = zip(*(each.used() for each in pods.values()), strict=True)
    cpu, memory, storage = (sum(column) + column.count(_ABSENT) if max(column) >= 0 else _ABSENT for column in columns)
    return cpu, memory, storage
