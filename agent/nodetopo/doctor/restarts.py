"""What must come before a remedy that restarts kubelets: a restarted kubelet admits its running pods anew."""

import contextlib
from collections.abc import Sequence

from nodetopo.api.plan_documents import PolicyPlan
from nodetopo.doctor.evidence import Evidence
from nodetopo.model.base.errors import InputError, UnavailableError
from nodetopo.model.base.units import some

_MOST_PLANNED = 100  # nodes, whose names must fit in one URL


def before_restart(evidence: Evidence, nodes: Sequence[str], policy: str) -> str:
    """Sentences that name the pods which these nodes' kubelets would reject under this topology manager policy."""
    planned, rejected, unknown = nodes[:_MOST_PLANNED], [], {*nodes}
    with contextlib.suppress(InputError, UnavailableError):
        query = {"node": ",".join(planned), "topologyManagerPolicy": policy}
        plan = evidence.connection.get("/api/v1/plan/policy", PolicyPlan, **query)
        rejected = [f"{pod.namespace}/{pod.name}" for pod in plan.items if pod.fits is False]
        if not plan.notes:  # which would say that some pods could not be seen
            unknown -= {*planned} - {pod.node for pod in plan.items if pod.fits is None}
    sentences = [f"First move {some(rejected, 10)}, which the restarted kubelet would reject."] if rejected else []
    if unknown:
        sentences.append(
            f"Which running pods a restart would end is not known for {some(sorted(unknown), 3)}: drain first, or ask "
            f"`nodetopo plan policy {min(unknown)} --topology-manager-policy={policy}`."
        )
    return " ".join(sentences) or "No pod that runs there now would be rejected by the restart."
