"""What runs in the demo's cluster."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from nodetopo.model.base.quantity import Quantity
from nodetopo.model.objects.pod_groups import KUEUE_COUNT, KUEUE_LABEL

GPU, NIC, HUGEPAGES = "nvidia.com/gpu", "intel.com/sriov", "hugepages-1Gi"


@dataclass(frozen=True)
class DemoWorkload:
    namespace: str
    name: str
    pool: str
    requests: Mapping[str, Quantity]
    busy: float = 0.9  # the share of its CPUs that it uses
    guaranteed: bool = True
    claims: bool = False  # it has a ResourceClaim of its own name
    priority: int = 0
    members: int = 0  # of its pod group

    def pod(self, name: str = "") -> dict[str, Any]:
        amounts = {resource: str(amount) for resource, amount in self.requests.items()}
        limits = amounts if self.guaranteed else {"memory": amounts["memory"]}
        resources = {"requests": amounts, "limits": limits, **({"claims": [{"name": "gpu"}]} if self.claims else {})}
        return {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {
                "namespace": self.namespace,
                "name": name or self.name,
                "labels": {"app": self.name, **({KUEUE_LABEL: self.name} if self.members else {})},
                "annotations": {"busy": str(self.busy), **({KUEUE_COUNT: str(self.members)} if self.members else {})},
            },
            "spec": {
                "priority": self.priority,
                "nodeSelector": {"pool": self.pool} if self.pool else {},
                "containers": [{"name": "main", "image": f"example.com/{self.name}:1", "resources": resources}],
                **({"resourceClaims": [{"name": "gpu", "resourceClaimName": self.name}]} if self.claims else {}),
            },
        }


def _needs(cpu: Quantity, gibibytes: float, **devices: Quantity) -> dict[str, Quantity]:
    names = {"gpus": GPU, "nics": NIC, "hugepages": HUGEPAGES}
    return {"cpu": cpu, "memory": f"{round(gibibytes * 1024)}Mi", **{names[key]: each for key, each in devices.items()}}


_UPF = DemoWorkload("telco", "upf", "edge", _needs(12, 16, nics=2, hugepages="8Gi"), busy=0.97)
_ROUTER = DemoWorkload("telco", "vrouter", "edge", _needs(6, 8, nics=1, hugepages="4Gi"), busy=0.95)
# Its CPUs land in the first zone of hpc-1, and its DRA device is in the last.
MISALIGNED = DemoWorkload("research", "folding", "hpc", _needs(2, 8), claims=True)
DRA_DRIVER, MISALIGNED_NODE, MISALIGNED_DEVICE = "gpu.nvidia.com", "hpc-1", "gpu-3"

# Each with the nodes of its replicas. A kubelet fills the lowest zone that fits, so the order decides the zones.
STANDING: list[tuple[DemoWorkload, list[str]]] = [
    # These two leave gpu-0 with GPUs in one zone and CPUs in the other.
    (DemoWorkload("ml", "preprocess", "gpu", _needs(26, 96, gpus=1), busy=0.85), ["gpu-0"]),
    (DemoWorkload("ml", "render", "gpu", _needs(8, 128, gpus=4)), ["gpu-0"]),
    (DemoWorkload("ml", "train-vision", "gpu", _needs(24, 192, gpus=4), busy=0.95), ["gpu-1"]),
    (DemoWorkload("ml", "train-speech", "gpu", _needs(20, 128, gpus=2)), ["gpu-1"]),
    # Moving tokenize to gpu-0's stranded CPUs makes room for UNSCHEDULABLE.
    (DemoWorkload("ml", "embed", "gpu", _needs(12, 96, gpus=2)), ["gpu-2"]),
    (DemoWorkload("ml", "tokenize", "gpu", _needs(8, 32)), ["gpu-2"]),
    (DemoWorkload("ml", "notebook", "gpu", _needs(18, 64, gpus=1), busy=0.02), ["gpu-2"]),
    (DemoWorkload("ml", "evaluate", "gpu", _needs(12, 32, gpus=1)), ["gpu-0"]),  # bound blindly, and rejected
    (_UPF, ["edge-0", "edge-0", "edge-1", "edge-2"]),
    (_ROUTER, ["edge-0", "edge-1"]),
    (DemoWorkload("data", "postgres", "db", _needs(24, 160), busy=0.8), ["db-0"]),
    (DemoWorkload("data", "postgres-standby", "db", _needs(24, 160), busy=0.55), ["db-1"]),
    (DemoWorkload("data", "kafka", "db", _needs(12, 64), busy=0.75), ["db-0", "db-1"]),
    (DemoWorkload("data", "redis", "db", _needs(4, 48), busy=0.6), ["db-0"]),
    (DemoWorkload("research", "weather", "hpc", _needs(12, 40), busy=0.98), ["hpc-0", "hpc-0", "hpc-0", "hpc-1"]),
    (DemoWorkload("batch", "backfill", "batch", _needs(9, 8)), ["batch-0", "batch-0"]),
    (MISALIGNED, [MISALIGNED_NODE]),
    (DemoWorkload("shop", "search", "web", _needs(18, 24), busy=0.7), ["web-0"]),  # wider than a zone
    (DemoWorkload("shop", "gateway", "web", _needs(4, 4), busy=0.65), ["web-0", "web-1"]),
    (DemoWorkload("shop", "storefront", "web", _needs("2500m", 6), 0.6, guaranteed=False), ["web-0", "web-1", "web-1"]),
]
# gpu-0 and gpu-2 have this much free, but in no zone.
UNSCHEDULABLE = DemoWorkload("ml", "finetune", "gpu", _needs(16, 96, gpus=2))
# The extender places these, in this order. The group fills batch-1, and batch-0 has room for URGENT, but in no zone.
GROUP = DemoWorkload("batch", "simulation", "batch", _needs(12, 8), members=2)
URGENT = DemoWorkload("batch", "forecast", "batch", _needs(10, 8), priority=1000)
WAITING_GROUP = DemoWorkload("batch", "sweep", "batch", _needs(6, 4), members=3)
INFERENCE = DemoWorkload("ml", "inference", "gpu", _needs(4, 16, gpus=1), busy=0.7)
PASSING = [
    INFERENCE,
    DemoWorkload("telco", "packet-probe", "edge", _needs(4, 4, nics=1, hugepages="2Gi")),
    DemoWorkload("data", "etl", "db", _needs(6, 24), busy=0.85),
    DemoWorkload("research", "monte-carlo", "hpc", _needs(8, 16), busy=0.98),
    DemoWorkload("research", "genome", "hpc", _needs(4, 32), busy=0.92),
    DemoWorkload("shop", "checkout", "web", _needs("1500m", 2), 0.5, guaranteed=False),
]

FRAGMENTED_NODE = "gpu-0"
STALE_NODE = "edge-2"
STILL_NODES = (FRAGMENTED_NODE, "gpu-2", STALE_NODE)  # no pod comes or goes there, so that what they show lasts
UNNOTICED = DemoWorkload("telco", "firewall", "edge", _needs(8, 8, nics=1, hugepages="4Gi"))  # by STALE_NODE's agent

# Each with the nodes on which its pod is of the previous revision.
DAEMONS: list[tuple[DemoWorkload, list[str]]] = [
    (DemoWorkload("nodetopo", "nodetopo-agent", "", _needs("10m", 0.0625), 0.2, guaranteed=False), []),
    (DemoWorkload("kube-system", "gpu-driver", "gpu", _needs("100m", 0.25), 0.1, guaranteed=False), ["gpu-1"]),
    (DemoWorkload("kube-system", "sriov-plugin", "edge", _needs("50m", 0.125), 0.1, guaranteed=False), ["edge-1"]),
]

QUOTAS: dict[str, dict[str, str]] = {
    "ml": {"requests.cpu": "176", "requests.memory": "1Ti", f"requests.{GPU}": "22"},
    "telco": {"requests.cpu": "112", "requests.memory": "192Gi", f"requests.{NIC}": "20"},
    "data": {"requests.cpu": "112", "requests.memory": "640Gi"},
    "research": {"requests.cpu": "120", "requests.memory": "448Gi"},
}
