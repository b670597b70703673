"""A table as a list of columns, which sorts by any of them and adapts to the terminal's width."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from nodetopo.cli.output import Screen, Styled, Text, note
from nodetopo.cli.units import UNKNOWN, some
from nodetopo.model.errors import InputError, printable, quoted

Row = TypeVar("Row")


@dataclass(frozen=True)
class Column(Generic[Row]):
    title: str
    cell: Callable[[Row], Text]
    number: Callable[[Row], float | None] | None = None  # to sort by, in place of the text
    group: str = ""  # the resource, which neighbouring columns share
    spare: int = 0  # above 0 it is left out of a terminal that is too narrow, the highest first

    @property
    def name(self) -> str:
        return f"{self.group}-{self.title}" if self.group else self.title


def find_column(columns: Sequence[Column[Row]], name: str) -> Column[Row]:
    column = next((each for each in columns if each.name == name.upper()), None)
    if not column:
        names = ", ".join(each.name.lower() for each in columns)
        raise InputError(f"--sort-by {quoted(name)} is not a column; there are {names}")
    return column


def sort_rows(rows: Sequence[Row], column: Column[Row]) -> list[Row]:
    """Text from A to Z; numbers from the greatest to the unknown. Equal rows keep their order."""
    if number := column.number:
        return sorted(rows, key=lambda row: (True, 0) if (value := number(row)) is None else (False, -value))
    return sorted(rows, key=lambda row: _text(column.cell(row)))


def print_rows(
    screen: Screen, rows: Sequence[Row], columns: Sequence[Column[Row]], *, headers: bool, wide: bool
) -> None:
    cells = [[column.cell(row) for row in rows] for column in columns]
    content = [max((len(printable(_text(cell))) for cell in each), default=0) for each in cells]
    shown = list(range(len(columns)))
    # Two short lines of headings leave room for more columns, but a pipe keeps the one line that awk expects.
    stacked = not screen.fits([max(width, len(each.name)) for width, each in zip(content, columns, strict=True)])
    titles = [each.title if stacked else each.name for each in columns]
    if stacked and not wide:
        widths = [max(width, len(title)) for width, title in zip(content, titles, strict=True)]
        shown = [index for index in shown if not columns[index].spare]
        empty = [all(_text(cell) == UNKNOWN for cell in each) for each in cells]
        for index in sorted(range(len(columns)), key=lambda each: (empty[each], columns[each].spare)):
            if columns[index].spare and screen.fits([widths[each] for each in (*shown, index)]):
                shown = sorted([*shown, index])
    groups = [columns[index].group for index in shown]
    screen.table(
        [titles[index] for index in shown] if headers else (),
        zip(*(cells[index] for index in shown), strict=True),
        over=[group if group != last else "" for last, group in zip(["", *groups], groups, strict=False)]
        if stacked and headers
        else (),
    )
    if hidden := [column.name for index, column in enumerate(columns) if index not in shown]:
        note(f"-o wide adds {some(hidden, 3)}.")


def _text(cell: Text) -> str:
    return cell.text if isinstance(cell, Styled) else cell
