"""A node's totals, as the scheduler and the kubelet count them."""

from nodetopo.model.admission import amount_of, listed
from nodetopo.model.base.quantity import CPU, MEMORY, PODS, STORAGE, Amounts, is_extended
from nodetopo.model.placement.verdict import NodeVerdict

MOST_NAMED = 4  # resources, in one sentence

_ORDER = {CPU: 0, MEMORY: 1, STORAGE: 2}  # the kubelet names the first that is short, and any one of the rest


def shortage(allocatable: Amounts, requested: Amounts, pods: int, asked: Amounts) -> NodeVerdict | None:
    """The rejection of a pod that requests `asked`, on a node whose unfinished `pods` request `requested`."""
    if pods >= (most := allocatable.get(PODS, 0)):
        return NodeVerdict(False, f"OutOf{PODS}", "the node takes no more pods", f"its limit is {most}")
    left = {name: max(allocatable.get(name, 0) - requested.get(name, 0), 0) for name in asked}
    short = sorted((name for name in asked if asked[name] > left[name]), key=lambda n: (_ORDER.get(n, len(_ORDER)), n))
    if not (short := short[:MOST_NAMED]):
        return None
    needs = listed([amount_of(name, asked[name], round_up=True) for name in short])
    has = listed([amount_of(name, left[name]) for name in short])
    unrequested = " left" if any(allocatable.get(name) for name in short) else ""
    return NodeVerdict(False, f"OutOf{short[0]}", f"the pod requests {needs}", f"the node has {has}{unrequested}")


def room_for(allocatable: Amounts, requested: Amounts, pods: int, asked: Amounts) -> int:
    """How many pods that each request `asked` the node's totals allow. No amount in `asked` may be 0."""
    room = allocatable.get(PODS, 0) - pods
    for name, each in asked.items():
        if (count := (allocatable.get(name, 0) - requested.get(name, 0)) // each) < room:
            room = count
    return max(room, 0)


def checked_by_kubelet(asked: Amounts, allocatable: Amounts) -> Amounts:
    """An extended resource that the node lacks may be one of the whole cluster's, so the kubelet lets it pass."""
    return {name: amount for name, amount in asked.items() if name in allocatable or not is_extended(name)}
