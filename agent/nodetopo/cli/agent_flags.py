"""The flags that say how agents are reached, which the aggregator and the extender share."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

from nodetopo.cli import flags
from nodetopo.cluster.agents.discovery import check_template
from nodetopo.model.base.errors import InputError


def add_agent_flags(parser: argparse.ArgumentParser, title: str = "agents") -> Callable[..., argparse.Action]:
    """Add the flags for reading agents, and return the `add_argument` of their group."""
    add = parser.add_argument_group(title).add_argument
    add(
        "--agent-url",
        type=flags.checked(check_template),
        metavar="TEMPLATE",
        help="with {name} or {address}, the node's InternalIP (default: the agents' pods in this namespace)",
    )
    add("--agent-ca-file", type=Path, metavar="FILE", help="read agents over HTTPS, trusting this authority")
    add("--agent-token-file", type=Path, metavar="FILE", help="a bearer token for agents; needs HTTPS")
    return add


def agent_settings(args: argparse.Namespace) -> dict[str, Any]:
    """Keyword arguments for `ClusterSettings`. Raises InputError."""
    url = args.agent_url or ""
    secure = url.lower().startswith("https:") if url else bool(args.agent_ca_file)
    if args.agent_ca_file and not secure:
        raise InputError("--agent-ca-file needs an --agent-url that begins with https://")
    if args.agent_token_file and not secure:
        raise InputError("--agent-token-file needs --agent-ca-file and HTTPS: tokens must not travel over plain HTTP")
    return {"agent_url": url, "agent_ca_file": args.agent_ca_file, "agent_token_file": args.agent_token_file}
