"""Credentials for a server. A child process reads its kubeconfig, as importing `kubernetes` keeps 15 MiB for good."""

import os
import subprocess
import sys

import msgspec

from nodetopo.kube import credentials
from nodetopo.kube.credentials import Credentials, NoCredentialsError, host_port, read_token
from nodetopo.kube.login.choice import LoginChoice
from nodetopo.model.base.errors import InputError


def load_credentials(choice: LoginChoice) -> Credentials:
    """The credentials that `loading.load_credentials` gives, read by a child or directly. Raises InputError."""
    return (_from_child(choice) if choice.files() else None) or from_service_account(choice)


def _from_child(choice: LoginChoice) -> Credentials | None:
    command = [sys.executable, "-P", "-m", "nodetopo.kube.login", msgspec.json.encode(choice).decode()]
    answer = subprocess.run(command, stdout=subprocess.PIPE, close_fds=False, check=False).stdout
    try:
        loaded: Credentials | str | None = msgspec.json.decode(answer, type=Credentials | str | None)
    except ValueError:
        loaded = "cannot use the kubeconfig: its loader gave no answer"
    if isinstance(loaded, str):
        raise InputError(loaded)
    return loaded


def from_service_account(choice: LoginChoice) -> Credentials:
    choice.require_pod()
    address = host_port(os.environ["KUBERNETES_SERVICE_HOST"], os.environ.get("KUBERNETES_SERVICE_PORT", "443"))
    try:
        return Credentials(
            server=f"https://{address}",
            namespace=credentials.pod_namespace(),
            authority=(credentials.SERVICE_ACCOUNT / "ca.crt").read_text(),
            authorization=read_token(credentials.SERVICE_ACCOUNT / "token"),
            impersonation=choice.impersonation.checked(),
            rotates=True,
        )
    except OSError as error:
        raise NoCredentialsError(f"the pod has no service account token: {error}") from None
