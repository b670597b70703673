"""Durations as Go writes them."""

import re

from nodetopo.model.base.errors import InputError, quoted

_UNITS = {"ns": 1e-9, "us": 1e-6, "\u00b5s": 1e-6, "\u03bcs": 1e-6, "ms": 1e-3, "s": 1.0, "m": 60.0, "h": 3600.0}
_TERM = re.compile(rf"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)({'|'.join(_UNITS)})")
_SYNTAX = re.compile(rf"\+?(0|({_TERM.pattern})+)")
_LONGEST = (2**63 - 1) / 1e9


def parse_duration(text: str) -> float:
    """Seconds. Negative durations are refused: nothing here has a use for one."""
    if len(text) > 200 or not _SYNTAX.fullmatch(text):
        raise InputError(f"{quoted(text)} is not a duration such as 500ms, 10s or 1m30s")
    seconds = sum((float(number) * _UNITS[unit] for number, unit in _TERM.findall(text)), 0.0)
    if seconds > _LONGEST:
        raise InputError(f"the duration {quoted(text)} is too long")
    return seconds
