"""A table as a list of columns, which sorts by any of them and adapts to the terminal's width."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, takewhile
from typing import Any, Generic, TypeVar

from nodetopo.cli.render.output import Screen, Styled, Text, note
from nodetopo.model.base.errors import InputError, printable, quoted
from nodetopo.model.base.units import UNKNOWN, some

Row = TypeVar("Row")

_INDENT = 2


@dataclass(frozen=True)
class Column(Generic[Row]):
    title: str
    read: Callable[[Row], Any]  # a row's Text, or with `show` its amount
    show: Callable[[Any], Text] | None = None  # called once for each distinct amount, be it None
    group: str = ""  # the resource, which neighbouring columns share
    spare: int = 0  # above 0 it is left out of a terminal that is too narrow, the highest first
    names_row: bool = False

    @property
    def name(self) -> str:
        return f"{self.group}-{self.title}" if self.group else self.title

    def cells(self, rows: Sequence[Row]) -> list[Text]:
        values = [*map(self.read, rows)]
        if not self.show:
            return values
        shown = {value: self.show(value) for value in set(values)}
        return [*map(shown.__getitem__, values)]


def find_column(columns: Sequence[Column[Row]], name: str) -> Column[Row]:
    column = next((each for each in columns if each.name == name.upper()), None)
    if not column:
        names = ", ".join(each.name.lower() for each in columns)
        raise InputError(f"--sort-by {quoted(name)} is not a column; there are {names}")
    return column


def sort_rows(rows: Sequence[Row], column: Column[Row]) -> list[Row]:
    """Rows by a column: text from A to Z, numbers from the greatest to the unknown. Equal rows keep their order."""
    if not column.show:
        return sorted(rows, key=lambda row: _text(column.read(row)))
    known = sorted((row for row in rows if column.read(row) is not None), key=column.read, reverse=True)
    return known + [row for row in rows if column.read(row) is None]


def print_rows(
    screen: Screen, rows: Sequence[Row], columns: Sequence[Column[Row]], *, headers: bool, wide: bool
) -> None:
    filled = [_Filled(column, column.cells(rows)) for column in columns]
    if not screen.is_terminal or screen.fits([max(each.width, len(each.column.name)) for each in filled]):
        screen.columns([each.name for each in columns] if headers else (), [each.cells for each in filled])
        return
    # Only a terminal gets here, so awk still finds one line of headings and one line for each row.
    names = [] if wide else _overlong_names(screen, filled)
    indent = _INDENT if names else 0
    rest = filled[len(names) :]
    shown = rest if wide else _fitting(screen, rest, indent)
    groups = [each.column.group for each in shown]
    screen.columns(
        [each.column.title for each in shown] if headers else (),
        [each.cells for each in shown],
        indent=indent,
        over=[group if group != last else "" for last, group in pairwise(["", *groups])] if headers else (),
        captions=["/".join(map(_text, parts)) for parts in zip(*(each.cells for each in names), strict=True)],
    )
    if hidden := [each.column.name for each in rest if each not in shown]:
        note(f"-o wide adds {some(hidden, 3)}.")


class _Filled:
    def __init__(self, column: Column[Any], cells: Sequence[Text]) -> None:
        self.column, self.cells = column, cells

    @cached_property
    def width(self) -> int:
        return max(len(self.column.title), *(len(printable(_text(cell))) for cell in set(self.cells)))


def _overlong_names(screen: Screen, filled: Sequence[_Filled]) -> Sequence[_Filled]:
    """The leading columns, if they leave no room for the figures. They then go on a line of their own, as in df."""
    if screen.fits([each.width for each in filled if not each.column.spare]):
        return []
    return list(takewhile(lambda each: each.column.names_row, filled))


def _fitting(screen: Screen, filled: Sequence[_Filled], indent: int) -> list[_Filled]:
    chosen = [each for each in filled if not each.column.spare]
    for each in sorted(
        filled, key=lambda each: (all(_text(cell) == UNKNOWN for cell in each.cells), each.column.spare)
    ):
        if each.column.spare and screen.fits([other.width for other in (*chosen, each)], indent=indent):
            chosen.append(each)
    return [each for each in filled if each in chosen]


def _text(cell: Text) -> str:
    return cell.text if isinstance(cell, Styled) else cell
