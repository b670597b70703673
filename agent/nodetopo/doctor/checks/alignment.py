"""Containers whose DRA devices are in another zone than the rest of what they hold."""

from collections.abc import Iterator

from nodetopo.api.documents import MisalignedContainer
from nodetopo.client.connection import DRA_GAPS
from nodetopo.doctor.evidence import Evidence
from nodetopo.doctor.findings import Finding
from nodetopo.model.base.errors import UnavailableError
from nodetopo.model.base.units import counted


def alignment(evidence: Evidence) -> Iterator[Finding]:
    misaligned = [
        (node.name, each)
        for node in evidence.nodes
        for each in node.misaligned
        if evidence.namespace in ("", each.namespace)
    ]
    if misaligned:
        yield Finding(
            "ContainersMisaligned",
            "warning",
            f"The DRA devices of {counted(len(misaligned), 'container')} are not all in the zone of the CPUs and "
            "memory. The kubelet does not align such devices, so their traffic crosses zones.",
            "Recreate the pod where its CPUs land beside free devices: `nodetopo top zones` shows both. A claim's "
            "`matchAttribute` constraint keeps its devices in one zone.",
            [*dict(misaligned)],
            [_detail(name, each) for name, each in misaligned],
        )
    if gaps := [gap for gap in evidence.cluster.missing if gap.resource in DRA_GAPS and gap.reason != "NotInstalled"]:
        raise UnavailableError(gaps[0].message)
    if any(not node.agent and node.name in evidence.dra_drivers for node in evidence.nodes):
        raise UnavailableError("where containers with DRA devices run is known only from agents, through an aggregator")


def _detail(node: str, each: MisalignedContainer) -> str:
    rest = f", the rest in {' and '.join(each.zones)}" if each.zones else ""
    return f"{each.namespace}/{each.pod}/{each.container} on {node}: devices in {' and '.join(each.device_zones)}{rest}"
