"""The routes under /api/v1/plan/."""

import time
from collections.abc import Collection, Iterable, Mapping
from itertools import islice
from typing import TypeVar, get_args

from msgspec.structs import replace

from nodetopo.aggregator.answers.allowance import Allowance
from nodetopo.aggregator.answers.drain_wording import drain_document
from nodetopo.aggregator.answers.fit_notes import rollout_notes, unchecked
from nodetopo.aggregator.answers.fit_question import WORKLOAD_PARAMETERS, AskedPods, asked_pods
from nodetopo.aggregator.answers.plan_wording import asked_pod, nodes_document, policy_document, room_document
from nodetopo.aggregator.questions import NODE_SELECTOR, Question, Route
from nodetopo.api.plan_documents import DrainPlan, NodesPlan, Plan, PolicyPlan, RoomPlan
from nodetopo.kube.api import DISRUPTION_BUDGETS
from nodetopo.model.admission import listed
from nodetopo.model.base.errors import InputError, quoted
from nodetopo.model.base.selectors import parse_selector
from nodetopo.model.base.units import some
from nodetopo.model.machines.node_file import read_one_machine
from nodetopo.model.placement.node_state import NodeState
from nodetopo.model.placement.snapshot import ClusterSnapshot
from nodetopo.model.planning.budgets import Budgets
from nodetopo.model.planning.drain import plan_drain
from nodetopo.model.planning.needing_room import Need, need_of
from nodetopo.model.planning.new_nodes import NodeTemplate
from nodetopo.model.planning.nodes import plan_nodes
from nodetopo.model.planning.policy import plan_policy
from nodetopo.model.planning.room import plan_room
from nodetopo.model.planning.search import Search
from nodetopo.model.planning.workload_pods import WorkloadPods
from nodetopo.model.topology.policies import TopologyPolicy, TopologyScope

AnyPlan = TypeVar("AnyPlan", bound=Plan)
ForPods = TypeVar("ForPods", RoomPlan, NodesPlan)
Evicting = TypeVar("Evicting", RoomPlan, DrainPlan)
Choice = TypeVar("Choice", bound=str)

_POLICY, _SCOPE = "topologyManagerPolicy", "topologyManagerScope"
_OTHERS_FIT = "The manifest's other pods fit now, each alone; `fit --together` tells whether all do at once."


def room(asked: Question) -> RoomPlan:
    """The moves that make room for a manifest's pod, or for an existing one."""
    question, budgets = asked_pods(asked), Budgets(asked.state.cluster.budgets.values())
    snapshot, search = question.snapshot, Search(question.snapshot, _clock)
    pods, judge, among, lacking = _need(question, _selected(snapshot, asked.query.get("labelSelector", "")).values())
    subject, node = asked_pod(pods, judge.request), pods.workload.bound_to
    if not lacking:
        said = f"The pod is on {node} already" if node else "All its pods have a node already"
        return _dated(
            asked, RoomPlan(pod=subject, fits=True, node=node, fewest=True, message=f"{said}; nothing needs to move.")
        )
    plan = room_document(subject, plan_room(search, judge, among, budgets), budgets, snapshot)
    notes = [_OTHERS_FIT] * (len(question.workloads) > 1)
    notes += () if plan.fits and not plan.moves else rollout_notes(pods, snapshot)
    notes += [f"This makes room for one of the {lacking:,} pods that it lacks."] * (lacking > 1 and bool(plan.fits))
    plan = _with_unchecked(replace(plan, notes=(*notes, *plan.notes)), [] if pods.pending else [pods], snapshot)
    return _dated(asked, _with_budget_gaps(asked, plan) if plan.moves else plan)


def drain(asked: Question) -> DrainPlan:
    """What `kubectl drain` would do."""
    snapshot, budgets = asked.state.cluster.snapshot(), Budgets(asked.state.cluster.budgets.values())
    drained = sorted(_named_or_selected(asked, snapshot, "nodes"))
    plan = drain_document(plan_drain(snapshot, drained, _clock), snapshot, drained, budgets)
    return _dated(asked, _with_budget_gaps(asked, plan) if plan.items else plan)


