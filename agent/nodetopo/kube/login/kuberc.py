"""kubectl's policy on credential plugins, from the user's kuberc file."""

import os
import shutil
from pathlib import Path
from typing import Literal

import msgspec

from nodetopo.files import read_file
from nodetopo.model.base.errors import InputError
from nodetopo.model.base.value import Value
from nodetopo.model.base.yaml_documents import MAX_BYTES, read_documents

_USUAL_FILE = "~/.kube/kuberc"


class _Allowed(Value, frozen=True):
    command: str = ""
    name: str = ""  # what Kubernetes 1.35 calls `command`


class _Preference(Value, frozen=True):
    credential_plugin_policy: Literal["", "AllowAll", "DenyAll", "Allowlist"] | None = None
    credential_plugin_allowlist: tuple[_Allowed, ...] | None = None


def require_allowed(program: str, flag: str) -> None:
    """Raises InputError unless kubectl would run the plugin. `flag` is the value of --kuberc."""
    if not (path := _file(flag)):
        return
    for preference in _read(path):
        policy, entries = preference.credential_plugin_policy, preference.credential_plugin_allowlist
        if entries and policy != "Allowlist":
            raise InputError(f"{path} has a credentialPluginAllowlist, so its credentialPluginPolicy must be Allowlist")
        if policy == "DenyAll":
            raise InputError(f"the exec plugin {program} is not allowed: {path} has credentialPluginPolicy: DenyAll")
        allowed = {located(each.command or each.name) for each in entries or () if each.command or each.name}
        if policy == "Allowlist" and located(program) not in allowed:
            raise InputError(f"the exec plugin {program} is not in the credentialPluginAllowlist of {path}")


def located(command: str) -> str:
    """The command's path, by this process's PATH. As in kubectl, symbolic links are not followed."""
    return os.path.normpath(shutil.which(command) or command)


def _file(flag: str) -> Path | None:
    named = flag or os.environ.get("KUBERC", "")
    if os.environ.get("KUBERC") == "off" or os.environ.get("KUBECTL_KUBERC", "").lower() == "false":
        return None
    usual = os.path.expanduser(_USUAL_FILE)  # noqa: PTH111 - unlike Path's, it copes with a user who has no home
    return Path(named or usual) if named or os.path.lexists(usual) else None


def _read(path: Path) -> list[_Preference]:
    documents = read_documents(read_file(path, MAX_BYTES), str(path), last_key_wins=True)
    try:
        return [msgspec.convert(each.data, _Preference) for each in documents]
    except msgspec.ValidationError as error:
        raise InputError(f"{path}: {error}") from None
