"""Kubelet settings that pin nothing or that the scheduler ignores, and objects that it cannot use."""

from collections.abc import Iterator

from nodetopo.api.documents import NodeDocument
from nodetopo.doctor.evidence import Evidence
from nodetopo.doctor.findings import Finding, by_remark
from nodetopo.model.base.errors import UnavailableError
from nodetopo.model.base.quantity import CPU, MEMORY
from nodetopo.model.base.units import counted

_ALIGNED = "single-numa-node"
_CONSEQUENCES = {
    "none": "the kubelet aligns nothing either",
    "best-effort": "the kubelet admits pods that straddle zones",
    "restricted": "the kubelet still rejects pods that it cannot align",
}


def policies(evidence: Evidence) -> Iterator[Finding]:
    nodes = evidence.published
    several_zones = [node for node in nodes if len(node.zones) != 1]  # on one zone everything is aligned
    if ignored := [node for node in several_zones if node.topology_manager_policy != _ALIGNED]:
        policy = {node.name: node.topology_manager_policy or "none" for node in ignored}
        yield Finding(
            "PolicyIgnored",
            "warning",
            f"The scheduler does not check the zones of {counted(len(ignored), 'node')}: it does so only under the "
            f"topology manager policy {_ALIGNED}.",
            f"Set `topologyManagerPolicy: {_ALIGNED}` in the kubelet's configuration and restart it. Leave out nodes "
            "that are meant to be so with -l.",
            [*policy],
            by_remark(
                (name, f"{each}, so {_CONSEQUENCES.get(each, 'it counts as none')}") for name, each in policy.items()
            ),
        )
    if names := [node.name for node in several_zones if not _pins(node, CPU, node.cpu_manager_policy)]:
        yield Finding(
            "CPUsNotPinned",
            "warning",
            f"No pod gets exclusive CPUs on {counted(len(names), 'node')}: the CPU manager's policy is not static.",
            "Drain the node, set `cpuManagerPolicy: static` and `reservedSystemCPUs`, delete cpu_manager_state in the "
            "kubelet's directory, and restart the kubelet.",
            names,
        )
    if names := [node.name for node in several_zones if not _pins(node, MEMORY, node.memory_manager_policy)]:
        yield Finding(
            "MemoryNotPinned",
            "note",
            f"Memory and hugepages may come from any zone on {counted(len(names), 'node')}: the memory manager's "
            "policy is not Static.",
            "To align them too, drain the node, set `memoryManagerPolicy: Static` and `reservedMemory`, delete "
            "memory_manager_state in the kubelet's directory, and restart the kubelet.",
            names,
        )
    aligned = [node for node in nodes if node.topology_manager_policy == _ALIGNED]
    if unlisted := [(node.name, f"no zone lists {each}") for node in aligned for each in _unlisted(node)]:
        yield Finding(
            "ResourceInNoZone",
            "error",
            f"The scheduler refuses every pod that requests CPU or memory on {counted(len(dict(unlisted)), 'node')}, "
            f"even a Burstable one: under {_ALIGNED} some zone must list them.",
            "Have the kubelet pin the resource, or run nodetopo's agent without --node-wide-resources=false, and keep "
            "the resource out of its excludeList.",
            [*dict(unlisted)],
            by_remark(unlisted),
        )
    if not several_zones:
        raise UnavailableError("every node has a single zone, so there is nothing to align")


def _pins(node: NodeDocument, resource: str, policy: str) -> bool:
    """Without an agent's word for it, the zones tell: a kubelet offers in them only what it pins."""
    return policy.lower() == "static" if policy else any(zone.allocatable.get(resource) for zone in node.zones)


def _unlisted(node: NodeDocument) -> list[str]:
    supplies = [zone.allocatable for zone in node.zones] + ([node.node_wide.allocatable] if node.node_wide else [])
    return [each for each in (CPU, MEMORY) if not any(each in supply for supply in supplies)]
