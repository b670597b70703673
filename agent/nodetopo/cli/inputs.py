"""A FILE argument, where - is standard input."""

import sys
from pathlib import Path

from nodetopo.cli import flags
from nodetopo.model.documents import MAX_BYTES
from nodetopo.model.errors import InputError


def source(file: str) -> str:
    """Its name in errors."""
    return "<stdin>" if file == "-" else file


def read(file: str) -> bytes:
    if file != "-":
        return flags.read_file(Path(file), MAX_BYTES)
    if sys.stdin is None:
        raise InputError("standard input is closed")
    return sys.stdin.buffer.read(MAX_BYTES + 1)
