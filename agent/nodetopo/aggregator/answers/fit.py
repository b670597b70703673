"""POST /api/v1/fit."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import msgspec
from msgspec.structs import asdict, replace

from nodetopo.aggregator.answers.fit_question import WORKLOAD_PARAMETERS, asked_manifest
from nodetopo.aggregator.questions import Question, Route
from nodetopo.model.base.errors import InputError, quoted
from nodetopo.model.base.selectors import parse_selector
from nodetopo.model.dra.claims import Catalog
from nodetopo.model.manifests.workloads import Manifest
from nodetopo.model.scheduling.fit import NO_CATALOG, Judge
from nodetopo.model.scheduling.fit_answer import FitAnswer, NodeFit
from nodetopo.model.scheduling.node_state import NodeState
from nodetopo.model.scheduling.together import place_together

# So that one question can neither fill the memory nor keep the others waiting for long.
_MOST_ITEMS = 50_000
_MOST_BYTES = 32 << 20
_MOST_CPU_SECONDS = 15
_ADVICE = "ask about fewer workloads, or pick nodes by label"


class _Answered(NamedTuple):
    generation: int  # of the node's state
    item: NodeFit
    size: int


@dataclass
class _EarlierAnswers:
    """The last answers for a manifest, so that it is judged again only on the nodes that have changed."""

    catalog: Catalog | None = None  # that they rest on, if on any
    items: dict[int, dict[str, _Answered]] = field(default_factory=dict)  # by workload and node


class _Allowance:
    """The time and the size that are left for one answer."""

    def __init__(self) -> None:
        self._deadline = time.thread_time() + _MOST_CPU_SECONDS
        self._bytes = _MOST_BYTES

    def check_time(self) -> None:
        if time.thread_time() > self._deadline:
            raise InputError(f"the answer takes more than the limit of {_MOST_CPU_SECONDS} CPU seconds; {_ADVICE}")

    def spend(self, size: int) -> None:
        self._bytes -= size
        if self._bytes < 0:
            raise InputError(f"the answer is larger than the limit of {_MOST_BYTES >> 20} MiB; {_ADVICE}")


def fit(asked: Question) -> FitAnswer:
    """`labelSelector` picks nodes, and `together=true` also places all replicas at once."""
    if (together := asked.query.get("together", "false")) not in ("true", "false"):
        raise InputError(f"together is true or false, not {quoted(together)}")
    selector = parse_selector(asked.query.get("labelSelector", ""))
    manifest = asked_manifest(asked)
    states = (state for state in asked.state.node_states().values() if selector.matches(state.node.labels))
    answered = answer(manifest, states, asked.state.catalog(), together=together == "true")
    return replace(answered, age=asked.watches.age())


def answer(
    manifest: Manifest, nodes: Iterable[NodeState], catalog: Catalog = NO_CATALOG, *, together: bool = False
) -> FitAnswer:
    allowance = _Allowance()
    states = sorted(nodes, key=lambda state: state.node.name)
    if len(manifest.workloads) * len(states) > _MOST_ITEMS:
        size = f"{len(manifest.workloads)} workloads on {len(states):,} nodes"
        raise InputError(f"{size} are more than the limit of {_MOST_ITEMS:,} answers; {_ADVICE}")
    applied = manifest.dra.over(catalog)
    judges = [Judge(workload, applied) for workload in manifest.workloads]
    earlier = _earlier_answers(msgspec.json.encode(manifest))
    if earlier.catalog is not (basis := catalog if any(judge.claims for judge in judges) else None):
        earlier.catalog, earlier.items = basis, {}
    alone = [
        judge.summary(states, list(_items(judge, states, earlier.items.setdefault(index, {}), allowance)))
        for index, judge in enumerate(judges)
    ]
    if any(judge.claims.failure for judge in judges):  # which only judging its node brings to light
        earlier.items = {}
    return FitAnswer(
        **asdict(alone[0]),
        others=alone[1:],
        together=place_together(judges, alone, states, allowance.check_time) if together else None,
    ).with_passed_over(manifest.passed_over)


def _items(
    judge: Judge, states: list[NodeState], earlier: dict[str, _Answered], allowance: _Allowance
) -> Iterator[NodeFit]:
    for state in states:
        answered = earlier.get(state.node.name)
        if not answered or answered.generation != state.generation:
            allowance.check_time()
            item = judge.on(state)
            answered = earlier[item.name] = _Answered(state.generation, item, len(msgspec.json.encode(item)))
        allowance.spend(answered.size)
        yield answered.item


@lru_cache(maxsize=2)
def _earlier_answers(manifest: bytes) -> _EarlierAnswers:
    return _EarlierAnswers()


ROUTES = (Route("POST", "fit", fit, ("labelSelector", "together", *WORKLOAD_PARAMETERS), queue="fit"),)
