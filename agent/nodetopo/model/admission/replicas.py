"""How many more of a pod a kubelet would admit, one after another."""

from nodetopo.model.admission.managers import Managers
from nodetopo.model.admission.picks import Picks
from nodetopo.model.admission.verdict import RejectedError, UnknownError


def admit_more(managers: Managers, most: int) -> int:
    """Up to `most`, after a first one. It counts only those that are known to be admitted."""
    if not managers.pools:
        return most
    admitted = 0
    try:
        while admitted < most:
            if most - admitted > 1 and (times := min(_repeats(managers), most - admitted)) > 1:
                managers.repeat(times)
                admitted += times
            if admitted < most:
                managers.admit(Picks())
                admitted += 1
    except (RejectedError, UnknownError):
        pass
    return admitted


def _repeats(managers: Managers) -> int:
    """How many pods are sure to be placed as the last one was.

    A container that got the lowest zone which could serve it gets that zone again until the zone runs short, as the
    lower ones only get emptier.
    """
    if managers.picked:
        return 0
    pools, counts = managers.pools, []
    used_cpus: dict[int, int] = {}
    used_memory: dict[tuple[int, str], int] = {}
    init_memory: dict[tuple[int, str], int] = {}
    used_devices: dict[tuple[str, int], int] = {}
    for ask, affinity, taken, memory_zones, devices in managers.grants:
        if not (taken or memory_zones or devices):
            continue
        if (affinity.zones | memory_zones).bit_count() > 1 or (affinity.zones and not affinity.preferred):
            return 0
        # What is reused of an init container's CPUs and devices depends on which are free.
        if ask.kind == "init" and (taken or devices):
            return 0
        if taken:
            used_cpus[affinity.zones] = used_cpus.get(affinity.zones, 0) + ask.cpus
        table = init_memory if ask.kind == "init" else used_memory
        for resource, size in ask.memory.items() if memory_zones else ():
            table[memory_zones, resource] = table.get((memory_zones, resource), 0) + size
        for resource, stock in devices.items():
            for attached, ids in stock.items():
                used_devices[resource, attached] = used_devices.get((resource, attached), 0) + len(ids)
    if (cpus := pools.cpus) and used_cpus:
        counts.append(cpus.most_admissible() // sum(used_cpus.values()))
        counts += [cpus.available(zone) // count for zone, count in used_cpus.items() if zone]
    if memory := pools.memory:
        counts += [
            (memory.available(*key) - init_memory.get(key, 0)) // size for key, size in used_memory.items() if size
        ]
    counts += [len(pools.devices[name].free[on]) // count for (name, on), count in used_devices.items()]
    return min(counts, default=0)
