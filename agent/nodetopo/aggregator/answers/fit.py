"""POST /api/v1/fit."""

import time
from collections.abc import Iterable, Iterator, Mapping

from msgspec.structs import asdict, replace

from nodetopo.aggregator.parameters import refuse_unknown
from nodetopo.cluster.accounts.ledger import EMPTY_NODE
from nodetopo.cluster.agents.reports import Contact
from nodetopo.cluster.view import View
from nodetopo.model.base.errors import InputError
from nodetopo.model.base.selectors import parse_selector
from nodetopo.model.manifests.workloads import read_workloads
from nodetopo.model.scheduling.candidate import Candidate
from nodetopo.model.scheduling.fit import Judge
from nodetopo.model.scheduling.fit_answer import FitAnswer

_PARAMETERS = ("labelSelector", "namespace", "source")
# So that one question can neither fill the memory nor keep the others waiting for long.
_MOST_ITEMS = 50_000
_MOST_CPU_SECONDS = 15
_ADVICE = "ask about fewer workloads, or pick nodes by label"


def answer(manifest: bytes, query: Mapping[str, str], candidates: Iterable[Candidate]) -> FitAnswer:
    """`labelSelector` picks nodes, `namespace` is for workloads without one, and `source` names the input in errors."""
    refuse_unknown(query, _PARAMETERS)
    deadline = time.thread_time() + _MOST_CPU_SECONDS
    selector = parse_selector(query.get("labelSelector", ""))
    workloads = [
        replace(workload, namespace=workload.namespace or query.get("namespace") or "default")
        for workload in read_workloads(manifest, query.get("source") or "manifest")
    ]
    nodes = sorted((each for each in candidates if selector.matches(each.node.labels)), key=lambda each: each.node.name)
    if len(workloads) * len(nodes) > _MOST_ITEMS:
        size = f"{len(workloads)} workloads on {len(nodes):,} nodes"
        raise InputError(f"{size} are more than the limit of {_MOST_ITEMS:,} answers; {_ADVICE}")
    first, *others = (Judge(workload).answer(_until(deadline, nodes)) for workload in workloads)
    return FitAnswer(**asdict(first), others=others)


def candidate(view: View, name: str) -> Candidate:
    """A report is current for as long as its agent answers and is ready: each change has it read again."""
    tally, contact = view.accounts.get(name, EMPTY_NODE).tally, view.contacts.get(name, Contact(found=False))
    reading, inventory, problem = contact.reading, None, ""
    if not contact.found:
        problem = "no agent is known on the node"
    elif contact.failure or not reading:
        problem = "the node's agent does not answer"
    elif reading.problems:
        problem = "the node's agent is not ready"
    else:
        inventory = reading.inventory
    return Candidate(view.nodes[name], tally.requested, tally.pods, inventory, problem)


def _until(deadline: float, candidates: list[Candidate]) -> Iterator[Candidate]:
    for each in candidates:
        if time.thread_time() > deadline:
            raise InputError(f"the answer takes more than the limit of {_MOST_CPU_SECONDS} CPU seconds; {_ADVICE}")
        yield each
