"""Workloads whose pods could be pinned, and go to the default scheduler although the extender has another."""

from collections import Counter
from collections.abc import Iterator

from nodetopo.api.names import ROUTE_LABEL
from nodetopo.doctor.evidence import Evidence
from nodetopo.doctor.expectations import is_routing
from nodetopo.doctor.findings import Finding
from nodetopo.doctor.profiles import find_profiles
from nodetopo.kube.api import NAMESPACES
from nodetopo.model.base.units import counted
from nodetopo.model.objects.meta import Named

_DEFAULT_SCHEDULER = "default-scheduler"
_NEVER_ROUTED = ("DaemonSet/", "Node/")  # a static pod's mirror belongs to its node


def routing(evidence: Evidence) -> Iterator[Finding]:
    profiles = find_profiles(evidence)
    ours = next((each for each in profiles if each.extender), None)
    if not ours or any(each.name == _DEFAULT_SCHEDULER for each in profiles):
        return
    if not (workloads := _bypassing(evidence, ours.deployment.metadata.namespace)):
        return
    details = [f"{name}: {counted(count, 'pod')}" for name, count in workloads.most_common()]
    message = (
        f"The default scheduler places the pods of {counted(len(workloads), 'workload')} that could be pinned. It "
        "knows no zones, so kubelets may reject them."
    )
    opt_out = f"To leave one as it is, label its pods or its namespace {ROUTE_LABEL}=false."
    if is_routing(evidence):
        remedy = f"None is needed if they are older than the routing policy: their replacements go to {ours.name}."
        yield Finding("SchedulerBypassed", "note", message, f"{remedy} {opt_out}", details=details)
    else:
        remedy = (
            f"Set `schedulerName: {ours.name}` in their pod templates. The chart's `scheduler.route` does that for "
            "you, once the API server serves MutatingAdmissionPolicy and you have run `helm upgrade`."
        )
        yield Finding("SchedulerBypassed", "warning", message, f"{remedy} {opt_out}", details=details)


def _bypassing(evidence: Evidence, own_namespace: str) -> Counter[str]:
    """The number of pods of each workload that the routing policy would have sent to the extender's scheduler."""
    if evidence.refusal:
        raise evidence.refusal
    opted_out = evidence.optional(lambda: evidence.listed(NAMESPACES, Named, label_selector=f"{ROUTE_LABEL}=false"))
    spared = {"kube-system", own_namespace, *(each.metadata.name for each in opted_out or ())}
    nodes = {"", *(node.name for node in evidence.nodes if node.topology != "missing")}
    pods = evidence.connection.pods(
        state="pinnable", namespace=evidence.namespace, labelSelector=f"{ROUTE_LABEL}!=false"
    )
    return Counter(
        f"{pod.namespace}/{pod.owner or f'Pod/{pod.name}'}"
        for pod in pods
        if pod.scheduler_name == _DEFAULT_SCHEDULER
        and pod.node in nodes
        and pod.namespace not in spared
        and not pod.owner.startswith(_NEVER_ROUTED)
    )
