"""Child processes and their logs."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

import requests

from tests.lab.waiting import until

T = TypeVar("T")


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def host_port(ip: str, port: int) -> str:
    return f"[{ip}]:{port}" if ":" in ip else f"{ip}:{port}"


class Process(subprocess.Popen):
    """A child whose output goes to a log. It starts in an empty directory under `parent`, so that it cannot touch
    the caller's files by a relative path: a kubelet deletes what it finds there."""

    def __init__(self, name: str, command: Sequence[object], parent: Path, env: dict[str, str] | None = None) -> None:
        self.name = name
        cwd = tempfile.mkdtemp(prefix=f"{name}-", dir=parent)
        self.log_file = Path(f"{cwd}.log")
        with self.log_file.open("a") as log:
            super().__init__(
                [str(word) for word in command],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env={**os.environ, **(env or {})},
                cwd=cwd,
                start_new_session=True,
            )

    @property
    def log(self) -> str:
        return self.log_file.read_text(errors="replace")

    def tail(self, lines: int = 30) -> str:
        return "\n".join(line[:400] for line in self.log.splitlines()[-lines:])

    def until(self, check: Callable[[], T | None], what: str, seconds: float = 60) -> T:
        """As waiting.until, but it fails at once, with the log, if this process ends."""

        def while_alive() -> T | None:
            if self.poll() is not None:
                raise RuntimeError(f"waiting for {what}, {self.name} exited with {self.returncode}:\n{self.tail()}")
            return check()

        return until(while_alive, what, seconds)

    def stop(self) -> None:
        """Kill it and its children."""
        if self.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
            self.wait()

    def close(self) -> None:
        self.stop()
        if keep := os.environ.get("LAB_LOGS"):
            Path(keep).mkdir(parents=True, exist_ok=True)
            shutil.copy(self.log_file, keep)


class Server(Process):
    """A child that serves HTTP at `url`."""

    def __init__(
        self,
        name: str,
        command: Sequence[object],
        parent: Path,
        url: str,
        http: requests.Session,
        env: dict[str, str] | None = None,
    ) -> None:
        super().__init__(name, command, parent, env)
        self.url, self.http = url, http

    def get(self, path: str) -> requests.Response:
        return self.http.get(self.url + path, timeout=30)
