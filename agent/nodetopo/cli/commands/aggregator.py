"""`nodetopo aggregator`."""

import argparse
import logging
import re
import sys
from pathlib import Path
from typing import get_args

from nodetopo import __version__
from nodetopo.aggregator.process import Aggregator
from nodetopo.aggregator.rollouts.node_groups import read_groups
from nodetopo.aggregator.settings import AggregatorSettings, UsageSource
from nodetopo.cli import daemon, flags
from nodetopo.cli.agent_flags import add_agent_flags, agent_settings
from nodetopo.files import read_file
from nodetopo.model.base.errors import InputError, quoted
from nodetopo.model.base.selectors import parse_selector
from nodetopo.model.base.yaml_documents import MAX_BYTES

log = logging.getLogger(__name__)


_DEFAULT = AggregatorSettings()
_SHORTEST_INTERVAL = 0.1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--node-selector",
        type=flags.checked(parse_selector),
        default="",
        metavar="SELECTOR",
        help="count only the nodes with these labels",
    )
    add(
        "-n",
        "--namespace",
        type=flags.checked(_namespace),
        default="",
        metavar="NAME",
        help="watch only this namespace's pods",
    )
    add("--node-groups", type=Path, metavar="FILE", help="a file of named selectors that group outdated nodes")
    add(
        "--topology-grace",
        type=flags.duration,
        default=_DEFAULT.topology_grace,
        metavar="DURATION",
        help="how long a fingerprint may differ from the node's pods before it is stale (default: 15s)",
    )
    add(
        "--restart-threshold",
        type=flags.checked(_count),
        default=_DEFAULT.restart_threshold,
        metavar="COUNT",
        help="report the containers that have restarted more often (default: 1)",
    )
    add("--scrape-token-secret", default="", metavar="NAME", help="keep a token for Prometheus in this Secret")
    flags.add_verbosity(parser)

    add = add_agent_flags(parser, "agents and usage")
    add(
        "--usage-source",
        choices=get_args(UsageSource),
        default=_DEFAULT.usage_source,
        help="kubelet also reads nodes without an agent, and needs nodes/proxy (default: agent)",
    )
    add(
        "--usage-interval",
        type=flags.duration,
        default=_DEFAULT.usage_interval,
        metavar="DURATION",
        help="the time between reads of each node (default: 30s)",
    )
    add(
        "--usage-expiry",
        type=flags.duration,
        metavar="DURATION",
        help="the age at which a sample is dropped (default: four intervals, and at least 2m)",
    )
    flags.add_server_arguments(parser)


def run(args: argparse.Namespace) -> int:
    daemon.keep_heap_small()
    daemon.start_logging(args.v)
    settings, options = _settings(args), flags.server_options(args)
    aggregator = Aggregator(daemon.connect(args), settings, options)
    ended = daemon.termination()
    sys.setswitchinterval(0.001)  # so that a large scrape does not hold up the watches or a probe
    aggregator.start()
    log.info("nodetopo %s is the aggregator, on port %d", __version__, aggregator.port)
    ended.wait()
    log.info("stopping")
    aggregator.stop()
    return 0


def _settings(args: argparse.Namespace) -> AggregatorSettings:
    interval = args.usage_interval
    expiry = max(4 * interval, _DEFAULT.usage_expiry) if args.usage_expiry is None else args.usage_expiry
    if interval < _SHORTEST_INTERVAL:
        raise InputError("--usage-interval must be 100ms or more; for no usage, pass --usage-source=none")
    if expiry <= interval:
        raise InputError("--usage-expiry must be longer than --usage-interval")
    groups = args.node_groups
    return AggregatorSettings(
        node_selector=args.node_selector,
        namespace=args.namespace,
        node_groups=read_groups(read_file(groups, MAX_BYTES), str(groups)) if groups else (),
        topology_grace=args.topology_grace,
        restart_threshold=args.restart_threshold,
        usage_source=args.usage_source,
        usage_interval=interval,
        usage_expiry=expiry,
        scrape_token_secret=args.scrape_token_secret,
        **agent_settings(args),
    )


def _namespace(text: str) -> str:
    if not re.fullmatch(r"([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)?", text):
        raise InputError(f"{quoted(text)} is not the name of a namespace")
    return text


def _count(text: str) -> int:
    if not text.isdecimal():
        raise InputError(f"{quoted(text)} is not a whole number, 0 or more")
    return int(text)
