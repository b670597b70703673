"""Stale fingerprints, and the pods that make them so."""

from collections.abc import Iterator, Sequence
from itertools import combinations

from nodetopo.aggregator.freshness import describes
from nodetopo.api.agent_advice import stale_fingerprint
from nodetopo.api.documents import NodeDocument
from nodetopo.cluster.topology import Topology, to_topology
from nodetopo.doctor.evidence import MOST_NODES, Evidence, TopologyObject
from nodetopo.doctor.findings import Finding
from nodetopo.kube.api import TOPOLOGIES
from nodetopo.kube.times import unix_time
from nodetopo.model.base.errors import UnavailableError
from nodetopo.model.base.units import counted, duration, some
from nodetopo.model.objects.pod_json import to_pod
from nodetopo.model.objects.pods import Pod

_NEWEST = 12  # pods, of which any two or three may be the missing ones


def fingerprints(evidence: Evidence) -> Iterator[Finding]:
    if gaps := [gap for gap in evidence.cluster.missing if gap.reason == "Restricted"]:
        raise UnavailableError(gaps[0].message)
    stale = [node for node in evidence.published if node.topology == "stale"]
    causes = {node.name: _cause(evidence, node, look=index < MOST_NODES) for index, node in enumerate(stale)}
    if stale := [node for node in stale if causes[node.name]]:
        yield Finding.of(
            stale_fingerprint(counted(len(stale), "node")),
            "error",
            [node.name for node in stale],
            [f"{node.name}{_since(evidence, node)}: {causes[node.name]}" for node in stale],
        )


def _since(evidence: Evidence, node: NodeDocument) -> str:
    if not node.stale_for:
        return ""
    age = duration(node.stale_for)
    return f", last written {age} ago" if evidence.connection.absence else f", for {age}"


def _cause(evidence: Evidence, node: NodeDocument, *, look: bool) -> str:
    """Which pods make the fingerprint stale; empty if it has caught up meanwhile."""
    if differing := node.differing:
        parts = {"lacks": differing.missing, "still has": differing.extra}
        if said := [f"it {verb} {some(pods)}" for verb, pods in parts.items() if pods]:
            return "; ".join(said)
    found = evidence.optional(lambda: _work_out(evidence, node.name)) if look else None
    return "which pods differ is not known" if found is None else found


def _work_out(evidence: Evidence, name: str) -> str:
    """The cause from the hash alone, for a publisher that is gone or is not ours."""
    listed = sorted(evidence.pods_on(name), key=lambda pod: pod.metadata.creation_timestamp or "", reverse=True)
    topology, pods = to_topology(evidence.get(TOPOLOGIES.path(name), TopologyObject)), [*map(to_pod, listed)]
    if describes(topology, pods):
        return ""
    if lacking := _left_out(topology, pods):
        return f"it lacks {_names(lacking)}"
    times = [unix_time(pod.metadata.creation_timestamp) or 0 for pod in listed]
    newer = [pod for pod, created in zip(pods, times, strict=True) if created > topology.written_at > 0]
    lacks = f"it lacks {_names(newer)}; " if newer else ""
    return f"{lacks}it probably still has a pod that is gone, whose name a hash does not give away"


def _left_out(topology: Topology, pods: Sequence[Pod]) -> list[Pod]:
    """Pods without which the fingerprint is right, if a likely set is such. `pods` are ordered newest first."""
    indexes = range(len(pods))
    guesses = [
        *combinations(indexes, 1),
        *(guess for size in (2, 3) for guess in combinations(indexes[:_NEWEST], size)),
        *(indexes[:count] for count in range(4, len(pods) + 1)),
    ]
    for guess in guesses:
        if describes(topology, [pod for index, pod in enumerate(pods) if index not in guess]):
            return [pods[index] for index in guess]
    return []


def _names(pods: Sequence[Pod]) -> str:
    return some(sorted(f"{pod.namespace}/{pod.name}" for pod in pods))
