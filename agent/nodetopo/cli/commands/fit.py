"""`nodetopo fit`."""

import argparse

from nodetopo.cli import asking
from nodetopo.cli.render.fit import print_fit
from nodetopo.cli.render.output import note, print_document
from nodetopo.cli.workload_argument import WorkloadArgument
from nodetopo.client.connection import Connection
from nodetopo.model.base.errors import InputError, UnavailableError
from nodetopo.model.scheduling.fit_answer import FitAnswer
from nodetopo.model.scheduling.fit_released import brought_up_to_date, is_older

_ROUTE = "/api/v1/fit"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", metavar="FILE", help="a manifest in YAML or JSON, - for standard input, or KIND/NAME such as deploy/web"
    )
    parser.add_argument("--together", action="store_true", help="place all replicas of all workloads at once")
    asking.add_output(parser, "wide")
    asking.add_selector(parser)
    asking.add_namespace(parser, "of KIND/NAME (default: the context's)", everywhere=False)
    asking.add_connection(parser)
    parser.epilog = (
        "Exit status: 0 if each workload fits on some node, or with --together if all replicas fit at once; "
        "1 if not or if unknown; 2 for wrong input."
    )


def run(args: argparse.Namespace) -> int:
    argument = WorkloadArgument(args)
    connection = Connection(args)
    answer = _ask(argument, connection, args)
    if manifest := argument.manifest:
        answer = brought_up_to_date(answer, manifest) if is_older(answer) else answer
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


def _ask(argument: WorkloadArgument, connection: Connection, args: argparse.Namespace) -> FitAnswer:
    together = "true" if args.together else ""
    try:
        return argument.ask(connection, _ROUTE, FitAnswer, labelSelector=args.selector, together=together)
    except InputError:
        if together and is_older(argument.ask(connection, _ROUTE, FitAnswer, labelSelector=args.selector)):
            raise UnavailableError(
                "the aggregator is older than this command, and has no --together; upgrade it"
            ) from None
        raise