def nodes(asked: Question) -> NodesPlan:
    """How many nodes must be added for all of a manifest's replicas."""
    question, like = asked_pods(asked), asked.query.get("like", "")
    snapshot, allowance = question.snapshot, Allowance()
    if text := asked.query.get("nodeFile"):
        machine = read_one_machine(text.encode(errors="replace"), "nodeFile", like)
        like, template = machine.name, NodeTemplate.of_machine(machine, snapshot)
    elif like in snapshot:
        template = NodeTemplate.like(snapshot[like])
    else:
        raise InputError(f"there is no node {quoted(like)}" if like else "give like, nodeFile or both")
    among = list(_selected(snapshot, asked.query.get("labelSelector", "")))
    workloads = [pods for pods in question.workloads if not pods.workload.is_placed]
    plan = nodes_document(plan_nodes(workloads, snapshot, among, template, allowance.check_time), like)
    return _dated(asked, _with_unchecked(plan, workloads, snapshot))


def policy(asked: Question) -> PolicyPlan:
    """Which running pods the kubelets would reject if they restarted with other settings."""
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


def _need(question: AskedPods, among: Collection[NodeState]) -> Need:
    """Of several pod templates, that of the one which fits nowhere."""
    needs = [need_of(pods, question.snapshot, among) for pods in question.workloads]
    waiting = list(islice((need for need in needs if not need.fits_now()), 2)) if needs[1:] else []
    if waiting[1:]:
        first, second = (need.pods.workload.title for need in waiting)
        raise InputError(f"a plan makes room for one pod, but neither {first} nor {second} fits; ask about one")
    return (waiting or needs)[0]


def _with_unchecked(plan: ForPods, workloads: Iterable[WorkloadPods], snapshot: ClusterSnapshot) -> ForPods:
    found = tuple(dict.fromkeys(each for pods in workloads for each in unchecked(pods, snapshot.catalog)))
    remarks: list[str] = [f"Not checked without a dry run: {listed(found)}."] if found and plan.fits else []
    return replace(plan, unchecked=found, notes=(*plan.notes, *remarks))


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


def _with_budget_gaps(asked: Question, plan: Evicting) -> Evicting:
    """A budget that cannot be read may refuse any eviction."""
    gap = next((gap for gap in asked.watches.gaps() if gap.resource == DISRUPTION_BUDGETS.plural), None)
    if not gap or plan.fits is False:
        return plan
    message = (
        f"Unknown, as the disruption budgets cannot be read. Without them: {plan.message.removeprefix('Unknown: ')}"
    )
    return replace(plan, fits=None, message=message, steps=(), notes=(f"{gap.message}.", *plan.notes))


def _dated(asked: Question, plan: AnyPlan) -> AnyPlan:
    return replace(plan, age=asked.watches.age())


_FOR_PODS = NODE_SELECTOR | WORKLOAD_PARAMETERS
_LIKE = {
    "like": "the node to copy. With `nodeFile`, the name of one of that file's groups",
    "nodeFile": "the text of a node file that describes the machine",
}
_DRAINED = {"nodes": "the nodes to drain, joined by commas", "labelSelector": "picks the nodes by label instead"}
_RESTARTED = {
    "node": "the nodes whose kubelets restart, joined by commas",
    "labelSelector": "picks the nodes by label instead",
    _POLICY: "the new policy. Without it, each node keeps its own",
    _SCOPE: "the new scope. Without it, each node keeps its own",
}
ROUTES = (
    Route("POST", "plan/room", room, _FOR_PODS, queue="plan", places_pods=True),
    Route("POST", "plan/nodes", nodes, _LIKE | _FOR_PODS, queue="plan", places_pods=True),
    Route("GET", "plan/drain", drain, _DRAINED, queue="plan", places_pods=True),
    Route("GET", "plan/policy", policy, _RESTARTED, queue="plan"),
)
