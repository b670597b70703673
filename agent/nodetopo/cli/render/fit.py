"""The answer of `fit`, for people."""

from collections.abc import Iterator
from itertools import islice

from nodetopo.api.fit_documents import AnswerGroup, FitAnswer, NodeFit, PlacedWorkload, Together, WorkloadFit
from nodetopo.cli.render.output import Screen, Style, Styled, Text
from nodetopo.model.admission import listed
from nodetopo.model.base.units import amount, counted
from nodetopo.model.manifests.workloads import title

_FEW_NODES = 16  # up to which every node gets its line
_MOST_GROUPS = 12
_LINES_A_GROUP = 3
_STYLES = {True: Style.GREEN, None: Style.YELLOW, False: Style.RED}


def print_fit(answer: FitAnswer, *, wide: bool) -> None:
    screen = Screen()
    for number, workload in enumerate((answer, *answer.others)):
        if number:
            screen.line()
        _print_workload(screen, workload, wide=wide)
    for each in answer.passed_over:
        screen.line()
        screen.paragraph(Styled(each.message, Style.YELLOW))
    if answer.together:
        screen.line()
        _print_together(screen, answer.together, wide=wide)


def _print_together(screen: Screen, together: Together, *, wide: bool) -> None:
    screen.line(Styled("Together", Style.BOLD))
    screen.paragraph(Styled(together.message, _STYLES[together.fits]))
    for each in together.items:
        name = title(each.kind, each.namespace, each.name, each.role)
        screen.paragraph(f"{name}: {each.placed:,} of {each.wanted:,}{_places(each, wide=wide)}", "  ")


def _places(workload: PlacedWorkload, *, wide: bool) -> str:
    shown = [f"{count} on {name}" for name, count in islice(workload.nodes.items(), None if wide else _FEW_NODES)]
    more = len(workload.nodes) - len(shown)
    return f" ({listed(shown + [f'the rest on {more:,} more'] * bool(more))})" if shown else ""


def _print_workload(screen: Screen, workload: WorkloadFit, *, wide: bool) -> None:
    name = title(workload.kind, workload.namespace, workload.name, workload.role)
    requested = ", ".join(f"{resource} {amount(resource, value)}" for resource, value in workload.requested.items())
    screen.line(Styled(name, Style.BOLD), f" ({workload.qos}; {requested or 'requests nothing'})")
    screen.paragraph(Styled(_headline(workload), _STYLES[workload.fits]))
    for remark in workload.notes:
        screen.paragraph(remark)
    every = wide or len(workload.items) <= _FEW_NODES
    groups = workload.groups if every else workload.groups[:_MOST_GROUPS]
    for group in groups:
        screen.line()
        _print_group(screen, group, list(islice(_members(workload, group), None if every else _LINES_A_GROUP)))
    if rest := workload.groups[len(groups) :]:
        nodes = counted(sum(group.count for group in rest), "more node")
        screen.line()
        screen.paragraph(f"{nodes} with {counted(len(rest), 'other answer')}; -o wide shows every node.")
    if workload.unchecked:
        screen.line()
        screen.paragraph(Styled(f"Not checked without a dry run: {listed(workload.unchecked)}.", Style.YELLOW))


def _headline(workload: WorkloadFit) -> str:
    if not workload.items:
        return "There is no node to try."
    nodes, replicas = counted(len(workload.items), "node"), workload.replicas
    fitting, unknown = (sum(item.fits is verdict for item in workload.items) for verdict in (True, None))
    unsure = f"; unknown on {unknown:,}" if unknown else ""
    running = f"{replicas.running:,} of the {counted(replicas.wanted, 'replica')} that it wants"
    if not fitting:
        none = f"{'not known to fit on any' if unknown else 'fits on none'} of {nodes}{unsure}."
        return f"It runs {running}. One more {none}" if replicas.running else none[0].upper() + none[1:]
    if workload.fits is False:
        return f"It waits for its pod group. Alone it would fit on {fitting:,} of {nodes}."
    bound = "at least " if unknown or replicas.at_least else "only " if replicas.fit < replicas.wanted else ""
    fits = f"Fits on {fitting:,} of {nodes}{unsure}."
    if replicas.running:
        return f"{fits} It runs {running}, and there is room for {bound}{replicas.fit - replicas.running:,} more."
    wanted = "" if workload.kind == "Pod" else f"; it wants {replicas.wanted:,}"
    return f"{fits} There is room for {bound}{counted(replicas.fit, 'replica')}{wanted}."


def _members(workload: WorkloadFit, group: AnswerGroup) -> Iterator[NodeFit]:
    return (item for item in workload.items if item.group_key == group.key)


def _print_group(screen: Screen, group: AnswerGroup, shown: list[NodeFit]) -> None:
    verdict = Styled(group.reason or ("Fits" if group.fits else "Unknown"), _STYLES[group.fits])
    heading = f" on {counted(group.count, 'node')}{':' if group.message else ''}"
    screen.line(verdict, heading)
    if group.message:
        screen.paragraph(group.message, "  ")
    more = f"and {group.count - len(shown):,} more" if group.count > len(shown) else ""
    details = [item.detail for item in shown]
    rows: list[list[Text]] = []
    if group.fits:
        rows = [[item.name, counted(item.replicas or 0, "replica"), _zones(item) + _devices(item)] for item in shown]
    elif len(set(details)) > 1:
        rows = [[item.name, detail] for item, detail in zip(shown, details, strict=True)]
    if rows:
        screen.table((), rows, indent=4)
        if more:
            screen.line(f"    {more}")
    else:
        names = ", ".join(item.name for item in shown)
        screen.paragraph(f"{names}{f': {details[0]}' if details[0] else ''}{f', {more}' if more else ''}", "    ")


def _devices(item: NodeFit) -> str:
    first = "the first one's " * (item.replicas != 1)
    return f"; {first}devices in {listed(item.device_zones, 'or')}" if item.device_zones else ""


def _zones(item: NodeFit) -> str:
    """Where the replicas go, and where the first one's containers go if that is not one place."""
    first = f"in {'+'.join(item.zones)}"
    if apart := len(set(item.containers.values())) > 1:
        first = ", ".join(f"{name} in {'+'.join(zones)}" for name, zones in item.containers.items())
    if not item.zones:
        return "not tied to a zone"
    if item.replicas == 1 or (len(item.zone_replicas) == 1 and not apart):
        return first
    counts = ", ".join(f"{count:,} in {zones}" for zones, count in item.zone_replicas.items())
    if not counts:
        return f"the first {'with ' * apart}{first}; no policy chooses their zones"
    return f"{counts}; the first with {first}" if apart else counts
