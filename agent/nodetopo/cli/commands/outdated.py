"""`nodetopo outdated`."""

import argparse
from typing import NamedTuple

from nodetopo.api.documents import DaemonPod, Outdated, OutdatedNode
from nodetopo.cli import asking
from nodetopo.cli.render.columns import Column, print_rows
from nodetopo.cli.render.output import Screen, note, print_document
from nodetopo.client import matching
from nodetopo.client.connection import Connection
from nodetopo.model.base.units import UNKNOWN, counted, some


class _Row(NamedTuple):
    node: OutdatedNode
    pod: DaemonPod


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--group", default="", metavar="NAME", help="only the nodes of this node group")
    asking.add_output(parser, "name", "wide")
    asking.add_selector(parser)
    asking.add_namespace(parser, "only this namespace's DaemonSets (default: all)")
    asking.add_connection(parser)


def run(args: argparse.Namespace) -> int:
    namespace = asking.namespace(args)
    connection = Connection(args, namespace)
    answer = connection.get(
        "/api/v1/outdated", Outdated, labelSelector=args.selector, namespace=namespace, group=args.group
    )
    if not (answer.items or answer.unknown):
        matching.require_namespace(connection, namespace)
        if args.selector:
            matching.require_nodes(connection, args.selector)
    screen = Screen()
    if args.output == "name":
        for node in answer.items:
            screen.line(f"node/{node.name}")
    elif args.output in ("json", "yaml"):
        print_document(answer, args.output)
    elif answer.items:
        _print_table(screen, answer, wide=args.output == "wide")
        pods = sum(len(node.pods) for node in answer.items)
        note(f"Out of date: {counted(pods, 'pod')} on {counted(len(answer.items), 'node')}.")
    else:
        note(f"No pod of an OnDelete DaemonSet is {'known to be ' if answer.unknown else ''}out of date.")
    if unknown := [f"{pod.namespace}/{pod.name}" for node in answer.unknown for pod in node.pods]:
        note(f"Unknown, as a revision or its label is missing: {some(unknown)}.")
    note(*connection.remarks("the groups of the aggregator's --node-groups", rests_on=["pods", "nodegroups"]))
    return 1 if answer.items else 0


def _print_table(screen: Screen, answer: Outdated, *, wide: bool) -> None:
    columns: list[Column[_Row]] = [
        Column("NODE", lambda row: row.node.name, names_row=True),
        Column("GROUPS", lambda row: ",".join(row.node.groups) or "<none>", spare=1),
        Column("NAMESPACE", lambda row: row.pod.namespace),
        Column("DAEMONSET", lambda row: row.pod.daemon_set),
        Column("POD", lambda row: row.pod.name, spare=3),
        Column("HAS", lambda row: row.pod.has),
        Column("WANTS", lambda row: row.pod.wants),
        Column("REVISION", lambda row: UNKNOWN if row.pod.revision is None else str(row.pod.revision), spare=2),
    ]
    print_rows(
        screen, [_Row(node, pod) for node in answer.items for pod in node.pods], columns, headers=True, wide=wide
    )
