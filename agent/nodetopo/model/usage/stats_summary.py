"""Converts the kubelet's /stats/summary to `Usage`, with each pod's and container's peak over a window."""

from typing import Annotated

import msgspec

from nodetopo.model.base.errors import InputError
from nodetopo.model.base.value import Value
from nodetopo.model.usage.amounts import ContainerUsage, PodUsage, Usage, Used, peak_used

_Count = Annotated[int, msgspec.Meta(ge=0)] | None


class _Cpu(Value, frozen=True):
    usage_nano_cores: _Count = None
    usage_core_nano_seconds: _Count = None


class _Memory(Value, frozen=True):
    working_set_bytes: _Count = None


class _Disk(Value, frozen=True):
    used_bytes: _Count = None


class _Stats(Value, frozen=True):
    cpu: _Cpu = _Cpu()
    memory: _Memory = _Memory()


class _Container(_Stats, frozen=True):
    name: str = ""
    rootfs: _Disk = _Disk()
    logs: _Disk = _Disk()


class _PodRef(Value, frozen=True):
    uid: str = ""
    namespace: str = ""
    name: str = ""


class _Pod(_Stats, frozen=True):
    pod_ref: _PodRef = _PodRef()
    containers: tuple[_Container, ...] | None = None
    storage: _Disk = msgspec.field(default=_Disk(), name="ephemeral-storage")


class _Summary(Value, frozen=True):
    node: _Stats
    pods: tuple[_Pod, ...] | None = None


_History = dict[tuple[str, str], list[tuple[float, Used]]]


class SummaryReader:
    """Reads one node's summaries in turn. It remembers the samples that may still be a peak, by pod UID."""

    def __init__(self, window: float) -> None:
        self._window = window
        self._history: _History = {}

    def read(self, raw: bytes, now: float) -> Usage:
        try:
            summary = msgspec.json.decode(raw, type=_Summary)
        except (ValueError, RecursionError) as error:
            raise InputError(f"not a stats summary: {error}") from None
        history: _History = {}

        def peak(uid: str, container: str, used: Used) -> Used:
            earlier = self._history.get((uid, container), ())
            kept = [(at, old) for at, old in earlier if at > now - self._window and _exceeds(old, used)]
            history[uid, container] = [*kept, (now, used)]
            return peak_used([used, *(old for _, old in kept)]) if kept else used

        pods = []
        for uid, pod in sorted({pod.pod_ref.uid: pod for pod in summary.pods or ()}.items()):
            containers = []
            for name, container in sorted({each.name: each for each in pod.containers or ()}.items()):
                used = _used(container, container.rootfs, container.logs)
                containers.append(ContainerUsage(name, used, peak(uid, name, used), _cpu_seconds(container)))
            used, ref = _used(pod, pod.storage), pod.pod_ref
            pods.append(
                PodUsage(uid, ref.namespace, ref.name, used, peak(uid, "", used), _cpu_seconds(pod), tuple(containers))
            )
        self._history = history
        return Usage(now, _used(summary.node), tuple(pods))


def _exceeds(old: Used, new: Used) -> bool:
    """Whether the older sample is higher in anything, or has anything that the newer lacks."""
    pairs = (old.cpu, new.cpu), (old.memory, new.memory), (old.ephemeral_storage, new.ephemeral_storage)
    return old != new and any(then is not None and (now is None or then > now) for then, now in pairs)


def _used(stats: _Stats, *disks: _Disk) -> Used:
    nanocores = stats.cpu.usage_nano_cores
    sizes = [disk.used_bytes for disk in disks if disk.used_bytes is not None]
    cores = None if nanocores is None else nanocores / 1e9
    return Used(cores, stats.memory.working_set_bytes, sum(sizes) if sizes else None)


def _cpu_seconds(stats: _Stats) -> float | None:
    nanoseconds = stats.cpu.usage_core_nano_seconds
    return None if nanoseconds is None else nanoseconds / 1e9
