"""Kubelet settings that pin nothing or that the scheduler ignores, and objects that it cannot use."""

from collections.abc import Iterator, Sequence

from nodetopo.api.documents import NodeDocument
from nodetopo.doctor.evidence import Evidence
from nodetopo.doctor.findings import Finding, by_remark
from nodetopo.doctor.profiles import find_profiles
from nodetopo.doctor.restarts import before_restart
from nodetopo.model.base.errors import UnavailableError
from nodetopo.model.base.quantity import CPU, MEMORY
from nodetopo.model.base.units import counted

_ALIGNED = "single-numa-node"
_CPU_DRIVER = "dra.cpu"  # which needs the CPU manager to be off
_CONSEQUENCES = {
    "none": "the kubelet aligns nothing either",
    "best-effort": "the kubelet admits pods that straddle zones",
    "restricted": "the kubelet still rejects pods that it cannot align",
}


def policies(evidence: Evidence) -> Iterator[Finding]:
    nodes = evidence.published
    several_zones = [node for node in nodes if len(node.zones) != 1]  # on one zone everything is aligned
    profiles = evidence.optional(lambda: find_profiles(evidence)) or ()
    has_extender = any(profile.extender for profile in profiles)
    yield from _ignored(evidence, several_zones, (_ALIGNED, "restricted") if has_extender else (_ALIGNED,))
    yield from _unpinned(evidence, several_zones)
    yield from _slow(evidence, [node for node in nodes if node.slow_admission])
    if not has_extender or any(profile.plugin for profile in profiles):
        yield from _in_no_zone(nodes)
    if not several_zones:
        raise UnavailableError("every node has a single zone, so there is nothing to align")


def _ignored(evidence: Evidence, nodes: Sequence[NodeDocument], checked: Sequence[str]) -> Iterator[Finding]:
    """Nodes whose policy is not among those `checked` by the installed schedulers."""
    policies = ((node.name, node.topology_manager_policy or "none") for node in nodes)
    if ignored := {name: policy for name, policy in policies if policy not in checked}:
        instead = " nodetopo's extender checks restricted too, with no restart." * ("restricted" in ignored.values())
        yield Finding(
            "PolicyIgnored",
            "warning",
            f"The scheduler does not check the zones of {counted(len(ignored), 'node')}: it does so only under the "
            f"topology manager policy {' or '.join(checked)}.",
            f"{before_restart(evidence, [*ignored], _ALIGNED)} Set `topologyManagerPolicy: {_ALIGNED}` in the "
            f"kubelet's configuration and restart it.{instead} Leave out nodes that are meant to be so with -l.",
            [*ignored],
            by_remark(
                (name, f"{each}, so {_CONSEQUENCES.get(each, 'it counts as none')}") for name, each in ignored.items()
            ),
        )


def _slow(evidence: Evidence, nodes: Sequence[NodeDocument]) -> Iterator[Finding]:
    if not nodes:
        return
    remedy = "Drain the node, and have its firmware show fewer zones."
    if merging := [node.name for node in nodes if node.topology_manager_policy in ("restricted", "best-effort")]:
        remedy = (
            f"{before_restart(evidence, merging, _ALIGNED)} Set `topologyManagerPolicy: {_ALIGNED}`, which merges only "
            "single zones, and restart the kubelet. Or drain the node, and have its firmware show fewer zones."
        )
    yield Finding(
        "SlowAdmission",
        "warning",
        f"The kubelet of {counted(len(nodes), 'node')} may take minutes over one pod's topology hints, and admits no "
        "other pod meanwhile. `fit` says unknown for such a pod.",
        remedy,
        [node.name for node in nodes],
        by_remark((node.name, node.slow_admission) for node in nodes),
    )


def _unpinned(evidence: Evidence, nodes: Sequence[NodeDocument]) -> Iterator[Finding]:
    unpinned = (node.name for node in nodes if not _pins(node, CPU, node.cpu_manager_policy))
    if names := [name for name in unpinned if _CPU_DRIVER not in evidence.dra_drivers.get(name, ())]:
        yield Finding(
            "CPUsNotPinned",
            "warning",
            f"No pod gets exclusive CPUs on {counted(len(names), 'node')}: the CPU manager's policy is not static.",
            f"{_drain(names)}, set `cpuManagerPolicy: static` and `reservedSystemCPUs`, delete cpu_manager_state in "
            "the kubelet's directory, and restart the kubelet.",
            names,
        )
    if names := [node.name for node in nodes if not _pins(node, MEMORY, node.memory_manager_policy)]:
        yield Finding(
            "MemoryNotPinned",
            "note",
            f"Memory and hugepages may come from any zone on {counted(len(names), 'node')}: the memory manager's "
            "policy is not Static.",
            f"{_drain(names)}, set `memoryManagerPolicy: Static` and `reservedMemory`, delete "
            "memory_manager_state in the kubelet's directory, and restart the kubelet.",
            names,
        )


def _drain(names: Sequence[str]) -> str:
    """A remedy's first step: a kubelet that starts to pin has no record of its pods, and might reject any."""
    return f"Drain the node (`nodetopo plan drain {names[0]}` names the pods that would find no other)"


def _in_no_zone(nodes: Sequence[NodeDocument]) -> Iterator[Finding]:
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


def _pins(node: NodeDocument, resource: str, policy: str) -> bool:
    """Whether the kubelet pins a resource. Without an agent's word the zones tell, as they offer only that."""
    return policy.lower() == "static" if policy else any(zone.allocatable.get(resource) for zone in node.zones)


def _unlisted(node: NodeDocument) -> list[str]:
    supplies = [zone.allocatable for zone in node.zones] + ([node.node_wide.allocatable] if node.node_wide else [])
    return [each for each in (CPU, MEMORY) if not any(each in supply for supply in supplies)]
