"""`nodetopo completion`."""

import argparse

import argcomplete


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "fish"), help="the shell to complete in")
    parser.epilog = "For bash and zsh: source <(nodetopo completion SHELL). For fish: nodetopo completion fish | source"


def run(args: argparse.Namespace) -> int:
    print(argcomplete.shellcode(["nodetopo"], use_defaults=False, shell=args.shell))
    return 0
