"""Usage by zone: what the containers pinned there use, and so the exclusive CPUs that are held but idle."""

from collections.abc import Sequence

from nodetopo.model.base.quantity import CPU, MEMORY
from nodetopo.model.base.value import Value
from nodetopo.model.topology.hardware import Hardware
from nodetopo.model.topology.placement import Placement
from nodetopo.model.usage.amounts import Usage, Used, sum_used


class ZoneUsage(Value, frozen=True):
    used: Used
    idle_cpus: float


def zone_usage(hardware: Hardware, placements: Sequence[Placement], usage: Usage) -> dict[int, ZoneUsage]:
    """A container on several zones is split in proportion to what it holds. One without a sample is not called idle."""
    pods = {(pod.namespace, pod.name): pod for pod in usage.pods}
    pod_level = {(each.holding.namespace, each.holding.pod) for each in placements if not each.holding.container}
    parts = {zone.id: [Used(cpu=0, memory=0)] for zone in hardware.zones}
    busy = dict.fromkeys(parts, 0.0)
    held: set[int] = set()
    unsampled: set[int] = set()
    for placement in placements:
        holding = placement.holding
        pod = pods.get((holding.namespace, holding.pod))
        if (
            not pod
            or holding.uid not in ("", pod.uid)
            or (holding.container and (pod.namespace, pod.name) in pod_level)
        ):
            continue
        used = next((each.used for each in pod.containers if each.name == holding.container), Used())
        used = used if holding.container else pod.used
        # An init container that has ended has no sample, and the CPUs that it left behind are idle.
        (unsampled if used.cpu is None and holding.kind != "init" else held).update(holding.cpus)
        cpu_shares = _shares(placement, CPU)
        if used.cpu is not None:
            for zone, share in cpu_shares.items():
                parts[zone].append(Used(cpu=used.cpu * share))
                busy[zone] += min(used.cpu, len(holding.cpus)) * share
        if used.memory is not None:
            for zone, share in (_shares(placement, MEMORY) or cpu_shares).items():
                parts[zone].append(Used(memory=round(used.memory * share)))
    zone_of = hardware.zone_of_cpus()
    counted = [zone_of.get(cpu) for cpu in held - unsampled]
    return {
        zone: ZoneUsage(sum_used(parts[zone]), round(max(counted.count(zone) - busy[zone], 0), 9)) for zone in parts
    }


def _shares(placement: Placement, resource: str) -> dict[int, float]:
    amounts = {zone: held[resource] for zone, held in placement.zones.items() if held.get(resource)}
    return {zone: amount / sum(amounts.values()) for zone, amount in amounts.items()}
