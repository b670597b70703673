"""What `nodetopo plan` prints for people."""

import shlex
from collections.abc import Sequence

from nodetopo.api.plan_documents import DrainPlan, Move, NodesPlan, Plan, PolicyPlan, RoomPlan
from nodetopo.cli.render.output import Screen, Style, Styled, Text
from nodetopo.model.base.units import amounts

_STYLES = {True: Style.GREEN, None: Style.YELLOW, False: Style.RED}
_FATES = {True: "runs", None: "unknown", False: "rejected"}


def print_room(screen: Screen, plan: RoomPlan, *, flags: Sequence[str]) -> None:
    """`flags` go into each kubectl command."""
    pod = plan.pod
    title = f"{pod.kind} {pod.namespace}/{pod.name or '<unnamed>'}"
    screen.line(Styled(title, Style.BOLD), f" ({amounts(pod.requested) or 'requests nothing'})")
    rows = [[f"{move.namespace}/{move.name}", move.source, _destination(move)] for move in plan.moves]
    _print_answer(screen, plan, ("MOVE", "FROM", "TO"), rows)
    if plan.largest:
        largest = f"{amounts(plan.largest.requested)}, on {plan.largest.node}"
        screen.paragraph(f"The largest such pod that fits now: {largest}.")
    _print_steps(screen, "To carry it out:", plan.steps, flags)
    _print_notes(screen, plan)


def print_nodes(screen: Screen, plan: NodesPlan) -> None:
    _print_answer(screen, plan, (), ())
    _print_notes(screen, plan)


def print_drain(screen: Screen, plan: DrainPlan, *, flags: Sequence[str]) -> None:
    rows: list[list[Text]] = [
        [
            f"{item.namespace}/{item.name}",
            item.source,
            Styled(item.to or ("none" if item.fits is False else "unknown"), _STYLES[item.fits]),
            item.message,
        ]
        for item in plan.items
    ]
    _print_answer(screen, plan, ("POD", "FROM", "TO", "REMARK"), rows)
    _print_steps(screen, "To carry it out:" if plan.fits else "To drain safely, one pod at a time:", plan.steps, flags)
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


def _print_steps(screen: Screen, title: str, steps: Sequence[str], flags: Sequence[str]) -> None:
    if steps:
        screen.line()
        screen.line(title)
    for step in steps:
        screen.line("  ", " ".join([step, *map(shlex.quote, flags)]))


def _destination(move: Move) -> str:
    where = f"{move.to}, in other zones" if move.source == move.to else move.to
    return f"{where}, where {move.message}" if move.message else where
