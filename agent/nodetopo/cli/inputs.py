"""A FILE argument, where - is standard input."""

import sys
from pathlib import Path

from nodetopo.files import read_file
from nodetopo.model.base.errors import InputError
from nodetopo.model.base.yaml_documents import MAX_BYTES


def source(file: str) -> str:
    """The name of the input in errors."""
    return "<stdin>" if file == "-" else file


def read(file: str, limit: int = MAX_BYTES) -> bytes:
    """At most one byte more than `limit`, for the parser to refuse."""
    if file != "-":
        return read_file(Path(file), limit)
    if sys.stdin is None:
        raise InputError("standard input is closed")
    return sys.stdin.buffer.read(limit + 1)
