"""`nodetopo top`."""

import argparse
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import msgspec

from nodetopo.api.documents import Items, Namespace, NodeDetail, NodeDocument
from nodetopo.cli import asking
from nodetopo.cli.render import top_columns
from nodetopo.cli.render.columns import Column, find_column, print_rows, sort_rows
from nodetopo.cli.render.output import Screen, note, print_document
from nodetopo.cli.render.top_columns import NodeZone
from nodetopo.client import matching, remote
from nodetopo.client.connection import DRA_GAPS, Connection
from nodetopo.kube.api import TOPOLOGIES
from nodetopo.model.base.errors import InputError, UnavailableError, quoted
from nodetopo.model.base.quantity import CPU, MEMORY
from nodetopo.model.base.units import counted, some

_SUBJECTS = ("nodes", "zones", "namespaces", "pods")
_RESOURCE = re.compile(r"cpu|memory|ephemeral-storage|hugepages-\w+|[-\w.]+/[-\w.]+")
_SPELLINGS = {"no": "nodes", "ns": "namespaces", "po": "pods"} | {each[:-1]: each for each in _SUBJECTS}


class _Table(NamedTuple):
    rows: Sequence[Any]
    columns: Sequence[Column[Any]]
    needs_aggregator: str
    rests_on: Sequence[str]  # kinds of object that it would silently lack
    remarks: Sequence[str] = ()


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "subject",
        nargs="?",
        default="nodes",
        type=lambda word: _SPELLINGS.get(word, word),
        choices=_SUBJECTS,
        help="what to list (default: nodes)",
    )
    add("name", nargs="?", default="", metavar="NAME", help="show only this one. For zones, it names the node")
    add(
        "--sort-by",
        default="",
        metavar="COLUMN",
        help="sort by a heading such as cpu-free, greatest first. cpu and memory mean usage",
    )
    add(
        "--resources",
        type=_resources,
        default=(CPU, MEMORY),
        metavar="NAMES",
        help="the resources that get all columns, such as cpu,nvidia.com/gpu (default: cpu,memory)",
    )
    add("--node", default="", metavar="NAME", help="only the pods on this node")
    add("--no-headers", action="store_true", help="leave out the headings")
    asking.add_output(parser, "wide")
    asking.add_selector(parser, "nodes, or pods,")
    asking.add_namespace(parser, "only this namespace, or its pods (default: all)")
    asking.add_connection(parser)


def run(args: argparse.Namespace) -> int:
    if args.selector and args.subject == "namespaces":
        raise InputError("-l selects nodes or pods, not namespaces")
    if args.node and args.subject != "pods":
        raise InputError(
            f"--node selects pods; for one node, write `top {'zones' if args.subject == 'zones' else 'nodes'} NAME`"
        )
    connection = Connection(args, asking.namespace(args) if args.subject == "pods" else "")
    table = _READERS[args.subject](connection, args)
    rows, columns = table.rows, table.columns
    if args.sort_by:
        key = find_column(columns, _sort_column(args.sort_by, connection))
        rows, columns = sort_rows(rows, key), [replace(each, spare=0) if each is key else each for each in columns]
    if args.output in ("json", "yaml"):
        print_document(Items(list(rows), age=connection.age), args.output)
    elif rows:
        print_rows(Screen(), rows, columns, headers=not args.no_headers, wide=args.output == "wide")
    if not rows:
        note(f"No {args.subject} found{_scope(args)}.")
    note(*table.remarks)
    note(*connection.remarks(table.needs_aggregator, rests_on=table.rests_on))
    return 0


def _scope(args: argparse.Namespace) -> str:
    """What narrowed the table, so that an empty one is not taken for an empty cluster."""
    namespace = asking.namespace(args) if args.subject == "pods" else ""
    labelled = "on nodes that match" if args.subject == "zones" else "that match"
    narrowing = {"in the namespace": namespace, "on the node": args.node, labelled: args.selector}
    return "".join(f" {words} {value}" for words, value in narrowing.items() if value)


