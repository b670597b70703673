"""Reading the files that flags name."""

from pathlib import Path

from nodetopo.model.base.errors import InputError


def read_file(path: Path, limit: int) -> bytes:
    """A file's bytes, up to one more than `limit`, so that a parser can refuse a larger one that is not read whole."""
    try:
        with path.open("rb") as file:
            return file.read(limit + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
