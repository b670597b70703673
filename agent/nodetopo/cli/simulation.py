"""What the servers share that people run at a terminal: `simulate`, `demo` and `dashboard`."""

import argparse
import signal
import threading

from nodetopo.cli import daemon, flags
from nodetopo.model.base.errors import UnavailableError
from nodetopo.serving.options import ServerOptions, listen


def add_address(parser: argparse.ArgumentParser, usual_port: int) -> None:
    parser.add_argument(
        "--port", type=flags.port, help=f"the port to listen on (default: {usual_port}, or else a free one)"
    )
    parser.add_argument(
        "--bind-address", default="127.0.0.1", metavar="IP", help="the address to listen on (default: 127.0.0.1)"
    )


def server_options(args: argparse.Namespace, usual_port: int) -> ServerOptions:
    address = args.bind_address.strip("[]")
    if args.port is not None:
        return ServerOptions(address, args.port)
    try:
        listen(ServerOptions(address, usual_port)).close()
    except UnavailableError:
        return ServerOptions(address, 0)
    return ServerOptions(address, usual_port)


def termination() -> threading.Event:
    """Also set when the terminal closes, unless under nohup."""
    ended = daemon.termination()
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, lambda *_: ended.set())
    return ended
