"""The columns of `nodetopo top`."""

from collections import Counter
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from functools import partial
from typing import TypeVar

from nodetopo.api.documents import DraCount, Namespace, NodeDocument, PodDocument, ZoneDocument
from nodetopo.cli.render.columns import Column
from nodetopo.cli.render.output import Style, Styled, Text
from nodetopo.model.base.quantity import CPU, MEMORY, STORAGE, is_extended, is_memory
from nodetopo.model.base.units import UNKNOWN, amount
from nodetopo.model.topology.report import BaseUnits
from nodetopo.model.usage.amounts import MEASURED

Row = TypeVar("Row")
Read = Callable[[Row, str], float | None]  # a row's amount of a resource

TOPOLOGY_STYLES = {"current": Style.PLAIN, "stale": Style.YELLOW, "missing": Style.RED}

# The order in which columns get what room a terminal has left.
_FIRST, _SOON, _LATE = 1, 2, 3
_SPARE = {"IDLE": _FIRST, "BLOCK": _SOON, "STRANDED": _LATE, "LIMIT": _LATE, "PEAK": _LATE}


class NodeZone(ZoneDocument, frozen=True, kw_only=True):
    node: str


def _heading(resource: str) -> str:
    return {MEMORY: "MEM", STORAGE: "STORAGE"}.get(resource, resource.upper())


def node_status(node: NodeDocument) -> Styled:
    if not node.ready:
        return Styled("NotReady", Style.RED)
    return Styled("Cordoned", Style.YELLOW) if node.cordoned else Styled("Ready")


def takes_pods(node: NodeDocument) -> bool:
    return node.ready and not node.cordoned


def of_nodes(nodes: Sequence[NodeDocument], resources: Sequence[str]) -> list[Column[NodeDocument]]:
    def allocatable(node: NodeDocument, resource: str) -> float | None:
        return node.allocatable.get(resource)

    def free(node: NodeDocument, resource: str) -> float | None:
        return node.free.get(resource, 0) if resource in node.allocatable else None

    reads: dict[str, Read[NodeDocument]] = {
        "ALLOC": allocatable,
        "REQ": lambda node, resource: node.requested.get(resource, 0),
        "USED": lambda node, resource: node.used.get(resource),
        "FREE": free,
    }
    waste: dict[str, Read[NodeDocument]] = {
        "BLOCK": lambda node, resource: node.largest_block.get(resource),
        "STRANDED": lambda node, resource: node.stranded.get(resource),
    }
    return [
        Column("NAME", lambda node: node.name, names_row=True),
        Column("STATUS", node_status, spare=_LATE * all(map(takes_pods, nodes))),
        *_amounts(resources, reads, waste),
        Column("TOPOLOGY", lambda node: Styled(node.topology, TOPOLOGY_STYLES[node.topology]), spare=_FIRST),
        *_others((node.allocatable for node in nodes), resources, free, allocatable),
        *_dra(nodes, _dra_of_node),
        _count("PODS", lambda node: node.pods, _LATE),
    ]


def of_zones(zones: Sequence[NodeZone], resources: Sequence[str], closed: Container[str]) -> list[Column[NodeZone]]:
    """`closed` are the nodes that take no pods, on which nothing is free."""

    def allocatable(zone: NodeZone, resource: str) -> float | None:
        return zone.allocatable.get(resource)

    def free(zone: NodeZone, resource: str) -> float | None:
        return 0 if zone.node in closed and resource in zone.available else zone.available.get(resource)

    reads: dict[str, Read[NodeZone]] = {
        "ALLOC": allocatable,
        "REQ": lambda zone, resource: _less(allocatable(zone, resource), zone.available.get(resource)),
        "USED": lambda zone, resource: zone.used.get(resource) if resource in zone.allocatable else None,
        "FREE": free,
    }
    return [
        Column("NODE", lambda zone: zone.node, names_row=True),
        Column("ZONE", lambda zone: zone.name),
        *_amounts(resources, reads, {"IDLE": lambda zone, _: zone.idle_cpus}),
        *_others((zone.allocatable for zone in zones), resources, free, allocatable),
        *_dra(zones, lambda zone: _none_free(zone.dra) if zone.node in closed else zone.dra),
    ]


def of_namespaces(resources: Sequence[str]) -> list[Column[Namespace]]:
    reads: dict[str, Read[Namespace]] = {
        "QUOTA": lambda each, resource: each.quota.get(resource),
        "REQ": lambda each, resource: each.requested.get(resource, 0),
        "USED": lambda each, resource: each.used.get(resource),
        "FREE": lambda each, resource: each.free.get(resource),
    }
    return [
        Column("NAME", lambda each: each.name, names_row=True),
        *_amounts(resources, reads, {}),
        _count("PODS", lambda each: each.pods.bound, _LATE),
        _count("PENDING", lambda each: each.pods.pending, _FIRST),
    ]


