"""Flag types and groups that several commands share."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from nodetopo.kube.credentials import in_pod
from nodetopo.model.base.duration import parse_duration
from nodetopo.model.base.errors import InputError, quoted
from nodetopo.serving.options import Auth, ServerOptions, is_loopback

T = TypeVar("T")

_BOOLEANS = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}


def checked(parse: Callable[[str], T]) -> Callable[[str], T]:
    """`parse` as a flag's type, so that argparse shows the cause of its InputError."""

    def flag_type(text: str) -> T:
        try:
            return parse(text)
        except InputError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return flag_type


duration = checked(parse_duration)


def port(text: str) -> int:
    if not (text.isdecimal() and int(text) < 65536):
        raise argparse.ArgumentTypeError(f"{quoted(text)} is not a port from 0 to 65535")
    return int(text)


def count(text: str) -> int:
    if not (text.isdecimal() and len(text) < 10):
        raise argparse.ArgumentTypeError(f"{quoted(text)} is not a whole number from 0 to 999999999")
    return int(text)


def namespaced_name(text: str) -> tuple[str, str]:
    namespace, _, name = text.partition("/")
    if not (namespace and name) or "/" in name:
        raise argparse.ArgumentTypeError(f"{quoted(text)} is not a namespace and a name with a slash between them")
    return namespace, name


def boolean(text: str) -> bool:
    if text.lower() not in _BOOLEANS:
        raise argparse.ArgumentTypeError(f"{quoted(text)} is neither true nor false")
    return _BOOLEANS[text.lower()]


def add_switch(parser: argparse._ActionsContainer, flag: str, summary: str, *, default: bool = False) -> None:
    """A flag that takes `=false` too, as in Go."""
    parser.add_argument(flag, nargs="?", const=True, default=default, type=boolean, metavar="BOOL", help=summary)


def add_verbosity(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "-v", "--v", type=int, default=0, metavar="LEVEL", help="the log's detail. 2 or more adds debug lines"
    )


def add_server_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("serving")
    group.add_argument("--port", type=port, default=8080, help="the port to listen on (default: 8080)")
    group.add_argument(
        "--bind-address", metavar="IP", help="the address to listen on (default: all in a pod, else 127.0.0.1)"
    )
    group.add_argument(
        "--tls-cert-file",
        type=Path,
        metavar="FILE",
        help="the certificate, which is reloaded when it changes (default: self-signed)",
    )
    group.add_argument("--tls-private-key-file", type=Path, metavar="FILE", help="the certificate's key")
    group.add_argument(
        "--auth",
        choices=("none", "kubernetes"),
        help="kubernetes requires TLS and a token that RBAC allows (default: none on loopback, else kubernetes)",
    )


def server_options(args: argparse.Namespace) -> ServerOptions:
    if bool(args.tls_cert_file) != bool(args.tls_private_key_file):
        raise InputError("--tls-cert-file and --tls-private-key-file go together")
    address = args.bind_address if args.bind_address is not None else "" if in_pod() else "127.0.0.1"
    address = address.strip("[]")
    auth: Auth = args.auth or ("none" if is_loopback(address) else "kubernetes")
    return ServerOptions(address, args.port, args.tls_cert_file, args.tls_private_key_file, auth)
