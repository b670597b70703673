"""The answer to a shell's Tab. It is imported only then."""

import argparse
import os
from collections.abc import Callable, Mapping
from typing import Any

import argcomplete
from argcomplete.completers import FilesCompleter


def complete(commands: Mapping[str, str], add_flags: Callable[[argparse.ArgumentParser, str], None]) -> None:
    """Print the choices, and end the process. Only commands on the line get their flags, as each costs its imports."""
    typed = os.environ.get("COMP_LINE", "").split()
    parser = argparse.ArgumentParser(prog="nodetopo")
    parser.add_argument("--version", action="store_true")
    subparsers = parser.add_subparsers()
    for command, summary in commands.items():
        subparser = subparsers.add_parser(command, help=summary)
        if command in typed:
            add_flags(subparser, command)
    argcomplete.autocomplete(parser, always_complete_options=False, default_completer=_PathCompleter())


class _PathCompleter(FilesCompleter):
    """A node's or a user's name is not to be completed from the directory."""

    def __call__(self, prefix: str, **context: Any) -> list[str]:
        takes_a_path = any(word in str(context["action"].metavar) for word in ("FILE", "DIR", "PATH"))
        return [*super().__call__(prefix, **context)] if takes_a_path else []
