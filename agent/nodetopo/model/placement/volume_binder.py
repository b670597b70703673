"""Which volumes a pod's unbound claims would get on a node: free PersistentVolumes, or else new ones."""

import heapq
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from operator import attrgetter
from typing import NamedTuple

from nodetopo.model.base.selector_index import SelectorIndex
from nodetopo.model.base.selectors import Selector
from nodetopo.model.catalog.catalog import Catalog
from nodetopo.model.catalog.object_set import ObjectSet
from nodetopo.model.catalog.storage import StorageCapacity, StorageClass
from nodetopo.model.catalog.volumes import Volume, VolumeClaim, VolumeTopology
from nodetopo.model.objects.nodes import Node
from nodetopo.model.placement.claimed_volumes import REASON, UnboundClaim
from nodetopo.model.placement.snapshot import ClusterSnapshot
from nodetopo.model.placement.verdict import NodeVerdict, refused, unknown, unwatched

_Key = tuple[str, str]  # a namespace and a name
_SIZE = attrgetter("traits.size")


class Binding(NamedTuple):
    """What some replicas on one node would take."""

    replicas: int
    refusal: NodeVerdict | None = None  # why there is not even one
    volumes: Sequence[Volume] = ()
    provisioned: Mapping[_Key, int] = {}  # bytes, by CSIStorageCapacity
    # For each claim that replicas share: its volume, or the node of a new one.
    shared: Mapping[_Key, Volume | Node] = {}


class _Supply:
    """Where one claim can get a volume."""

    def __init__(self, claim: VolumeClaim, catalog: Catalog) -> None:
        self.storage_class = storage_class = catalog.storage_classes.get(claim.traits.storage_class or "")
        # Otherwise the claim gets its volume at once, without regard to any node.
        self.waits = bool(storage_class and storage_class.waits_for_consumer) and not claim.volume_name
        self.volumes = [] if claim.selected_node else _suitable(claim, catalog.volumes)  # the smallest first
        by_topology: dict[VolumeTopology, list[Volume]] = {}
        self._topologies: dict[int, set[VolumeTopology]] = {}  # of the volumes of each size
        for volume in self.volumes:
            by_topology.setdefault(volume.topology, []).append(volume)
            self._topologies.setdefault(volume.traits.size, set()).add(volume.topology)
        self._pools = SelectorIndex(
            (term, pool)
            for topology, pool in by_topology.items()
            for term in ((Selector(),) if topology.terms is None else topology.terms)
        )
        driver = catalog.csi_drivers.get(storage_class.provisioner) if storage_class else None
        self.capacities: SelectorIndex[StorageCapacity] | None = None  # None if the driver does not report any
        if storage_class and driver and driver.reports_capacity and self.waits:
            own = (each for each in catalog.storage_capacities if each.storage_class == storage_class.name)
            self.capacities = SelectorIndex((each.nodes, each) for each in own if each.nodes)

    def doubt_about(self, volume: Volume, node: Node, title: str) -> NodeVerdict | None:
        """A claim that does not wait for a pod gets any one of the smallest volumes, wherever that is."""
        if self.waits:
            return None
        size = volume.traits.size
        reached = {pool[0].topology for pool in self._pools.matching(node.labels)} & self._topologies[size]
        if not reached:
            return refused(REASON, f"{title} gets a volume that has node affinity for other nodes")
        certain = len(reached) == len(self._topologies[size])
        return (
            None if certain else unknown(f"{title} gets its volume before the pod is placed, perhaps on another node")
        )

    def volumes_for(self, node: Node) -> Iterator[Volume]:
        if not (self.volumes and self.waits):
            return iter(self.volumes)
        pools = self._pools.matching(node.labels)
        return iter(pools[0]) if len(pools) == 1 else heapq.merge(*pools, key=_SIZE)


