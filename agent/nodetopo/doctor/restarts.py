"""What must come before a remedy that restarts kubelets: a restarted kubelet admits its running pods anew."""

from collections.abc import Sequence

from nodetopo.doctor.evidence import Evidence
from nodetopo.model.base.errors import InputError, UnavailableError
from nodetopo.model.base.units import some
from nodetopo.model.base.value import Value

_MOST_PLANNED = 20  # nodes, each of which is one question


class _Readmission(Value, frozen=True):
    namespace: str
    name: str
    fits: bool | None


class _Plan(Value, frozen=True):
    fits: bool | None
    items: list[_Readmission]


def before_restart(evidence: Evidence, nodes: Sequence[str], policy: str) -> str:
    """Sentences that name the pods which these nodes' kubelets would reject under this topology manager policy."""
    rejected, unknown = [], [*nodes[_MOST_PLANNED:]]
    for node in nodes[:_MOST_PLANNED]:
        try:
            plan = evidence.connection.get("/api/v1/plan/policy", _Plan, node=node, topologyManagerPolicy=policy)
        except (InputError, UnavailableError):  # as from a released aggregator
            plan = _Plan(None, [])
        rejected += [f"{pod.namespace}/{pod.name}" for pod in plan.items if pod.fits is False]
        if plan.fits is None or any(pod.fits is None for pod in plan.items):
            unknown.append(node)
    sentences = [f"First move {some(rejected, 10)}, which the restarted kubelet would reject."] if rejected else []
    if unknown:
        sentences.append(
            f"Which running pods a restart would end is not known for {some(sorted(unknown), 3)}: drain first, or ask "
            f"`nodetopo plan policy {min(unknown)} --topology-manager-policy={policy}`."
        )
    return " ".join(sentences) or "No pod that runs there now would be rejected by the restart."
