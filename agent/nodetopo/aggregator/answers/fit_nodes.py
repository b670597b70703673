"""Each node's entry in `fit`'s answer. A question that is asked again is judged only where something has changed."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from nodetopo.api.fit_documents import NodeFit
from nodetopo.model.admission import Landings
from nodetopo.model.base.quantity import is_extended
from nodetopo.model.catalog.catalog import Catalog
from nodetopo.model.placement.checks.device_alignment import DeviceAlignment
from nodetopo.model.placement.judge import Judge
from nodetopo.model.placement.node_state import NodeState
from nodetopo.model.planning.fit import NodeRooms
from nodetopo.model.topology.hardware import zone_name

_FAR_MORE_THAN_FITS = 10_000  # on one node


class NodeAnswer(NamedTuple):
    item: NodeFit
    room: int  # see `NodeRooms.eventually`
    size: int  # of the item in JSON
    key: tuple[object, ...]  # all that may change while the question's `basis` stays the same


@dataclass
class EarlierAnswers:
    """The last answers for one workload of a question."""

    basis: tuple[object, ...] = ()
    by_node: dict[str, NodeAnswer] = field(default_factory=dict)


@lru_cache(maxsize=2)
def earlier_answers(_question: bytes) -> dict[int, EarlierAnswers]:
    """By the workload's position in the question."""
    return {}


class NodeAnswers:
    def __init__(self, judge: Judge, cluster: Catalog, earlier: EarlierAnswers) -> None:
        """`cluster` is the catalog without the objects that the question brings."""
        self._judge, self._rooms, self._earlier = judge, NodeRooms(judge), earlier
        self._changing = [check for check in judge.cluster_checks if not check.is_idle]
        self._devices = judge.check(DeviceAlignment)
        self._sentences: dict[str, str] = {}
        self._zones: dict[Hashable, tuple[tuple[str, ...], dict[str, tuple[str, ...]]]] = {}
        self._zone_counts: dict[tuple[Landings, int], dict[str, int]] = {}
        if earlier.basis != (basis := _basis(judge, cluster)):
            earlier.basis, earlier.by_node = basis, {}

    def on(self, states: Iterable[NodeState]) -> Iterator[NodeAnswer]:
        judge, earlier, changing = self._judge, self._earlier.by_node, self._changing
        nominated = judge.snapshot.nominated
        for state in states:
            name = state.node.name
            key: tuple[object, ...] = (state.generation, nominated.get(name))
            if changing:
                rooms = [check.room(state, _FAR_MORE_THAN_FITS) for check in changing]
                key += (rooms, all(rooms) or judge.verdict(state, changing))
            answer = earlier.get(name)
            if not answer or answer.key != key:
                room = self._rooms.eventually(state)
                item = self._item(state, room)
                answer = earlier[name] = NodeAnswer(item, room, len(msgspec.json.encode(item)), key)
            yield answer

    def with_replicas(self, item: NodeFit, state: NodeState, replicas: int) -> NodeFit:
        """The item of a node that fits, with a greater count."""
        return replace(
            item, replicas=replicas, zone_replicas=self._by_zone(state, self._earlier.by_node[item.name].room, replicas)
        )

    def _item(self, state: NodeState, room: int) -> NodeFit:
        name, verdict = state.node.name, self._judge.explained(state)
        cause, detail = self._named(verdict.cause), self._named(verdict.detail)
        message = f"{cause}; {detail}" if detail else cause
        if not verdict.admitted:
            return NodeFit(
                name,
                verdict.admitted,
                verdict.reason,
                message,
                (),
                {},
                None if verdict.admitted is None else 0,
                cause,
                detail,
            )
        key = tuple(verdict.zones.items())
        if key not in self._zones:
            every, names = sorted({zone for _, ids in key for zone in ids}), self._judge.request.container_names
            self._zones[key] = _names(every), {names[container]: _names(ids) for container, ids in key}
        replicas = self._rooms.now(state, room)
        by_zone, devices = self._by_zone(state, room, replicas), self._devices and self._devices.device_zones(state)
        return NodeFit(
            name, True, "", message, *self._zones[key], replicas, cause, detail, by_zone, _names(devices or ())
        )

    def _named(self, text: str) -> str:
        return self._sentences.get(text) or self._sentences.setdefault(text, self._judge.request.with_names(text))

    def _by_zone(self, state: NodeState, room: int, replicas: int) -> dict[str, int]:
        """Thousands of nodes share a few such tables."""
        landings = state.landings(self._judge.request.asks, room)
        if (landings, replicas) not in self._zone_counts:
            counts, left = Counter[tuple[int, ...]](), replicas
            for zones, times in landings:
                counts[zones] += min(times, left)
                left -= min(times, left)
            table = {"+".join(_names(zones)): count for zones, count in sorted(counts.items()) if zones and count}
            self._zone_counts[landings, replicas] = table
        return self._zone_counts[landings, replicas]


def _names(zones: Iterable[int]) -> tuple[str, ...]:
    return tuple(map(zone_name, zones))


def _basis(judge: Judge, cluster: Catalog) -> tuple[object, ...]:
    """What the checks that look at one node depend on, besides that node's state."""
    request, pod = judge.request, judge.request.pod
    basis: tuple[object, ...] = (request.shape, cluster.namespaces, cluster.limit_ranges)
    if any(map(is_extended, request.demand.requested)):
        basis += (judge.snapshot.index.resources,)
    if request.claims(judge.snapshot.catalog.dra):
        basis += (cluster.dra,)
    if pod.volume_claims or pod.rules.claim_templates or pod.rules.disks:
        basis += (
            cluster.volume_claims,
            cluster.volumes,
            cluster.storage_classes,
            cluster.csi_nodes,
            cluster.csi_drivers,
        )
        basis += (cluster.storage_capacities, cluster.attachments)
    return basis
