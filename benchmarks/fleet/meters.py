"""What a running process has cost so far."""

import os
from pathlib import Path


def cpu_seconds(pid: int) -> float:
    """With that of its children that have ended."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def peak_mib(pid: int) -> float:
    return _status_mib(pid, "VmHWM")


def heap_mib(pid: int) -> float:
    """Resident memory without the libraries' pages, which the kernel takes back as it likes. A leak shows here."""
    return _status_mib(pid, "RssAnon")


def _status_mib(pid: int, field: str) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().partition(f"{field}:")[2].split()[0]) / 1024
