"""The kubelet's admission of a pod: its topology, CPU, memory and device managers, as of Kubernetes 1.34.

`admit` is their verdict, and `shortage` the check of the node's totals that the kubelet makes afterwards.
"""

from nodetopo.model.admission.admitting import admit, outcomes, release
from nodetopo.model.admission.idle import idle_inventory
from nodetopo.model.admission.room import shortage
from nodetopo.model.admission.verdict import Verdict

__all__ = ["Verdict", "admit", "idle_inventory", "outcomes", "release", "shortage"]
