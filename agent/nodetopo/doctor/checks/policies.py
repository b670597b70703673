"""Kubelet settings that pin nothing or that the scheduler ignores, and objects that it cannot use."""

from collections.abc import Iterator, Sequence

from nodetopo.api.documents import NodeDocument
from nodetopo.doctor.evidence import Evidence
from nodetopo.doctor.expectations import expected_to_pin, is_configured, pins
from nodetopo.doctor.findings import Finding, by_remark
from nodetopo.doctor.installs import agent_flags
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
    causes = expected_to_pin(evidence, several_zones, profiles)
    expected = [node for node in several_zones if node.name in causes]
    why = by_remark((name, f"expected to pin, as {cause}") for name, cause in causes.items() if cause)
    yield from _ignored(evidence, expected, (_ALIGNED, "restricted") if has_extender else (_ALIGNED,))
    yield from _unpinned(evidence, expected, why)
    if several_zones and not (expected or any(map(is_configured, nodes))):
        yield Finding(
            "NothingPinned",
            "note",
            "No kubelet pins CPUs or memory, or aligns devices. So no pod is rejected for its zones, and none gains.",
            "For a pool that should pin, follow docs/tasks/configure-kubelets.md.",
        )
    yield from _slow(evidence, [node for node in nodes if node.slow_admission])
    if not has_extender or any(profile.plugin for profile in profiles):
        yield from _in_no_zone(evidence, nodes)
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
            f"kubelet's configuration and restart it.{instead} If that is intended, leave the nodes out with -l.",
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


def _unpinned(evidence: Evidence, nodes: Sequence[NodeDocument], why_expected: list[str]) -> Iterator[Finding]:
    unpinned = (node.name for node in nodes if not pins(node, CPU))
    if names := [name for name in unpinned if _CPU_DRIVER not in evidence.dra_drivers.get(name, ())]:
        yield Finding(
            "CPUsNotPinned",
            "warning",
            f"No pod gets exclusive CPUs on {counted(len(names), 'node')}: the CPU manager's policy is not static.",
            f"{_drain(names)}, set `cpuManagerPolicy: static` and `reservedSystemCPUs`, delete cpu_manager_state in "
            "the kubelet's directory, and restart the kubelet.",
            names,
            why_expected,
        )
    if names := [node.name for node in nodes if not pins(node, MEMORY)]:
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


def _in_no_zone(evidence: Evidence, nodes: Sequence[NodeDocument]) -> Iterator[Finding]:
    aligned = [node for node in nodes if node.topology_manager_policy == _ALIGNED]
    if unlisted := [(node.name, f"no zone lists {each}") for node in aligned for each in _unlisted(node)]:
        yield Finding(
            "ResourceInNoZone",
            "error",
            f"The scheduler refuses every pod that requests CPU or memory on {counted(len(dict(unlisted)), 'node')}, "
            f"even a Burstable one: under {_ALIGNED} some zone must list them.",
            "Have the kubelet pin the resource. Or keep it out of the agent's excludeList, and have the zones list it. "
            f"{agent_flags(evidence, '--node-wide-resources=true')}",
            [*dict(unlisted)],
            by_remark(unlisted),
        )


def _unlisted(node: NodeDocument) -> list[str]:
    supplies = [zone.allocatable for zone in node.zones] + ([node.node_wide.allocatable] if node.node_wide else [])
    return [each for each in (CPU, MEMORY) if not any(each in supply for supply in supplies)]
