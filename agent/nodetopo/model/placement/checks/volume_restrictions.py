"""Whether another pod's use of a volume keeps this pod from it."""

from collections import Counter
from typing import Self

from nodetopo.model.catalog.catalog import Catalog
from nodetopo.model.catalog.volumes import VolumeClaim
from nodetopo.model.placement.checks.check import Check, Question
from nodetopo.model.placement.claimed_volumes import attached_volumes, driver_of, with_default_class
from nodetopo.model.placement.cluster_pod import ClusterPod
from nodetopo.model.placement.node_state import NodeState
from nodetopo.model.placement.snapshot import Change
from nodetopo.model.placement.verdict import NodeVerdict, refused

REASON = "VolumeRestrictions"


class VolumeRestrictions(Check):
    """Beyond the scheduler's rules, a pod does not start while its ReadWriteOnce volume is in use on another node."""

    def __init__(self, question: Question) -> None:
        request, snapshot = question.request, question.snapshot
        catalog, self._namespace, self._disks = snapshot.catalog, request.namespace, request.pod.rules.disks
        found = (catalog.volume_claims.get(name, request.namespace) for name in request.pod.volume_claims)
        claims = [with_default_class(claim, catalog) for claim in found if claim]
        # For each claim, its pods by node:
        self._for_one_pod = {
            each.name: Counter[str]() for each in claims if "ReadWriteOncePod" in each.traits.access_modes
        }
        self._for_one_node = {each.name: Counter[str]() for each in claims if _attaches_to_one_node(each, catalog)}
        self.spans_nodes = self.links_replicas = bool(self._for_one_pod or self._for_one_node)
        self.gathers_replicas = bool(self._for_one_node)
        self._volume_of = {claim.name: claim.volume_name for claim in claims}
        self._attachments = catalog.attachments
        for pod in snapshot.index.by_namespace.get(request.namespace, ()) if self.spans_nodes else ():
            if pod.volume_claims:
                self._add(pod, pod.node, 1, planned=False)

    @classmethod
    def prepare(cls, question: Question) -> Self | None:
        pod = question.request.pod
        check = cls(question) if pod.volume_claims or pod.rules.disks else None
        return check if check and (check.spans_nodes or pod.rules.disks) else None

    def verdict(self, state: NodeState) -> NodeVerdict | None:
        for name, users in self._for_one_pod.items():
            if users:
                return refused(REASON, f"the claim {name} is ReadWriteOncePod, and another pod uses it")
        for name, users in self._for_one_node.items():
            if users and state.node.name not in users:
                return refused(REASON, f"the volume of the claim {name} is ReadWriteOnce, and attached to {min(users)}")
        for pod in state.pods if self._disks else ():
            if self._shares_a_disk(pod):
                return refused(
                    REASON, "another pod on the node has one of its disks", f"it is {pod.namespace}/{pod.name}"
                )
        return None

    def room(self, state: NodeState, most: int) -> int:
        if self.verdict(state):
            return 0
        return 1 if self._for_one_pod or any(disk.conflicts(disk) for disk in self._disks) else most

    def count(self, change: Change, sign: int) -> None:
        if change.pod.namespace == self._namespace:
            self._add(change.pod, change.node.name, sign * change.pods, planned=change.request is not None)

    def is_hindered_by(self, pod: ClusterPod, state: NodeState) -> bool:
        exclusive = self._for_one_pod.keys() | self._for_one_node.keys()
        return self._shares_a_disk(pod) or (
            pod.namespace == self._namespace and not exclusive.isdisjoint(pod.volume_claims)
        )

    def _shares_a_disk(self, pod: ClusterPod) -> bool:
        return any(own.conflicts(other) for other in pod.rules.disks for own in self._disks)

    def _add(self, pod: ClusterPod, node: str, pods: int, *, planned: bool) -> None:
        for name in pod.volume_claims:
            for by_claim in (self._for_one_pod, self._for_one_node):
                if name in by_claim and (planned or by_claim is self._for_one_pod or self._is_attached(name, node)):
                    by_claim[name][node] += pods
                    if not by_claim[name][node]:
                        del by_claim[name][node]

    def _is_attached(self, claim: str, node: str) -> bool:
        return self._volume_of[claim] in self._attachments.index(attached_volumes).get(node, ())


def _attaches_to_one_node(claim: VolumeClaim, catalog: Catalog) -> bool:
    volume, driver = catalog.volumes.get(claim.volume_name), driver_of(claim, catalog)
    # A volume whose driver has no CSIDriver object is attached too, but a provisioner without one may be no CSI driver.
    attaches = known.attaches if (known := catalog.csi_drivers.get(driver)) else bool(volume and driver)
    return attaches and (volume or claim).traits.is_for_one_node
