"""The static CPU manager."""

from functools import lru_cache
from itertools import combinations
from math import ceil
from typing import NamedTuple

from nodetopo.model.admission.asks import Ask
from nodetopo.model.admission.distributing import loops_for_ever
from nodetopo.model.admission.hints import Hints, offer
from nodetopo.model.admission.masks import Family, containing, cover, mask_of, touching
from nodetopo.model.admission.options import enabled
from nodetopo.model.admission.packing import Layout, layout_of
from nodetopo.model.admission.picks import Picks, Reach, Subject
from nodetopo.model.admission.verdict import (
    ADMISSION_HANGS,
    SMT_ALIGNMENT_ERROR,
    UNEXPECTED_ADMISSION_ERROR,
    RejectedError,
    UnknownError,
    Verdict,
)
from nodetopo.model.admission.wording import amount_of
from nodetopo.model.base.quantity import CPU
from nodetopo.model.topology.inventory import Inventory

# These choose which CPUs a container gets, never whether it gets them. The model takes any choice to be possible.
_CHOOSERS = {
    option: Subject(
        f"it depends on which CPUs the option {option} picks",
        f"the zones may differ, because the option {option} picks the CPUs",
        f"the option {option} can pick CPUs in too many ways to try them all",
    )
    for option in ("distribute-cpus-across-numa", "prefer-align-cpus-by-uncorecache")
}


class CpuSettings(NamedTuple):
    layout: Layout
    allocatable: int
    admissible: int  # those that count towards a request: under full-pcpus-only, none of a partly reserved core
    whole_cores: bool
    spread: bool
    chooser: Subject | None
    by_socket: bool  # align-by-socket, where a socket has several zones
    may_loop: bool  # see distributing.py


