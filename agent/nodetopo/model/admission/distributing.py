"""Whether the option distribute-cpus-across-numa sends the kubelet into an endless loop.

The kubelet gives each of some zones an equal share, and tries each subset of them for the remainder. It checks that a
subset has enough CPUs, but under full-pcpus-only it then takes only whole cores. Kubernetes PR 140730 corrects that.
"""

from functools import lru_cache
from itertools import combinations
from math import ceil

from nodetopo.model.admission.verdict import UnknownError

_MOST_ZONES = 12


@lru_cache(maxsize=1024)
def loops_for_ever(free: tuple[int, ...], count: int, threads: int, cores_per_zone: int) -> bool:
    """`free` has the CPUs on offer in each zone that has any, sorted. Raises UnknownError."""
    if count % threads or not any(each % threads for each in free):
        return False
    if len(free) > _MOST_ZONES:
        raise UnknownError("distribute-cpus-across-numa has too many sets of zones to try them all")
    cores = count // threads
    for width in range(ceil(cores / cores_per_zone), min(cores, len(free)) + 1):
        share = cores // width * threads
        usable = [
            zones
            for zones in set(combinations(free, width))
            if zones[0] >= share and sum(each // threads for each in zones) >= cores
        ]
        if usable:
            remainder = count - share * width
            return any(_lacks_cores([each - share for each in zones], remainder, threads) for zones in usable)
    return False


def _lacks_cores(left: list[int], remainder: int, threads: int) -> bool:
    """Whether some of these zones have enough CPUs for the remainder, but not in whole cores."""
    sums = {(0, 0)}
    for cpus in left:
        if cpus >= threads:
            sums |= {(total + cpus, whole + cpus // threads * threads) for total, whole in sums}
    return any(whole < remainder <= total for total, whole in sums)
