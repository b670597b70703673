"""Credentials through the `kubernetes` package, from a kubeconfig or from the pod that this process runs in."""

from functools import partial
from pathlib import Path

from kubernetes.client import Configuration
from kubernetes.config import ConfigException
from kubernetes.config.incluster_config import InClusterConfigLoader

from nodetopo.kube import credentials
from nodetopo.kube.client import Client
from nodetopo.kube.credentials import Credentials, NoCredentialsError
from nodetopo.kube.login.choice import LoginChoice
from nodetopo.kube.login.kubeconfig import from_kubeconfigs


def connect(kubeconfig: str | Path) -> Client:
    """A client as the current context of one file. Commands use `client.api_server.connect`, which takes flags."""
    return Client(partial(load_credentials, LoginChoice(str(kubeconfig))))


def load_credentials(choice: LoginChoice) -> Credentials:
    """The credentials that kubectl would use. It may run a plugin or refresh a token. Raises InputError."""
    return from_kubeconfigs(choice) or _from_service_account(choice)


def _from_service_account(choice: LoginChoice) -> Credentials:
    choice.require_pod()
    account, settings = credentials.SERVICE_ACCOUNT, Configuration()
    try:
        InClusterConfigLoader(str(account / "token"), str(account / "ca.crt")).load_and_set(settings)
        return Credentials(
            server=settings.host,
            namespace=credentials.pod_namespace(),
            authority=Path(settings.ssl_ca_cert).read_text(),
            authorization=next(iter(settings.api_key.values())).strip(),
            impersonation=choice.impersonation.checked(),
            rotates=True,
        )
    except (ConfigException, OSError) as error:
        raise NoCredentialsError(f"the pod has no service account token: {error}") from None
