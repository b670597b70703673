"""A node's usage, as far as it is believed: only for the pods that the API server places there."""

from collections.abc import Collection, Iterable, Mapping

from nodetopo.model.errors import InputError
from nodetopo.model.pods import Pod
from nodetopo.model.report import BaseUnits
from nodetopo.model.usage import Usage, Used, sum_used
from nodetopo.model.value import Value

_LARGEST = 2**63


class PodSample(Value, frozen=True):
    used: Used
    peak: Used
    cpu_seconds: float | None


class ZoneSample(Value, frozen=True):
    used: Used
    idle_cpus: float | None


class Sample(Value, frozen=True):
    taken_at: float  # on the monotonic clock
    machine: Used
    used: Used  # by `pods`
    pods: Mapping[str, PodSample]  # by their UID at the API server
    zones: Mapping[str, ZoneSample]

    def only(self, pods: Collection[Pod]) -> "Sample":
        """Without the pods that have finished or gone."""
        kept = {pod.uid: self.pods[pod.uid] for pod in pods if pod.uid in self.pods and not pod.finished}
        if len(kept) == len(self.pods):
            return self
        return Sample(self.taken_at, self.machine, _total(kept), kept, self.zones)


def take_sample(usage: Usage, zones: Mapping[str, ZoneSample], pods: Iterable[Pod], taken_at: float) -> Sample:
    """Raises InputError for an amount that cannot be, which would spoil every total."""
    told = {each.uid: each for each in usage.pods}
    believed = {
        pod.uid: PodSample(each.used, each.peak, each.cpu_seconds)
        for pod in pods
        if (each := told.get(pod.kubelet_uid)) and not pod.finished
    }
    parts = [usage.node, *(zone.used for zone in zones.values())]
    parts += [used for each in believed.values() for used in (each.used, each.peak)]
    amounts = [amount for used in parts for amount in (used.cpu, used.memory, used.ephemeral_storage)]
    amounts += [each.cpu_seconds for each in believed.values()] + [zone.idle_cpus for zone in zones.values()]
    known = [0, *filter(None, amounts)]
    if min(known) < 0 or max(known) > _LARGEST:
        raise InputError("its usage has an amount that is negative or too large")
    return Sample(taken_at, usage.node, _total(believed), believed, zones)


def used_units(used: Used) -> BaseUnits:
    amounts = ("cpu", used.cpu), ("ephemeral-storage", used.ephemeral_storage), ("memory", used.memory)
    return {resource: amount for resource, amount in amounts if amount is not None}


def _total(pods: Mapping[str, PodSample]) -> Used:
    return sum_used(each.used for each in pods.values()) if pods else Used(cpu=0, memory=0)
