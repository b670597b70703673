"""Prometheus' text format. prometheus_client takes several times as long over a large cluster's 300,000 series."""

from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import islice

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_ROWS_AT_ONCE = 500

Row = tuple[str, float | None]  # the labels, from `label`, and the value; None for no sample


def label(name: str, value: str) -> str:
    escaped = value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'{name}="{escaped}"'


def series(name: str, summary: str, rows: Iterable[Row]) -> Iterator[bytes]:
    """A counter if the name ends in _total, else a gauge."""
    yield _head(name, summary)
    lines = (f"nodetopo_{name}{{{labels}}} {value}\n" for labels, value in rows if value is not None)
    while text := "".join(islice(lines, _ROWS_AT_ONCE)):
        yield text.encode()


def single(name: str, summary: str, value: float | None) -> Iterator[bytes]:
    yield _head(name, summary)
    if value is not None:
        yield f"nodetopo_{name} {value}\n".encode()


def by_resource(name: str, summary: str, rows: Iterable[tuple[str, Mapping[str, float]]]) -> Iterator[bytes]:
    """One sample for each resource of each row."""
    yield _head(name, f"{summary}: CPU in cores, the rest in bytes or units.")
    remaining = iter(rows)
    while batch := list(islice(remaining, _ROWS_AT_ONCE)):
        lines = [
            f"nodetopo_{name}{{{labels}{labels and ','}{_resource(resource)}}} {amount}\n"
            for labels, amounts in batch
            for resource, amount in amounts.items()
        ]
        yield "".join(lines).encode()


def _head(name: str, summary: str) -> bytes:
    kind = "counter" if name.endswith("_total") else "gauge"
    return f"# HELP nodetopo_{name} {summary}\n# TYPE nodetopo_{name} {kind}\n".encode()


@lru_cache(maxsize=256)
def _resource(name: str) -> str:
    return label("resource", name)
