"""`nodetopo agent`. Its flags include all of nfd-topology-updater's."""

import argparse
import logging
import os
import sys
from typing import get_args

import msgspec
from prometheus_client import ProcessCollector, disable_created_metrics

from nodetopo import __version__
from nodetopo.cli import daemon, flags
from nodetopo.cli.agent_sources import add_source_arguments, excluded, sources
from nodetopo.kube.client import Client
from nodetopo.kube.credentials import NoCredentialsError
from nodetopo.model.base.errors import InputError, UnavailableError
from nodetopo.model.topology import nrt
from nodetopo.model.topology.fingerprint import Informer, Method
from nodetopo.model.topology.snapshot import Options
from nodetopo.model.usage.amounts import PEAK_SECONDS
from nodetopo.node.agent import Agent
from nodetopo.node.http.routes import AgentServer
from nodetopo.node.settings import AgentSettings, NodeSources

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--node-name",
        default=os.environ.get("NODE_NAME", ""),
        metavar="NAME",
        help="this node's name (default: NODE_NAME)",
    )
    flags.add_switch(parser, "--oneshot", "publish once and exit")
    flags.add_switch(parser, "--no-publish", "write no object; with --oneshot, print it as JSON")
    add(
        "--sleep-interval",
        type=flags.duration,
        default=60,
        metavar="DURATION",
        help="the time between scans without an event, or 0 for none (default: 1m)",
    )
    add("--watch-namespace", default="*", metavar="NAME", help="count only this namespace's pods in the zones")
    add("--config", metavar="FILE", help="nfd-topology-updater's configuration file, for its excludeList")
    add(
        "--usage-interval",
        type=flags.duration,
        default=15,
        metavar="DURATION",
        help="the time between reads of the kubelet's usage, or 0 for none (default: 15s)",
    )
    add(
        "--usage-window",
        type=flags.duration,
        default=PEAK_SECONDS,
        metavar="DURATION",
        help="the window in which peak usage is kept (default: 5m)",
    )
    flags.add_verbosity(parser)
    add("--version", action="version", version=f"nodetopo {__version__}")

    scheduler = parser.add_argument_group("for the scheduler")
    flags.add_switch(scheduler, "--pods-fingerprint", "publish the pod fingerprint (default: true)", default=True)
    scheduler.add_argument(
        "--pods-fingerprint-method",
        choices=get_args(Method),
        default="all",
        help="which pods the fingerprint covers (default: all)",
    )
    scheduler.add_argument(
        "--scheduler-informer",
        choices=get_args(Informer),
        default="dedicated",
        type=str.lower,
        help="the scheduler's cache.informerMode (default: dedicated)",
    )
    flags.add_switch(
        scheduler,
        "--node-wide-resources",
        "under single-numa-node, list unpinned CPU and memory in each zone (default: true)",
        default=True,
    )
    add_source_arguments(parser)
    flags.add_server_arguments(parser)


def run(args: argparse.Namespace) -> int:
    daemon.keep_heap_small()
    daemon.start_logging(args.v)
    settings, server_options = _settings(args), flags.server_options(args)
    client = _client(args)
    readers = sources(args, client)
    if args.oneshot:
        return _once(settings, readers, client)

    ended = daemon.termination()
    sys.setswitchinterval(0.001)  # so that a large scrape does not hold up a scan
    disable_created_metrics()  # type: ignore[no-untyped-call]
    agent = Agent(settings, readers, client)
    ProcessCollector(registry=agent.registry)
    server = AgentServer(agent, server_options, client)
    agent.start()
    server.start()
    log.info("nodetopo %s is the agent of %s, on port %d", __version__, settings.node_name, server.port)
    ended.wait()
    log.info("stopping")
    os._exit(0)  # there is no state to save, and gRPC's shutdown would wait for a hanging kubelet


def _settings(args: argparse.Namespace) -> AgentSettings:
    if not args.node_name:
        raise InputError("the node's name is unknown: pass --node-name or set NODE_NAME")
    return AgentSettings(
        node_name=args.node_name,
        options=Options(
            fingerprint=args.pods_fingerprint,
            method=args.pods_fingerprint_method,
            informer=args.scheduler_informer,
            node_wide=args.node_wide_resources,
            excluded=excluded(args),
            namespace="" if args.watch_namespace == "*" else args.watch_namespace,
        ),
        publish=not args.no_publish,
        interval=args.sleep_interval,
        usage_interval=args.usage_interval,
        usage_window=args.usage_window,
    )


def _client(args: argparse.Namespace) -> Client | None:
    try:
        client = daemon.connect(args)
    except NoCredentialsError:
        if not args.no_publish:
            raise
        log.info("no API server is configured, so the pods are those that the kubelet lists")
        return None
    if user := client.credentials.impersonation.user:
        log.warning("only requests to the API server are made as %s: a kubelet knows no impersonation", user)
    return client


def _once(settings: AgentSettings, readers: NodeSources, client: Client | None) -> int:
    agent = Agent(settings, readers, client)
    try:
        agent.list_once()
    except UnavailableError as error:
        if settings.publish:
            raise
        log.warning("%s; the pods are those that the kubelet lists", error)
        agent = Agent(settings, readers, None)
    snapshot = agent.publish_once()
    if not settings.publish:
        print(msgspec.json.format(msgspec.json.encode(nrt.manifest(nrt.render(snapshot)))).decode())
    return 0
