"""The package as users install it, run from outside the checkout. PYTHONS may name further interpreters."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import requests
from packaging.requirements import Requirement

from tests.lab.cluster import ROOT
from tests.lab.processes import free_port
from tests.node.observing import resources

UV = Path(sys.executable).with_name("uv")


def run(*command, cwd):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_lock_file_satisfies_the_dependencies():
    locked = dict(re.findall(r"^([\w-]+)==(\S+)", (ROOT / "requirements.lock").read_text(), re.MULTILINE))
    for line in tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]:
        needed = Requirement(line)
        assert locked[needed.name] in needed.specifier, "run `make lock`"


@pytest.mark.online
@pytest.mark.parametrize("python", [sys.executable, *os.environ.get("PYTHONS", "").split()], ids=os.path.basename)
@pytest.mark.parametrize("way", ["wheel", "git"])
def test_the_installed_package_runs_the_agent_and_the_demo(way, python, tmp_path, kubelet, spawn):
    run(python, "-m", "venv", "venv", cwd=tmp_path)
    programs = tmp_path / "venv/bin"
    if way == "git":
        if not (ROOT / ".git").exists():
            pytest.skip("needs a git checkout")
        run(programs / "pip", "install", "--no-compile", f"git+file://{ROOT}", cwd=tmp_path)
    else:
        shutil.copytree(ROOT / "agent/nodetopo", tmp_path / "source/agent/nodetopo")  # as the Dockerfile has it
        for name in ("pyproject.toml", "README.md"):
            shutil.copy(ROOT / name, tmp_path / "source")
        run(UV, "build", "--wheel", "--out-dir=dist", "source", cwd=tmp_path)
        locked = ["--require-hashes", "--only-binary=:all:", "-r", ROOT / "requirements.lock"]
        run(UV, "pip", "install", "--python", programs / "python", *locked, cwd=tmp_path)
        run(programs / "pip", "install", "--no-deps", *tmp_path.glob("dist/*.whl"), cwd=tmp_path)
        run(programs / "pip", "check", cwd=tmp_path)

    printed = run(programs / "nodetopo", *kubelet.command("--oneshot", "--no-publish")[3:], cwd=tmp_path)
    assert resources(json.loads(printed), "node-1")["cpu"] == ("8", "8", "8")
    url = f"http://127.0.0.1:{(port := free_port())}"
    demo = spawn("demo", [programs / "nodetopo", "demo", "--port", port])
    demo.until(lambda: url in demo.log, "the demo")
    assert "<html" in requests.get(url, timeout=10).text
    assert "node-1" in run(programs / "kubectl-nodetopo", "top", "zones", "--aggregator", url, cwd=tmp_path)
    demo.terminate()
    assert demo.wait(10) == 0
    assert "Traceback" not in demo.log
