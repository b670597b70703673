"""`nodetopo dashboard`."""

import argparse
import sys

from nodetopo.cli import asking, daemon, flags, simulation
from nodetopo.cli.render.output import Screen, Style, Styled, note
from nodetopo.client.connection import Connection
from nodetopo.client.dashboard import Dashboard
from nodetopo.serving.loops import StoppableLoop
from nodetopo.serving.workers import Workers

_USUAL_PORT = 8080


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--port", type=flags.port, help=f"the port on 127.0.0.1 (default: {_USUAL_PORT}, or else a free one)"
    )
    parser.set_defaults(bind_address="127.0.0.1")
    asking.add_connection(parser)


def run(args: argparse.Namespace) -> int:
    connection = Connection(args)
    aggregator = connection.aggregator
    aggregator.request("/api/v1/cluster", {}, None)  # so that a missing role is told here, and not in the browser
    dashboard = Dashboard(aggregator, simulation.server_options(args, _USUAL_PORT))
    daemon.start_logging(0)
    ended, loop = simulation.termination(), StoppableLoop(dashboard.run)
    Workers().start("HTTP server", loop.run)
    note(*connection.remarks_on_who_answered())
    Screen().line("Open ", Styled(dashboard.url, Style.BOLD), f" for {aggregator.name}. Ctrl-C ends it.")
    sys.stdout.flush()
    ended.wait()
    loop.stop(wait=1)
    return 0
