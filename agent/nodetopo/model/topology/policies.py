"""The kubelet settings that decide where a container goes. The defaults are the kubelet's."""

from collections.abc import Mapping
from typing import Literal

from nodetopo.model.base.value import Value

TopologyPolicy = Literal["none", "best-effort", "restricted", "single-numa-node"]
TopologyScope = Literal["container", "pod"]


class Policies(Value, frozen=True):
    topology_manager_policy: TopologyPolicy = "none"  # as in the kubelet's configuration
    topology_manager_scope: TopologyScope = "container"  # as in the kubelet's configuration
    topology_manager_policy_options: Mapping[str, str] = {}  # as in the kubelet's configuration
    cpu_manager_policy: str = "none"  # the one in force
    cpu_manager_policy_options: Mapping[str, str] = {}  # as in the kubelet's configuration
    memory_manager_policy: str = "None"  # the one in force
    feature_gates: Mapping[str, bool] = {}  # those that bear on pinning
    topology_manager_policy_assumed: bool = False  # the kubelet's file names none, and a flag may
    unconfirmed: bool = False  # they are those of the kubelet's file, and its flags could not be seen

    @property
    def pins_cpus(self) -> bool:
        return self.cpu_manager_policy == "static"

    @property
    def pins_memory(self) -> bool:
        return self.memory_manager_policy == "Static"

    @property
    def whole_cores_only(self) -> bool:
        return is_true(self.cpu_manager_policy_options.get("full-pcpus-only", ""))


def is_true(text: str) -> bool:
    """As Go reads a boolean."""
    return text.lower() in ("1", "t", "true")
