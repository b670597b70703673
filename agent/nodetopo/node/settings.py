"""What an agent is told, and where it reads."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from nodetopo.model.topology.hardware import Hardware
from nodetopo.model.topology.policies import Policies
from nodetopo.model.topology.snapshot import Options
from nodetopo.model.usage.amounts import PEAK_SECONDS


@dataclass(frozen=True)
class AgentSettings:
    node_name: str
    options: Options = field(default_factory=Options)
    publish: bool = True
    interval: float = 60  # between scans that no event asks for; 0 for none
    usage_interval: float = 15  # 0 for no usage
    usage_window: float = PEAK_SECONDS


@dataclass(frozen=True)
class NodeSources:
    """Each function raises UnavailableError or InputError when it cannot read."""

    socket: Path  # podresources
    state_dir: Path | None  # holds the checkpoints
    hardware: Callable[[], Hardware]
    policies: Callable[[], Policies]
    summary: Callable[[], bytes] | None = None  # the kubelet's /stats/summary
