"""The routes under /api/v1/plan/."""

import time
from collections.abc import Collection, Mapping
from itertools import islice
from typing import TypeVar, get_args

from msgspec.structs import replace

from nodetopo.aggregator.answers.fit_notes import unchecked
from nodetopo.aggregator.answers.fit_question import WORKLOAD_PARAMETERS, AskedPods, asked_pods
from nodetopo.aggregator.answers.plan_wording import drain_document, policy_document, room_document
from nodetopo.aggregator.questions import Question, Route
from nodetopo.api.plan_documents import DrainPlan, Plan, PolicyPlan, RoomPlan
from nodetopo.kube.api import DISRUPTION_BUDGETS
from nodetopo.model.base.errors import InputError, quoted
from nodetopo.model.base.selectors import parse_selector
from nodetopo.model.base.units import some
from nodetopo.model.placement.judge import Judge
from nodetopo.model.placement.node_state import NodeState
from nodetopo.model.placement.snapshot import ClusterSnapshot
from nodetopo.model.planning.budgets import Budgets
from nodetopo.model.planning.drain import plan_drain
from nodetopo.model.planning.policy import plan_policy
from nodetopo.model.planning.room import plan_room
from nodetopo.model.planning.search import Search
from nodetopo.model.planning.workload_pods import WorkloadPods
from nodetopo.model.topology.policies import TopologyPolicy, TopologyScope

AnyPlan = TypeVar("AnyPlan", bound=Plan)
Choice = TypeVar("Choice", bound=str)

_POLICY, _SCOPE = "topologyManagerPolicy", "topologyManagerScope"
_OTHERS_FIT = "The manifest's other pods fit now, each alone; `fit --together` tells whether all do at once."


def room(asked: Question) -> RoomPlan:
    """The question is that of fit. `labelSelector` picks the nodes that its pod may go to."""
    question, budgets = asked_pods(asked), Budgets(asked.state.cluster.budgets.values())
    snapshot = question.snapshot
    among = _selected(snapshot, asked.query.get("labelSelector", "")).values()
    search, pods = Search(snapshot, _clock), _needing_room(question, among)
    found = plan_room(search, Judge(pods.next, snapshot), among, budgets)
    plan = room_document(pods, found, budgets, unchecked(pods, snapshot.catalog))
    if question.workloads[1:]:
        plan = replace(plan, notes=(_OTHERS_FIT, *plan.notes))
    return _dated(asked, _with_budget_gaps(asked, plan) if plan.moves else plan)


def drain(asked: Question) -> DrainPlan:
    """`nodes` are names with commas between. `labelSelector` may stand in their place."""
    snapshot, budgets = asked.state.cluster.snapshot(), Budgets(asked.state.cluster.budgets.values())
    drained = _named_or_selected(asked, snapshot, "nodes")
    plan = drain_document(plan_drain(snapshot, drained, _clock), drained.values(), budgets)
    return _dated(asked, _with_budget_gaps(asked, plan))


def policy(asked: Question) -> PolicyPlan:
    """`node` or `labelSelector` says which kubelets restart. A setting that is not given stays as it is."""
    new_policy: TopologyPolicy | None = _choice(asked, _POLICY, get_args(TopologyPolicy))
    new_scope: TopologyScope | None = _choice(asked, _SCOPE, get_args(TopologyScope))
    if not (new_policy or new_scope):
        raise InputError(f"give {_POLICY}, {_SCOPE} or both")
    snapshot = asked.state.cluster.snapshot()
    restarted = _named_or_selected(asked, snapshot, "node")
    readmissions = plan_policy(Search(snapshot, _clock), restarted, new_policy, new_scope)
    return _dated(asked, policy_document(readmissions, restarted.values()))


def _clock() -> float:
    """Searches are bound by CPU time, so that a busy machine gives the same answer, only later."""
    return time.thread_time()


def _needing_room(question: AskedPods, among: Collection[NodeState]) -> WorkloadPods:
    """Of several pod templates, the one that fits nowhere."""

    def fits_nowhere(pods: WorkloadPods) -> bool:
        judge = Judge(pods.next, question.snapshot)
        return not any(judge.verdict(state).admitted for state in among)

    waiting = list(islice(filter(fits_nowhere, question.workloads), 2)) if question.workloads[1:] else []
    if waiting[1:]:
        first, second = (pods.workload.title for pods in waiting)
        raise InputError(f"a plan makes room for one pod, but neither {first} nor {second} fits; ask about one")
    return (waiting or question.workloads)[0]


def _named_or_selected(asked: Question, snapshot: ClusterSnapshot, parameter: str) -> Mapping[str, NodeState]:
    names, selector = asked.query.get(parameter, ""), asked.query.get("labelSelector", "")
    if bool(names) == bool(selector):
        raise InputError(f"give either {parameter} or labelSelector")
    if selector:
        return _selected(snapshot, selector)
    if unknown := [quoted(name) for name in names.split(",") if name not in snapshot]:
        raise InputError(f"there is no node {some(unknown)}")
    return {name: snapshot[name] for name in names.split(",")}


def _selected(snapshot: ClusterSnapshot, label_selector: str) -> Mapping[str, NodeState]:
    selector = parse_selector(label_selector)
    selected = {state.node.name: state for state in snapshot if selector.matches(state.node.labels)}
    if label_selector and not selected:
        raise InputError(f"no node matches {quoted(label_selector)}")
    return selected


def _choice(asked: Question, parameter: str, choices: tuple[Choice, ...]) -> Choice | None:
    if not (given := asked.query.get(parameter)):
        return None
    if given not in choices:
        raise InputError(f"{quoted(given)} is no {parameter}; there are {', '.join(choices)}")
    return choices[choices.index(given)]


def _with_budget_gaps(asked: Question, plan: AnyPlan) -> AnyPlan:
    gaps = (gap for gap in asked.watches.gaps() if gap.resource == DISRUPTION_BUDGETS.plural)
    return replace(plan, notes=(*(f"Disruption budgets are left out: {gap.message}." for gap in gaps), *plan.notes))


def _dated(asked: Question, plan: AnyPlan) -> AnyPlan:
    return replace(plan, age=asked.watches.age())


ROUTES = (
    Route("POST", "plan/room", room, ("labelSelector", *WORKLOAD_PARAMETERS), queue="plan", places_pods=True),
    Route("GET", "plan/drain", drain, ("nodes", "labelSelector"), queue="plan", places_pods=True),
    Route("GET", "plan/policy", policy, ("node", "labelSelector", _POLICY, _SCOPE), queue="plan"),
)
