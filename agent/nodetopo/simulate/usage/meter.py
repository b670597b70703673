"""One node's usage. A rate holds until the next one is set, and the total is exactly its integral."""

import threading
import time
from collections.abc import Iterable, Mapping

from nodetopo.model.base.quantity import Amounts, total
from nodetopo.model.base.value import Value
from nodetopo.simulate.usage.values import NANO


class Level(Value, frozen=True):
    """Rates and totals by resource, in billionths of a unit and of a unit-second."""

    current: Amounts = {}
    cumulative: Amounts = {}


class PodRef(Value, frozen=True):
    uid: str
    namespace: str
    name: str
    started_at: float  # Unix time


class PodReading(Value, frozen=True):
    ref: PodRef
    level: Level
    containers: Mapping[str, Level]


class MeterReading(Value, frozen=True):
    at: float  # Unix time
    node: Level  # its totals keep what departed pods used, so that they never fall
    pods: Mapping[str, PodReading]  # by UID


Rates = Mapping[PodRef, Mapping[str, Amounts]]  # by pod, container and resource


class Meter:
    """Safe to share between threads."""

    def __init__(self) -> None:
        self.started_at = time.time()
        self._lock = threading.Lock()
        self._since = time.monotonic_ns()
        self._rates: Rates = {}
        # Rate times nanoseconds, up to `_since`: rounding at each step would make the total depend on the steps.
        self._integrals: dict[tuple[PodRef, str], Amounts] = {}
        self._departed: Amounts = {}

    def set(self, rates: Rates) -> None:
        """From now on. A pod that `rates` lacks is forgotten."""
        with self._lock:
            now = time.monotonic_ns()
            integrals = self._integrate(now)
            self._integrals = {key: each for key, each in integrals.items() if key[1] in rates.get(key[0], ())}
            gone = (_seconds(each) for key, each in integrals.items() if key not in self._integrals)
            self._departed = total([self._departed, *gone])
            self._rates, self._since = rates, now

    def read(self) -> MeterReading:
        with self._lock:
            integrals, rates, departed = self._integrate(time.monotonic_ns()), self._rates, self._departed
        pods = {}
        for ref, containers in rates.items():
            levels = {name: Level(rate, _seconds(integrals[ref, name])) for name, rate in containers.items()}
            pods[ref.uid] = PodReading(ref, _sum(levels.values()), levels)
        return MeterReading(time.time(), _sum([Level({}, departed), *(pod.level for pod in pods.values())]), pods)

    def _integrate(self, now: int) -> dict[tuple[PodRef, str], Amounts]:
        elapsed = now - self._since
        return {
            (ref, name): total(
                [self._integrals.get((ref, name), {}), {key: each * elapsed for key, each in rate.items()}]
            )
            for ref, containers in self._rates.items()
            for name, rate in containers.items()
        }


def _seconds(integral: Amounts) -> Amounts:
    return {resource: amount // NANO for resource, amount in integral.items()}


def _sum(levels: Iterable[Level]) -> Level:
    every = list(levels)
    return Level(total(each.current for each in every), total(each.cumulative for each in every))
