"""`nodetopo scrape-token`."""

import argparse

from nodetopo.cli import daemon, flags
from nodetopo.serving import scrape_token


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("secret", metavar="NAME", help="the name of the Secret and of its service account")
    flags.add_verbosity(parser)


def run(args: argparse.Namespace) -> int:
    daemon.start_logging(args.v)
    scrape_token.keep_current(daemon.connect(args), args.secret, daemon.termination())
    return 0
