"""POST /api/v1/fit."""

from collections.abc import Iterable, Sequence

from msgspec.structs import asdict, replace

from nodetopo.aggregator.answers.allowance import ADVICE, Allowance
from nodetopo.aggregator.answers.fit_nodes import EarlierAnswers, NodeAnswers, earlier_answers
from nodetopo.aggregator.answers.fit_notes import notes, unchecked
from nodetopo.aggregator.answers.fit_question import WORKLOAD_PARAMETERS, AskedPods, asked_pods
from nodetopo.aggregator.answers.fit_together import Judged, together_document
from nodetopo.aggregator.questions import NODE_SELECTOR, Question, Route
from nodetopo.api.fit_documents import AnswerGroup, FitAnswer, NodeFit, Replicas, WorkloadFit
from nodetopo.cluster.pod_records import PodRecord
from nodetopo.model.base.errors import InputError, quoted
from nodetopo.model.base.quantity import base_units, is_extended
from nodetopo.model.base.selectors import Selector, parse_selector
from nodetopo.model.objects.room_conditions import Strategy
from nodetopo.model.placement.cluster_pod import ClusterPod
from nodetopo.model.placement.judge import Judge
from nodetopo.model.placement.node_state import NodeState
from nodetopo.model.planning.fit import count_replicas
from nodetopo.model.planning.workload_pods import WorkloadPods

_MOST_ITEMS = 50_000
_EVERY_NODE = Selector()
_NAMED_NODES = 5
_ORDER = {True: 0, None: 1, False: 2}
_NOT_MEANT_FOR = ("NodeName", "NodeAffinity", "PodOSNotSupported", "TaintToleration")  # seldom what one wonders about


def fit(asked: Question) -> FitAnswer:
    """Where a manifest's pods, or an existing pod, would run."""
    if (together := asked.query.get("together", "false")) not in ("true", "false"):
        raise InputError(f"together is true or false, not {quoted(together)}")
    selector = parse_selector(asked.query.get("labelSelector", ""))
    return replace(answer(asked_pods(asked), selector, together=together == "true"), age=asked.watches.age())


def answer(asked: AskedPods, selector: Selector = _EVERY_NODE, *, together: bool = False) -> FitAnswer:
    allowance, snapshot = Allowance(), asked.snapshot
    selected = (
        (state for state in snapshot if selector.matches(state.node.labels)) if selector.requirements else snapshot
    )
    states = sorted(selected, key=lambda state: state.node.name)
    if len(asked.workloads) * len(states) > _MOST_ITEMS:
        size = f"{len(asked.workloads)} workloads on {len(states):,} nodes"
        raise InputError(f"{size} are more than the limit of {_MOST_ITEMS:,} answers; {ADVICE}")
    earlier = earlier_answers(asked.identity)
    judged = [
        _judged(asked, pods, states, earlier.setdefault(index, EarlierAnswers()), allowance)
        for index, pods in enumerate(asked.workloads)
    ]
    return FitAnswer(
        **asdict(judged[0].document),
        others=[each.document for each in judged[1:]],
        together=together_document(judged, snapshot, states, allowance.check_time) if together else None,
    ).with_passed_over(asked.passed_over)


def _judged(
    asked: AskedPods, pods: WorkloadPods, states: Sequence[NodeState], earlier: EarlierAnswers, allowance: Allowance
) -> Judged:
    workload, judge = pods.workload, Judge(pods.next, asked.snapshot)
    answers, items, rooms = NodeAnswers(judge, asked.cluster.catalog, earlier), [], {}
    for each in answers.on(states):
        allowance.spend(each.size)
        items.append(each.item)
        rooms[each.item.name] = each.room
    count = count_replicas(pods, judge, states, rooms, allowance.check_time)
    for index, item in enumerate(items if count.shares else ()):
        if item.fits and (share := min(count.shares.get(item.name, 0), count.new)) > (item.replicas or 0):
            items[index] = answers.with_replicas(item, states[index], share)
    running = sum(pod.node in rooms for pod in pods.running) if pods.request.is_daemon else len(pods.running)
    replicas = Replicas(pods.wanted(states), running + count.new, running, count.at_least)
    fits = True if 0 < replicas.wanted <= running else _fits_anywhere(items)
    if failure := judge.request.claims(asked.snapshot.catalog.dra).failure:
        # The scheduler then gives the pod up for every node. Only judging that device's node brings it to light.
        fits, earlier.by_node = False if fits is False else None, {}
    if workload.kind == "Pod" and any(map(_waits_for_its_group, pods.pending)):
        fits = False
    document = WorkloadFit(
        kind=workload.kind,
        namespace=workload.namespace,
        name=workload.name,
        role=workload.origin.role,
        qos=judge.request.demand.qos,
        requested=base_units(judge.request.demand.requested),
        fits=fits,
        replicas=replicas,
        notes=notes(
            pods, judge, replicas, fits=fits, is_stuck=_fits_anywhere(items) is False, selector_failure=failure
        ),
        unchecked=unchecked(pods, asked.snapshot.catalog),
        groups=_grouped(items, _with_devices(judge, states)),
        items=items,
    )
    return Judged(pods, judge, rooms, document)


def _waits_for_its_group(pod: ClusterPod) -> bool:
    told = pod.room_condition(Strategy.POD_GROUP) if isinstance(pod, PodRecord) else None
    return bool(told and not told.active)


def _fits_anywhere(items: Iterable[NodeFit]) -> bool | None:
    verdicts = {item.fits for item in items}
    return True if True in verdicts else None if None in verdicts else False


def _with_devices(judge: Judge, states: Sequence[NodeState]) -> set[str]:
    """The nodes that have the kinds of device that the pod asks for. Their reasons are what its owner wants to know."""
    asked = {name for name, amount in judge.request.demand.requested.items() if amount and is_extended(name)}
    has_claims = bool(judge.request.claims(judge.snapshot.catalog.dra))
    return {
        state.node.name
        for state in (states if asked or has_claims else ())
        if (has_claims and state.devices.devices) or (asked and all(map(state.node.allocatable.get, asked)))
    }


def _grouped(items: Iterable[NodeFit], with_devices: set[str]) -> list[AnswerGroup]:
    members: dict[tuple[bool | None, str, str], list[NodeFit]] = {}
    for item in items:
        members.setdefault(item.group_key, []).append(item)
    groups = [
        AnswerGroup(*key, alike[0].detail, len(alike), tuple(item.name for item in alike[:_NAMED_NODES]))
        for key, alike in members.items()
    ]
    lacking = {key for key, alike in members.items() if with_devices.isdisjoint(item.name for item in alike)}
    return sorted(
        groups, key=lambda each: (_ORDER[each.fits], each.key in lacking, each.reason in _NOT_MEANT_FOR, -each.count)
    )


_PARAMETERS = NODE_SELECTOR | {"together": "`true` also places all replicas at once"} | WORKLOAD_PARAMETERS
ROUTES = (Route("POST", "fit", fit, _PARAMETERS, queue="fit", places_pods=True),)
