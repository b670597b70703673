"""How a command that is no server connects to the API server."""

import argparse
from functools import partial

from nodetopo.kube.client import Client
from nodetopo.kube.login.choice import LoginChoice


def connect(args: argparse.Namespace, *, retries: int = 0) -> Client:
    """A client, by the flags that every command has. Raises InputError without usable credentials.

    `retries` is that of Client: a command that asks and ends wants some, and a daemon has its own backoff.
    """
    # Imported late: `kubernetes` takes a third of a second, which --help and --aggregator URL need not pay.
    from nodetopo.kube.login.loading import load_credentials

    return Client(partial(load_credentials, LoginChoice.from_flags(args)), retries=retries)
