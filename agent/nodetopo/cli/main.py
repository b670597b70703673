"""The `nodetopo` command. It imports only the module of the subcommand that is asked for."""

import argparse
import importlib
import os
import sys
from collections.abc import Sequence

from nodetopo import __version__
from nodetopo.model.base.errors import InputError, UnavailableError, printable

# Each has a module in commands/ with `add_arguments(parser)` and `run(args)`, which returns the exit status.
COMMANDS = {
    "demo": "run a simulated cluster in one process",
    "top": "show what is allocatable, requested, used and free",
    "describe": "draw a node's zones",
    "fit": "say where a pod would be admitted, or why not",
    "plan": "say which moves make room, and what a drain or a new policy would do",
    "doctor": "find why topology-aware scheduling is not working",
    "outdated": "list the nodes whose DaemonSet pods are out of date",
    "agent": "publish this node's NUMA zones",
    "aggregator": "serve accounting and topology for the whole cluster",
    "extender": "let kube-scheduler place only pods that the kubelet will admit",
    "simulate": "add simulated NUMA nodes to a cluster",
}

_TAKE_A_NAME = ("--kubeconfig", "--context", "-n", "--namespace", "-l", "--selector")  # which may be a command's too


def build_parser(command: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=f"nodetopo {command}",
        description=f"{COMMANDS[command][0].upper()}{COMMANDS[command][1:]}.",
        allow_abbrev=False,
    )
    cluster = parser.add_argument_group("cluster")
    cluster.add_argument(
        "--kubeconfig", default="", metavar="FILE", help="default: KUBECONFIG, ~/.kube/config, the pod"
    )
    cluster.add_argument("--context", default="", metavar="NAME", help="the kubeconfig context to use")
    importlib.import_module(f"nodetopo.cli.commands.{command}").add_arguments(parser)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    command, arguments = _split(list(sys.argv[1:] if argv is None else argv))
    try:
        parser = build_parser(command)
        args = parser.parse_intermixed_args([_two_dashes(parser, argument) for argument in arguments])
        status: int = importlib.import_module(f"nodetopo.cli.commands.{command}").run(args)
        sys.stdout.flush()
    except (InputError, UnavailableError) as error:
        print(f"nodetopo {command}:", "\n".join(map(printable, str(error).split("\n"))), file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    return status


def _split(arguments: list[str]) -> tuple[str, list[str]]:
    """The command and its arguments. As with kubectl, flags may come before the command."""
    for index, word in enumerate(arguments):
        is_value = index > 0 and arguments[index - 1] in _TAKE_A_NAME
        if word in COMMANDS and not is_value:
            return word, arguments[:index] + arguments[index + 1 :]
    parser = argparse.ArgumentParser(prog="nodetopo", description="NUMA topology and accounting for Kubernetes.")
    parser.add_argument("--version", action="version", version=f"nodetopo {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    parser.parse_args(arguments)
    parser.print_help(sys.stderr)
    raise SystemExit(2)


def _two_dashes(parser: argparse.ArgumentParser, argument: str) -> str:
    """Go programs take a long flag with one dash, and manifests written for them do."""
    return f"-{argument}" if f"-{argument.partition('=')[0]}" in parser._option_string_actions else argument
