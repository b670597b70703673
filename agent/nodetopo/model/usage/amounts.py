"""Real usage. What the kubelet omits stays absent.

These values go into reports as they are, so CPU is in cores and core-seconds.
"""

from collections.abc import Iterable

import msgspec

from nodetopo.model.base.quantity import CPU, MEMORY, STORAGE
from nodetopo.model.base.value import Value

MEASURED = (CPU, MEMORY, STORAGE)
PEAK_SECONDS = 300  # the usual window


class Used(Value, frozen=True, omit_defaults=True):
    cpu: float | None = None  # cores
    memory: int | None = None  # bytes of working set
    ephemeral_storage: int | None = msgspec.field(default=None, name=STORAGE)  # bytes


class ContainerUsage(Value, frozen=True, omit_defaults=True):
    name: str
    used: Used = Used()  # now
    peak: Used = Used()  # the most in `--usage-window`
    cpu_seconds: float | None = None  # CPU time since its start


class PodUsage(Value, frozen=True, omit_defaults=True):
    uid: str  # as the kubelet knows the pod, which differs for a static pod
    namespace: str
    name: str
    used: Used = Used()  # now
    peak: Used = Used()  # the most in `--usage-window`
    cpu_seconds: float | None = None  # CPU time since its start
    containers: tuple[ContainerUsage, ...] = ()  # the same for each container


class Usage(Value, frozen=True):
    sampled_at: float  # Unix time
    node: Used = Used()  # the whole machine, system daemons included
    pods: tuple[PodUsage, ...] = ()  # each running pod's usage


def sum_used(parts: Iterable[Used]) -> Used:
    cpu, memory, storage = _columns(parts)
    return Used(round(sum(cpu), 9) if cpu else None, sum(memory) if memory else None, sum(storage) if storage else None)


def peak_used(parts: Iterable[Used]) -> Used:
    cpu, memory, storage = _columns(parts)
    return Used(max(cpu, default=None), max(memory, default=None), max(storage, default=None))


def _columns(parts: Iterable[Used]) -> tuple[list[float], list[int], list[int]]:
    every = list(parts)
    return (
        [part.cpu for part in every if part.cpu is not None],
        [part.memory for part in every if part.memory is not None],
        [part.ephemeral_storage for part in every if part.ephemeral_storage is not None],
    )
