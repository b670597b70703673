"""The kubelet's admission of a pod: its topology, CPU, memory and device managers. Import from here only."""

from nodetopo.model.admission.admitting import admit, outcomes
from nodetopo.model.admission.asks import Asks
from nodetopo.model.admission.granting import release
from nodetopo.model.admission.idle import idle_inventory
from nodetopo.model.admission.merge_cost import slow_merge
from nodetopo.model.admission.options import unmodelled
from nodetopo.model.admission.outlines import NodeKind, Outline
from nodetopo.model.admission.possibilities import Possibilities
from nodetopo.model.admission.replicas import Replicas
from nodetopo.model.admission.restarting import readmit
from nodetopo.model.admission.verdict import Landings, Outcome, Verdict
from nodetopo.model.admission.wording import amount_of, listed

__all__ = [
    "Asks",
    "Landings",
    "NodeKind",
    "Outcome",
    "Outline",
    "Possibilities",
    "Replicas",
    "Verdict",
    "admit",
    "amount_of",
    "idle_inventory",
    "listed",
    "outcomes",
    "readmit",
    "release",
    "slow_merge",
    "unmodelled",
]
