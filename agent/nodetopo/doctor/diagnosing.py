"""Runs every check over the evidence."""

from collections.abc import Callable, Iterator

from nodetopo.client import matching
from nodetopo.doctor.checks import (
    alignment,
    fingerprints,
    installation,
    permissions,
    policies,
    publishers,
    rejections,
    routing,
    scheduler,
    waiting,
)
from nodetopo.doctor.evidence import Evidence
from nodetopo.doctor.findings import Check, Diagnosis, Finding
from nodetopo.model.base.errors import UnavailableError

# Causes come before their effects. Each has what it means that it passes.
CHECKS: dict[str, tuple[Callable[[Evidence], Iterator[Finding]], str]] = {
    "crd": (installation.crd, "The NodeResourceTopology CRD is installed."),
    "permissions": (permissions.permissions, "No permission is missing."),
    "aggregator": (installation.aggregator, "The aggregator answers."),
    "agents": (installation.agents, "Every node that should have an agent has one, and a topology object."),
    "publishers": (publishers.publishers, "No second publisher was seen."),
    "fingerprints": (fingerprints.fingerprints, "No fingerprint is stale."),
    "policies": (policies.policies, "The nodes that are meant to pin do so, under a policy that the scheduler knows."),
    "scheduler": (scheduler.scheduler, "The scheduler runs, and its settings agree with the objects."),
    "routing": (routing.routing, "No workload is known to bypass the extender."),
    "rejections": (rejections.rejections, "No rejected pod is known from the last hour."),
    "waiting": (waiting.waiting, "No pending pod is known to wait for a zone."),
    "alignment": (alignment.alignment, "No container is known to be in another zone than its DRA devices."),
}


def diagnose(evidence: Evidence) -> Diagnosis:
    if evidence.optional(lambda: evidence.nodes) == []:
        raise UnavailableError(matching.no_nodes(evidence.selector))
    matching.require_namespace(evidence.connection, evidence.namespace)
    checks = [_check(name, evidence) for name in CHECKS]
    return Diagnosis(all(each.severity == "note" for check in checks for each in check.findings), checks)


def _check(name: str, evidence: Evidence) -> Check:
    findings = []
    try:
        for finding in CHECKS[name][0](evidence):
            findings.append(finding)
    except UnavailableError as error:
        return Check(name, findings, str(error))
    return Check(name, findings, "")
