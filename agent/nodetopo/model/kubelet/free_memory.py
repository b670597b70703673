"""Free memory by zone."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from nodetopo.model.base.quantity import Amounts, total
from nodetopo.model.kubelet.checkpoints import MemoryCheckpoint
from nodetopo.model.topology.inventory import MemoryBlock, ZoneMemory
from nodetopo.model.topology.placement import take


def zone_memory(
    allocatable: Mapping[int, Amounts], blocks: Sequence[MemoryBlock], checkpoint: MemoryCheckpoint | None
) -> tuple[ZoneMemory, ...]:
    """`blocks` are those of the live pods.

    Only the checkpoint knows how a block that spans zones was split. So start from its totals, give back the blocks of
    ended pods as the kubelet will at its next admission, and take any that it lacks.
    """
    recorded = Counter(_recorded_blocks(checkpoint) if checkpoint else ())
    used = {zone: dict(checkpoint.used.get(zone, {}) if checkpoint else {}) for zone in allocatable}
    live = Counter(blocks)
    for block in (recorded - live).elements():
        take(block, used)
    free = {
        zone: {resource: max(amount - used[zone].get(resource, 0), 0) for resource, amount in amounts.items()}
        for zone, amounts in allocatable.items()
    }
    narrowest_first = sorted((live - recorded).elements(), key=lambda block: len(block.zones))
    for block in narrowest_first:
        take(block, free)
    groups = {zone: block.zones for block in sorted(live, key=lambda each: len(each.zones)) for zone in block.zones}
    if checkpoint:  # under best-effort, blocks can overlap, and a zone's group is then that of the last one placed
        groups |= {
            zone: checkpoint.groups[zone]
            for block in live & recorded
            for zone in checkpoint.groups.keys() & block.zones
        }
    return tuple(ZoneMemory(zone, allocatable[zone], free[zone], groups.get(zone, ())) for zone in sorted(allocatable))


def is_half_written(checkpoint: MemoryCheckpoint) -> bool:
    """The kubelet saves the totals and the blocks one after the other. It can also leak, and then they never agree."""
    by_blocks = total({block.resource: block.size} for block in _recorded_blocks(checkpoint))
    return Counter(by_blocks) != Counter(total(checkpoint.used.values()))


def _recorded_blocks(checkpoint: MemoryCheckpoint) -> Iterable[MemoryBlock]:
    for containers in checkpoint.entries.values():
        for blocks in [containers[""]] if "" in containers else containers.values():
            yield from blocks
