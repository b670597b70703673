"""`nodetopo extender`."""

import argparse
import logging
import sys
from dataclasses import replace
from pathlib import Path

from prometheus_client import disable_created_metrics

from nodetopo import __version__
from nodetopo.cli import daemon, flags
from nodetopo.cli.agent_flags import add_agent_flags, agent_settings
from nodetopo.client.api_server import connect
from nodetopo.cluster.settings import ClusterSettings
from nodetopo.extender.process import Extender
from nodetopo.kube.credentials import in_pod
from nodetopo.model.base.errors import InputError
from nodetopo.model.placement.scoring import UnknownVerdictPolicy
from nodetopo.serving.options import ServerOptions, is_loopback

log = logging.getLogger(__name__)

_LOOPBACK = "127.0.0.1"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--without-report",
        choices=("refuse", "pass"),
        default="refuse",
        help="a node with no current report, for a pod that could be pinned (default: refuse)",
    )
    add(
        "--when-unknown",
        choices=("refuse", "pass"),
        default="refuse",
        help="a node whose verdict the model cannot tell; if it passes, it has the lowest score (default: refuse)",
    )
    add(
        "--leader-lease",
        type=flags.namespaced_name,
        metavar="NAMESPACE/NAME",
        help="the scheduler's lease; pods are woken only while the scheduler of this pod or host holds it",
    )
    flags.add_verbosity(parser)
    add_agent_flags(parser)

    add = parser.add_argument_group("serving").add_argument
    add("--port", type=flags.port, default=8080, help="for the scheduler (default: 8080)")
    add(
        "--bind-address",
        default=_LOOPBACK,
        metavar="IP",
        help="all but loopback need --client-ca-file (default: 127.0.0.1)",
    )
    add(
        "--probe-port",
        type=flags.port,
        metavar="PORT",
        help="also serve only probes and metrics, on every address in a pod",
    )
    add("--tls-cert-file", type=Path, metavar="FILE", help="serve HTTPS on both ports; reloaded when it changes")
    add("--tls-private-key-file", type=Path, metavar="FILE", help="the certificate's key")
    add("--client-ca-file", type=Path, metavar="FILE", help="the scheduler needs a certificate that this has signed")


def run(args: argparse.Namespace) -> int:
    daemon.start_logging(args.v)
    disable_created_metrics()  # type: ignore[no-untyped-call]
    options, settings = _server_options(args), ClusterSettings(**agent_settings(args))
    probe_options = None
    if args.probe_port is not None:
        address = "" if in_pod() else options.address
        probe_options = replace(options, address=address, port=args.probe_port, client_authority=None)
    unknown_policy = UnknownVerdictPolicy(args.without_report == "pass", args.when_unknown == "pass")
    extender = Extender(connect(args), settings, unknown_policy, options, probe_options, args.leader_lease)
    ended = daemon.termination()
    sys.setswitchinterval(0.001)  # the scheduler waits for each filter, so a busy watch must not hold one up
    extender.start()
    log.info("nodetopo %s is the scheduler's extender, on port %d", __version__, extender.port)
    ended.wait()
    log.info("stopping")
    extender.stop()
    return 0


def _server_options(args: argparse.Namespace) -> ServerOptions:
    address = args.bind_address.strip("[]")
    if bool(args.tls_cert_file) != bool(args.tls_private_key_file):
        raise InputError("--tls-cert-file and --tls-private-key-file go together")
    if args.client_ca_file and not args.tls_cert_file:
        raise InputError("--client-ca-file needs --tls-cert-file")
    if not (args.client_ca_file or is_loopback(address)):
        raise InputError(
            "whoever reaches the extender can bind pods, so a --bind-address that is not loopback needs client "
            "certificates: pass --client-ca-file. For probes and metrics, --probe-port is enough"
        )
    return ServerOptions(
        address, args.port, args.tls_cert_file, args.tls_private_key_file, client_authority=args.client_ca_file
    )
