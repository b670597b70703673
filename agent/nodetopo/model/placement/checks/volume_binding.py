"""Whether the node reaches the pod's bound volumes, and whether its other claims can get a volume there."""

from collections.abc import Mapping
from typing import Self

from nodetopo.model.catalog.volumes import ZONE_LABELS, Volume, VolumeClaim
from nodetopo.model.placement.checks.check import Check, Question
from nodetopo.model.placement.claimed_volumes import REASON, ClaimedVolumes
from nodetopo.model.placement.node_state import NodeState
from nodetopo.model.placement.request import PodRequest
from nodetopo.model.placement.snapshot import Change
from nodetopo.model.placement.verdict import NodeVerdict, refused
from nodetopo.model.placement.volume_binder import VolumeBinder


class VolumeBinding(Check):
    """It includes the scheduler's VolumeZone plugin."""

    depends_on_pods = False

    def __init__(self, question: Question) -> None:
        request, self._catalog = question.request, question.snapshot.catalog
        self._own = ClaimedVolumes(request, self._catalog)
        self._claimed: dict[PodRequest, ClaimedVolumes] = {request: self._own}
        self._binder = VolumeBinder(question.snapshot)
        self._bound = [(volume, *_refusals(claim)) for claim, volume in self._own.bound]
        self._scheduled = request.is_scheduled
        unbound = self._own.unbound
        self.gathers_replicas = any(not each.per_replica and self._binder.ties_pods(each.claim) for each in unbound)
        self.spans_nodes = self.links_replicas = self.gathers_replicas or any(
            self._binder.is_scarce(each.claim) for each in unbound
        )

    @classmethod
    def prepare(cls, question: Question) -> Self | None:
        pod = question.request.pod
        return cls(question) if pod.volume_claims or pod.rules.claim_templates else None

    def verdict(self, state: NodeState) -> NodeVerdict | None:
        return self._bound_verdict(state) or self._binder.bind(self._own.unbound, state.node, 1).refusal

    def room(self, state: NodeState, most: int) -> int:
        return 0 if self._bound_verdict(state) else self._binder.bind(self._own.unbound, state.node, most).replicas

    def count(self, change: Change, sign: int) -> None:
        if request := change.request:
            if sign < 0:
                self._binder.undo()
                return
            if request not in self._claimed:
                self._claimed[request] = ClaimedVolumes(request, self._catalog)
            self._binder.assume(self._claimed[request].unbound, change.node, change.pods)

    def _bound_verdict(self, state: NodeState) -> NodeVerdict | None:
        if self._own.obstacle:
            return self._own.obstacle
        labels = state.node.labels
        for volume, by_affinity, by_zone in self._bound:
            if not volume.topology.reaches(labels):
                return by_affinity
            if volume.topology.zones and self._scheduled and not _is_in_zone(volume, labels):
                return by_zone
        return None


def _refusals(claim: VolumeClaim) -> tuple[NodeVerdict, NodeVerdict]:
    return (
        refused(REASON, f"the volume of the claim {claim.name} has node affinity for other nodes"),
        refused("VolumeZone", f"the volume of the claim {claim.name} is in another availability zone or region"),
    )


def _is_in_zone(volume: Volume, labels: Mapping[str, str]) -> bool:
    """A node with no label of a zone or region passes, as in a cluster of one zone."""
    if labels.keys().isdisjoint(ZONE_LABELS):
        return True
    return all(labels.get(key, labels.get(ZONE_LABELS[key])) in values for key, values in volume.topology.zones)
