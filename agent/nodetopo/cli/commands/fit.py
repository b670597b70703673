"""`nodetopo fit`."""

import argparse

from nodetopo.api.fit_documents import FitAnswer
from nodetopo.cli import asking
from nodetopo.cli.render.fit import print_fit
from nodetopo.cli.render.output import note, print_document
from nodetopo.cli.workload_argument import WorkloadArgument
from nodetopo.client.connection import Connection

_ROUTE = "/api/v1/fit"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", metavar="FILE", help="a manifest in YAML or JSON, - for standard input, or KIND/NAME such as deploy/web"
    )
    parser.add_argument("--together", action="store_true", help="place all replicas of all workloads at once")
    asking.add_output(parser, "wide")
    asking.add_selector(parser)
    asking.add_namespace(parser, "the namespace of objects that name none (default: the context's)", everywhere=False)
    asking.add_connection(parser)
    parser.epilog = (
        "Exit status: 0 if each workload fits on some node, or with --together if all replicas fit at once; "
        "1 if not or if unknown; 2 for wrong input."
    )


def run(args: argparse.Namespace) -> int:
    argument = WorkloadArgument(args.file, args)
    connection = Connection(args)
    together = "true" if args.together else ""
    answer = argument.ask(connection, _ROUTE, FitAnswer, labelSelector=args.selector, together=together)
    if manifest := argument.manifest:
        answer = answer.with_passed_over(manifest.passed_over)  # these were never sent
    if args.output in ("json", "yaml"):
        print_document(answer, args.output)
    else:
        print_fit(answer, wide=args.output == "wide")
    workloads = [answer, *answer.others]
    if args.selector and not answer.items:
        note(f"No node matches {args.selector}.")
    unknown = any(item.fits is None for workload in workloads for item in workload.items)
    note(
        *connection.remarks("the agents' reports, and so the kubelets' verdicts" if unknown else "", rests_on=["pods"])
    )
    fits = answer.together and answer.together.fits if args.together else all(each.fits for each in workloads)
    return 0 if fits and not answer.passed_over else 1
