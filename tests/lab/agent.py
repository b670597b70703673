"""The agent, run beside a lab kubelet."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import requests
import yaml

from tests.lab.processes import Server, host_port

if TYPE_CHECKING:
    from tests.lab.node import Node

PORT = 8081
# As in the DaemonSet. Root's capabilities would hide a missing file permission.
_NO_CAPABILITIES = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]


class Agent(Server):
    """It is the first user of `kubeconfig`, to the API server and, through `token_file`, to the kubelet.

    Unless `secure`, it serves plain HTTP to all, so that a test can read it.
    """

    def __init__(self, node: Node, kubeconfig: Path, flags: Sequence[object], *, secure: bool = False) -> None:
        user = yaml.safe_load(kubeconfig.read_text())["users"][0]
        self.user, self.kubeconfig = user["name"], kubeconfig
        self.token_file = kubeconfig.with_suffix(".kubelet-token")
        self.token_file.write_text(user["user"].get("token") or node.cluster.new_user())
        options = {
            "--node-name": node.name,
            "--kubeconfig": kubeconfig,
            "--sysfs": node.sysfs,
            "--kubelet-state-dir": node.state,
            "--kubelet-config-uri": f"{node.url}/configz",
            "--kubelet-ca-file": node.cluster.cert,
            "--api-auth-token-file": self.token_file,
            "--bind-address": node.ip,
            "--port": PORT,
        }
        words = [word for option in options.items() for word in option]
        words += [] if secure else ["--auth=none"]
        command = [*_NO_CAPABILITIES, sys.executable, "-m", "nodetopo", "agent", *words, *flags]
        url = f"http://{host_port(node.ip, PORT)}"
        super().__init__(f"agent-{node.name}", command, node.cluster.dir, url, requests.Session())
