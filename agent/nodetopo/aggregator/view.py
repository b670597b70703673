"""What readers take from the state. It is their own, so rendering it holds up no watch."""

from collections.abc import Mapping

from nodetopo.aggregator.accounts.ledger import NamespaceAccount, NodeAccount, Totals
from nodetopo.aggregator.freshness import Match
from nodetopo.aggregator.usage.running_totals import PoolUsage
from nodetopo.aggregator.usage.samples import Sample, UsedSum
from nodetopo.cluster.agents.reports import AgentStatus
from nodetopo.cluster.topology import Topology
from nodetopo.model.base.selectors import parse_selector
from nodetopo.model.base.value import Value
from nodetopo.model.dra.node_devices import NodeDevices
from nodetopo.model.objects.gaps import Gap
from nodetopo.model.objects.nodes import Node
from nodetopo.model.topology.currency import TopologyCounts, TopologyState


class Moment(Value, frozen=True):
    now: float  # on the monotonic clock
    totals: Totals

    def age(self, since: float) -> float:
        return round(self.now - since, 1)


class Summary(Moment, frozen=True):
    """The cluster as a whole, which is quick to take at any size."""

    nodes: int
    usage: PoolUsage
    topology: TopologyCounts
    orphans: list[str]
    kubelet_failures: list[Gap]


class View(Moment, frozen=True):
    """The whole state at one moment, by node or namespace name."""

    nodes: Mapping[str, Node]
    accounts: Mapping[str, NodeAccount]
    namespaces: Mapping[str, NamespaceAccount]
    namespace_usage: Mapping[str, UsedSum]
    measured_requests: Mapping[str, UsedSum]  # by namespace, of the pods whose usage is known
    topologies: Mapping[str, Topology]
    stale_since: Mapping[str, float]
    matches: Mapping[str, Match]  # the last time that each fingerprint was right
    agents: Mapping[str, AgentStatus]
    samples: Mapping[str, Sample]
    devices: Mapping[str, NodeDevices]  # DRA's, of the nodes that have any

    def selected(self, label_selector: str) -> list[str]:
        """The names of the nodes that match, sorted. Raises InputError."""
        selector = parse_selector(label_selector)
        return sorted(name for name, node in self.nodes.items() if selector.matches(node.labels))

    def topology_state(self, node: str) -> TopologyState:
        return "missing" if node not in self.topologies else "stale" if node in self.stale_since else "current"
