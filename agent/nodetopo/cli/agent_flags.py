"""The flags that say how agents are reached, which the aggregator and the extender share."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

from nodetopo.cli import flags
from nodetopo.cluster.agents.discovery import check_template
from nodetopo.kube.tokens import USUAL_VIEWER, Account
from nodetopo.model.base.errors import InputError


def add_agent_flags(parser: argparse.ArgumentParser, title: str = "agents") -> Callable[..., argparse.Action]:
    """Add the flags for reading agents, and return the `add_argument` of their group."""
    add = parser.add_argument_group(title).add_argument
    add(
        "--agent-url",
        type=flags.checked(check_template),
        metavar="TEMPLATE",
        help="an agent's URL, with {name} or {address} for its node's name or InternalIP (default: the agents' pods)",
    )
    add("--agent-namespace", default="", metavar="NAME", help="the namespace of the agents' pods (default: this pod's)")
    add("--agent-ca-file", type=Path, metavar="FILE", help="the CA of agents that have a certificate of your own")
    add(
        "--agent-token-file",
        type=Path,
        metavar="FILE",
        help="the token for the agents, sent only over HTTPS (default: the viewer's)",
    )
    add(
        "--viewer-account",
        type=flags.namespaced_name,
        default=USUAL_VIEWER,
        metavar="NAMESPACE/NAME",
        help=f"the service account whose tokens are shown to agents (default: {USUAL_VIEWER})",
    )
    return add


def agent_settings(args: argparse.Namespace) -> dict[str, Any]:
    """Keyword arguments for `ClusterSettings`. Raises InputError."""
    url = args.agent_url or ""
    if args.agent_ca_file and url.lower().startswith("http:"):
        raise InputError("--agent-ca-file needs an --agent-url that begins with https://")
    return {
        "agent_url": url,
        "agent_namespace": args.agent_namespace,
        "agent_ca_file": args.agent_ca_file,
        "agent_token_file": args.agent_token_file,
        "viewer_account": Account(*args.viewer_account),
    }
