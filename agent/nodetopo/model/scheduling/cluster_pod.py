"""A pod that exists in a cluster, with what scheduling, preemption and plans need to know of it.

There may be 150,000, so labels and constraints stay encoded, in bytes that replicas share.
"""

from collections.abc import Mapping
from functools import lru_cache

import msgspec

from nodetopo.model.dra.claims import Catalog
from nodetopo.model.dra.judging import ClaimAsks
from nodetopo.model.objects.pod_spec import PodSpec
from nodetopo.model.objects.pods import Pod
from nodetopo.model.scheduling.constraints import Constraints


class ClusterPod(Pod, frozen=True):
    encoded_labels: bytes = b"null"
    encoded_spec: bytes = b'{"containers":[]}'  # JSON
    terminating: bool = False
    created: float = 0  # Unix time
    controller: str = ""  # the kind of the owner that would recreate it
    priority: int = 0
    preempts: bool = True
    scheduler_name: str = ""
    nominated_node: str = ""
    generated_claims: tuple[tuple[str, str], ...] = ()  # each claim's name in the spec, and its ResourceClaim's

    @property
    def labels(self) -> Mapping[str, str]:
        return decode_labels(self.encoded_labels)[1]

    @property
    def static(self) -> bool:
        return self.kubelet_uid != self.uid

    @property
    def spec(self) -> PodSpec | None:
        """The spec without its nodeName and resources, which are in `node` and `demand`. None if not understood."""
        return _spec(self.encoded_spec)

    @property
    def constraints(self) -> Constraints | None:
        """Where a pod like this one may go. None if its spec is not understood."""
        return _constraints(self.encoded_spec)

    @property
    def gates(self) -> tuple[str, ...]:
        return tuple(gate.name for gate in self.spec.scheduling_gates) if self.spec else ()

    def claim_asks(self, catalog: Catalog) -> ClaimAsks:
        """What it asks of DRA: with the claims that were made for it while it waits, and else as a new one would."""
        entries = self.spec.resource_claims if self.spec else ()
        generated = {} if self.node else dict(self.generated_claims)
        return ClaimAsks(self.namespace, entries, self.demand.requested, catalog, generated)


def cluster_pod(pod: Pod) -> ClusterPod:
    return pod if isinstance(pod, ClusterPod) else ClusterPod(*(getattr(pod, name) for name in Pod.__struct_fields__))


@lru_cache(maxsize=4096)
def decode_labels(encoded: bytes) -> tuple[bytes, Mapping[str, str]]:
    """The one copy of these bytes that equal pods share, and what they say."""
    return encoded, msgspec.json.decode(encoded, type=dict[str, str] | None) or {}


@lru_cache(maxsize=1024)
def _spec(encoded: bytes) -> PodSpec | None:
    try:
        return msgspec.json.decode(encoded, type=PodSpec)
    except ValueError:  # a newer API server's
        return None


@lru_cache(maxsize=1024)
def _constraints(encoded: bytes) -> Constraints | None:
    spec = _spec(encoded)
    return Constraints(spec) if spec else None
