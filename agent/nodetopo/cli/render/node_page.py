"""What `nodetopo describe` prints for one node."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from nodetopo.api.documents import DraDeviceDocument, NodeDetail, ZoneDocument
from nodetopo.cli.render import zone_map
from nodetopo.cli.render.output import Screen, Style, Styled, Text
from nodetopo.cli.render.top_columns import TOPOLOGY_STYLES, node_status
from nodetopo.cli.render.zone_map import Holder, Row, ZoneMap
from nodetopo.model.base.cpuset import format_cpulist
from nodetopo.model.base.quantity import CPU, MEMORY
from nodetopo.model.base.units import amount, counted, duration, resource_order, some
from nodetopo.model.topology.hardware import zone_name
from nodetopo.model.topology.report import BaseUnits, ContainerReport

_FIGURES = "  {:<6}  {:<6}  {}"
_FIGURES_WIDTH = len(_FIGURES.format("", "", "RESERVED"))
_LABEL_WIDTHS = range(13, 25)
_FIELD_WIDTH = len("Not pinned:  ")
_MOST_IDS = 8


class NodePage:
    def __init__(self, screen: Screen, node: NodeDetail, namespace: str) -> None:
        """With a `namespace`, only its containers are named."""
        self._screen, self._node = screen, node
        holders = zone_map.assign_marks(node.containers, namespace)
        self._listed = [holder for holder in holders if holder.mark != zone_map.HELD]
        names = (len(name) for zone in node.zones for name, size in {**zone.capacity, **zone.dra}.items() if size)
        self._label_width = max((length for length in names if length in _LABEL_WIDTHS), default=_LABEL_WIDTHS[0]) + 2
        self._map = ZoneMap(node, holders, screen.width - 2 - self._label_width - _FIGURES_WIDTH)

    def print(self) -> None:
        for name, text in _summary(self._node):
            self._screen.paragraph(
                text, Styled(f"{name}:".ljust(_FIELD_WIDTH) if name else " " * _FIELD_WIDTH, Style.BOLD)
            )
        drawn = set()
        for zone in self._node.zones:
            rows = list(self._map.rows(zone))
            drawn |= {mark.text[0] for row in rows for mark in row.marks}
            self._print_zone(zone, rows)
        self._print_outside_zones()
        if straddling := [each for each in self._listed if _straddles(each.container)]:
            self._heading("Straddling zones")
            self._print_holders([(each, _spread(each.container)) for each in straddling])
        if legend := [(mark, f" {meaning}   ") for mark, meaning in zone_map.MEANINGS.items() if mark.text in drawn]:
            self._screen.line()
            cores = "Each column of CPUs is one core." if self._node.hardware else ""
            self._screen.line(*(part for entry in legend for part in entry), Styled(cores, Style.DIM))

    def _print_zone(self, zone: ZoneDocument, rows: Sequence[Row]) -> None:
        screen, indent = self._screen, 2 + self._label_width
        screen.line()
        screen.line(
            Styled(f"Zone {zone.name}".ljust(indent), Style.BOLD),
            self._hardware(zone).ljust(self._map.width),
            Styled(_FIGURES.format("FREE", "HELD", "RESERVED"), Style.BOLD),
        )
        for label, marks, resource in rows:
            if len(label) > self._label_width - 2:
                screen.line("  ", label)
                label = ""  # noqa: PLW2901
            padding = " " * (self._map.width - sum(len(mark.text) for mark in marks))
            figures = ""
            if resource in zone.capacity or resource in zone.dra:
                figures = _FIGURES.format(*(amount(resource, each) for each in zone_map.split(zone, resource)[::-1]))
            screen.line("  ", label.ljust(self._label_width), *marks, padding, figures)
        for remark in self._zone_remarks(zone):
            screen.paragraph(Styled(remark, Style.DIM), "  ")
        here = [each for each in self._listed if zone.name in _zones_of(each.container)]
        if here:
            screen.line()
        self._print_holders([(each, self._holdings(each.container, zone)) for each in here])

    def _hardware(self, zone: ZoneDocument) -> str:
        if not (cores := self._map.cores(zone)):
            return "no CPUs" if self._node.hardware else ""
        sockets = format_cpulist(core.socket for core in cores if core.socket >= 0)
        return f"{counted(len(cores), 'core')}{sockets and f' on socket {sockets}'}"

    def _zone_remarks(self, zone: ZoneDocument) -> Iterator[str]:
        for resource in zone.capacity:
            devices = self._map.devices(zone.name, resource)
            if resource in self._map.counted:
                if unhealthy := sum(each.count for each in devices if not each.healthy):
                    yield f"Unhealthy {resource}: {unhealthy:,}"
            elif free := [each.id for each in devices if self._map.device_mark(each) == zone_map.FREE]:
                yield f"Free {resource}: {some(free, _MOST_IDS)}"
        for driver in sorted(zone.dra):
            yield from _dra_remarks(driver, self._map.dra_devices(zone.name, driver))
        if zone.idle_cpus:
            yield f"Held but idle: {amount(CPU, zone.idle_cpus)} of {counted(int(zone_map.split(zone, CPU)[1]), 'CPU')}"
        for memory in self._node.memory:
            if zone_name(memory.zone) == zone.name and len(memory.group) > 1:
                group = " and ".join(map(zone_name, memory.group))
                yield f"Its memory goes only to containers that span {group}, until those that do have ended"

    def _holdings(self, container: ContainerReport, zone: ZoneDocument) -> Text:
        here = {cpu for core in self._map.cores(zone) for cpu in core.cpus}
        details = {CPU: format_cpulist(here.intersection(container.cpus))}
        for resource in container.devices.keys() - self._map.counted:
            held = container.devices[resource]
            details[resource] = some([each.id for each in self._map.devices(zone.name, resource) if each.id in held], 3)
        text = _held_in(container, zone.name, details)
        if container.alignment_unknown:
            return f"{text}; a device's zone is unknown"
        return text if container.aligned else Styled(f"{text}; straddles zones", Style.YELLOW)

    def _print_outside_zones(self) -> None:
        """Devices that report no zone, and claims on such devices."""
        zones = {zone.name for zone in self._node.zones}
        loose = [each for each in self._node.devices if each.count and zones.isdisjoint(map(zone_name, each.zones))]
        sizes = {(each.resource, each.id): each.count for each in loose}
        holders = []
        for holder in self._listed:
            container = holder.container
            counts = {
                name: sum(sizes.get((name, each), 0) for each in held) for name, held in container.devices.items()
            }
            unplaced = (
                each for each in container.claims if not all(map(container.dra_zones.get, each.devices or [""]))
            )
            if parts := [*filter(None, [_amounts(counts, {})]), *(f"claim {claim.name}" for claim in unplaced)]:
                holders.append((holder, ", ".join(parts)))
        if loose or holders or self._node.dra_without_zone:
            self._heading("In no zone")
        for resource in sorted({each.resource for each in loose}):
            devices = [each for each in loose if each.resource == resource]
            free = sum(each.count for each in devices if self._map.device_mark(each) == zone_map.FREE)
            self._screen.line(f"  {resource}: {free:,} of {sum(each.count for each in devices):,} free")
        for driver, count in sorted(self._node.dra_without_zone.items()):
            self._screen.line(f"  {driver}: {count.free:,} of {count.total:,} free")
            for remark in _dra_remarks(driver, self._map.dra_devices("", driver)):
                self._screen.paragraph(Styled(remark, Style.DIM), "  ")
        self._print_holders(holders)

    def _print_holders(self, holders: Sequence[tuple[Holder, Text]]) -> None:
        names = [_name(holder.container) for holder, _ in holders]
        width = max((len(name) for name in names if len(name) <= self._screen.width // 2 - 6), default=0)
        for name, ((mark, _), text) in zip(names, holders, strict=True):
            if len(name) > width:
                self._screen.line("  ", mark, "  ", name)
                self._screen.paragraph(text, " " * (len(mark.text) + width + 6))
            else:
                self._screen.paragraph(text, "  ", mark, "  ", name.ljust(width + 2))

    def _heading(self, title: str) -> None:
        self._screen.line()
        self._screen.line(Styled(title, Style.BOLD))


def _summary(node: NodeDetail) -> Iterator[tuple[str, Text]]:
    yield "Name", node.name
    status = node_status(node)
    yield "Status", Styled(f"{status.text}, {counted(node.pods, 'pod')}", status.style)
    yield "Topology", Styled(_topology(node), TOPOLOGY_STYLES[node.topology])
    scope = f" ({node.topology_manager_scope} scope)" if node.topology_manager_scope else ""
    managers = {
        "topology": node.topology_manager_policy and node.topology_manager_policy + scope,
        "CPU": node.cpu_manager_policy,
        "memory": node.memory_manager_policy,
    }
    if known := [f"{manager} {policy}" for manager, policy in managers.items() if policy]:
        yield "Policies", ", ".join(known)
    for name, resource in (("CPU", CPU), ("Memory", MEMORY)):
        figures = {
            "allocatable": node.allocatable,
            "requested": {resource: 0, **node.requested},
            "used": node.used,
            "free": node.free,
        }
        yield (
            name,
            ", ".join(
                f"{amount(resource, each[resource])} {word}" for word, each in figures.items() if resource in each
            ),
        )
    if node.stranded and any(node.stranded.values()):
        yield "One zone", f"can still give at most {_amounts(node.largest_block, {})}"
    if node.node_wide:
        yield "Not pinned", ", ".join(name for name, size in node.node_wide.capacity.items() if size)
    if agent := node.agent:
        old = (
            f"does not answer; its last report is {duration(agent.age)} old" if agent.age and not agent.answers else ""
        )
        remarks = [Styled(each, Style.RED) for each in (old, *agent.problems) if each]
        for index, remark in enumerate([*remarks, *(Styled(each, Style.YELLOW) for each in agent.warnings)]):
            yield "" if index else "Agent", remark


def _topology(node: NodeDetail) -> str:
    if node.topology == "missing":
        return "missing; see `nodetopo doctor`"
    age = f" for {duration(node.stale_for)}" if node.stale_for else ""
    publishers = f", written by {' and '.join(node.publishers)}" if node.publishers else ""
    return f"{node.topology}{age}{publishers}{'; see `nodetopo doctor`' if node.topology == 'stale' else ''}"


def _name(container: ContainerReport) -> str:
    pod = f"{container.namespace}/{container.pod}"
    if not container.container:
        return f"{pod} (whole pod)"
    return f"{pod}/{container.container}" + ("" if container.kind == "app" else f" ({container.kind})")


def _straddles(container: ContainerReport) -> bool:
    return not (container.aligned or container.alignment_unknown)


def _zones_of(container: ContainerReport) -> list[str]:
    return [*dict.fromkeys([*container.zones, *filter(None, container.dra_zones.values())])]


def _spread(container: ContainerReport) -> str:
    return "; ".join(
        f"{zone}: {_held_in(container, zone, {}) or 'its memory may come from here'}" for zone in _zones_of(container)
    )


def _held_in(container: ContainerReport, zone: str, details: dict[str, str]) -> str:
    drivers = Counter(name.partition("/")[0] for name, place in container.dra_zones.items() if place == zone)
    return _amounts({**container.zones.get(zone, {}), **drivers}, details)


def _dra_remarks(driver: str, devices: Sequence[DraDeviceDocument]) -> Iterator[str]:
    """Which devices are free, and who holds the others. A claim that no pod uses yet holds them too."""
    if free := [each.name for each in devices if each.free]:
        yield f"Free {driver}: {some(free, _MOST_IDS)}"
    held = defaultdict(list)
    for each in devices:
        if holders := each.pods or [f"the claim {claim}" for claim in each.claims]:
            held[some(holders, 3)].append(each.name)
    for holder, names in held.items():
        yield f"Held {driver}: {some(names, _MOST_IDS)} by {holder}"


def _amounts(amounts: BaseUnits, details: dict[str, str]) -> str:
    parts = []
    for resource in sorted(amounts, key=resource_order):
        if size := amounts[resource]:
            noun = ("CPU" if size == 1 else "CPUs") if resource == CPU else resource
            detail = f" ({details[resource]})" if details.get(resource) else ""
            parts.append(f"{amount(resource, size)} {noun}{detail}")
    return ", ".join(parts)
