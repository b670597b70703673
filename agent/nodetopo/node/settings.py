"""The agent's settings, and the sources that it reads."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from nodetopo.model.topology.hardware import Hardware
from nodetopo.model.topology.policies import Policies
from nodetopo.model.topology.snapshot import Options
from nodetopo.model.usage.amounts import PEAK_SECONDS
from nodetopo.node.sources.checkpoints import FILES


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
    config_warnings: Callable[[], Sequence[str]] = tuple  # about the last call of `policies`
    device_plugins_dir: Path | None = None  # where it is not in `state_dir`, as under any other --root-dir
    pci_zone: Callable[[str], int | None] = lambda _: None  # by address; None where it is unknown

    def checkpoints(self) -> dict[str, Path]:
        """The checkpoints' paths, by the keys of FILES."""
        paths = {kind: self.state_dir / name for kind, name in FILES.items()} if self.state_dir else {}
        if self.device_plugins_dir:
            paths["devices"] = self.device_plugins_dir / Path(FILES["devices"]).name
        return paths

    def plugin_dirs(self) -> list[Path]:
        """The directories in which device plugins may have their sockets."""
        devices = self.checkpoints().get("devices")
        return [*filter(None, [devices and devices.parent, self.state_dir and self.state_dir / "plugins_registry"])]
