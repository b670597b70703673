"""A topology object's zones as documents."""

from nodetopo.api.documents import ZoneDocument
from nodetopo.cluster.topology import Topology
from nodetopo.model.topology.report import SupplyReport


def zone_documents(topology: Topology) -> list[ZoneDocument]:
    return [*topology.zones]


def node_wide_report(topology: Topology) -> SupplyReport | None:
    return topology.node_wide
