"""The `nodetopo` command. It imports only the module of the subcommand that is asked for."""

import argparse
import errno
import importlib
import os
import sys
from collections.abc import Sequence
from types import ModuleType
from typing import TextIO

from nodetopo import __version__
from nodetopo.model.base.errors import InputError, UnavailableError, printable

# Each has a module in commands/ with `add_arguments(parser)` and `run(args)`, which returns the exit status.
COMMANDS = {
    "demo": "run a simulated cluster in one process",
    "top": "show what is allocatable, requested, used and free",
    "describe": "draw a node's zones",
    "fit": "say where a pod would be admitted, or why not",
    "plan": "say which moves make room, how many nodes to add, and what a drain would do",
    "doctor": "find why topology-aware scheduling is not working",
    "outdated": "list the nodes that run an old revision of an OnDelete DaemonSet",
    "dashboard": "serve the web page on loopback, with your credentials",
    "agent": "publish this node's NUMA zones",
    "aggregator": "serve accounting and topology for the whole cluster",
    "extender": "let kube-scheduler place only pods that the kubelet will admit",
    "scrape-token": "keep Prometheus' token current, where no aggregator runs",
    "simulate": "add simulated NUMA nodes to a cluster",
    "completion": "print the script that completes commands and flags in a shell",
}

_WRITE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.EBADF)
# Their value may be a command's name too.
_TAKE_A_NAME = (
    "--kubeconfig",
    "--kuberc",
    "--context",
    "--as",
    "--as-group",
    "--as-uid",
    "-n",
    "--namespace",
    "-l",
    "--selector",
)


def build_parser(command: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=f"nodetopo {command}",
        description=f"{COMMANDS[command][0].upper()}{COMMANDS[command][1:]}.",
        allow_abbrev=False,
    )
    _add_flags(parser, command)
    return parser


def _add_flags(parser: argparse.ArgumentParser, command: str) -> None:
    cluster = parser.add_argument_group("cluster")
    cluster.add_argument(
        "--kubeconfig",
        default="",
        metavar="FILE",
        help="the kubeconfig (default: KUBECONFIG, then ~/.kube/config, then the pod's account)",
    )
    cluster.add_argument("--context", default="", metavar="NAME", help="the kubeconfig context to use")
    cluster.add_argument(
        "--kuberc",
        default="",
        metavar="FILE",
        help="kubectl's preferences, for their policy on credential plugins (default: KUBERC, then ~/.kube/kuberc)",
    )
    cluster.add_argument("--as", dest="as_user", default="", metavar="USER", help="impersonate this user")
    cluster.add_argument(
        "--as-group", action="append", default=[], metavar="GROUP", help="impersonate this group. It may be repeated"
    )
    cluster.add_argument("--as-uid", default="", metavar="UID", help="impersonate this UID")
    _module(command).add_arguments(parser)


def _module(command: str) -> ModuleType:
    return importlib.import_module(f"nodetopo.cli.commands.{command.replace('-', '_')}")


def main(argv: Sequence[str] | None = None) -> int:
    if "_ARGCOMPLETE" in os.environ:
        from nodetopo.cli.completion import complete

        complete(COMMANDS, _add_flags)
    if sys.stdout is None:
        return _fail("nodetopo", "cannot write the output: standard output is closed", 1)
    program = "nodetopo"
    try:
        try:
            command, arguments = _split(list(sys.argv[1:] if argv is None else argv))
            program, parser = f"nodetopo {command}", build_parser(command)
            args = parser.parse_intermixed_args([_two_dashes(parser, argument) for argument in arguments])
            return int(_module(command).run(args))
        finally:
            sys.stdout.flush()  # or a full disk would go unnoticed until Python ends
    except (InputError, UnavailableError) as error:
        return _fail(program, str(error), 2 if isinstance(error, InputError) else 1)
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as under `| head`
        _discard(sys.stdout)
        return 1
    except OSError as error:
        if error.errno not in _WRITE_ERRORS:
            raise
        _discard(sys.stdout)
        return _fail(program, f"cannot write {error.filename or 'the output'}: {error.strerror}", 1)


def _fail(program: str, message: str, status: int) -> int:
    try:
        print(f"{program}:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr, flush=True)
    except OSError:
        _discard(sys.stderr)
    return status


def _discard(stream: TextIO) -> None:
    """Drop what a broken stream still holds, or Python would try to write it at the end and print that error."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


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
    """A long flag with two dashes. Go programs take one, and manifests written for them do so."""
    return f"-{argument}" if f"-{argument.partition('=')[0]}" in parser._option_string_actions else argument
