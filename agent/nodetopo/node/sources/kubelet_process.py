"""The flags that override a kubelet's configuration file. Its process shows only in the host's PID namespace."""

import argparse
import os
import socket
import struct
from pathlib import Path
from typing import Any, NamedTuple

from nodetopo.model.topology.policies import is_true

_CREDENTIALS = struct.Struct("3i")  # pid, uid and gid
_WORDS = {
    "--topology-manager-policy": "topologyManagerPolicy",
    "--topology-manager-scope": "topologyManagerScope",
    "--cpu-manager-policy": "cpuManagerPolicy",
    "--memory-manager-policy": "memoryManagerPolicy",
}
_MAPS = {
    "--topology-manager-policy-options": "topologyManagerPolicyOptions",
    "--cpu-manager-policy-options": "cpuManagerPolicyOptions",
    "--feature-gates": "featureGates",
}


class KubeletProcess(NamedTuple):
    settings: dict[str, Any]  # by the fields of a KubeletConfiguration
    replaced: tuple[str, ...]  # the maps among them that replace the file's. Feature gates are merged with it
    file: Path  # by the host's path
    has_drop_ins: bool
    listening_since: float  # Unix time

    def has_read(self, main: Path, drop_ins: list[Path] | None) -> bool:
        """Whether these are the files that it read when it started. `drop_ins` is None without a directory of them.

        In a pod, the files have other paths than on the host.
        """
        is_same = self.file.samefile(main) if self.file.is_file() else self.file.name == main.name
        is_unchanged = all(each.stat().st_mtime <= self.listening_since for each in (main, *(drop_ins or ())))
        return is_same and is_unchanged and self.has_drop_ins == (drop_ins is not None)


def kubelet_process(path: Path) -> KubeletProcess | None:
    """Of the process that listens on that socket; None if it cannot be seen, or only embeds a kubelet, as k3s does."""
    try:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(1)
            connection.connect(str(path))
            peer = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
        program, *words = os.fsdecode(Path(f"/proc/{_CREDENTIALS.unpack(peer)[0]}/cmdline").read_bytes()).split("\0")
        return _parsed(words, path.stat().st_mtime) if "kubelet" in Path(program).name else None
    except (OSError, argparse.ArgumentError):
        return None


def _parsed(words: list[str], listening_since: float) -> KubeletProcess:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    for flag, field in (_WORDS | _MAPS | {"--config": "file", "--config-dir": "dropIns"}).items():
        parser.add_argument(flag, dest=field, action="append", default=[])
    # The kubelet takes an underscore in a flag's name for a dash.
    spelt = [name.replace("_", "-") + sign + value for name, sign, value in (word.partition("=") for word in words)]
    given = vars(parser.parse_known_args(spelt)[0])
    settings: dict[str, Any] = {field: given[field][-1] for field in _WORDS.values() if given[field]}
    for field in filter(given.get, _MAPS.values()):
        pairs = (each.partition("=") for value in given[field] for each in value.split(",") if each)
        settings[field] = {name.strip(): value.strip() for name, _, value in pairs}
    replaced = tuple(field for field in _MAPS.values() if field in settings and field != "featureGates")
    gates = settings.get("featureGates", {})
    gates.update({name: is_true(value) for name, value in gates.items()})
    return KubeletProcess(settings, replaced, Path("".join(given["file"][-1:])), any(given["dropIns"]), listening_since)
