"""The numaplacement encoding, which tells the scheduler the zone of each container so that it can preempt."""

from collections.abc import Mapping
from itertools import pairwise

from xxhash import xxh64_intdigest

from nodetopo.model.base.quantity import CPU, is_memory
from nodetopo.model.objects.pods import PENDING
from nodetopo.model.topology.fingerprint import is_exclusive
from nodetopo.model.topology.snapshot import Snapshot

ContainerName = tuple[str, str, str]  # namespace, pod, container

_ALPHABET = [char for char in map(chr, range(0x21, 0x7F)) if char not in '"&<>\\']


def container_zones(snapshot: Snapshot) -> dict[ContainerName, int] | None:
    """The zone of each sidecar and app that the scheduler takes for exclusive; None if one has no single zone."""
    placed = {
        (each.holding.namespace, each.holding.pod, each.holding.container): each
        for each in snapshot.placements
        if each.holding.kind != "init" and each.zones
    }
    covered = set(snapshot.fingerprint.pods if snapshot.fingerprint else ())
    zones = {}
    for pod in snapshot.pods:
        if pod.phase == PENDING and f"{pod.namespace}/{pod.name}" not in covered:
            continue
        for container in pod.demand.containers:
            name = pod.namespace, pod.name, container.name
            if name in placed and is_exclusive(pod, container):
                by_zone = placed[name].zones
                # A device may be attached to further zones; CPUs and memory say where the container is.
                homes = [zone for zone, held in by_zone.items() if CPU in held or any(map(is_memory, held))]
                if len(homes or by_zone) > 1:
                    return None
                zones[name] = min(homes or by_zone)
    return zones


def encode(zones: Mapping[ContainerName, int], zone_count: int) -> tuple[str, dict[int, str]]:
    """The node's metadata, and a vector for each zone with containers except the busiest, which is implied."""
    ranks: dict[int, list[int]] = {}
    for rank, name in enumerate(sorted(zones, key=lambda name: xxh64_intdigest("\0".join(name).encode()))):
        ranks.setdefault(zones[name], []).append(rank)
    busiest = min(ranks, key=lambda zone: (-len(ranks[zone]), zone), default=0)
    vectors = {
        zone: "".join(_leb89(after - before) for before, after in pairwise([0, *members]))
        for zone, members in ranks.items()
        if zone != busiest
    }
    return f"npv0v001::ve=leb89::cc={len(zones)}::nn={zone_count}::bn={busiest}", vectors


def _leb89(number: int) -> str:
    if number < 64:
        return _ALPHABET[number]
    high, low = divmod(number - 64, 64)
    text = _ALPHABET[low]
    while True:
        high, digit = divmod(high, 25)
        text = _ALPHABET[64 + digit] + text
        if not high:
            return text
