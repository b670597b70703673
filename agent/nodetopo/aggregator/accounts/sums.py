"""Sums that pods join and leave in constant time. All are integers, so no order of events can make them drift."""

from nodetopo.model.base.quantity import CPU, MEMORY, PODS, Amounts, base_units
from nodetopo.model.base.value import Value
from nodetopo.model.objects.pods import Demand
from nodetopo.model.topology.report import BaseUnits


class PodSums(Value, frozen=True):
    pods: int = 0
    requested: Amounts = {}
    limits: Amounts = {}

    def plus(self, pods: int, requested: Amounts, limits: Amounts, sign: int) -> "PodSums":
        return PodSums(
            self.pods + sign * pods, added(self.requested, requested, sign), added(self.limits, limits, sign)
        )


class Askers(Value, frozen=True):
    """Running containers: how many ask for CPU and for memory, how much together, and how many ask for none."""

    cpu: int = 0
    with_cpu: int = 0
    without_cpu: int = 0
    memory: int = 0
    with_memory: int = 0
    without_memory: int = 0

    def plus(self, other: "Askers", sign: int) -> "Askers":
        return Askers(
            self.cpu + sign * other.cpu,
            self.with_cpu + sign * other.with_cpu,
            self.without_cpu + sign * other.without_cpu,
            self.memory + sign * other.memory,
            self.with_memory + sign * other.with_memory,
            self.without_memory + sign * other.without_memory,
        )

    def guess(self) -> Amounts:
        """What the containers that ask for none would add, each as the mean of the others. Rounded down."""
        if not (self.without_cpu or self.without_memory):
            return NOTHING
        return {
            CPU: self.without_cpu * self.cpu // (self.with_cpu or 1),
            MEMORY: self.without_memory * self.memory // (self.with_memory or 1),
        }


NOTHING: Amounts = {}
NO_PODS, NO_ASKERS = PodSums(), Askers()


def askers(demand: Demand) -> Askers:
    """The pod's askers. A container that a pod-level request covers is neither kind."""
    counts: list[int] = []
    for resource in (CPU, MEMORY):
        amount = asking = silent = 0
        for container in demand.containers:
            if container.kind == "init":
                continue
            asked = container.requests.get(resource, container.limits.get(resource))
            if asked is not None:
                amount += asked
                asking += 1
            elif not (demand.pod_level and demand.requested.get(resource)):
                silent += 1
        counts += amount, asking, silent
    return Askers(*counts)


def added(amounts: Amounts, more: Amounts, sign: int = 1) -> Amounts:
    """The sum. A resource that comes to zero is left out, so that it goes with the last pod that asked for it."""
    if not more:
        return amounts
    result = {**amounts}
    for resource, amount in more.items():
        if total := result.get(resource, 0) + sign * amount:
            result[resource] = total
        else:
            result.pop(resource, None)
    return result


def sums(amounts: Amounts) -> BaseUnits:
    """A sum of no pods is known to be zero, so it says so of CPU and memory."""
    return base_units({CPU: 0, MEMORY: 0, **amounts})


def room(allocatable: Amounts, sums: PodSums) -> Amounts:
    """What a node has left, never below zero: an overcommitted node takes nothing from the others."""
    requested = sums.requested
    return {
        resource: max(amount - (sums.pods if resource == PODS else requested.get(resource, 0)), 0)
        for resource, amount in allocatable.items()
    }
