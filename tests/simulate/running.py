"""The simulator as a process on the lab."""

import re
import sys

import yaml

from nodetopo.model.machines.machine import SIMULATED

TOLERATIONS = [{"key": SIMULATED, "operator": "Exists"}]


def start_nodes(lab, groups):
    """The simulator, and the template of its agents' URLs."""
    file = lab.dir / "nodes.yaml"
    file.write_text(yaml.safe_dump({"nodes": list(groups)}))
    command = [sys.executable, "-m", "nodetopo", "simulate", file, "--kubeconfig", lab.kubeconfig, "--port=0"]
    simulator = lab.spawn("simulate", command)
    return simulator, simulator.until(lambda: re.search(r"--agent-url '(.*)'", simulator.log), "the nodes", 900)[1]