class VolumeBinder:
    """It remembers what the pods of a what-if have taken."""

    def __init__(self, snapshot: ClusterSnapshot) -> None:
        self._catalog = snapshot.catalog
        self._nodes = snapshot.index.states
        self._supplies: dict[VolumeClaim, _Supply] = {}
        self._assumed: list[Binding] = []
        self._taken: set[str] = set()  # the names of PersistentVolumes
        self._provisioned = Counter[_Key]()
        self._shared: dict[_Key, Volume | Node] = {}
        self._doubts: dict[str, NodeVerdict | None] = {}  # by class

    def is_scarce(self, claim: VolumeClaim) -> bool:
        """Whether what the claim takes on one node may be missed on another."""
        supply = self._supply(claim)
        return bool(supply.volumes) or supply.capacities is not None

    def ties_pods(self, claim: VolumeClaim) -> bool:
        """Whether the first pod that uses the claim decides where the others can go."""
        supply = self._supply(claim)
        return supply.waits and (claim.traits.is_for_one_node or any(each.topology.terms for each in supply.volumes))

    def assume(self, claims: Sequence[UnboundClaim], node: Node, replicas: int) -> None:
        self._assumed.append(binding := self.bind(claims, node, replicas))
        self._taken.update(volume.name for volume in binding.volumes)
        self._provisioned.update(binding.provisioned)
        self._shared.update(binding.shared)

    def undo(self) -> None:
        binding = self._assumed.pop()
        self._taken.difference_update(volume.name for volume in binding.volumes)
        self._provisioned.subtract(binding.provisioned)
        for key in binding.shared:
            del self._shared[key]

    def bind(self, claims: Sequence[UnboundClaim], node: Node, most: int) -> Binding:
        """As many replicas as get their volumes on the node, up to `most`."""
        if not claims:
            return Binding(most)
        chosen: dict[str, Volume] = {}
        provisioned, shared, replicas = Counter[_Key](), dict[_Key, Volume | Node](), 0
        offers = [(entry, self._supply(entry.claim).volumes_for(node)) for entry in claims]
        while replicas < most:
            before, growth = len(chosen), Counter[_Key]()
            for entry, volumes in offers:
                outcome = self._bind_one(entry, node, volumes, chosen, growth)
                if isinstance(outcome, NodeVerdict):
                    return _binding(replicas, outcome, list(chosen.values())[:before], provisioned, shared)
                if outcome and not entry.per_replica:
                    shared[entry.claim.namespace, entry.claim.name] = outcome
            # Once only new volumes are left, every further replica takes the same.
            repeats = most - replicas if len(chosen) == before and all(e.per_replica for e, _ in offers) else 1
            for key, size in growth.items():
                free = self._free(key, provisioned)
                repeats = min(repeats, max(free // size, not replicas)) if size and free is not None else repeats
            if not repeats:
                return _binding(replicas, None, list(chosen.values())[:before], provisioned, shared)
            provisioned.update({key: repeats * size for key, size in growth.items()})
            replicas += repeats
            offers = [(entry, volumes) for entry, volumes in offers if entry.per_replica]
        return _binding(replicas, None, list(chosen.values()), provisioned, shared)

    def _bind_one(
        self,
        entry: UnboundClaim,
        node: Node,
        volumes: Iterator[Volume],
        chosen: dict[str, Volume],
        growth: Counter[_Key],
    ) -> NodeVerdict | Volume | Node | None:
        """The claim's volume, the node for a new one, or why it gets none. None if an earlier pod has settled it."""
        claim, title = entry.claim, entry.title
        if not entry.per_replica and (earlier := self._shared.get((claim.namespace, claim.name))):
            if isinstance(earlier, Volume):
                reaches = earlier.topology.reaches(node.labels)
            else:
                reaches = earlier.name == node.name or not self.ties_pods(claim)
            return None if reaches else refused(REASON, f"another pod ties {title} to another node")
        if claim.selected_node not in ("", node.name):
            return refused(REASON, f"the volume of {title} is being provisioned for {claim.selected_node}")
        if volume := next((each for each in volumes if each.name not in self._taken and each.name not in chosen), None):
            chosen[volume.name] = volume
            return self._supply(claim).doubt_about(volume, node, title) or volume
        return self._provision(entry, node, growth) or node

    def _provision(self, entry: UnboundClaim, node: Node, growth: Counter[_Key]) -> NodeVerdict | None:
        claim, title, catalog = entry.claim, entry.title, self._catalog
        supply = self._supply(claim)
        storage_class = supply.storage_class
        if claim.volume_name:
            return refused(REASON, f"{title} names the volume {claim.volume_name}, which is not free for it")
        if not (storage_class and storage_class.provisioner):
            missing = claim.traits.storage_class and not storage_class
            cause = f"there is no StorageClass {claim.traits.storage_class}" if missing else "nothing provisions one"
            return refused(REASON, f"no free PersistentVolume suits {title} on the node, and {cause}")
        if not storage_class.topology.reaches(node.labels):
            return refused(REASON, f"the allowedTopologies of the StorageClass {storage_class.name} leave out the node")
        if not supply.waits:
            return self._doubt_about_topology(storage_class)
        if catalog.csi_drivers.problem:
            return unwatched("CSIDrivers", catalog.csi_drivers.problem)
        if supply.capacities is None:
            return None
        if catalog.storage_capacities.problem:
            return unwatched("CSIStorageCapacities", catalog.storage_capacities.problem)
        size = claim.traits.size
        for capacity in supply.capacities.matching(node.labels):
            key = capacity.namespace, capacity.name
            used = self._provisioned[key]  # by a what-if, which the driver would by then have reported
            if (capacity.largest or 0) >= size and (not used or capacity.free is None or capacity.free - used >= size):
                growth[key] += size
                return None
        return refused(REASON, f"the StorageClass {storage_class.name} has too little capacity on the node for {title}")

    def _doubt_about_topology(self, storage_class: StorageClass) -> NodeVerdict | None:
        """A class that does not wait for a pod provisions anywhere, which matters if its driver has several domains."""
        if storage_class.name not in self._doubts:
            csi_nodes, domains = self._catalog.csi_nodes, set()
            for csi_node in csi_nodes:
                labels = state.node.labels if (state := self._nodes.get(csi_node.name)) else None
                for driver in csi_node.drivers:
                    if labels and driver.name == storage_class.provisioner and storage_class.topology.reaches(labels):
                        domains.add(tuple(map(labels.get, driver.topology_keys)))
            cause = f"the StorageClass {storage_class.name} does not wait for a pod, and may provision out of reach"
            doubt = unknown(cause) if len(domains) > 1 else None
            self._doubts[storage_class.name] = unwatched("CSINodes", csi_nodes.problem) if csi_nodes.problem else doubt
        return self._doubts[storage_class.name]

    def _free(self, key: _Key, provisioned: Counter[_Key]) -> int | None:
        capacity = self._catalog.storage_capacities.get(key[1], key[0])
        if capacity is None or capacity.free is None:
            return None
        return max(capacity.free - self._provisioned[key] - provisioned[key], 0)

    def _supply(self, claim: VolumeClaim) -> _Supply:
        return self._supplies.get(claim) or self._supplies.setdefault(claim, _Supply(claim, self._catalog))


def _binding(
    replicas: int,
    refusal: NodeVerdict | None,
    volumes: list[Volume],
    provisioned: Counter[_Key],
    shared: Mapping[_Key, Volume | Node],
) -> Binding:
    return Binding(replicas, None, volumes, provisioned, shared) if replicas else Binding(0, refusal)


def _suitable(claim: VolumeClaim, volumes: ObjectSet[Volume]) -> list[Volume]:
    """The volumes that the claim could be bound to, the smallest first. One that is kept for it is the only choice."""
    asked = claim.traits

    def can_hold(volume: Volume) -> bool:
        has = volume.traits
        same_kind = (has.volume_mode, has.attributes_class) == (asked.volume_mode, asked.attributes_class)
        return same_kind and has.size >= asked.size and has.storage_class == (asked.storage_class or "")

    if kept := [
        each
        for each in volumes
        if each.claim_name == claim.name and each.claim_namespace == claim.namespace and can_hold(each)
    ]:
        return kept[:1]
    free = (each for each in volumes if each.is_free and claim.volume_name in ("", each.name))
    suitable = (
        each
        for each in free
        if can_hold(each)
        and asked.access_modes <= each.traits.access_modes
        and (claim.selector is None or claim.selector.matches(each.labels))
    )
    return sorted(suitable, key=_SIZE)
