"""The lab's programs, from conda-forge. `python -m tests.lab.programs` fetches them."""

import asyncio
import fcntl
import os
import shutil
import sys
from pathlib import Path

from tests.lab import isolation

KUBERNETES = os.environ.get("LAB_KUBERNETES") or "1.34.3"
PACKAGES = ["etcd", "prometheus", *(f"kubernetes-{part} =={KUBERNETES}" for part in ("server", "node", "client"))]
MISSING = "the lab needs its programs: run `python -m tests.lab.programs`"

_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "nodetopo"
_PREFIX = _CACHE / f"kubernetes-{KUBERNETES}"
_RECEIPT = _PREFIX / "fetched"  # written last, so that an interrupted fetch is done again


def present() -> bool:
    try:
        return _RECEIPT.read_text().splitlines() == PACKAGES
    except FileNotFoundError:
        return False


def path(name: str) -> Path:
    """A fetched program, such as "kubelet" or "prometheus"."""
    return _PREFIX / "bin" / name


def fetch() -> None:
    """Fetch whatever is missing. Concurrent callers wait for the first."""
    _CACHE.mkdir(parents=True, exist_ok=True)
    with (_CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not present():
            print(f"Fetching {', '.join(PACKAGES)} into {_PREFIX}", flush=True)
            shutil.rmtree(_PREFIX, ignore_errors=True)
            asyncio.run(_install())
            _RECEIPT.write_text("\n".join(PACKAGES))


async def _install() -> None:
    import rattler  # slow to import, and needed once

    records = await rattler.solve(
        ["conda-forge"],
        PACKAGES,
        gateway=rattler.Gateway(cache_dir=_CACHE / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, _PREFIX, cache_dir=_CACHE / "packages", show_progress=sys.stderr.isatty())


if __name__ == "__main__":
    if reason := isolation.obstacle():
        print(f"Not fetching the lab's programs: {reason}")
    else:
        fetch()
