"""How the agent connects to the API server: as other commands do, but without keeping the `kubernetes` package."""

import argparse

from nodetopo.kube import client


def connect(args: argparse.Namespace) -> client.Client:
    """Raises NoCredentialsError outside a pod with no kubeconfig, and InputError for unusable credentials."""
    return client.connect(args.kubeconfig, args.context)
