"""A pod's PersistentVolumeClaims, whatever the node."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from nodetopo.model.catalog.catalog import Catalog
from nodetopo.model.catalog.object_set import ObjectSet
from nodetopo.model.catalog.storage import Attachment
from nodetopo.model.catalog.volumes import Volume, VolumeClaim, claim_from_template
from nodetopo.model.placement.cluster_pod import ClusterPod
from nodetopo.model.placement.request import PodRequest
from nodetopo.model.placement.verdict import NodeVerdict, refused, unwatched

REASON = "VolumeBinding"


class UnboundClaim(NamedTuple):
    claim: VolumeClaim
    per_replica: bool  # else the replicas share it
    title: str  # such as "the claim data"


class ClaimedVolumes:
    """The claims of a pod that have a volume, and those that are yet to get one."""

    def __init__(self, request: PodRequest, catalog: Catalog) -> None:
        pod, self._catalog = request.pod, catalog
        self.bound: list[tuple[VolumeClaim, Volume]] = []
        self.unbound: list[UnboundClaim] = []  # the smallest first, which is the scheduler's order
        self.obstacle: NodeVerdict | None = None  # on every node
        if catalog.volume_claims.problem and (pod.volume_claims or not request.is_new):
            self.obstacle = unwatched("PersistentVolumeClaims", catalog.volume_claims.problem)
            return
        for name in pod.volume_claims:
            if not catalog.volume_claims.get(name, pod.namespace):
                self._refuse(f"there is no PersistentVolumeClaim {name}")
        for claim in named_claims(pod, catalog):
            self._add(UnboundClaim(claim, False, f"the claim {claim.name}"), scheduled=request.is_scheduled)
        for claim, volume in zip(own_claims(pod, catalog, new=request.is_new), pod.rules.claim_templates, strict=True):
            self._add(
                UnboundClaim(claim, True, f"the claim for the volume {volume.name}"), scheduled=request.is_scheduled
            )
        self.unbound.sort(key=lambda each: each.claim.traits.size)

    def _add(self, entry: UnboundClaim, *, scheduled: bool) -> None:
        catalog, claim, title = self._catalog, entry.claim, entry.title
        storage_class = catalog.storage_classes.get(claim.traits.storage_class or "")
        waits = bool(storage_class and storage_class.waits_for_consumer) and not claim.volume_name
        if claim.fault:
            self._refuse(f"{title} {claim.fault}")
        elif catalog.volumes.problem:
            self.obstacle = self.obstacle or unwatched("PersistentVolumes", catalog.volumes.problem)
        elif claim.is_bound:
            if volume := catalog.volumes.get(claim.volume_name):
                self.bound.append((claim, volume))
            else:
                self._refuse(f"the PersistentVolume of {title} does not exist")
        elif catalog.storage_classes.problem:
            self.obstacle = self.obstacle or unwatched("StorageClasses", catalog.storage_classes.problem)
        elif claim.exists and not waits:
            self._refuse(f"{title} has no volume yet, and its class does not wait for a pod")
        elif waits and not (scheduled or claim.selected_node):
            self._refuse(f"{title} waits for a scheduler, which a pod with a nodeName does not pass")
        else:
            self.unbound.append(entry)

    def _refuse(self, cause: str) -> None:
        if not (self.obstacle and self.obstacle.admitted is False):
            self.obstacle = refused(REASON, cause)


def named_claims(pod: ClusterPod, catalog: Catalog) -> Iterator[VolumeClaim]:
    """The claims that the pod's spec names, as far as they exist or come with its manifest."""
    for name in dict.fromkeys(pod.volume_claims):
        if claim := catalog.volume_claims.get(name, pod.namespace):
            yield claim if claim.exists else with_default_class(claim, catalog)


def own_claims(pod: ClusterPod, catalog: Catalog, *, new: bool = False) -> Iterator[VolumeClaim]:
    """One claim for each of the pod's templates. Unless the pod is `new`, that may have been created already."""
    for volume in pod.rules.claim_templates:
        assert volume.ephemeral
        name = f"{pod.name}-{volume.name}"
        existing = None if new else catalog.volume_claims.get(name, pod.namespace)
        yield existing or with_default_class(
            claim_from_template(pod.namespace, name, volume.ephemeral.volume_claim_template), catalog
        )


def new_claims(request: PodRequest, catalog: Catalog) -> list[VolumeClaim]:
    """The claims that are created with a new pod."""
    claims = (*named_claims(request.pod, catalog), *own_claims(request.pod, catalog, new=True))
    return [claim for claim in claims if not claim.exists]


def has_unbound_claims(pod: ClusterPod, catalog: Catalog) -> bool:
    """Whether the scheduler may tie a volume to the node that it chooses for the pod. An unknown claim counts."""
    names = (*pod.volume_claims, *(f"{pod.name}-{volume.name}" for volume in pod.rules.claim_templates))
    return not all((claim := catalog.volume_claims.get(name, pod.namespace)) and claim.is_bound for name in names)


def with_default_class(claim: VolumeClaim, catalog: Catalog) -> VolumeClaim:
    """The API server gives a new claim that names no class the newest default class."""
    if claim.exists or claim.traits.storage_class is not None:
        return claim
    defaults = sorted(
        (each for each in catalog.storage_classes if each.default_since is not None), key=lambda each: each.name
    )
    newest = max(defaults, key=lambda each: (not each.default_since, each.default_since), default=None)
    return replace(claim, traits=replace(claim.traits, storage_class=newest.name)) if newest else claim


def driver_of(claim: VolumeClaim, catalog: Catalog) -> str:
    """The driver of the claim's volume, or else its class's provisioner. Empty if there is none."""
    if volume := catalog.volumes.get(claim.volume_name):
        return volume.driver
    storage_class = catalog.storage_classes.get(claim.traits.storage_class or "")
    return storage_class.provisioner if storage_class else ""


def attached_volumes(attachments: ObjectSet[Attachment]) -> Mapping[str, list[str]]:
    """The names of the PersistentVolumes that are attached to each node."""
    by_node: dict[str, list[str]] = {}
    for each in attachments:
        by_node.setdefault(each.node, []).append(each.name)
    return by_node
