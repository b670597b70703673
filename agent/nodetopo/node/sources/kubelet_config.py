"""The kubelet's policies, from /configz or from its configuration files."""

from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from nodetopo.model.base.errors import InputError, UnavailableError
from nodetopo.model.base.value import Value
from nodetopo.model.topology.policies import Policies
from nodetopo.node.sources.kubelet_http import KubeletHttp, KubeletStatusError
from nodetopo.node.sources.kubelet_process import kubelet_process

_KIND = "KubeletConfiguration"
_SHORT_BOOLEANS = {"y": True, "Y": True, "n": False, "N": False}  # to the kubelet's YAML parser, and not to ours


class _Configz(Value, frozen=True):
    kubeletconfig: dict[str, Any]


class ConfigReader:
    """Reads `url`, or `file` where there is no `url` or the kubelet does not serve it."""

    def __init__(self, kubelet: KubeletHttp, url: str, file: Path | None, drop_ins: Path | None, socket: Path) -> None:
        """`socket` is any that the kubelet listens on, which leads to its command line."""
        self._kubelet, self._url, self._file, self._drop_ins, self._socket = kubelet, url, file, drop_ins, socket
        self._warnings: list[str] = []

    def read(self) -> Policies:
        """The kubelet's policies. Raises UnavailableError or InputError."""
        self._warnings = []
        if self._file and not self._url:
            return self._from_files(self._file)
        try:
            return self._from_configz()
        except KubeletStatusError as error:
            if error.status not in (404, 405):
                raise
            cause = f"the kubelet does not serve {self._url}, as with enableDebuggingHandlers: false"
            if not (self._file and self._file.exists()):
                raise UnavailableError(f"{cause}; name its file with --kubelet-config-uri=file://PATH") from None
            self._warnings.append(f"{cause}; reading {self._file}")
            return self._from_files(self._file)

    def warnings(self) -> list[str]:
        """What was odd about the last read."""
        return self._warnings

    def _from_configz(self) -> Policies:
        try:
            configz = msgspec.json.decode(self._kubelet.get(self._url, timeout=3), type=_Configz)
            return msgspec.convert(_without_blanks(configz.kubeletconfig), Policies)
        except (ValueError, RecursionError) as error:
            raise UnavailableError(f"{self._url} is not a kubelet's configuration: {error}") from None

    def _from_files(self, main: Path) -> Policies:
        """Drop-ins are merge patches, taken in lexical order. Unless a directory is named, `<main>.d` holds them."""
        if self._drop_ins and not self._drop_ins.is_dir():
            raise InputError(f"the kubelet's drop-in directory {self._drop_ins} does not exist")
        merged: Any = {}
        directory = self._drop_ins or Path(f"{main}.d")
        drop_ins = sorted(filter(Path.is_file, directory.rglob("*.conf")))
        for path in (main, *drop_ins):
            merged = _merge_patch(merged, self._read_file(path))
        if process := kubelet_process(self._socket):
            merged = _merge_patch(_merge_patch(merged, dict.fromkeys(process.replaced)), process.settings)
        stated = _without_blanks(merged)
        confirmed = process is not None and process.has_read(main, drop_ins if directory.is_dir() else None)
        assumed = not confirmed and "topologyManagerPolicy" not in stated
        policies = msgspec.convert(stated, Policies)
        return replace(policies, topology_manager_policy_assumed=assumed, unconfirmed=not confirmed)

    def _read_file(self, path: Path) -> dict[str, Any]:
        from nodetopo.model.base.yaml_documents import Document, read_documents

        try:
            documents = read_documents(path.read_bytes(), str(path), last_key_wins=True)
        except OSError as error:
            raise InputError(f"cannot read the kubelet's configuration {path}: {error.strerror}") from None
        for document in documents:
            if isinstance(document.data, dict) and document.data.get("kind") == _KIND:
                if isinstance(gates := document.data.get("featureGates"), dict):
                    gates.update({name: _SHORT_BOOLEANS.get(str(on), on) for name, on in gates.items()})
                Document(document.source, _without_blanks(document.data), document.node).convert(Policies)
                self._warnings += document.warnings
                return document.data
        raise InputError(f"{path} holds no document of kind {_KIND}")


def _merge_patch(target: object, patch: object) -> Any:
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
