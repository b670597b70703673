"""`nodetopo fit`."""

import argparse
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from nodetopo.cli import asking, inputs
from nodetopo.cli.render.output import Screen, Style, Styled, Text, note, print_document
from nodetopo.client.connection import Connection
from nodetopo.kube.api import PODS
from nodetopo.model.admission.wording import listed
from nodetopo.model.base.units import amount, counted
from nodetopo.model.manifests.workloads import read_workloads
from nodetopo.model.scheduling.fit_answer import AnswerGroup, FitAnswer, NodeFit, WorkloadFit

_POD = re.compile(r"(?:po|pods?)/([a-z0-9](?:[-a-z0-9.]*[a-z0-9])?)")
_FEW_NODES = 16  # up to which every node gets its line
_MOST_GROUPS = 12
_LINES_A_GROUP = 3
_STYLES = {True: Style.GREEN, None: Style.YELLOW, False: Style.RED}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a manifest in YAML or JSON, - for standard input, or pod/NAME")
    asking.add_output(parser, "wide")
    asking.add_selector(parser)
    asking.add_namespace(parser, "of pod/NAME (default: the context's)", everywhere=False)
    asking.add_connection(parser)
    parser.epilog = "Exit status: 0 if each workload fits on some node, 1 if not or if unknown, 2 for wrong input."


def run(args: argparse.Namespace) -> int:
    source = inputs.source(args.file)
    if (pod := _POD.fullmatch(args.file)) and not Path(args.file).is_file():
        connection = Connection(args)
        manifest = connection.api.request("GET", PODS.path(pod[1], args.namespace or connection.api.namespace))
    else:
        manifest = inputs.read(args.file)
        read_workloads(manifest, source)  # a wrong file is refused at once, with or without a cluster
        connection = Connection(args)
    answer = connection.fit(manifest, FitAnswer, labelSelector=args.selector, namespace=args.namespace, source=source)
    workloads = [answer, *answer.others]
    if args.output in ("json", "yaml"):
        print_document(answer, args.output)
    else:
        screen = Screen()
        for number, workload in enumerate(workloads):
            if number:
                screen.line()
            _print_workload(screen, workload, wide=args.output == "wide")
    unknown = any(item.fits is None for workload in workloads for item in workload.items)
    note(
        *connection.remarks("the agents' reports, and so the kubelets' verdicts" if unknown else "", rests_on=["pods"])
    )
    return 0 if all(workload.fits for workload in workloads) else 1


def _print_workload(screen: Screen, workload: WorkloadFit, *, wide: bool) -> None:
    name = f"{workload.kind} {workload.namespace}/{workload.name or '<unnamed>'}"
    requested = ", ".join(f"{resource} {amount(resource, value)}" for resource, value in workload.requested.items())
    screen.line(Styled(name, Style.BOLD), f" ({workload.qos}; {requested or 'requests nothing'})")
    screen.paragraph(Styled(_headline(workload), _STYLES[workload.fits]))
    for remark in workload.notes:
        screen.paragraph(remark)
    every = wide or len(workload.items) <= _FEW_NODES
    groups = workload.groups if every else workload.groups[:_MOST_GROUPS]
    for group in groups:
        screen.line()
        _print_group(screen, group, list(islice(_members(workload, group), None if every else _LINES_A_GROUP)))
    screen.line()
    if rest := workload.groups[len(groups) :]:
        nodes = counted(sum(group.count for group in rest), "more node")
        screen.paragraph(f"{nodes} with {counted(len(rest), 'other answer')}; -o wide shows every node.")
    screen.paragraph(Styled(f"Not checked: {listed(workload.unchecked)}.", Style.DIM))


def _headline(workload: WorkloadFit) -> str:
    if not workload.items:
        return "There is no node to try."
    nodes, replicas = counted(len(workload.items), "node"), workload.replicas
    fitting, unknown = (sum(item.fits is verdict for item in workload.items) for verdict in (True, None))
    unsure = f"; unknown on {unknown:,}" if unknown else ""
    if not fitting:
        return f"{'Not known to fit on any' if unknown else 'Fits on none'} of {nodes}{unsure}."
    room = f"{'at least ' if unknown else 'only ' if replicas.fit < replicas.wanted else ''}"
    wanted = "" if workload.kind == "Pod" else f"; it wants {replicas.wanted:,}"
    return (
        f"Fits on {fitting:,} of {nodes}{unsure}. There is room for {room}{counted(replicas.fit, 'replica')}{wanted}."
    )


def _members(workload: WorkloadFit, group: AnswerGroup) -> Iterator[NodeFit]:
    shared = group.fits, group.reason, group.message
    return (item for item in workload.items if item.shared == shared)


def _print_group(screen: Screen, group: AnswerGroup, shown: list[NodeFit]) -> None:
    verdict = Styled(group.reason or ("Fits" if group.fits else "Unknown"), _STYLES[group.fits])
    heading = f" on {counted(group.count, 'node')}{':' if group.message else ''}"
    screen.line(verdict, heading)
    if group.message:
        screen.paragraph(group.message, "  ")
    more = f"and {group.count - len(shown):,} more" if group.count > len(shown) else ""
    details = [item.detail for item in shown]
    rows: list[list[Text]] = []
    if group.fits:
        rows = [[item.name, counted(item.replicas or 0, "replica"), _zones(item)] for item in shown]
    elif len(set(details)) > 1:
        rows = [[item.name, detail] for item, detail in zip(shown, details, strict=True)]
    if rows:
        screen.table((), rows, indent=4)
        if more:
            screen.line(f"    {more}")
    else:
        names = ", ".join(item.name for item in shown)
        screen.paragraph(f"{names}{f': {details[0]}' if details[0] else ''}{f', {more}' if more else ''}", "    ")


def _zones(item: NodeFit) -> str:
    if len(set(item.containers.values())) > 1:
        return ", ".join(f"{name} in {'+'.join(zones)}" for name, zones in item.containers.items())
    return f"in {'+'.join(item.zones)}" if item.zones else "not tied to a zone"
