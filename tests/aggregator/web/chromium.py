"""Headless Chromium, and the demo for it to show."""

import contextlib
import re
import shutil
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.lab.processes import Process

MISSING = "needs Chromium on PATH, such as Debian's package chromium"
REMOTE_HOST = "aggregator.test"  # loopback under a name that the browser does not trust as such

_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-lcd-text",
    "--disable-quic",
    "--disable-sync",
    "--font-render-hinting=none",
    "--no-first-run",
    "--no-proxy-server",
    f"--host-resolver-rules=MAP {REMOTE_HOST} 127.0.0.1",
]


def program():
    return next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)


@contextlib.contextmanager
def launch():
    if not program():
        raise SystemExit(MISSING)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program(), args=_FLAGS)


@contextlib.contextmanager
def run_demo():
    """Yields its URL."""
    with tempfile.TemporaryDirectory() as directory:
        command = [sys.executable, "-m", "nodetopo", "demo", "--port=0"]
        demo = Process("demo", command, Path(directory), {"TMPDIR": directory})
        try:
            yield demo.until(lambda: re.search(r"Open (http://[\d.:]+)", demo.log), "the demo")[1]
        finally:
            demo.close()
