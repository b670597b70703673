"""A pod, reduced to what accounting and topology need."""

from typing import Literal

from nodetopo.model.base.quantity import CPU, Amounts
from nodetopo.model.base.value import Value

ContainerKind = Literal["init", "sidecar", "app"]

GUARANTEED, BURSTABLE, BEST_EFFORT = "Guaranteed", "Burstable", "BestEffort"
PENDING, RUNNING, SUCCEEDED, FAILED = "Pending", "Running", "Succeeded", "Failed"
ALIGN_DEVICES, PREFERRED = "nodetopo.io/align-devices", "preferred"  # an annotation, and the value that relaxes it


class ClaimUse(Value, frozen=True):
    """An entry of a container's resources.claims."""

    name: str = ""  # in the pod's resourceClaims
    request: str = ""  # empty for all of the claim's


class Container(Value, frozen=True):
    name: str
    kind: ContainerKind
    requests: Amounts
    limits: Amounts
    fractional_memory: bool = False  # a request such as 0.1Gi, which the static memory manager refuses
    claims: tuple[ClaimUse, ...] = ()


class Demand(Value, frozen=True):
    """What a pod asks for. Replicas share one instance."""

    containers: tuple[Container, ...]  # init containers and sidecars first, in the order of the spec
    qos: str
    requested: Amounts  # by the scheduler's rule
    limits: Amounts
    pod_level: bool = False  # spec.resources is set
    since_1_37: "Demand | None" = None  # where the rule of Kubernetes 1.37 counts a resize for less

    def on(self, kubelet_version: tuple[int, ...]) -> "Demand":
        """The demand as that kubelet, and so the scheduler, counts it."""
        return self.since_1_37 if self.since_1_37 and kubelet_version >= (1, 37) else self

    @property
    def can_pin(self) -> bool:
        """Whether the static CPU and memory managers act on the pod's containers."""
        return self.qos == GUARANTEED and not self.pod_level

    def exclusive_cpus(self, container: Container) -> int:
        """How many CPUs the static CPU manager gives to the container alone."""
        whole, fraction = divmod(container.requests.get(CPU, 0), 1000)
        return whole if self.can_pin and not fraction else 0


class Pod(Value, frozen=True):
    uid: str
    namespace: str
    name: str
    node: str  # empty until bound
    phase: str
    demand: Demand
    kubelet_uid: str  # differs from `uid` for the mirror of a static pod
    acknowledged: bool = False  # the kubelet has reported on it, so admission is over

    @property
    def finished(self) -> bool:
        return self.phase in (SUCCEEDED, FAILED)


class Restarting(Value, frozen=True):
    container: str
    restarts: int  # how often it has restarted
    state: str  # such as "waiting: CrashLoopBackOff"
    last_reason: str  # such as "OOMKilled"
