"""User, network, process and mount namespaces: nothing inside reaches beyond them, and nothing outlives them."""

import ctypes
import functools
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from typing import NoReturn

# A tmpfs of the namespaces' own: it makes fsync free, and goes with them however they end.
SCRATCH = Path("/dev/shm")

_CLONE_NEWNET = 0x40000000
_TOOLS = ("unshare", "setpriv", "findmnt", "ip", "openssl")
# unshare blocks SIGTERM, so it is tied to its parent's life instead.
_UNSHARE = ["setpriv", "--pdeathsig=KILL", "unshare", "-Urnpf", "--mount-proc", "--kill-child"]
# The shell stays as process 1, which has to reap orphans and is deaf to most signals.
_INIT = f'set -e; mount -t tmpfs lab {SCRATCH}; ip link set lo up; trap : INT; "$@"; exit'


def inside() -> bool:
    return "LAB_ISOLATED" in os.environ


@functools.cache
def obstacle() -> str | None:
    """Why this machine cannot make the namespaces, if it cannot."""
    if inside():
        return None
    if sys.platform != "linux":
        return "the lab needs Linux"
    if missing := [tool for tool in _TOOLS if not shutil.which(tool, path=_environment()["PATH"])]:
        return f"the lab needs {', '.join(missing)}"
    trial = subprocess.run(_confined(["true"]), env=_environment(), capture_output=True, text=True, check=False)
    return f"the lab needs user namespaces: {trial.stderr.strip()}" if trial.returncode else None


def isolate() -> None:
    """Run this program again from its start, inside the namespaces. Only that second run returns from here."""
    if reason := obstacle():
        sys.exit(reason)
    if not inside():
        _run_again()


def own_network() -> None:
    """Give the calling thread, and all that it starts from now on, an empty network."""
    if ctypes.CDLL(None, use_errno=True).unshare(_CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), "cannot make a network namespace")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


def add_address(ip: str) -> str:
    if not inside():
        raise RuntimeError("the lab runs only inside its namespaces: call isolate() first")
    options = ["nodad"] if ":" in ip else []
    subprocess.run(["ip", "address", "replace", ip, "dev", "lo", *options], check=True)
    return ip


def _confined(command: list[str]) -> list[str]:
    return [*_UNSHARE, "sh", "-c", _INIT, "sh", *command]


def _environment() -> dict[str, str]:
    env = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    return {**env, "LAB_ISOLATED": "1", "PATH": f"{env.get('PATH', os.defpath)}:/usr/sbin:/sbin"}


def _run_again() -> NoReturn:
    sys.stdout.flush()
    sys.stderr.flush()
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C reaches the second run too, which decides what it means
    status = subprocess.call(_confined([sys.executable, *sys.orig_argv[1:]]), env=_environment())
    os._exit(status if status >= 0 else 128 - status)