class Cpus:
    __slots__ = ("_picked", "free", "layout", "reusable", "settings")

    def __init__(self, settings: CpuSettings, free: int) -> None:
        self.settings, self.layout, self.free = settings, settings.layout, free
        self.reusable = 0  # left by the pod's init containers
        self._picked: dict[tuple[int, int], int] = {}  # by what was on offer, and how many were wanted

    def copy(self) -> "Cpus":
        return Cpus(self.settings, self.free)

    def available(self, zone: int) -> int:
        return ((self.free | self.reusable) & self.layout.zones.get(zone, 0)).bit_count()

    def most_admissible(self) -> int:
        return (self.free & self.settings.admissible).bit_count()

    def single_zones(self, count: int) -> int:
        """The zones that can serve `count` CPUs alone."""
        reusable = self.reusable
        offered, zones = self.free | reusable, 0
        for zone, cpus in self.layout.zones.items():
            if (offered & cpus).bit_count() >= count and reusable & cpus == reusable:
                zones |= zone
        return zones

    def hints(self, count: int) -> Hints:
        zones, offered = self.layout.zones, self.free | self.reusable
        installed = cover([(zone, cpus.bit_count()) for zone, cpus in zones.items()], count)
        available = cover([(zone, (cpus & offered).bit_count()) for zone, cpus in zones.items()], count)
        reused = containing(self.layout.zones_of(self.reusable))
        hints = offer(Family(sum(zones), (installed,)), Family(sum(zones), (available, reused)))
        if not self.settings.by_socket:
            return hints
        sockets = self.layout.socket_zones
        fewest = ceil(hints.preferred_width / (len(zones) // len(sockets)))
        families = (Family(sum(each), (available, reused, touching(each))) for each in combinations(sockets, fewest))
        return hints._replace(by_socket=tuple(each for each in families if each.has(each.zones)))

    def allocate(self, ask: Ask, zones: int, picks: Picks) -> int:
        count, offered = ask.cpus, self.free | self.reusable
        if self.settings.whole_cores:
            self.check_whole_cores(ask)
        if self.settings.by_socket:
            zones = sum(each for each in self.layout.socket_zones if each & zones)
        aligned = offered & self.layout.cpus_in(zones)
        if (lacking := count - aligned.bit_count()) <= 0:
            taken = self._take(aligned, count, ask, zones, picks)
        elif offered.bit_count() >= count:
            taken = aligned | self._take(offered & ~aligned, lacking, ask, zones, picks)
        else:
            raise RejectedError(lambda: self._too_few(ask))
        self.free &= ~taken
        self.reusable = self.reusable | taken if ask.kind == "init" else self.reusable & ~taken
        return taken

    def check_whole_cores(self, ask: Ask, *, restarted: bool = False) -> None:
        """After a restart, the kubelet makes this check before it sees that the container has its CPUs."""
        if self.settings.whole_cores and (ask.cpus % self.layout.threads or self.most_admissible() < ask.cpus):
            raise RejectedError(lambda: self._no_whole_cores(ask, restarted))

    def _take(self, offered: int, count: int, ask: Ask, zones: int, picks: Picks) -> int:
        layout, settings = self.layout, self.settings
        if offered.bit_count() == count:
            return offered
        if not settings.chooser:
            return layout.take(offered, count, spread=settings.spread)
        if (offered, count) in self._picked:  # whatever the option does, it does the same again
            return self._picked[offered, count]
        if settings.may_loop and self._loops(offered, count, zones_are_known=bool(zones or not self._picked)):
            raise RejectedError(lambda: self._endless(ask))
        # CPUs differ only in whether they are reused, count as admissible, and, under a topology policy, in zone.
        heaps = [
            heap
            for kept in (self.reusable, ~self.reusable)
            for counted in (settings.admissible, ~settings.admissible)
            for place in (layout.zones.values() if zones else [-1])
            if (heap := offered & kept & counted & place)
        ]
        subject = settings.chooser
        if layout.zones_of(offered).bit_count() == 1:
            subject = subject._replace(caveat="")
        elif not zones:
            picks.one_of(iter([None]), Reach.NOBODY, subject)  # the zones are not tried, yet they may differ
        reach = Reach.THIS_POD if CPU in ask.asked_later else Reach.LATER_PODS
        shares = picks.shares([heap.bit_count() for heap in heaps], count, reach, subject)
        taken = sum(layout.take(heap, share, spread=False) for heap, share in zip(heaps, shares, strict=True) if share)
        return self._picked.setdefault((offered, count), taken)

    def _loops(self, offered: int, count: int, *, zones_are_known: bool) -> bool:
        layout = self.layout
        fits_one_zone = count <= offered.bit_count() // len(layout.zones)
        if not (zones_are_known or fits_one_zone) and (offered & ~self.settings.admissible).bit_count() > 1:
            raise UnknownError("whether distribute-cpus-across-numa hangs the kubelet depends on its earlier picks")
        free = sorted(size for cpus in layout.zones.values() if (size := (cpus & offered).bit_count()))
        return loops_for_ever(tuple(free), count, layout.threads, ceil(len(layout.cores) / len(layout.zones)))

    def _endless(self, ask: Ask) -> Verdict:
        return Verdict(
            False,
            ADMISSION_HANGS,
            f"the kubelet would loop for ever as it distributes the {_cpus(ask.cpus)} of {ask.who} across zones",
            "with full-pcpus-only, distribute-cpus-across-numa needs whole cores to be reserved",
        )

    def _too_few(self, ask: Ask) -> Verdict:
        has = f"the node has {_cpus((self.free | self.reusable).bit_count())} free"
        return Verdict(False, UNEXPECTED_ADMISSION_ERROR, f"{ask.who} needs {_cpus(ask.cpus)} of its own", has)

    def _no_whole_cores(self, ask: Ask, restarted: bool) -> Verdict:
        count, threads = ask.cpus, self.layout.threads
        if count % threads:
            return Verdict(
                False,
                SMT_ALIGNMENT_ERROR,
                f"{ask.who} asks for {_cpus(count)}, but full-pcpus-only gives out whole cores of {threads} threads",
                f"ask for {count + -count % threads}",
            )
        return Verdict(
            False,
            SMT_ALIGNMENT_ERROR,
            f"{ask.who} needs {_cpus(count)} in whole cores (full-pcpus-only)",
            f"the node has {_cpus(self.most_admissible())} free in those"
            + (", as the kubelet does not count the init containers'" if self.reusable else "")
            + (", as a restarted kubelet does not count those that the container holds" if restarted else ""),
        )


def cpus_of(inventory: Inventory) -> Cpus:
    """The CPU manager's pool in an inventory. Raises UnknownError."""
    options = inventory.policies.cpu_manager_policy_options
    in_force = frozenset(name for name in options if enabled(options, name))
    settings = _settings(layout_of(inventory.hardware.cores), inventory.allocatable_cpus, in_force)
    return Cpus(settings, settings.allocatable & ~mask_of([cpu for each in inventory.holdings for cpu in each.cpus]))


@lru_cache(maxsize=256)
def _settings(layout: Layout, allocatable_cpus: tuple[int, ...], options: frozenset[str]) -> CpuSettings:
    allocatable, whole_cores = mask_of(allocatable_cpus), "full-pcpus-only" in options
    if allocatable & ~layout.cpus:
        raise UnknownError("the kubelet offers CPUs that are offline or in no zone")
    return CpuSettings(
        layout,
        allocatable,
        sum(core for core in layout.cores if core & allocatable == core) if whole_cores else allocatable,
        whole_cores,
        "distribute-cpus-across-cores" in options,
        next((subject for option, subject in _CHOOSERS.items() if option in options), None),
        "align-by-socket" in options and len(layout.zones) > len(layout.socket_zones),
        whole_cores and layout.threads > 1 and "distribute-cpus-across-numa" in options,
    )


def _cpus(count: int) -> str:
    return amount_of(CPU, 1000 * count)
