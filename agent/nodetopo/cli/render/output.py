"""Lines, paragraphs and tables for a terminal or a pipe. All text is escaped here, so callers pass it as it is."""

import enum
import json
import os
import re
import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise, repeat
from typing import NamedTuple, TextIO, cast

import msgspec

from nodetopo.model.base.errors import printable

_GAP, _TIGHT_GAP = 3, 2  # between columns: kubectl's, and the one for a table that would not fit
_WIDEST_PROSE = 120
_NARROWEST_PROSE = 30
_COMMAND = re.compile("`[^`]*`")
_BEYOND_ASCII = re.compile("[^\x00-\x7e]")


class Style(enum.StrEnum):
    """SGR parameters. A style only stresses what the text says already."""

    PLAIN = ""
    BOLD = "1"
    DIM = "2"
    RED = "31"
    GREEN = "32"
    YELLOW = "33"
    BLUE = "34"
    MAGENTA = "35"
    CYAN = "36"


class Styled(NamedTuple):
    text: str
    style: Style = Style.PLAIN


Text = str | Styled


class _Cells:
    """A column's cells. Most are plain strings: a call for each would be too slow with 150,000 rows."""

    def __init__(self, cells: Sequence[Text]) -> None:
        self.cells, plain = cells, set(cells)
        self.special = {cell: _escaped(cell) for cell in plain if isinstance(cell, Styled) or not cell.isprintable()}
        plain.difference_update(self.special)
        self.width = max([0, *map(len, plain), *(len(each.text) for each in self.special.values())])


class Screen:
    def __init__(self, stream: TextIO | None = None) -> None:
        self._stream = stream or sys.stdout
        self.is_terminal = self._stream.isatty()
        self.width = shutil.get_terminal_size().columns if self.is_terminal else _WIDEST_PROSE
        self._coloured = self.is_terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"

    def line(self, *parts: Text) -> None:
        self._write(["".join(self._painted(_escaped(part)) for part in parts).rstrip()])

    def paragraph(self, text: Text, *lead: Text) -> None:
        """Wrapped text. `lead` starts the first line and indents the rest. A pipe gets one line, for grep."""
        words, style = _escaped(text)
        indent = sum(len(_escaped(part).text) for part in lead)
        room = max(min(self.width, _WIDEST_PROSE) - indent, _NARROWEST_PROSE)
        for number, piece in enumerate(self._wrapped(words, room)):
            self.line(*([" " * indent] if number else lead), Styled(piece, style))

    def table(self, header: Sequence[str], rows: Iterable[Sequence[Text]], *, indent: int = 0) -> None:
        """A table as `columns` prints it, for cells that come row by row."""
        self.columns(header, [*zip(*rows, strict=True)] or [()] * len(header), indent=indent)

    def columns(
        self,
        header: Sequence[str],
        columns: Sequence[Sequence[Text]],
        *,
        indent: int = 0,
        over: Sequence[str] = (),
        captions: Sequence[str] = (),
    ) -> None:
        """Left-aligned columns as kubectl prints them. In a terminal the last one wraps.

        `header` may be empty. `over` is a line above it, whose words may run on over the next columns.
        `captions` has a line to go above each row; one that repeats is printed once.
        """
        if header:
            headings = (Styled(name, Style.BOLD) if self._coloured else name for name in header)
            columns = [[heading, *cells] for heading, cells in zip(headings, columns, strict=True)]
        measured = [*map(_Cells, columns)]
        widths = [each.width for each in measured]
        gap = _GAP if self.fits(widths, indent=indent, gap=_GAP) else _TIGHT_GAP
        starts = list(accumulate((width + gap for width in widths[:-1]), initial=indent))
        if any(over):
            titles = ""
            for title, start in zip(over, starts, strict=True):
                titles = titles.ljust(start - 1) + f" {title}" if title else titles
            self.line(Styled(titles, Style.BOLD))
        drawn = [
            self._padded(each, end - start) for each, (start, end) in zip(measured, pairwise(starts), strict=False)
        ]
        drawn += [self._last_column(each, starts[-1]) for each in measured[-1:]]
        lines = [" " * indent + line.rstrip() for line in map("".join, zip(*drawn, strict=True))]
        for index, (last, caption) in enumerate(pairwise(["", *captions]), len(lines) - len(captions)):
            if caption != last:
                lines[index] = f"{printable(caption)}\n{lines[index]}"
        self._write(lines)

    def fits(self, widths: Sequence[int], *, indent: int = 0, gap: int = _TIGHT_GAP) -> bool:
        """Whether a table with columns this wide fits the screen. A pipe takes any."""
        return not self.is_terminal or indent + sum(widths) + gap * (len(widths) - 1) <= self.width

    def _padded(self, column: _Cells, width: int) -> Iterable[str]:
        if not column.special:
            return map(str.ljust, cast(Sequence[str], column.cells), repeat(width))
        drawn = {cell: self._painted(each) + " " * (width - len(each.text)) for cell, each in column.special.items()}
        return (drawn.get(cell) or cast(str, cell).ljust(width) for cell in column.cells)

    def _last_column(self, column: _Cells, start: int) -> Iterable[str]:
        room = self.width - start
        if not self.is_terminal or room >= column.width or room < _NARROWEST_PROSE:
            return self._padded(column, 0)
        return (
            f"\n{' ' * start}".join(self._painted(Styled(piece, style)) for piece in self._wrapped(text, room))
            for text, style in map(_escaped, column.cells)
        )

    def _wrapped(self, text: str, room: int) -> list[str]:
        if not self.is_terminal or len(text) <= room:
            return [text]
        # A `command` stays on one line if it can, so that it can be copied. Escaped text has no NUL of its own.
        glued = _COMMAND.sub(lambda match: match[0].replace(" ", "\0") if len(match[0]) < room else match[0], text)
        pieces = textwrap.wrap(glued, room, break_long_words=False, break_on_hyphens=False)
        return [piece.replace("\0", " ") for piece in pieces] or [""]

    def _painted(self, part: Styled) -> str:
        return f"\x1b[{part.style}m{part.text}\x1b[0m" if self._coloured and part.style and part.text else part.text

    def _write(self, lines: Iterable[str]) -> None:
        encoding = self._stream.encoding or "utf-8"
        self._stream.write("\n".join([*lines, ""]).encode(encoding, "backslashreplace").decode(encoding))


def note(*messages: str) -> None:
    """Remarks beside the answer. They go to standard error, so a pipe gets the answer alone."""
    sys.stdout.flush()
    for message in messages:
        Screen(sys.stderr).paragraph(Styled(message, Style.DIM))


def print_document(answer: object, output: str) -> None:
    """Print an answer for programs. `output` is json or yaml."""
    if output == "json":
        text = msgspec.json.format(msgspec.json.encode(answer), indent=2).decode()
        # JSON escapes only the C0 controls, and a terminal obeys others too.
        print(_BEYOND_ASCII.sub(lambda match: json.dumps(match[0])[1:-1], text))
        return
    import yaml  # slow to import, and rarely asked for

    dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
    yaml.dump(msgspec.json.decode(msgspec.json.encode(answer)), sys.stdout, dumper, sort_keys=False)


def _escaped(part: Text) -> Styled:
    if isinstance(part, str):
        return Styled(printable(part))
    return part if part.text.isprintable() else Styled(printable(part.text), part.style)
