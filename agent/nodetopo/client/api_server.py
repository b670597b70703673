"""The one way in which a command, other than the agent, connects to the API server."""

import argparse

from nodetopo.kube import client


def connect(args: argparse.Namespace) -> client.Client:
    """From the flags that every command has. Raises InputError without usable credentials. It sends nothing yet."""
    return client.connect(args.kubeconfig, args.context)
