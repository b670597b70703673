"""Flags of the commands that ask about a cluster. They are spelled as in kubectl."""

import argparse
from pathlib import Path

from nodetopo.cli import flags
from nodetopo.model.base.selectors import parse_selector


def add_connection(parser: argparse.ArgumentParser) -> None:
    """The flags that `connection.Connection` reads."""
    group = parser.add_argument_group("aggregator")
    group.add_argument(
        "--aggregator",
        default="",
        metavar="URL",
        help="the aggregator's URL, or its NAMESPACE/SERVICE (default: found through the API server)",
    )
    group.add_argument("--aggregator-ca-file", type=Path, metavar="FILE", help="trust this CA for an https:// URL")
    group.add_argument(
        "--aggregator-token-file",
        type=Path,
        metavar="FILE",
        help="the token to send (default: a new one of the viewer account)",
    )


def add_output(parser: argparse.ArgumentParser, *more: str) -> None:
    """Add -o. `args.output` is empty, json, yaml or one of `more`."""
    parser.add_argument(
        "-o", "--output", choices=("json", "yaml", *more), default="", help="the format (default: text for people)"
    )


def add_selector(parser: argparse.ArgumentParser, of: str = "nodes") -> None:
    """Add -l. `args.selector` is checked text."""
    parser.add_argument(
        "-l",
        "--selector",
        type=_selector,
        default="",
        metavar="LABELS",
        help=f"only {of} with these labels, as in kubectl",
    )


def add_namespace(parser: argparse.ArgumentParser, summary: str, *, everywhere: bool = True) -> None:
    """Add -n, and with `everywhere` also -A, which wins over it."""
    parser.add_argument("-n", "--namespace", default="", metavar="NAME", help=summary)
    if everywhere:
        parser.add_argument("-A", "--all-namespaces", action="store_true", help="every namespace, whatever -n says")


def namespace(args: argparse.Namespace) -> str:
    """The one namespace that was asked for, or "" for all."""
    return "" if args.all_namespaces else str(args.namespace)


def kubectl_flags(args: argparse.Namespace) -> list[str]:
    """The flags that make kubectl act on the same cluster, and as the same user."""
    given = [("kubeconfig", args.kubeconfig), ("context", args.context), ("as", args.as_user), ("as-uid", args.as_uid)]
    return [f"--{name}={value}" for name, value in (*given, *(("as-group", each) for each in args.as_group)) if value]


@flags.checked
def _selector(text: str) -> str:
    parse_selector(text)
    return text
