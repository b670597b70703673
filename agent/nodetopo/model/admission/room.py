"""The check of a node's totals, which the scheduler makes and the kubelet repeats after its managers."""

from nodetopo.model.admission.verdict import Decision
from nodetopo.model.admission.wording import amount_of, listed
from nodetopo.model.base.quantity import CPU, MEMORY, PODS, STORAGE, Amounts, is_extended

_ORDER = {CPU: 0, MEMORY: 1, STORAGE: 2}  # the kubelet names the first that is short, and any one of the rest


def shortage(allocatable: Amounts, requested: Amounts, pods: int, asked: Amounts) -> Decision | None:
    """The rejection of a pod that requests `asked`, on a node whose unfinished `pods` request `requested`."""
    if pods >= allocatable.get(PODS, 0):
        return Decision(False, f"OutOf{PODS}", f"the node takes no more pods; its limit is {allocatable.get(PODS, 0)}")
    left = {name: max(allocatable.get(name, 0) - requested.get(name, 0), 0) for name in asked}
    short = sorted((name for name in asked if asked[name] > left[name]), key=lambda n: (_ORDER.get(n, len(_ORDER)), n))
    if not short:
        return None
    needs = listed([amount_of(name, asked[name], round_up=True) for name in short])
    has = listed([amount_of(name, left[name]) for name in short])
    unrequested = " left" if any(allocatable.get(name) for name in short) else ""
    return Decision(False, f"OutOf{short[0]}", f"the pod requests {needs}; the node has {has}{unrequested}")


def checked_by_kubelet(asked: Amounts, allocatable: Amounts) -> Amounts:
    """An extended resource that the node lacks may be one of the whole cluster's, so the kubelet lets it pass."""
    return {name: amount for name, amount in asked.items() if name in allocatable or not is_extended(name)}


def room_for(allocatable: Amounts, requested: Amounts, pods: int, asked: Amounts) -> int:
    """How many such pods the node's totals allow."""
    counts = [(allocatable.get(name, 0) - requested.get(name, 0)) // each for name, each in asked.items() if each]
    return max(min([allocatable.get(PODS, 0) - pods, *counts]), 0)
