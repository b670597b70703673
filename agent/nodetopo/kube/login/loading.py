"""Credentials for a command, which loads the `kubernetes` package into its own process to read a kubeconfig."""

from functools import partial
from pathlib import Path

from nodetopo.kube.client import Client
from nodetopo.kube.credentials import Credentials
from nodetopo.kube.login.choice import LoginChoice
from nodetopo.kube.login.kubeconfig import from_kubeconfigs
from nodetopo.kube.login.light import from_service_account


def connect(kubeconfig: str | Path) -> Client:
    """A client as the current context of one file. Commands use `client.api_server.connect`, which takes flags."""
    return Client(partial(load_credentials, LoginChoice(str(kubeconfig))))


def load_credentials(choice: LoginChoice) -> Credentials:
    """The credentials that kubectl would use. It may run a plugin or refresh a token. Raises InputError."""
    return from_kubeconfigs(choice) or from_service_account(choice)
