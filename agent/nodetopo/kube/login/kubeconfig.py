"""Credentials from kubeconfig files. The `kubernetes` package reads them, but for where it differs from kubectl."""

import os
from collections.abc import Mapping
from pathlib import Path

import msgspec
from kubernetes.client import Configuration
from kubernetes.config import ConfigException
from kubernetes.config.kube_config import ConfigNode, KubeConfigLoader
from msgspec.structs import replace

from nodetopo.kube.credentials import Credentials, Impersonation
from nodetopo.kube.login import exec_plugin, oidc
from nodetopo.kube.login.choice import LoginChoice
from nodetopo.kube.login.entries import Entry, Fields, chosen_context, find_entry, required_entry
from nodetopo.model.base.errors import InputError, printable


def from_kubeconfigs(choice: LoginChoice) -> Credentials | None:
    """The chosen context's credentials; None if there is no file, or no current context. Raises InputError."""
    paths = choice.files()
    try:
        files, context = chosen_context(paths, choice.context)
        return _resolve(files, context, choice) if context else None
    except (ConfigException, OSError, TypeError, ValueError) as error:
        raise InputError(printable(f"cannot use the kubeconfig {os.pathsep.join(map(str, paths))}: {error}")) from None


def _resolve(files: Mapping[Path, Fields], context_name: str, choice: LoginChoice) -> Credentials:
    context = required_entry(files, "context", context_name)
    cluster = required_entry(files, "cluster", context.fields.get("cluster", ""))
    user = find_entry(files, "user", context.fields.get("user", "")) or Entry("", {}, context.file)
    if "server" not in cluster.fields:
        raise InputError(f"the cluster {cluster.name} has no server")
    impersonation = msgspec.convert(user.fields, Impersonation).overridden_by(choice.impersonation).checked()
    found = replace(
        _stored(cluster, user), namespace=context.fields.get("namespace", "default"), impersonation=impersonation
    )
    found = msgspec.convert(msgspec.to_builtins(found), Credentials)  # YAML may have given any type
    if not found.server.startswith("https://") or found.authorization:
        return found
    if "auth-provider" in user.fields:
        return oidc.logged_in(found, user)
    if "exec" in user.fields and not found.client_identity:
        return exec_plugin.logged_in(found, user, cluster, choice.kuberc)
    return found


def _stored(cluster: Entry, user: Entry) -> Credentials:
    """What the files hold or name, with no program run and no issuer asked."""
    fields = {key: value for key, value in user.fields.items() if key not in ("exec", "auth-provider")}
    if "tokenFile" in fields and (user.file.parent / fields["tokenFile"]).exists():
        fields.pop("token", None)  # kubectl prefers the file, which may be newer
    one_context = {
        "contexts": [{"name": "chosen", "context": {"cluster": "chosen", "user": "chosen"}}],
        "clusters": [ConfigNode("cluster", {"name": "chosen", "cluster": cluster.fields}, str(cluster.file))],
        "users": [ConfigNode("user", {"name": "chosen", "user": _with_absolute_paths(fields, user)}, str(user.file))],
    }
    settings = Configuration()
    KubeConfigLoader(one_context, "chosen", config_base_path=None).load_and_set(settings)
    pem_files = {
        "certificate-authority": settings.ssl_ca_cert,
        "client-certificate": settings.cert_file,
        "client-key": settings.key_file,
    }
    authority, *identity = (Path(path).read_text(errors="replace") if path else "" for path in pem_files.values())
    for key, path in pem_files.items():
        if path and f"{key}-data" in cluster.fields | fields:
            Path(path).unlink(missing_ok=True)  # the package's copy, which a killed process would leave behind
    return Credentials(
        server=settings.host if "://" in settings.host else f"http://{settings.host}",
        authority=authority,
        verify=settings.verify_ssl,
        server_name=settings.tls_server_name or "",
        proxy=cluster.fields.get("proxy-url", ""),
        client_identity="\n".join(filter(None, identity)),
        authorization=next(iter(settings.api_key.values()), "").strip(),
        rotates="tokenFile" in fields,
    )


def _with_absolute_paths(fields: Fields, user: Entry) -> Fields:
    """A user's fields with absolute paths: the package would look for a certificate beside the cluster's file."""
    relative = fields.keys() & {"client-certificate", "client-key"}
    return fields | {key: str(user.file.absolute().parent / fields[key]) for key in relative}