def of_pods(pods: Sequence[PodDocument], resources: Sequence[str], *, one_namespace: bool) -> list[Column[PodDocument]]:
    reads: dict[str, Read[PodDocument]] = {
        "REQ": lambda pod, resource: pod.requested.get(resource, 0),
        "LIMIT": lambda pod, resource: pod.limits.get(resource) or None,
        "USED": lambda pod, resource: pod.used.get(resource),
        "PEAK": lambda pod, resource: pod.peak.get(resource),
    }
    idle: dict[str, Read[PodDocument]] = {"IDLE": lambda pod, _: _less(pod.requested.get(CPU), pod.used.get(CPU))}
    return [
        *([] if one_namespace else [Column[PodDocument]("NAMESPACE", lambda pod: pod.namespace, names_row=True)]),
        Column("NAME", lambda pod: pod.name, names_row=True),
        *_amounts(resources, reads, idle),
        Column("NODE", lambda pod: pod.node or Styled("<pending>", Style.YELLOW), spare=_FIRST),
        _count("RESTARTS", lambda pod: pod.restarts, _LATE),
        *_held_devices(pods, resources),
    ]


def _amounts(
    resources: Sequence[str],
    reads: Mapping[str, Read[Row]],
    of_cpu: Mapping[str, Read[Row]],
) -> list[Column[Row]]:
    return [
        _amount(title, resource, read)
        for resource in resources
        for title, read in {**reads, **(of_cpu if resource == CPU else {})}.items()
        if resource in MEASURED or title not in ("USED", "PEAK")
    ]


def _amount(title: str, resource: str, read: Read[Row]) -> Column[Row]:
    def show(value: float | None) -> Text:
        text = amount(resource, value)
        return Styled(text, Style.YELLOW) if title == "FREE" and value is not None and value <= 0 else text

    return Column(title, lambda row: read(row, resource), show, _heading(resource), _SPARE.get(title, 0))


def _others(
    supplies: Iterable[BaseUnits], shown: Sequence[str], free: Read[Row], allocatable: Read[Row]
) -> list[Column[Row]]:
    """A column of free/allocatable for each kind of device, then of hugepages, that any row has."""
    present = {resource for supply in supplies for resource, value in supply.items() if value}
    others = [each for each in present - {*shown, MEMORY} if is_extended(each) or is_memory(each)]

    def column(resource: str, heading: str) -> Column[Row]:
        def read(row: Row) -> tuple[float, float] | None:
            whole = allocatable(row, resource)
            return (free(row, resource) or 0, whole) if whole else None

        return Column("FREE", read, partial(_share, resource), heading, _LATE if is_memory(resource) else _SOON)

    return [column(*each) for each in _short_headings(others, shown).items()]


def _dra(rows: Sequence[Row], counts: Callable[[Row], Mapping[str, DraCount]]) -> list[Column[Row]]:
    """A column of free/total for each DRA driver that any row has."""

    def column(driver: str) -> Column[Row]:
        def read(row: Row) -> tuple[float, float] | None:
            return (count.free, count.total) if (count := counts(row).get(driver)) else None

        return Column("FREE", read, partial(_share, ""), driver.upper(), _SOON)

    return [column(driver) for driver in sorted({driver for row in rows for driver in counts(row)})]


def _dra_of_node(node: NodeDocument) -> dict[str, DraCount]:
    sums = dict(node.dra_without_zone)
    for zone in node.zones:
        for driver, count in zone.dra.items():
            so_far = sums.get(driver, DraCount(0, 0))
            sums[driver] = DraCount(so_far.total + count.total, so_far.free + count.free)
    return sums if takes_pods(node) else _none_free(sums)


def _none_free(counts: Mapping[str, DraCount]) -> dict[str, DraCount]:
    return {driver: DraCount(count.total, 0) for driver, count in counts.items()}


def _held_devices(pods: Sequence[PodDocument], shown: Sequence[str]) -> list[Column[PodDocument]]:
    """A column for each device plugin's resource and each DRA driver. A pending pod holds nothing yet."""

    def of_plugin(resource: str, heading: str) -> Column[PodDocument]:
        show = partial(amount, resource)
        return Column("HELD", lambda pod: (pod.node and pod.requested.get(resource)) or None, show, heading, _FIRST)

    def of_driver(driver: str) -> Column[PodDocument]:
        return Column("HELD", lambda pod: pod.dra.get(driver), partial(amount, ""), driver.upper(), _FIRST)

    requested = {resource for pod in pods if pod.node for resource in pod.requested}
    plugins = _short_headings(filter(is_extended, requested - {*shown}), shown)
    drivers = sorted({driver for pod in pods for driver in pod.dra})
    return [*(of_plugin(*each) for each in plugins.items()), *map(of_driver, drivers)]


def _short_headings(resources: Iterable[str], shown: Sequence[str]) -> dict[str, str]:
    """Each resource's heading, devices first. It has the vendor's domain only where two would be alike without."""
    ordered = sorted(resources, key=lambda each: (is_memory(each), each.rpartition("/")[2], each))
    short = {each: each.rpartition("/")[2].replace("hugepages", "huge").upper() for each in ordered}
    uses = Counter([*short.values(), *map(_heading, shown)])
    return {each: heading if uses[heading] == 1 else each.upper() for each, heading in short.items()}


def _share(resource: str, free_of_whole: tuple[float, float] | None) -> str:
    return "/".join(amount(resource, each) for each in free_of_whole) if free_of_whole else UNKNOWN


def _count(title: str, read: Callable[[Row], int], spare: int) -> Column[Row]:
    return Column(title, read, str, spare=spare)


def _less(whole: float | None, part: float | None) -> float | None:
    if whole is None or part is None:
        return None
    return whole - part if whole - part > 5e-7 else 0  # what is less is an error of rounding
