"""Which CPUs the static CPU manager takes from those on offer. Sets of CPUs are bit masks."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from nodetopo.model.admission.masks import mask_of
from nodetopo.model.base.cpuset import members_of
from nodetopo.model.topology.hardware import Core


class _Group(NamedTuple):
    """The CPUs of a zone or a socket."""

    id: int
    cpus: int
    whole: int  # the kubelet calls it free when this many of its CPUs are
    cores: tuple[int, ...]


class Layout:
    """A machine's CPUs by core, zone and socket."""

    def __init__(self, cores: tuple[Core, ...]) -> None:
        self.cores = tuple(mask_of(core.cpus) for core in cores)
        self.cpus = sum(self.cores)
        self.threads = self.cpus.bit_count() // max(len(cores), 1)
        zones, sockets = _groups(cores, "zone"), _groups(cores, "socket")
        self.zones = {mask_of([zone.id]): zone.cpus for zone in zones}  # by the zone's mask
        self._sockets = [each._replace(whole=self.cpus.bit_count() // len(sockets)) for each in sockets]
        self.socket_zones = tuple(self.zones_of(each.cpus) for each in sockets)
        self._outer, self._inner = (zones, self._sockets) if len(sockets) >= len(zones) else (self._sockets, zones)
        self.smallest_group = min((group.cpus.bit_count() for group in zones + sockets), default=0)
        # All cores are alike, and no zone spans sockets.
        self.is_regular = all(len(core.cpus) == self.threads for core in cores) and len(zones) == len(
            {(core.zone, core.socket) for core in cores}
        )

    def cpus_in(self, zones: int) -> int:
        return self.zones.get(zones) or sum(cpus for zone, cpus in self.zones.items() if zone & zones)

    def zones_of(self, cpus: int) -> int:
        return sum([zone for zone, there in self.zones.items() if there & cpus])

    def take(self, offered: int, count: int, *, spread: bool) -> int:
        """Whole sockets and zones, then whole cores, then threads; each from the fullest place first."""
        taken = 0
        if count >= self.smallest_group:
            for level in (self._outer, self._inner):
                for group in _fullest(level, offered) if level is self._outer else self._inner_order(offered):
                    if (group.cpus & offered).bit_count() == group.whole and count >= group.cpus.bit_count():
                        taken, offered, count = (
                            taken | group.cpus,
                            offered & ~group.cpus,
                            count - group.cpus.bit_count(),
                        )
        if count >= self.threads and not spread:
            for group in self._inner_order(offered):
                for core in group.cores:
                    if core & offered and (core & offered).bit_count() == self.threads and count >= core.bit_count():
                        taken, offered, count = taken | core, offered & ~core, count - core.bit_count()
                        if not count:
                            return taken
        for cpus in self._thread_order(offered, spread) if count else ():
            for cpu in members_of(cpus & ~taken):
                taken, count = taken | 1 << cpu, count - 1
                if not count:
                    return taken
        return taken

    def _inner_order(self, offered: int) -> list[_Group]:
        for group in self._inner:
            if offered & group.cpus == offered:
                return [group]
        inner = _fullest(self._inner, offered)
        return [each for outer in _fullest(self._outer, offered) for each in inner if each.cpus & outer.cpus & offered]

    def _thread_order(self, offered: int, spread: bool) -> Iterable[int]:
        if spread:
            sockets = self._inner_order(offered) if self._inner is self._sockets else _fullest(self._sockets, offered)
            return [socket.cpus & offered for socket in sockets]
        return (
            cpus
            for group in self._inner_order(offered)
            for cpus in sorted([core & offered for core in group.cores if core & offered], key=int.bit_count)
        )


@lru_cache(maxsize=256)
def layout_of(cores: tuple[Core, ...]) -> Layout:
    return Layout(cores)


def _groups(cores: tuple[Core, ...], level: str) -> list[_Group]:
    members: dict[int, list[int]] = {}
    for core in cores:
        members.setdefault(getattr(core, level), []).append(mask_of(core.cpus))
    return [_Group(key, sum(masks), sum(masks).bit_count(), tuple(masks)) for key, masks in sorted(members.items())]


def _fullest(groups: list[_Group], offered: int) -> list[_Group]:
    found = [group for group in groups if group.cpus & offered]
    return sorted(found, key=lambda group: (group.cpus & offered).bit_count()) if len(found) > 1 else found
