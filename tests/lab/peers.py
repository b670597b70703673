"""Other projects' programs, to run beside ours. They are built elsewhere and put in the directory $PEERS."""

import os
from pathlib import Path

import pytest

NAMES = ("kube-scheduler", "nfd-topology-updater", "resource-topology-exporter")


def find(name: str) -> Path | None:
    """A peer's program, if it is there. "kube-scheduler" is the topology-aware one of scheduler-plugins."""
    if name not in NAMES:
        raise ValueError(f"{name} is not one of {', '.join(NAMES)}")
    directory = os.environ.get("PEERS")
    return Path(directory, name).resolve() if directory and Path(directory, name).is_file() else None


def program(name: str) -> Path:
    """A peer's program, or else the calling test is skipped."""
    return find(name) or pytest.skip(f"needs $PEERS/{name}")
