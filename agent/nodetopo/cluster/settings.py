"""The flags that the aggregator and the extender have in common. Times are in seconds."""

from dataclasses import dataclass, field
from pathlib import Path

from nodetopo.kube.tokens import USUAL_VIEWER, Account
from nodetopo.model.base.selectors import Selector


@dataclass(frozen=True, kw_only=True)
class ClusterSettings:
    node_selector: Selector = field(default_factory=Selector)
    namespace: str = ""  # empty for all
    restart_threshold: int = 1
    usage_interval: float = 30  # each agent is read at least this often
    usage_expiry: float = 120  # the last good report of an agent that has stopped answering is kept for this long
    agent_url: str = ""  # a template; empty to find the agents' pods
    agent_namespace: str = ""  # empty for the one that this process runs in
    agent_ca_file: Path | None = None
    agent_token_file: Path | None = None
    viewer_account: Account = USUAL_VIEWER  # whose tokens the agents get where there is no token file
