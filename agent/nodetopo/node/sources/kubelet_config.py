"""The kubelet's policies, from /configz or from its configuration files."""

from pathlib import Path
from typing import Any

import msgspec

from nodetopo.model.base.errors import InputError, UnavailableError
from nodetopo.model.base.value import Value
from nodetopo.model.topology.policies import Policies
from nodetopo.node.sources.kubelet_http import KubeletHttp

_KIND = "KubeletConfiguration"


class _Configz(Value, frozen=True):
    kubeletconfig: dict[str, Any]


def from_configz(kubelet: KubeletHttp, url: str) -> Policies:
    try:
        configz = msgspec.json.decode(kubelet.get(url, timeout=3), type=_Configz)
        return msgspec.convert(_without_blanks(configz.kubeletconfig), Policies)
    except (ValueError, RecursionError) as error:
        raise UnavailableError(f"{url} is not a kubelet's configuration: {error}") from None


def from_files(main: Path, drop_ins: Path | None = None) -> Policies:
    """Drop-ins are merge patches, taken in lexical order. Without `drop_ins`, those in `<main>.d` count."""
    if drop_ins and not drop_ins.is_dir():
        raise InputError(f"the kubelet's drop-in directory {drop_ins} does not exist")
    merged: Any = {}
    for path in [main, *sorted(filter(Path.is_file, (drop_ins or Path(f"{main}.d")).rglob("*.conf")))]:
        merged = _merge_patch(merged, _read(path))
    return msgspec.convert(_without_blanks(merged), Policies)


def _read(path: Path) -> dict[str, Any]:
    from nodetopo.model.base.yaml_documents import Document, read_documents

    try:
        documents = read_documents(path.read_bytes(), str(path))
    except OSError as error:
        raise InputError(f"cannot read the kubelet's configuration {path}: {error.strerror}") from None
    for document in documents:
        if isinstance(document.data, dict) and document.data.get("kind") == _KIND:
            Document(document.source, _without_blanks(document.data), document.node).convert(Policies)
            return document.data
    raise InputError(f"{path} holds no document of kind {_KIND}")


def _merge_patch(target: object, patch: object) -> object:
    if not isinstance(patch, dict):
        return patch
    base = target if isinstance(target, dict) else {}
    merged = {**base, **{key: _merge_patch(base.get(key), value) for key, value in patch.items()}}
    return {key: value for key, value in merged.items() if value is not None}


def _without_blanks(config: dict[str, Any]) -> dict[str, Any]:
    """To the kubelet, an empty value means its default."""
    return {
        key: _without_blanks(value) if isinstance(value, dict) else value
        for key, value in config.items()
        if value is not None and value != ""
    }
