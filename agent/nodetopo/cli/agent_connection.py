"""How the agent connects to the API server: as other commands do, but without keeping the `kubernetes` package."""

import argparse
import logging
from functools import partial

from nodetopo.kube.client import Client
from nodetopo.kube.login import light
from nodetopo.kube.login.choice import LoginChoice

log = logging.getLogger(__name__)


def connect(args: argparse.Namespace) -> Client:
    """A client. Raises NoCredentialsError outside a pod with no kubeconfig, and InputError for unusable ones."""
    client = Client(partial(light.load_credentials, LoginChoice.from_flags(args)))
    if user := client.credentials.impersonation.user:
        log.warning("only requests to the API server are made as %s: a kubelet knows no impersonation", user)
    return client
