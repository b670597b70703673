"""What the flags of the aggregator and the extender say of the cluster. Times are in seconds."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from nodetopo.cluster.rollouts.node_groups import NodeGroup
from nodetopo.model.base.selectors import Selector

UsageSource = Literal["agent", "kubelet", "none"]


@dataclass(frozen=True, kw_only=True)
class ClusterSettings:
    node_selector: Selector = field(default_factory=Selector)
    namespace: str = ""  # empty for all
    node_groups: tuple[NodeGroup, ...] = ()
    topology_grace: float = 15
    restart_threshold: int = 1
    usage_source: UsageSource = "agent"
    usage_interval: float = 30
    usage_expiry: float = 120
    agent_url: str = ""  # a template; empty to find the agents' pods
    agent_ca_file: Path | None = None
    agent_token_file: Path | None = None
    simulated: bool = False
    scheduling_only: bool = False  # without quotas, revisions and usage
