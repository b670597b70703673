"""`nodetopo plan`."""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar, get_args

from nodetopo.api.plan_documents import DrainPlan, NodesPlan, Plan, PolicyPlan, RoomPlan
from nodetopo.cli import asking
from nodetopo.cli.render import plans
from nodetopo.cli.render.output import Screen, note, print_document
from nodetopo.cli.workload_argument import WorkloadArgument
from nodetopo.client.connection import Connection
from nodetopo.files import read_file
from nodetopo.model.base.errors import InputError
from nodetopo.model.base.yaml_documents import MAX_BYTES
from nodetopo.model.topology.policies import TopologyPolicy, TopologyScope

ForPods = TypeVar("ForPods", RoomPlan, NodesPlan)
AnyPlan = TypeVar("AnyPlan", bound=Plan)

_MOST_NODE_FILE_BYTES = 8 << 10  # it travels in the request's URL
_USAGE = """nodetopo plan room FILE|-|KIND/NAME
       nodetopo plan nodes FILE|-|KIND/NAME --like NODE|NODE-FILE[:NAME]
       nodetopo plan drain NODE...
       nodetopo plan policy NODE --topology-manager-policy=POLICY [--topology-manager-scope=SCOPE]"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = _USAGE
    parser.add_argument(
        "plan",
        choices=_PLANS,
        help="room: the fewest moves after which a pod fits; nodes: how many nodes to add; "
        "drain: what `kubectl drain` would do; "
        "policy: which pods a kubelet would reject when it restarts with other settings",
    )
    parser.add_argument("subjects", nargs="*", metavar="SUBJECT", help="the workload, or the nodes")
    parser.add_argument(
        "--like",
        default="",
        metavar="NODE",
        help="for nodes: the node to copy, a node file, or FILE:NAME for one of its groups",
    )
    parser.add_argument(
        "--topology-manager-policy",
        choices=get_args(TopologyPolicy),
        help="for policy: the new setting (default: the node's own)",
    )
    parser.add_argument(
        "--topology-manager-scope",
        choices=get_args(TopologyScope),
        help="for policy: the new setting (default: the node's own)",
    )
    asking.add_output(parser, "wide")
    asking.add_selector(parser)
    asking.add_namespace(parser, "the namespace of objects that name none (default: the context's)", everywhere=False)
    asking.add_connection(parser)
    parser.epilog = "A plan changes nothing. Exit status: 0 for yes, 1 for no or unknown, 2 for wrong input."


def run(args: argparse.Namespace) -> int:
    if args.plan != "policy" and (args.topology_manager_policy or args.topology_manager_scope):
        raise InputError("--topology-manager-policy and --topology-manager-scope are for `plan policy`")
    if bool(args.like) != (args.plan == "nodes"):
        raise InputError("--like is for `plan nodes`" if args.like else "`plan nodes` needs --like NODE")
    if args.plan not in ("room", "nodes") and args.namespace:
        raise InputError(f"`plan {args.plan}` is about the pods of every namespace, and takes no -n")
    return _PLANS[args.plan](args)


def _room(args: argparse.Namespace) -> int:
    return _for_pods(args, RoomPlan, partial(plans.print_room, flags=asking.kubectl_flags(args)))


def _nodes_to_add(args: argparse.Namespace) -> int:
    return _for_pods(args, NodesPlan, plans.print_nodes, **_template(args.like))


def _for_pods(
    args: argparse.Namespace, kind: type[ForPods], print_text: Callable[[Screen, ForPods], None], **query: str
) -> int:
    if len(args.subjects) != 1:
        raise InputError(f"`plan {args.plan}` takes one FILE, - or KIND/NAME")
    argument = WorkloadArgument(args.subjects[0], args)
    connection = Connection(args)
    plan = argument.ask(connection, f"/api/v1/plan/{args.plan}", kind, labelSelector=args.selector, **query)
    status = _show(args, connection, plan, print_text)
    passed_over = argument.manifest.passed_over if argument.manifest else ()
    note(*(each.message for each in passed_over))
    return 1 if passed_over else status


def _template(like: str) -> dict[str, str]:
    """The route's parameters for --like. A node file is read here first, so that a mistake is told with its line."""
    file, _, name = (like, "", "") if Path(like).is_file() else like.rpartition(":")
    if not (file or like.endswith((".yaml", ".yml", ".json"))):
        return {"like": like.removeprefix("node/")}
    from nodetopo.model.machines.node_file import read_one_group  # only this needs the admission model

    text = read_one_group(read_file(Path(file or like), MAX_BYTES), file or like, name if file else "")
    if len(text) > _MOST_NODE_FILE_BYTES:
        raise InputError(
            f"{like}: the node's description is larger than the limit of {_MOST_NODE_FILE_BYTES >> 10} KiB"
        )
    return {"nodeFile": text}


def _drain(args: argparse.Namespace) -> int:
    nodes = _nodes(args)
    connection = Connection(args)
    plan = connection.get("/api/v1/plan/drain", DrainPlan, nodes=nodes, labelSelector=args.selector)
    return _show(args, connection, plan, partial(plans.print_drain, flags=asking.kubectl_flags(args)))


def _policy(args: argparse.Namespace) -> int:
    nodes, policy, scope = _nodes(args), args.topology_manager_policy or "", args.topology_manager_scope or ""
    if not (policy or scope):
        raise InputError("`plan policy` needs --topology-manager-policy, --topology-manager-scope or both")
    connection = Connection(args)
    settings = {"topologyManagerPolicy": policy, "topologyManagerScope": scope}
    plan = connection.get("/api/v1/plan/policy", PolicyPlan, node=nodes, labelSelector=args.selector, **settings)
    return _show(args, connection, plan, lambda screen, plan: plans.print_policy(screen, plan, wide=bool(args.output)))


def _nodes(args: argparse.Namespace) -> str:
    if bool(args.subjects) == bool(args.selector):
        raise InputError(f"`plan {args.plan}` takes either the names of nodes or -l")
    return ",".join(name.removeprefix("node/") for name in args.subjects)


def _show(
    args: argparse.Namespace, connection: Connection, plan: AnyPlan, print_text: Callable[[Screen, AnyPlan], None]
) -> int:
    if args.output in ("json", "yaml"):
        print_document(plan, args.output)
    else:
        print_text(Screen(), plan)
    missing = "the agents' reports, and so the kubelets' verdicts" if plan.fits is None else ""
    note(*connection.remarks(missing, rests_on=["pods"]))
    return 0 if plan.fits else 1


_PLANS = {"room": _room, "nodes": _nodes_to_add, "drain": _drain, "policy": _policy}
