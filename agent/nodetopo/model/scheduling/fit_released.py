"""The answer of an aggregator that is older than the command, brought up to the present document."""

from msgspec.structs import replace

from nodetopo.model.base.errors import UnavailableError
from nodetopo.model.manifests.workloads import Manifest, Workload
from nodetopo.model.scheduling.fit import fits_anywhere, grouped, node_fit
from nodetopo.model.scheduling.fit_answer import AnswerGroup, FitAnswer, NodeFit, Replicas, WorkloadFit
from nodetopo.model.scheduling.node_state import NodeVerdict
from nodetopo.model.scheduling.notes import notes

_UNJUDGED = NodeVerdict(None, "", "the node has room, but the aggregator is too old to judge resource claims")


def is_older(answer: FitAnswer) -> bool:
    return answer.passed_over is None


def brought_up_to_date(answer: FitAnswer, manifest: Manifest) -> FitAnswer:
    """Such an aggregator takes stand-ins for what they seem to be, and says yes without looking at claims."""
    if 1 + len(answer.others) != len(manifest.workloads):
        raise UnavailableError(
            f"the aggregator answered for {1 + len(answer.others)} of {len(manifest.workloads)} workloads; upgrade it"
        )
    first, *others = map(_updated, (answer, *answer.others), manifest.workloads)
    assert isinstance(first, FitAnswer)
    return replace(first, others=others)


def _updated(answer: WorkloadFit, workload: Workload) -> WorkloadFit:
    items = [_with_cause(item, answer.groups) for item in answer.items]
    if workload.spec.resource_claims:
        items = [node_fit(item.name, _UNJUDGED) if item.fits else item for item in items]
    return replace(
        answer,
        kind=workload.kind,
        role=workload.origin.role,
        fits=fits_anywhere(items),
        replicas=Replicas(answer.replicas.wanted, sum(item.replicas or 0 for item in items)),
        notes=notes(workload),
        groups=grouped(items),
        items=items,
    )


def _with_cause(item: NodeFit, groups: list[AnswerGroup]) -> NodeFit:
    """The cause is the message of the node's group, with which the node's own message begins."""
    alike = (group.message for group in groups if (group.fits, group.reason) == (item.fits, item.reason))
    cause = max(filter(item.message.startswith, alike), key=len, default=item.message)
    return replace(item, cause=cause, detail=item.message[len(cause) :].lstrip("; "))
