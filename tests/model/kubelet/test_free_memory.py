"""Free memory by zone, where blocks span zones."""

from nodetopo.model.kubelet.checkpoints import MemoryCheckpoint
from nodetopo.model.kubelet.free_memory import zone_memory
from nodetopo.model.topology.inventory import MemoryBlock

ALLOCATABLE = {0: {"memory": 10}, 1: {"memory": 10}}
WIDE, OTHER, NARROW = (
    MemoryBlock("memory", 12, (0, 1)),
    MemoryBlock("memory", 3, (0, 1)),
    MemoryBlock("memory", 1, (1,)),
)


def checkpoint(used, *blocks, groups=((0, 1), (0, 1))):
    entries = {f"uid-{index}": {"app": (block,)} for index, block in enumerate(blocks)}
    totals = {zone: {"memory": amount} for zone, amount in enumerate(used)}
    return MemoryCheckpoint("Static", entries, totals, dict(enumerate(groups)))


def free_and_groups(blocks, saved):
    return [(zone.free["memory"], zone.group) for zone in zone_memory(ALLOCATABLE, blocks, saved)]


def test_an_ended_pods_block_goes_back_lowest_zone_first():
    saved = checkpoint((10, 5), WIDE, OTHER)
    assert free_and_groups([WIDE], saved) == [(3, (0, 1)), (5, (0, 1))]
    assert free_and_groups([], saved) == [(10, ()), (10, ())]


def test_without_a_checkpoint_narrow_blocks_are_placed_first():
    assert free_and_groups([WIDE, NARROW], None) == [(0, (0, 1)), (7, (0, 1))]


def test_overlapping_blocks_leave_the_group_that_the_kubelet_recorded():
    assert free_and_groups([WIDE, NARROW], checkpoint((10, 3), WIDE, NARROW, groups=((0, 1), (1,)))) == [
        (0, (0, 1)),
        (7, (1,)),
    ]


def test_what_the_kubelet_has_leaked_is_not_free():
    assert free_and_groups([], checkpoint((0, 1))) == [(10, ()), (9, ())]
