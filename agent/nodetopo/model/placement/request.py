"""The pod that a question is about."""

from collections import ChainMap
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from msgspec.structs import replace

from nodetopo.model.admission import Asks
from nodetopo.model.dra.claims import DraCatalog
from nodetopo.model.dra.judging import ClaimAsks
from nodetopo.model.objects.pod_spec import PodSpec
from nodetopo.model.objects.pods import PENDING, Demand
from nodetopo.model.placement.cluster_pod import ClusterPod
from nodetopo.model.placement.pinning import asks_of, container_names, with_names
from nodetopo.model.placement.verdict import NodeVerdict

_NO_SPEC = PodSpec(())
_NO_CLAIMS = ClaimAsks("", (), {}, DraCatalog())


@dataclass(frozen=True, eq=False)
class PodRequest:
    """A pod as the API server would store it. `creation.py` makes one from a manifest."""

    pod: ClusterPod  # its demand, rules, labels, priority and claims. Its node is of no account
    is_new: bool = False  # it is yet to be created, so quotas and LimitRanges apply, and it gets claims of its own
    replaces: str = ""  # the name of a pod that goes first, and gives its DRA devices back
    obstacle: NodeVerdict | None = None  # why the API server will not, or may not, create it
    passed_dry_run: bool = False  # so the API server takes one such pod, whatever the objects that cannot be read say
    counted_by_quota: int = 0  # the replicas that have been created and wait for a node
    _claims: list[tuple[DraCatalog, ClaimAsks]] = field(default_factory=list, init=False, repr=False)

    @classmethod
    def replacing(cls, pod: ClusterPod) -> "PodRequest":
        """The pod that a controller creates once `pod` is gone."""
        return cls(pod, is_new=True, replaces=pod.name)

    @property
    def namespace(self) -> str:
        return self.pod.namespace

    @property
    def demand(self) -> Demand:
        return self.pod.demand

    @cached_property
    def labels(self) -> Mapping[str, str]:
        return self.pod.labels

    @cached_property
    def spec(self) -> PodSpec:
        return self.pod.rules.spec or _NO_SPEC

    @cached_property
    def asks(self) -> Asks:
        """The part of `shape` that the kubelet's managers see."""
        return asks_of(self.pod.demand)

    @cached_property
    def shape(self) -> Hashable:
        """All that a verdict depends on. It has no name of the pod or its containers, so replicas share it."""
        pod, has_claims = self.pod, bool(self.spec.resource_claims)
        # The claims that were made for an existing pod are its own, and so are the devices that a pod gives back.
        own_claims = pod.name if not self.is_new and (has_claims or pod.rules.claim_templates) else ""
        placement = pod.namespace, pod.encoded_labels, pod.rules, pod.priority, pod.volume_claims, self.is_daemon
        claims = own_claims, has_claims and self.replaces, pod.accepts_far_devices
        creation = self.is_new, self.obstacle and self.obstacle.message, self.passed_dry_run, self.counted_by_quota
        return self.asks, placement, creation, claims, pod.nominated_node and pod.uid

    @property
    def is_daemon(self) -> bool:
        return self.pod.controller == "DaemonSet"

    @property
    def is_scheduled(self) -> bool:
        """False if it names its node, and so meets only the kubelet's checks."""
        return not self.spec.node_name

    def claims(self, catalog: DraCatalog) -> ClaimAsks:
        """What it asks of DRA. The answer for the last catalog is kept."""
        if not (self.spec.resource_claims or (catalog.classes and self._requests_devices)):
            return _NO_CLAIMS
        for known, claims in self._claims:
            if known is catalog:
                return claims
        generated = {} if self.is_new else dict(self.pod.generated_claims)
        entries, requested = self.spec.resource_claims, self.demand.requested
        claims = ClaimAsks(self.namespace, entries, requested, self._once_replaced(catalog), generated)
        self._claims[:] = [(catalog, claims)]
        return claims

    def placed(self, node: str, uid: str) -> ClusterPod:
        """The pod once it is bound to the node. A new one has `uid` for its name too."""
        if not self.is_new:
            return replace(self.pod, node=node)
        new = {"uid": uid, "kubelet_uid": uid, "name": uid, "phase": PENDING, "acknowledged": False}
        return replace(self.pod, node=node, terminating=False, **new)

    def with_names(self, text: str) -> str:
        """A verdict's sentence with the names of this pod's containers."""
        return with_names(text, self.container_names)

    @cached_property
    def container_names(self) -> Mapping[str, str]:
        return container_names(self.demand)

    @cached_property
    def _requests_devices(self) -> bool:
        """Whether it requests a resource with a domain. A DeviceClass may provide any of those."""
        return any("/" in name for name in self.demand.requested)

    def _once_replaced(self, catalog: DraCatalog) -> DraCatalog:
        """A claim that only the replaced pod uses is deallocated when that pod goes."""
        entries = self.spec.resource_claims if self.replaces else ()
        keys = ((self.namespace, each.get("resourceClaimName", "")) for each in entries if isinstance(each, dict))
        freed = {
            key: replace(claim, allocation=None, reserved_for=())
            for key in keys
            if (claim := catalog.claims.get(key)) and claim.reserved_for == (self.replaces,)
        }
        return replace(catalog, claims=ChainMap(freed, catalog.claims)) if freed else catalog  # type: ignore[arg-type]
