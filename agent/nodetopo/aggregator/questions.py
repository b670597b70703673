"""How a module of answers/ declares its routes: in a tuple named ROUTES."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

import msgspec

from nodetopo.aggregator.state import AggregatorState
from nodetopo.cluster.watches import Watches

Method = Literal["GET", "POST"]

NODE_SELECTOR = {"labelSelector": "only the nodes with these labels, as in kubectl"}
SUMMARIES = "summaries"  # the queue of small, quick answers, which go on while large ones are refused


@dataclass(frozen=True)
class Question:
    """One request, and the synced cluster that it is about."""

    state: AggregatorState
    watches: Watches
    query: Mapping[str, str] = field(default_factory=dict)
    name: str = ""  # what stands for {name} in the route's path
    body: bytes = b""


@dataclass(frozen=True)
class Route:
    method: Method
    path: str  # below /api/v1/; its last part may be {name}
    # It raises InputError, NotFoundError or UnavailableError. Its docstring is the route's summary in the reference.
    answer: Callable[[Question], msgspec.Struct]
    parameters: Mapping[str, str] = field(default_factory=dict)  # each with its meaning. Any other is refused
    queue: str = "lists"  # the routes of a queue share one thread
    places_pods: bool = False  # it needs the whole catalog