def _nodes(connection: Connection, args: argparse.Namespace) -> _Table:
    nodes = _selected_nodes(connection, args)
    return _Table(
        nodes,
        top_columns.of_nodes(nodes, args.resources),
        "the USED columns",
        ("pods", TOPOLOGIES.plural, *DRA_GAPS),
        _topology_remarks(nodes),
    )


def _zones(connection: Connection, args: argparse.Namespace) -> _Table:
    nodes = _selected_nodes(connection, args)
    zones = [NodeZone(*msgspec.structs.astuple(zone), node=node.name) for node in nodes for zone in node.zones]
    remarks = _topology_remarks(nodes)
    if closed := {node.name for node in nodes if node.zones and not top_columns.takes_pods(node)}:
        remarks.append(f"Nothing is free on a node that is cordoned or not Ready: {some(sorted(closed), 3)}.")
    if names := [node.name for node in nodes if node.dra_without_zone]:
        remarks.append(f"DRA devices of unknown zone are left out here, and counted in `top nodes`: {some(names, 3)}.")
    return _Table(
        zones,
        top_columns.of_zones(zones, args.resources, closed),
        "the USED and IDLE columns",
        [TOPOLOGIES.plural, *DRA_GAPS],
        remarks,
    )


def _namespaces(connection: Connection, args: argparse.Namespace) -> _Table:
    if name := args.name or asking.namespace(args):
        namespaces = [connection.get(remote.route("namespaces", name), Namespace)]
    else:
        namespaces = connection.get("/api/v1/namespaces", Items[Namespace]).items
    return _Table(namespaces, top_columns.of_namespaces(args.resources), "the USED columns", ("pods", "resourcequotas"))


def _pods(connection: Connection, args: argparse.Namespace) -> _Table:
    namespace = asking.namespace(args)
    pods = connection.pods(namespace=namespace, node=args.node, labelSelector=args.selector)
    if not pods:
        matching.require_namespace(connection, namespace)
        if args.node:
            connection.get(remote.route("nodes", args.node), NodeDetail)  # raises if there is none of that name
    columns = top_columns.of_pods(pods, args.resources, one_namespace=bool(namespace))
    return _Table(
        _named(pods, args.name, "unfinished pod"), columns, "the USED, PEAK and IDLE columns", ["pods", *DRA_GAPS]
    )


_READERS: dict[str, Callable[[Connection, argparse.Namespace], _Table]] = {
    "nodes": _nodes,
    "zones": _zones,
    "namespaces": _namespaces,
    "pods": _pods,
}


def _selected_nodes(connection: Connection, args: argparse.Namespace) -> list[NodeDocument]:
    return _named(connection.nodes(args.selector), args.name, "node")


def _topology_remarks(nodes: Sequence[NodeDocument]) -> list[str]:
    return [
        f"The topology of {counted(len(names), 'node')} is {state}: {some(names, 3)}. See `nodetopo doctor`."
        for state in ("stale", "missing")
        if (names := [node.name for node in nodes if node.topology == state])
    ]


def _named(rows: list[Any], name: str, noun: str) -> list[Any]:
    if name and not (rows := [row for row in rows if row.name == name]):
        raise UnavailableError(f"there is no {noun} named {quoted(name, 255)}")
    return rows


def _sort_column(name: str, connection: Connection) -> str:
    """The column meant by --sort-by. `cpu` and `memory` are kubectl's words for usage; without it, requests."""
    name = re.sub("^memory", "mem", name.lower())
    return f"{name}-{'req' if connection.absence else 'used'}" if name in (CPU, "mem") else name


def _resources(text: str) -> list[str]:
    names = list(dict.fromkeys(name.strip() for name in text.split(",")))
    if not all(_RESOURCE.fullmatch(name) for name in names):
        raise argparse.ArgumentTypeError(f"{quoted(text)} is not a list such as cpu,memory,nvidia.com/gpu")
    return names
