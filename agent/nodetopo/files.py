"""Reading the files that flags name."""

from pathlib import Path

from nodetopo.model.base.errors import InputError


def read_file(path: Path, limit: int) -> bytes:
    """At most one byte more than `limit`, so that the parser can refuse a larger file without our reading it all."""
    try:
        with path.open("rb") as file:
            return file.read(limit + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
