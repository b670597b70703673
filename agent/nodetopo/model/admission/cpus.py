"""The static CPU manager."""

from functools import lru_cache

from nodetopo.model.admission.hints import Hints, offer
from nodetopo.model.admission.masks import Cover, Family, containing, mask_of
from nodetopo.model.admission.options import enabled
from nodetopo.model.admission.packing import Layout, layout_of
from nodetopo.model.admission.verdict import (
    SMT_ALIGNMENT_ERROR,
    UNEXPECTED_ADMISSION_ERROR,
    RejectedError,
    UnknownError,
)
from nodetopo.model.admission.wording import amount_of
from nodetopo.model.base.quantity import CPU
from nodetopo.model.topology.inventory import Inventory

# Within one zone these change at most which CPUs a container gets.
_MODELLED_IN_ONE_ZONE = ("distribute-cpus-across-numa", "prefer-align-cpus-by-uncorecache")


class Cpus:
    def __init__(self, inventory: Inventory) -> None:
        options = inventory.policies.cpu_manager_policy_options
        self.layout = layout_of(inventory.hardware.cores)
        self._spread = enabled(options, "distribute-cpus-across-cores")
        self._whole_cores = enabled(options, "full-pcpus-only")
        self._unmodelled = [option for option in _MODELLED_IN_ONE_ZONE if enabled(options, option)]
        allocatable, self._unreserved_cores = _allocatable(self.layout, inventory.allocatable_cpus)
        self.free = allocatable & ~mask_of([cpu for holding in inventory.holdings for cpu in holding.cpus])
        self.reusable = 0  # left by the pod's init containers

    def available(self, zone: int) -> int:
        return ((self.free | self.reusable) & self.layout.zones.get(zone, 0)).bit_count()

    def most_admissible(self) -> int:
        return (self.free & self._unreserved_cores if self._whole_cores else self.free).bit_count()

    def single_zones(self, count: int) -> int:
        """The zones that can serve `count` CPUs alone."""
        offered, zones = self.free | self.reusable, 0
        for zone, cpus in self.layout.zones.items():
            if (offered & cpus).bit_count() >= count and not self.reusable & ~cpus:
                zones |= zone
        return zones

    def hints(self, count: int) -> Hints:
        zones = self.layout.zones
        installed = Cover({zone: cpus.bit_count() for zone, cpus in zones.items()}, count)
        available = Cover({zone: self.available(zone) for zone in zones}, count)
        reused = containing(self.layout.zones_of(self.reusable))
        return offer(Family(sum(zones), (installed,)), Family(sum(zones), (available, reused)))

    def allocate(self, who: str, count: int, zones: int, *, init: bool) -> int:
        if self._whole_cores:
            self._check_whole_cores(who, count)
        offered = self.free | self.reusable
        if offered.bit_count() < count:
            raise RejectedError(
                UNEXPECTED_ADMISSION_ERROR,
                f"{who} needs {_cpus(count)} of its own; the node has {_cpus(offered.bit_count())} free",
            )
        aligned = offered & self.layout.cpus_in(zones)
        taken = self._take(aligned, count)
        if taken.bit_count() < count:
            taken |= self._take(offered & ~taken, count - taken.bit_count())
        self.free &= ~taken
        self.reusable = self.reusable | taken if init else self.reusable & ~taken
        return taken

    def _take(self, offered: int, count: int) -> int:
        if offered.bit_count() <= count:
            return offered
        if self._unmodelled and self.layout.zones_of(offered).bit_count() > 1:
            raise UnknownError(f"the CPU manager's option {self._unmodelled[0]} is modelled only within one zone")
        return self.layout.take(offered, count, spread=self._spread)

    def _check_whole_cores(self, who: str, count: int) -> None:
        threads = self.layout.threads
        if count % threads:
            raise RejectedError(
                SMT_ALIGNMENT_ERROR,
                f"{who} asks for {_cpus(count)}, but full-pcpus-only gives out whole cores of {threads} threads; "
                f"ask for {count + -count % threads}",
            )
        if (free := self.most_admissible()) < count:
            raise RejectedError(
                SMT_ALIGNMENT_ERROR,
                f"{who} needs {_cpus(count)} in whole cores (full-pcpus-only); the node has {_cpus(free)} free in those"
                + (", as the kubelet does not count the init containers'" if self.reusable else ""),
            )


@lru_cache(maxsize=256)
def _allocatable(layout: Layout, cpus: tuple[int, ...]) -> tuple[int, int]:
    """All of them, and those whose core has no reserved thread."""
    allocatable = mask_of(cpus)
    if allocatable & ~layout.cpus:
        raise UnknownError("the kubelet offers CPUs that are offline or in no zone")
    return allocatable, sum(core for core in layout.cores if core & allocatable == core)


def _cpus(count: int) -> str:
    return amount_of(CPU, 1000 * count)
