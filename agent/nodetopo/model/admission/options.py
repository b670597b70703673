"""Which kubelet settings the model understands."""

import re
from collections.abc import Mapping
from functools import lru_cache

from nodetopo.model.base.errors import printable
from nodetopo.model.objects.pods import Demand
from nodetopo.model.topology.policies import Policies

_TRUE = frozenset({"1", "t", "T", "true", "True", "TRUE"})  # as Go reads a boolean

_CPU_OPTIONS = frozenset(
    {
        "full-pcpus-only",
        "align-by-socket",
        "strict-cpu-reservation",
        "distribute-cpus-across-cores",
        "distribute-cpus-across-numa",
        "prefer-align-cpus-by-uncorecache",
    }
)
_TOPOLOGY_OPTIONS = frozenset({"prefer-closest-numa-nodes", "max-allowable-numa-nodes"})

# A gate with such a name may change admission, unless it is one of those below.
_SUSPECT_GATE = re.compile("CPUManager|MemoryManager|TopologyManager|DeviceManager|DevicePlugin|ResourceManager|NUMA")
_HARMLESS_GATE = re.compile(r"\w+Policy(Alpha|Beta)?Options|DevicePluginCDIDevices|Windows\w+|PodLevelResourceManagers")
_ASSUMED_ON = frozenset({"CPUManager", "MemoryManager", "TopologyManager", "DevicePlugins"})


def enabled(options: Mapping[str, str], name: str) -> bool:
    return options.get(name) in _TRUE


def unmodelled(policies: Policies, demand: Demand, *, cpus: bool, aligned: bool) -> str:
    """A setting that may change this pod's admission in a way that the model does not know, or "".

    `cpus` is whether the pod asks for exclusive CPUs, and `aligned` whether for anything that can be tied to a zone.
    """
    gates = policies.feature_gates
    if gates and (gate := _gate_on_pods(gates, demand)):
        return f"the feature gate {gate}"
    if not aligned:
        return ""
    if policies.cpu_manager_policy not in ("none", "static"):
        return f"the CPU manager's policy {printable(policies.cpu_manager_policy)}"
    if policies.memory_manager_policy not in ("None", "Static"):
        return f"the memory manager's policy {printable(policies.memory_manager_policy)}"
    for name in policies.cpu_manager_policy_options if cpus and policies.pins_cpus else ():
        if name not in _CPU_OPTIONS:
            return f"the CPU manager's option {printable(name)}"
    for name in policies.topology_manager_policy_options if policies.topology_manager_policy != "none" else ():
        if name not in _TOPOLOGY_OPTIONS:
            return f"the topology manager's option {printable(name)}"
    for name, on in gates.items():
        if _may_matter(name, on):
            return f"the feature gate {printable(name)}={str(on).lower()}"
    return ""


def _gate_on_pods(gates: Mapping[str, bool], demand: Demand) -> str:
    """A gate that changes how the kubelet reads such a pod."""
    if demand.pod_level and not gates.get("PodLevelResources", True):
        return "PodLevelResources=false"
    if demand.pod_level and gates.get("PodLevelResourceManagers", gates.get("AllAlpha", False)):
        return "PodLevelResourceManagers=true"
    if not gates.get("SidecarContainers", True) and any(each.kind == "sidecar" for each in demand.containers):
        return "SidecarContainers=false"
    return ""


@lru_cache(maxsize=1024)
def _may_matter(gate: str, on: bool) -> bool:
    return not on if gate in _ASSUMED_ON else bool(_SUSPECT_GATE.search(gate) and not _HARMLESS_GATE.fullmatch(gate))
