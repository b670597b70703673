"""`nodetopo describe`."""

import argparse

from nodetopo.api.documents import Items, NodeDetail
from nodetopo.cli import asking
from nodetopo.cli.render.node_page import NodePage
from nodetopo.cli.render.output import Screen, note, print_document
from nodetopo.client import matching, remote
from nodetopo.client.connection import DRA_GAPS, Connection
from nodetopo.kube.api import TOPOLOGIES
from nodetopo.model.base.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("nodes", nargs="*", metavar="NODE", help="a node, as NAME or node/NAME")
    asking.add_output(parser)
    asking.add_selector(parser)
    asking.add_namespace(parser, "name only this namespace's containers in the drawing (default: all)")
    asking.add_connection(parser)


def run(args: argparse.Namespace) -> int:
    names = _names(args.nodes)
    if bool(names) == bool(args.selector):
        raise InputError("name a node, or else select nodes with -l; `nodetopo top` lists them")
    connection = Connection(args)
    if args.selector:
        names = [node.name for node in connection.nodes(args.selector)]
    nodes = [connection.get(remote.route("nodes", name), NodeDetail) for name in names]
    namespace = asking.namespace(args)
    if all(each.namespace != namespace for node in nodes for each in node.containers):
        matching.require_namespace(connection, namespace)
    if args.output:
        print_document(Items(nodes) if args.selector or len(nodes) > 1 else nodes[0], args.output)
    else:
        screen = Screen()
        for index, node in enumerate(nodes):
            if index:
                screen.line()
            NodePage(screen, node, namespace).print()
            if node.zones and not node.hardware and not connection.absence:
                note(f"Cores and containers are missing: the aggregator has no report from an agent on {node.name}.")
    if not nodes:
        note(f"No node matches {args.selector}.")
    note(*connection.remarks("cores, containers and usage", rests_on=["pods", TOPOLOGIES.plural, *DRA_GAPS]))
    return 0


def _names(words: list[str]) -> list[str]:
    """The nodes' names. kubectl's `describe node NAME` and `node/NAME` work too."""
    if len(words) > 1 and words[0] in ("node", "nodes", "no"):
        words = words[1:]
    return [word.removeprefix("node/").removeprefix("nodes/") for word in words]
