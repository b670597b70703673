"""Lines, paragraphs and tables for a terminal or a pipe. All text is escaped here, so callers pass it as it is."""

import enum
import json
import os
import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TextIO

import msgspec

from nodetopo.model.errors import printable

_GAPS = (3, 2)  # between columns: kubectl's, and the one for a table that would not fit
_WIDEST_PROSE = 120
_NARROWEST_PROSE = 30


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


class Screen:
    def __init__(self, stream: TextIO | None = None) -> None:
        self._stream = stream or sys.stdout
        self.is_terminal = self._stream.isatty()
        self.width = shutil.get_terminal_size().columns if self.is_terminal else _WIDEST_PROSE
        self._coloured = self.is_terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"

    def line(self, *parts: Text) -> None:
        self._write(["".join(self._painted(_escaped(part)) for part in parts)])

    def paragraph(self, text: Text, *lead: Text) -> None:
        """`lead` starts the first line and indents the rest. A pipe gets one line, which grep can find."""
        words, style = _escaped(text)
        indent = sum(len(_escaped(part).text) for part in lead)
        room = max(min(self.width, _WIDEST_PROSE) - indent, _NARROWEST_PROSE)
        wrapped = textwrap.wrap(words, room, break_long_words=False, break_on_hyphens=False)
        for number, piece in enumerate(wrapped if self.is_terminal and wrapped else [words]):
            self.line(*([" " * indent] if number else lead), Styled(piece, style))

    def table(self, header: Sequence[str], rows: Iterable[Sequence[Text]], *, indent: int = 0) -> None:
        """Left-aligned columns as kubectl prints them. `header` may be empty. In a terminal the last column wraps."""
        cells = [[_escaped(cell) for cell in row] for row in rows]
        if header:
            cells.insert(0, [_escaped(Styled(name, Style.BOLD)) for name in header])
        widths = [max(len(cell.text) for cell in column) for column in zip(*cells, strict=True)]
        roomy = not self.is_terminal or indent + sum(widths) + _GAPS[0] * (len(widths) - 1) <= self.width
        widths = [width + _GAPS[0 if roomy else 1] for width in widths[:-1]]
        start = indent + sum(widths)
        room = self.width - start
        lines = []
        for *row, last in cells:
            padded = (
                self._painted(cell) + " " * (width - len(cell.text)) for cell, width in zip(row, widths, strict=True)
            )
            pieces = [last.text]
            if self.is_terminal and _NARROWEST_PROSE <= room < len(last.text):
                pieces = textwrap.wrap(last.text, room, break_long_words=False, break_on_hyphens=False)
            ending = f"\n{' ' * start}".join(self._painted(Styled(piece, last.style)) for piece in pieces)
            lines.append(f"{' ' * indent}{''.join(padded)}{ending}".rstrip())
        self._write(lines)

    def fits(self, header: Sequence[str], rows: Iterable[Sequence[Text]]) -> bool:
        widths = [max(len(_escaped(cell).text) for cell in column) for column in zip(header, *rows, strict=True)]
        return not self.is_terminal or sum(widths) + _GAPS[1] * (len(widths) - 1) <= self.width

    def _painted(self, part: Styled) -> str:
        return f"\x1b[{part.style}m{part.text}\x1b[0m" if self._coloured and part.style and part.text else part.text

    def _write(self, lines: Iterable[str]) -> None:
        encoding = self._stream.encoding or "utf-8"
        self._stream.write("".join(f"{line}\n" for line in lines).encode(encoding, "backslashreplace").decode(encoding))


def note(message: str) -> None:
    """A remark beside the answer. It goes to standard error, so a pipe gets the answer alone."""
    sys.stdout.flush()
    Screen(sys.stderr).paragraph(Styled(message, Style.DIM))


def print_document(answer: object, output: str) -> None:
    """`output` is json or yaml."""
    if output == "json":
        text = msgspec.json.format(msgspec.json.encode(answer), indent=2).decode()
        # JSON escapes only the C0 controls, and a terminal obeys others too.
        sys.stdout.write("".join(map(_json_escape, text)) if not text.isascii() or "\x7f" in text else text)
        sys.stdout.write("\n")
        return
    import yaml  # slow to import, and rarely asked for

    dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
    yaml.dump(msgspec.json.decode(msgspec.json.encode(answer)), sys.stdout, dumper, sort_keys=False)


def _json_escape(char: str) -> str:
    return char if char < "\x7f" else json.dumps(char)[1:-1].replace("\x7f", "\\u007f")


def _escaped(part: Text) -> Styled:
    return Styled(printable(part)) if isinstance(part, str) else Styled(printable(part.text), part.style)
