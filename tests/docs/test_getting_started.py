"""The commands of docs/getting-started.md on a real kubelet, with the output that the page shows.

The lab has no network and starts no container. So the first step is left to tests/deploy, and this runs the chart's
containers as processes, each on a port of its own.
"""

import contextlib
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import yaml

from tests.cli import installing
from tests.deploy.installs import workload
from tests.lab import programs
from tests.lab.cluster import ROOT
from tests.lab.workloads import run_scheduler, run_workload

BLOCKS = re.findall(r"(?ms)^```(\w+)\n(.*?)^```", (ROOT / "docs/getting-started.md").read_text())
PORTS = {"agent": 9001, "aggregator": 9002}
UNCONFIGURED = {"memoryManagerPolicy": "None", "reservedMemory": []}


def shows(output, expected):
    """Each expected line comes in the output, in order. An ellipsis stands for anything, and spacing does not count."""
    lines = (" ".join(line.split()) for line in output.splitlines())
    for line in (" ".join(line.split()) for line in expected.splitlines() if line != "..."):
        pattern = ".*".join(re.escape(part.strip()) for part in line.split("..."))
        assert any(re.fullmatch(pattern, each) for each in lines), f"{line!r} is not in:\n{output}"
    return True


def retry(check, *arguments):
    deadline = time.monotonic() + 40
    while time.monotonic() < deadline:
        with contextlib.suppress(AssertionError):
            return check(*arguments)
        time.sleep(0.5)
    return check(*arguments)


def start_containers(lab, node):
    lab.start_controller_manager("endpoint,endpointslice")
    for name, port in PORTS.items():
        run_workload(node, workload(lab, f"nodetopo-{name}"), port=port, bound=True)
    run_scheduler(node, workload(lab, "nodetopo-scheduler"))
    node.run(installing.stand_in("scheduler", "scheduler", 9003))


def test_a_pinned_pod_waits_is_explained_and_runs(lab):
    lab.kubectl("delete", "crd", "noderesourcetopologies.topology.node.k8s.io")
    tools = [programs.path("kubectl").parent, programs.path("helm").parent, Path(sys.executable).parent]
    env = {"PATH": os.pathsep.join([*map(str, tools), os.environ["PATH"]]), "HOME": str(lab.dir)}
    env |= {"KUBECONFIG": str(lab.kubeconfig), "REGISTRY": "example.com", "NODE": "worker-1"}

    def run(script):
        done = subprocess.run(["sh", "-ec", script], cwd=ROOT, env=env, capture_output=True, text=True, check=False)
        return done.returncode, done.stdout + done.stderr

    def check(command, expected):
        status, output = run(command)
        assert status == command.startswith("nodetopo fit"), output
        return shows(output, expected)

    (_, build), (_, kubelet), (_, install), *steps = BLOCKS
    assert "docker build" in build
    node = lab.add_node("worker-1", **UNCONFIGURED, **yaml.safe_load(kubelet))
    ports = ",".join(f"{name}.port={port}" for name, port in PORTS.items())
    check(f"{install.rstrip()} --set {ports}", "")
    start_containers(lab, node)
    for kind, text in steps:
        commands = re.findall(r"(?m)^\$ (.*)\n((?:[^$].*\n|\n)*)", text) if kind == "console" else [(text, "")]
        for command, expected in commands:
            if command.startswith(("nodetopo", "kubectl get")):  # it only reads, so a reader would try again
                retry(check, command, expected)
            else:
                check(command, expected)
    assert lab.get("/api/v1/namespaces/default/pods")["items"] == []
