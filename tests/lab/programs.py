"""The lab's programs and the project's tools, from conda-forge.

`python -m tests.lab.programs` fetches them all. With a command, like `helm version`, it fetches and runs that one.
"""

import asyncio
import fcntl
import multiprocessing
import os
import shutil
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from tests.lab import isolation

KUBERNETES = os.environ.get("LAB_KUBERNETES") or "1.34.3"
PACKAGES = ["etcd", "prometheus", *(f"kubernetes-{part} =={KUBERNETES}" for part in ("server", "node", "client"))]
TOOLS = {"biome": "biome ==2.4.10", "helm": "kubernetes-helm ==4.2.0"}  # by program
MISSING = "the lab needs its programs: run `python -m tests.lab.programs`"

_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "nodetopo"
_KUBERNETES_PREFIX = _CACHE / f"kubernetes-{KUBERNETES}"
# Each tool has a prefix of its own, so that changing one fetches nothing else again.
_PREFIXES = {_KUBERNETES_PREFIX: PACKAGES} | {_CACHE / name: [package] for name, package in TOOLS.items()}
_RECEIPT = "fetched"  # written last, so that an interrupted fetch is done again


def present() -> bool:
    return all(map(_is_fetched, _PREFIXES))


def path(name: str) -> Path:
    """A fetched program, such as "kubelet" or "helm"."""
    return _prefix_of(name) / "bin" / name


def fetch(*names: str) -> None:
    """Fetch whatever is missing, of these programs or else of all. Concurrent callers wait for the first."""
    _CACHE.mkdir(parents=True, exist_ok=True)
    with (_CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for prefix in map(_prefix_of, names) if names else _PREFIXES:
            if not _is_fetched(prefix):
                print(f"Fetching {', '.join(_PREFIXES[prefix])} into {prefix}", flush=True)
                shutil.rmtree(prefix, ignore_errors=True)
                # rattler's threads can crash an interpreter that is shutting down. A forked child skips that step.
                with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as child:
                    child.submit(_install_now, prefix).result()
                (prefix / _RECEIPT).write_text("\n".join(_PREFIXES[prefix]))


def _prefix_of(name: str) -> Path:
    return _CACHE / name if name in TOOLS else _KUBERNETES_PREFIX


def _is_fetched(prefix: Path) -> bool:
    try:
        return (prefix / _RECEIPT).read_text().splitlines() == _PREFIXES[prefix]
    except FileNotFoundError:
        return False


def _install_now(prefix: Path) -> None:
    asyncio.run(_install(prefix))


async def _install(prefix: Path) -> None:
    import rattler  # slow to import, and needed once

    records = await rattler.solve(
        ["conda-forge"],
        _PREFIXES[prefix],
        gateway=rattler.Gateway(cache_dir=_CACHE / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=_CACHE / "packages", show_progress=sys.stderr.isatty())


if __name__ == "__main__":
    if command := sys.argv[1:]:
        fetch(command[0])
        os.execv(path(command[0]), command)
    elif reason := isolation.obstacle():
        print(f"Not fetching the lab's programs: {reason}")
    else:
        fetch()
