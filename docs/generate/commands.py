"""The reference of the commands and their flags, from their parsers."""

import argparse
from collections import defaultdict

from docs.generate.markdown import page, sentence, table
from nodetopo.cli.main import COMMANDS, build_parser

_INTRODUCTION = """\
`nodetopo` is also installed as `kubectl-nodetopo`, so `kubectl nodetopo top` works. Durations are written as in Go,
such as `500ms` or `1m30s`. A long flag takes one dash or two, and a `BOOL` flag takes `=false`.
[Output](output.md) has the columns and the exit statuses."""
_SHARED = {"cluster": "Flags of every command", "aggregator": "Flags that reach the aggregator"}


def reference() -> str:
    listed = [(f"[`{name}`](#{name})", sentence(summary)) for name, summary in COMMANDS.items()]
    shared: dict[str, list[tuple[str, str]]] = {}
    users, sections = defaultdict(list), []
    for name in COMMANDS:
        parser, own = build_parser(name), []
        for group in parser._action_groups:
            rows = [_row(each) for each in group._group_actions if each.dest != "help"]
            if group.title in _SHARED:
                shared[group.title] = rows
                users[group.title].append(f"`{name}`")
            else:
                own += rows
        usage = parser.usage.replace("\n       ", "\n") if parser.usage else _usage(parser)
        sections += [f"## {name}", f"```text\n{usage}\n```", table(("Argument", "Meaning"), own)]
    for title, heading in _SHARED.items():
        belongs = [f"These belong to {', '.join(users[title])}."] * (len(users[title]) < len(COMMANDS))
        sections += [f"## {heading}", *belongs, table(("Flag", "Meaning"), shared[title])]
    return page("Commands and flags", _INTRODUCTION, table(("Command", "Job"), listed), *sections)


def _usage(parser: argparse.ArgumentParser) -> str:
    forms = {"?": "[{}]", "*": "[{}...]", "+": "{}..."}
    given = (each for each in parser._actions if not each.option_strings)
    return " ".join([parser.prog, *(forms.get(str(each.nargs), "{}").format(_value(each)) for each in given)])


def _value(action: argparse.Action) -> str:
    return "|".join(action.choices) if action.choices else str(action.metavar or action.dest.upper())


def _row(action: argparse.Action) -> tuple[str, str]:
    names = [*action.option_strings] or [""]
    if action.nargs != 0:
        names[-1] = f"{names[-1]} {_value(action)}".strip()
    if not action.help:
        raise ValueError(f"{action.dest} has no help")
    text, _, default = action.help.partition(" (default: ")
    meaning = sentence(text) + (f" Default: {default.removesuffix(')')}." if default else "")
    return ", ".join(f"`{each}`" for each in names), meaning
