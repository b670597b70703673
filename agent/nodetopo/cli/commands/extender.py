"""`nodetopo extender`."""

import argparse
import logging
import os
import sys
from dataclasses import replace
from pathlib import Path

from prometheus_client import disable_created_metrics

from nodetopo import __version__
from nodetopo.cli import daemon, flags
from nodetopo.cli.agent_flags import add_agent_flags, agent_settings
from nodetopo.cluster.settings import ClusterSettings
from nodetopo.extender.process import Extender
from nodetopo.extender.settings import StrategySettings
from nodetopo.kube.credentials import in_pod
from nodetopo.model.base.errors import InputError
from nodetopo.model.objects.nodes import KEEPING_ANNOTATIONS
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
        help="what to do with a node that has no current report (default: refuse)",
    )
    add(
        "--when-unknown",
        choices=("refuse", "pass"),
        default="refuse",
        help="what to do with a node whose verdict is unknown. It passes with the lowest score (default: refuse)",
    )
    add(
        "--leader-lease",
        type=flags.namespaced_name,
        metavar="NAMESPACE/NAME",
        help="the scheduler's lease. The extender acts only while its own scheduler holds it",
    )
    flags.add_verbosity(parser)
    _add_strategy_flags(parser)
    add_agent_flags(parser)

    add = parser.add_argument_group("serving").add_argument
    add("--port", type=flags.port, default=8080, help="the port for the scheduler (default: 8080)")
    add(
        "--bind-address",
        default=_LOOPBACK,
        metavar="IP",
        help="the address to listen on. Any but loopback needs --client-ca-file (default: 127.0.0.1)",
    )
    add(
        "--probe-port",
        type=flags.port,
        metavar="PORT",
        help="a second port with only probes and metrics. In a pod it is on every address",
    )
    add(
        "--tls-cert-file",
        type=Path,
        metavar="FILE",
        help="the certificate for both ports, which is reloaded when it changes",
    )
    add("--tls-private-key-file", type=Path, metavar="FILE", help="the certificate's key")
    add("--client-ca-file", type=Path, metavar="FILE", help="require a client certificate that this CA has signed")


def _add_strategy_flags(parser: argparse.ArgumentParser) -> None:
    group, usual = parser.add_argument_group("making room"), StrategySettings()
    group.add_argument(
        "--scheduler-name",
        default="",
        metavar="NAME",
        help="the schedulerName of the pods to act for (default: learned from the scheduler's calls)",
    )
    summary = "preempt where only a zone is short, and for pod groups (default: true)"
    flags.add_switch(group, "--zone-preemption", summary, default=usual.zone_preemption)
    group.add_argument(
        "--consolidate-after",
        type=flags.duration,
        metavar="DURATION",
        help="move pods to make room for one that has waited so long (default: never)",
    )
    group.add_argument(
        "--autoscaler",
        choices=tuple(KEEPING_ANNOTATIONS),
        help="the autoscaler to ask for nodes, and to keep from removing needed ones (default: none)",
    )
    flags.add_switch(group, "--eviction-dry-run", "evict nothing, and only say what would be evicted")
    for scope, where, most in (
        ("node", "on one node", usual.evictions_per_node),
        ("namespace", "in one namespace", usual.evictions_per_namespace),
        ("minute", "in the whole cluster", usual.evictions_per_minute),
    ):
        summary = f"the most evictions in any minute, {where} (default: {most})"
        group.add_argument(f"--max-evictions-per-{scope}", type=flags.count, default=most, metavar="N", help=summary)


def _strategies(args: argparse.Namespace) -> StrategySettings:
    name, uid = os.environ.get("POD_NAME"), os.environ.get("POD_UID")
    return StrategySettings(
        scheduler_name=args.scheduler_name,
        zone_preemption=args.zone_preemption,
        consolidate_after=args.consolidate_after,
        autoscaler=args.autoscaler or "",
        owner_pod=(name, uid) if name and uid else None,
        eviction_dry_run=args.eviction_dry_run,
        evictions_per_node=args.max_evictions_per_node,
        evictions_per_namespace=args.max_evictions_per_namespace,
        evictions_per_minute=args.max_evictions_per_minute,
    )


def run(args: argparse.Namespace) -> int:
    daemon.start_logging(args.v)
    disable_created_metrics()  # type: ignore[no-untyped-call]
    options, settings = _server_options(args), ClusterSettings(**agent_settings(args))
    probe_options = None
    if args.probe_port is not None:
        address = "" if in_pod() else options.address
        probe_options = replace(options, address=address, port=args.probe_port, client_authority=None)
    unknown_policy = UnknownVerdictPolicy(args.without_report == "pass", args.when_unknown == "pass")
    extender = Extender(
        daemon.connect(args), settings, unknown_policy, options, probe_options, args.leader_lease, _strategies(args)
    )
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
