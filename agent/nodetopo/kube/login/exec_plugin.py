"""A kubeconfig's exec plugin, run as kubectl runs it.

The `kubernetes` package hides a plugin's prompts unless standard output is a terminal, ignores interactiveMode, runs it
in another directory, and goes on without credentials when it fails.
"""

import base64
import os
import subprocess
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from nodetopo.kube.credentials import Credentials
from nodetopo.kube.login import kuberc
from nodetopo.kube.login.entries import Entry, without_empty
from nodetopo.kube.times import unix_time
from nodetopo.model.base.errors import InputError
from nodetopo.model.base.value import Value

_EXTENSION = "client.authentication.k8s.io/exec"


class _Variable(Value, frozen=True):
    name: str
    value: str = ""


class _Plugin(Value, frozen=True):
    api_version: str
    command: str
    args: tuple[str, ...] = ()
    env: tuple[_Variable, ...] = ()
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: Literal["Never", "IfAvailable", "Always"] = "IfAvailable"


class _Minted(Value, frozen=True):
    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""
    expiration_timestamp: str | None = None


class _ExecCredential(Value, frozen=True):
    api_version: str
    status: _Minted


def logged_in(credentials: Credentials, user: Entry, cluster: Entry, kuberc_file: str) -> Credentials:
    """`credentials` with the token or certificate that the user's plugin prints. Raises InputError."""
    plugin = msgspec.convert(without_empty(user.fields["exec"]), _Plugin)
    spec = {"cluster": _cluster_info(credentials, cluster)} if plugin.provide_cluster_info else {}
    # A name with a slash starts beside the kubeconfig; any other is looked up in PATH.
    program = str(user.file.absolute().parent / plugin.command) if os.sep in plugin.command else plugin.command
    program = kuberc.located(program)  # now, as the plugin's own `env` may set another PATH
    kuberc.require_allowed(program, kuberc_file)
    minted = _read(plugin, _run(plugin, program, spec))
    return replace(
        credentials,
        authorization=minted.token and f"Bearer {minted.token}",
        client_identity="\n".join(filter(None, (minted.client_certificate_data, minted.client_key_data))),
        expires_at=unix_time(minted.expiration_timestamp),
    )


def _run(plugin: _Plugin, program: str, spec: dict[str, Any]) -> bytes:
    """The plugin's output. Its prompts show at once, and it never gets a piped manifest as its input."""
    interactive = plugin.interactive_mode != "Never" and os.isatty(0)
    if plugin.interactive_mode == "Always" and not interactive:
        raise InputError(f"the exec plugin {plugin.command} must be interactive, but standard input is not a terminal")
    request = {"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": {**spec, "interactive": interactive}}
    environment = os.environ | {each.name: each.value for each in plugin.env}
    try:
        return subprocess.check_output(
            [program, *plugin.args],
            stdin=None if interactive else subprocess.DEVNULL,
            env=environment | {"KUBERNETES_EXEC_INFO": msgspec.json.encode(request).decode()},
        )
    except OSError as error:
        hint = f". {' '.join(plugin.install_hint.split())}" if plugin.install_hint else ""
        raise InputError(f"cannot run the exec plugin {plugin.command}: {error.strerror}{hint}") from None
    except subprocess.CalledProcessError as error:
        raise InputError(f"the exec plugin {plugin.command} failed with exit status {error.returncode}") from None


def _read(plugin: _Plugin, output: bytes) -> _Minted:
    try:
        answer = msgspec.json.decode(output, type=_ExecCredential)
    except ValueError as error:
        raise InputError(f"the exec plugin {plugin.command} printed no ExecCredential: {error}") from None
    if answer.api_version != plugin.api_version:
        raise InputError(f"the exec plugin {plugin.command} answered in {answer.api_version}, not {plugin.api_version}")
    minted = answer.status
    if not (minted.token or (minted.client_certificate_data and minted.client_key_data)):
        raise InputError(f"the exec plugin {plugin.command} gave neither a token nor a certificate with its key")
    return minted


def _cluster_info(credentials: Credentials, cluster: Entry) -> dict[str, Any]:
    extensions = msgspec.convert(cluster.fields.get("extensions", []), list[dict[str, Any]])
    copied = ("server", "tls-server-name", "insecure-skip-tls-verify", "proxy-url", "disable-compression")
    info = {key: cluster.fields[key] for key in copied if key in cluster.fields}
    if credentials.authority:
        info["certificate-authority-data"] = base64.b64encode(credentials.authority.encode()).decode()
    return info | {
        "config": next((each.get("extension") for each in extensions if each.get("name") == _EXTENSION), None)
    }
