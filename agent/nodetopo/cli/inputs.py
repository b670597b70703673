"""A FILE argument, where - is standard input."""

import sys
from pathlib import Path

from nodetopo.files import read_file
from nodetopo.model.base.errors import InputError
from nodetopo.model.base.yaml_documents import MAX_BYTES


def source(file: str) -> str:
    """Its name in errors."""
    return "<stdin>" if file == "-" else file


def read(file: str) -> bytes:
    if file != "-":
        return read_file(Path(file), MAX_BYTES)
    if sys.stdin is None:
        raise InputError("standard input is closed")
    return sys.stdin.buffer.read(MAX_BYTES + 1)
