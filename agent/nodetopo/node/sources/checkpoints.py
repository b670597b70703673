"""Reading the checkpoint files in the kubelet's state directory."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Generic, TypeVar

from xxhash import xxh3_128_digest

from nodetopo.model.base.errors import InputError
from nodetopo.model.base.value import Value
from nodetopo.model.kubelet import checkpoints
from nodetopo.model.kubelet.checkpoints import Checkpoints, DamagedCheckpointError

T = TypeVar("T")

FILES = {
    "cpu": "cpu_manager_state",
    "memory": "memory_manager_state",
    "devices": "device-plugins/kubelet_internal_checkpoint",
}


class Fallback(Value, frozen=True):
    """Why a checkpoint cannot be used."""

    checkpoint: str  # a key of FILES
    message: str
    damaged: bool = False


class CheckpointReader:
    def __init__(self, paths: Mapping[str, Path]) -> None:
        """`paths` are by the keys of FILES."""
        # A pod keeps its CPUs and devices for life, so an older file is still right about the pods that it names.
        self._cpu = _File(paths, "cpu", checkpoints.parse_cpu_checkpoint, ages_well=True)
        self._memory = _File(paths, "memory", checkpoints.parse_memory_checkpoint, ages_well=False)
        self._devices = _File(paths, "devices", checkpoints.parse_device_checkpoint, ages_well=True)

    def read(self) -> tuple[Checkpoints, tuple[Fallback, ...]]:
        content = Checkpoints(self._cpu.read(), self._memory.read(), self._devices.read())
        return content, tuple(file.fallback for file in (self._cpu, self._memory, self._devices) if file.fallback)


class _File(Generic[T]):
    def __init__(self, paths: Mapping[str, Path], kind: str, parse: Callable[[bytes], T], *, ages_well: bool) -> None:
        self.fallback: Fallback | None = None
        self._path = paths.get(kind)
        self._kind, self._parse, self._ages_well = kind, parse, ages_well
        self._digest = b""
        self._content: T | None = None

    def read(self) -> T | None:
        if not self._path:
            return self._fall_back("not read, as --kubelet-state-dir is empty")
        try:
            raw = self._path.read_bytes()
            if (digest := xxh3_128_digest(raw)) != self._digest or self._content is None:
                self._digest, self._content = digest, self._parse(raw)
        except OSError as error:
            advice = " (see --device-plugins-dir)" if self._kind == "devices" else ""
            return self._fall_back(f"unreadable: {error.strerror}{advice}")
        except InputError as error:
            return self._fall_back(str(error), damaged=isinstance(error, DamagedCheckpointError))
        self.fallback = None
        return self._content

    def _fall_back(self, cause: str, *, damaged: bool = False) -> T | None:
        message = f"the checkpoint {self._path or FILES[self._kind]} is {cause}; falling back to podresources"
        self.fallback = Fallback(self._kind, message, damaged)
        if not (damaged and self._ages_well):
            self._content = None
        return self._content
