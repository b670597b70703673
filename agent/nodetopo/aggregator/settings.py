"""The aggregator's flags. Times are in seconds."""

from dataclasses import dataclass
from typing import Literal

from nodetopo.aggregator.rollouts.node_groups import NodeGroup
from nodetopo.cluster.settings import ClusterSettings

UsageSource = Literal["agent", "kubelet", "none"]


@dataclass(frozen=True, kw_only=True)
class AggregatorSettings(ClusterSettings):
    node_groups: tuple[NodeGroup, ...] = ()
    topology_grace: float = 15
    usage_source: UsageSource = "agent"
    scrape_token_secret: str = ""
    simulated: bool = False
