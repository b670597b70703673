"""From a request's body and query to the workloads that it asks about."""

from nodetopo.aggregator.questions import Question
from nodetopo.model.base.errors import InputError, quoted
from nodetopo.model.manifests.workloads import GATED, Manifest, Origin, Workload, read_manifest
from nodetopo.serving.errors import NotFoundError

WORKLOAD_PARAMETERS = ("namespace", "pod", "source")


def asked_manifest(asked: Question) -> Manifest:
    """The body, or else the `pod` that the query names.

    `namespace` is that pod's, or for workloads that name none. `source` names the body in errors.
    """
    namespace, name = asked.query.get("namespace") or "default", asked.query.get("pod")
    if not name:
        return read_manifest(asked.body, asked.query.get("source") or "manifest", namespace)
    if asked.body:
        raise InputError("give either a manifest or the parameter pod, not both")
    pod = asked.state.pod_named(namespace, name)
    if not pod:
        raise NotFoundError(f"no pod {quoted(name)} is known in the namespace {quoted(namespace)}")
    if not (spec := pod.spec):
        raise NotFoundError(f"the spec of the pod {quoted(name)} has something that this version does not know")
    workload = Workload(
        Origin("Pod", exists=True),
        namespace,
        name,
        1,
        spec,
        pod.demand,
        spec.claims_volumes,
        pod.labels,
        bound_to=pod.node,
        phase=pod.phase,
        seen_by_scheduler=bool(pod.node or (pod.refusal and pod.refusal.reason != GATED)),
        generated_claims={} if pod.node else dict(pod.generated_claims),
    )
    return Manifest([workload])
