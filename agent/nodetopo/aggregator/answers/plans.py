"""The routes under /api/v1/plan/."""

import time
from collections.abc import Collection, Mapping
from itertools import islice
from typing import TypeVar, get_args

from msgspec.structs import replace

from nodetopo.aggregator.answers.fit_question import WORKLOAD_PARAMETERS, asked_manifest
from nodetopo.aggregator.questions import Question, Route
from nodetopo.kube.api import DISRUPTION_BUDGETS
from nodetopo.model.base.errors import InputError, quoted
from nodetopo.model.base.selectors import parse_selector
from nodetopo.model.base.units import some
from nodetopo.model.scheduling.budgets import Budgets
from nodetopo.model.scheduling.fit import Judge
from nodetopo.model.scheduling.node_state import NodeState
from nodetopo.model.scheduling.plans.documents import DrainPlan, Plan, PolicyPlan, RoomPlan
from nodetopo.model.scheduling.plans.drain import plan_drain
from nodetopo.model.scheduling.plans.policy import plan_policy
from nodetopo.model.scheduling.plans.room import plan_room
from nodetopo.model.scheduling.plans.search import Search
from nodetopo.model.topology.policies import TopologyPolicy, TopologyScope

AnyPlan = TypeVar("AnyPlan", bound=Plan)
Choice = TypeVar("Choice", bound=str)

_POLICY, _SCOPE = "topologyManagerPolicy", "topologyManagerScope"
_OTHERS_FIT = "The manifest's other pods fit now, each alone; `fit --together` tells whether all do at once."


def room(asked: Question) -> RoomPlan:
    """The question is that of fit. `labelSelector` picks the nodes that its pod may go to."""
    manifest, states = asked_manifest(asked), asked.state.node_states()
    among = _selected(states, asked.query.get("labelSelector", "")).values()
    search, catalog = _search(asked, states), manifest.dra.over(asked.state.catalog())
    judges = [Judge(workload, catalog) for workload in manifest.workloads]
    plan = plan_room(search, _needing_room(judges, among), among, Budgets(asked.state.budgets.values()))
    if judges[1:]:
        plan = replace(plan, notes=(_OTHERS_FIT, *plan.notes))
    return _dated(asked, _with_budget_gaps(asked, plan) if plan.moves else plan)


def drain(asked: Question) -> DrainPlan:
    """`nodes` are names with commas between. `labelSelector` may stand in their place."""
    states = asked.state.node_states()
    drained = _named_or_selected(asked, states, "nodes")
    staying = {name: state for name, state in states.items() if name not in drained}
    plan = plan_drain(_search(asked, staying), list(drained.values()), Budgets(asked.state.budgets.values()))
    return _dated(asked, _with_budget_gaps(asked, plan))


def policy(asked: Question) -> PolicyPlan:
    """`node` or `labelSelector` says which kubelets restart. A setting that is not given stays as it is."""
    new_policy: TopologyPolicy | None = _choice(asked, _POLICY, get_args(TopologyPolicy))
    new_scope: TopologyScope | None = _choice(asked, _SCOPE, get_args(TopologyScope))
    if not (new_policy or new_scope):
        raise InputError(f"give {_POLICY}, {_SCOPE} or both")
    restarted = _named_or_selected(asked, asked.state.node_states(), "node")
    return _dated(asked, plan_policy(_search(asked, restarted), new_policy, new_scope))


def _search(asked: Question, states: Mapping[str, NodeState]) -> Search:
    """A search that is bound by CPU time, so that a busy machine gives the same answer, only later."""
    return Search(states, time.thread_time, asked.state.catalog())


def _needing_room(judges: list[Judge], among: Collection[NodeState]) -> Judge:
    """Of several pod templates, the one that fits nowhere."""
    if not judges[1:]:
        return judges[0]
    waiting = list(islice((judge for judge in judges if not any(judge.on(state).fits for state in among)), 2))
    if waiting[1:]:
        first, second = (judge.workload.title for judge in waiting)
        raise InputError(f"a plan makes room for one pod, but neither {first} nor {second} fits; ask about one")
    return (waiting or judges)[0]


def _named_or_selected(asked: Question, states: Mapping[str, NodeState], parameter: str) -> Mapping[str, NodeState]:
    names, selector = asked.query.get(parameter, ""), asked.query.get("labelSelector", "")
    if bool(names) == bool(selector):
        raise InputError(f"give either {parameter} or labelSelector")
    if selector:
        return _selected(states, selector)
    if unknown := [quoted(name) for name in names.split(",") if name not in states]:
        raise InputError(f"there is no node {some(unknown)}")
    return {name: states[name] for name in names.split(",")}


def _selected(states: Mapping[str, NodeState], label_selector: str) -> Mapping[str, NodeState]:
    if not label_selector:
        return states
    selector = parse_selector(label_selector)
    if not (selected := {name: state for name, state in states.items() if selector.matches(state.node.labels)}):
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
    Route("POST", "plan/room", room, ("labelSelector", *WORKLOAD_PARAMETERS), queue="plan"),
    Route("GET", "plan/drain", drain, ("nodes", "labelSelector"), queue="plan"),
    Route("GET", "plan/policy", policy, ("node", "labelSelector", _POLICY, _SCOPE), queue="plan"),
)
