"""Admission to one known inventory, for a simulated kubelet."""

from collections.abc import Iterator

from msgspec.structs import astuple

from nodetopo.model.admission.asks import Asks
from nodetopo.model.admission.granting import after
from nodetopo.model.admission.judging import verdict_of
from nodetopo.model.admission.managers import Rules, Run
from nodetopo.model.admission.picks import Picks, Reach
from nodetopo.model.admission.pools import facts_of, pools_of
from nodetopo.model.admission.possibilities import Possibilities
from nodetopo.model.admission.verdict import Outcome, UnknownError
from nodetopo.model.objects.nodes import Node
from nodetopo.model.objects.pods import Pod
from nodetopo.model.topology.inventory import Inventory


def admit(inventory: Inventory, pod: Pod, node: Node | None = None) -> Outcome:
    """The verdict, with one inventory that may result. Where the verdict is unknown, the inventory stays as it is."""
    verdict = Possibilities.of(inventory, node).judge(Asks(pod.demand))
    known = verdict.admitted is not None
    return Outcome(*astuple(verdict), inventory=next(outcomes(inventory, pod, node)).inventory if known else inventory)


def outcomes(inventory: Inventory, pod: Pod, node: Node | None = None) -> Iterator[Outcome]:
    """Every possible result, since the kubelet may pick any of several devices. There is at least one."""
    picks = Picks()
    try:
        asks = Asks(pod.demand)
        pools = pools_of(inventory, facts_of(node)).only_for(asks.pod)
        rules = Rules(inventory, pools, asks)
        while True:
            run = Run(rules, pools, picks)
            yield Outcome(*astuple(verdict_of(run)), inventory=after(inventory, pod, run))
            if not (following := picks.next(Reach.NOBODY)):
                return
            picks = following
    except UnknownError as error:
        yield Outcome(None, cause=str(error), inventory=inventory)
