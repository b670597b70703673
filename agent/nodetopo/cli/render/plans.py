"""What `nodetopo plan` prints for people."""

import shlex
from collections.abc import Iterator, Sequence

from nodetopo.api.plan_documents import DrainPlan, Move, Plan, PolicyPlan, RoomPlan
from nodetopo.cli.render.output import Screen, Style, Styled, Text
from nodetopo.model.base.units import amount
from nodetopo.model.topology.report import BaseUnits

_STYLES = {True: Style.GREEN, None: Style.YELLOW, False: Style.RED}
_FATES = {True: "runs", None: "unknown", False: "rejected"}


def print_room(screen: Screen, plan: RoomPlan) -> None:
    pod = plan.pod
    title = f"{pod.kind} {pod.namespace}/{pod.name or '<unnamed>'}"
    screen.line(Styled(title, Style.BOLD), f" ({_amounts(pod.requested) or 'requests nothing'})")
    rows = [[f"{move.namespace}/{move.name}", move.source, _destination(move)] for move in plan.moves]
    _print_answer(screen, plan, ("MOVE", "FROM", "TO"), rows)
    if plan.largest:
        largest = f"{_amounts(plan.largest.requested)}, on {plan.largest.node}"
        screen.paragraph(f"The largest such pod that fits now: {largest}.")
    if plan.moves:
        screen.line()
        screen.line("To carry it out:")
        for command in _commands(plan.moves):
            screen.line("  ", command)
    _print_notes(screen, plan)


def print_drain(screen: Screen, plan: DrainPlan) -> None:
    rows: list[list[Text]] = [
        [
            f"{item.namespace}/{item.name}",
            item.source,
            Styled(item.to or ("waits" if item.fits is False else "unknown"), _STYLES[item.fits]),
            item.message,
        ]
        for item in plan.items
    ]
    _print_answer(screen, plan, ("POD", "FROM", "TO", "REMARK"), rows)
    _print_notes(screen, plan)


def print_policy(screen: Screen, plan: PolicyPlan, *, wide: bool) -> None:
    """Only with `wide` are the pods listed that would go on running."""
    rows: list[list[Text]] = [
        [
            f"{item.namespace}/{item.name}",
            item.node,
            Styled(_FATES[item.fits], _STYLES[item.fits]),
            item.message,
        ]
        for item in plan.items
        if wide or not item.fits
    ]
    _print_answer(screen, plan, ("POD", "NODE", "THEN", "CAUSE"), rows)
    _print_notes(screen, plan)


def _print_answer(screen: Screen, plan: Plan, header: Sequence[str], rows: Sequence[Sequence[Text]]) -> None:
    screen.paragraph(Styled(plan.message, _STYLES[plan.fits]))
    if rows:
        screen.line()
        screen.table(header, rows)


def _print_notes(screen: Screen, plan: Plan) -> None:
    if plan.notes:
        screen.line()
    for remark in plan.notes:
        screen.paragraph(Styled(remark, Style.DIM))


def _commands(moves: Sequence[Move]) -> Iterator[str]:
    """The cordon keeps a replacement from taking back the room that its pod has just left."""
    cordoned = ""
    for move in moves:
        wanted = "" if move.source == move.to else move.source
        if cordoned not in ("", wanted):
            yield shlex.join(["kubectl", "uncordon", cordoned])
        if wanted not in ("", cordoned):
            yield shlex.join(["kubectl", "cordon", wanted])
        cordoned = wanted
        delete = shlex.join(["kubectl", "delete", "pod", "-n", move.namespace, move.name])
        yield f"{delete}   # then wait until its replacement runs, on {move.to}"
    if cordoned:
        yield shlex.join(["kubectl", "uncordon", cordoned])


def _destination(move: Move) -> str:
    return f"{move.to}, in other zones" if move.source == move.to else move.to


def _amounts(requested: BaseUnits) -> str:
    return ", ".join(f"{resource} {amount(resource, value)}" for resource, value in requested.items())
