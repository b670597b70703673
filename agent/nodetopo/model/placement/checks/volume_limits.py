"""Whether the node's CSI drivers can attach the pod's volumes beside those that they have attached."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from typing import Self

from nodetopo.model.catalog.catalog import Catalog
from nodetopo.model.catalog.volumes import VolumeClaim
from nodetopo.model.placement.checks.check import UNLIMITED, Check, Question
from nodetopo.model.placement.claimed_volumes import attached_volumes, driver_of, named_claims, own_claims
from nodetopo.model.placement.cluster_pod import ClusterPod
from nodetopo.model.placement.node_state import NodeState
from nodetopo.model.placement.verdict import NodeVerdict, unwatched

_VolumeId = tuple[str, Hashable]  # a driver, and what tells its volumes apart


class NodeVolumeLimits(Check):
    counts_nominated = True

    def __init__(self, question: Question) -> None:
        request, self._catalog = question.request, question.snapshot.catalog
        pod, catalog = request.pod, self._catalog
        self._shared = {*_disks(pod), *_volumes(named_claims(pod, catalog), catalog)}
        # Each replica has claims of its own from the templates.
        self._each = Counter(driver for driver, _ in _volumes(own_claims(pod, catalog, new=request.is_new), catalog))
        self._drivers = {driver for driver, _ in self._shared} | self._each.keys()
        self._last_counts: tuple[NodeState | None, str, int, int] = None, "", 0, 0

    @classmethod
    def prepare(cls, question: Question) -> Self | None:
        pod = question.request.pod
        if not (question.request.is_scheduled and (pod.volume_claims or pod.rules.claim_templates or pod.rules.disks)):
            return None
        return check if (check := cls(question))._drivers else None

    def verdict(self, state: NodeState) -> NodeVerdict | None:
        return self._judged(state, 1)[0]

    def room(self, state: NodeState, most: int) -> int:
        return self._judged(state, most)[1]

    def is_hindered_by(self, pod: ClusterPod, state: NodeState) -> bool:
        return any(driver in self._drivers for driver, _ in self._volumes_of(pod))

    def spare(self, state: NodeState) -> int:
        """How many volumes of other pods the node is certain to take beside this pod's."""
        node = self._catalog.csi_nodes.get(state.node.name)
        limits = (each.limit for each in (node.drivers if node else ()) if each.name in self._drivers)
        limit = min((each for each in limits if each is not None), default=UNLIMITED)
        return limit - self._most_attached(state) - self._each.total()

    def _most_attached(self, state: NodeState) -> int:
        attachments = self._catalog.attachments.index(attached_volumes).get(state.node.name, ())
        return state.volume_count + len(attachments) + len(self._shared)

    def _judged(self, state: NodeState, most: int) -> tuple[NodeVerdict | None, int]:
        catalog = self._catalog
        if catalog.csi_nodes.problem:
            return unwatched("the nodes' attach limits", catalog.csi_nodes.problem), 0
        node = catalog.csi_nodes.get(state.node.name)
        for driver in node.drivers if node else ():
            if driver.limit is None or driver.name not in self._drivers:
                continue
            if problem := catalog.attachments.problem or catalog.volume_claims.problem or catalog.volumes.problem:
                return unwatched("the volumes that are attached to the node", problem), 0
            each = self._each[driver.name]
            if self._most_attached(state) + each * most <= driver.limit:
                continue  # most nodes are far from the limit, and need no exact count
            attached, shared = self._counts(state, driver.name)
            if each + shared and attached + each + shared > driver.limit:
                cause, detail = (
                    f"the node can attach no more volumes of {driver.name}",
                    f"it has {attached} of {driver.limit}",
                )
                return NodeVerdict(False, "NodeVolumeLimits", cause, detail), 0
            most = min(most, (driver.limit - attached - shared) // each) if each else most
        return None, most

    def _counts(self, state: NodeState, driver: str) -> tuple[int, int]:
        """The driver's volumes on the node, and those of the pod's shared ones that no pod there uses yet."""
        if self._last_counts[:2] != (state, driver):  # `room` and `verdict` are asked one after the other
            catalog = self._catalog
            pods = [pod for pod in state.pods if pod.volume_claims or pod.rules.claim_templates or pod.rules.disks]
            used = {each for pod in pods for each in self._volumes_of(pod) if each[0] == driver}
            # A volume stays attached for a while after its last pod has gone.
            volumes = map(catalog.volumes.get, catalog.attachments.index(attached_volumes).get(state.node.name, ()))
            attached = used.union((driver, each.handle) for each in volumes if each and each.driver == driver)
            new = sum(each[0] == driver for each in self._shared - used)
            self._last_counts = state, driver, len(attached), new
        return self._last_counts[2:]

    def _volumes_of(self, pod: ClusterPod) -> Iterator[_VolumeId]:
        if pod.volume_claims:
            yield from _volumes(named_claims(pod, self._catalog), self._catalog)
        if pod.rules.claim_templates:
            yield from _volumes(own_claims(pod, self._catalog), self._catalog)
        if pod.rules.disks:
            yield from _disks(pod)


def _disks(pod: ClusterPod) -> Iterator[_VolumeId]:
    return ((disk.driver, hash(disk.id)) for disk in pod.rules.disks)


def _volumes(claims: Iterable[VolumeClaim], catalog: Catalog) -> Iterator[_VolumeId]:
    """A claim without a volume counts as one volume of its class's provisioner."""
    for claim in claims:
        if volume := catalog.volumes.get(claim.volume_name):
            if volume.driver:
                yield volume.driver, volume.handle
        elif driver := driver_of(claim, catalog):
            yield driver, (claim.namespace, claim.name)
