import tempfile
from pathlib import Path

import pytest
import requests

from tests.lab.processes import free_port
from tests.node.fakekubelet import FakeKubelet


@pytest.fixture
def kubelet(monkeypatch):
    """A fake kubelet, in an environment that leads to no cluster."""
    with tempfile.TemporaryDirectory(dir="/tmp") as root:  # short, as a socket's path has 107 bytes
        monkeypatch.setenv("KUBECONFIG", f"{root}/absent")
        for name in ("KUBERNETES_SERVICE_HOST", "NODE_NAME", "NODE_ADDRESS"):
            monkeypatch.delenv(name, raising=False)
        fake = FakeKubelet(Path(root))
        yield fake
        fake.server.stop(0).wait()


@pytest.fixture
def serve(kubelet, spawn):
    """Starts an agent that serves the fake kubelet's node and publishes nothing."""

    def start(*flags):
        port = free_port()
        agent = spawn("agent", kubelet.command("--no-publish", "--port", port, *flags))
        agent.port, agent.url = port, f"http://127.0.0.1:{port}"
        agent.get = lambda path: requests.get(agent.url + path, timeout=30)
        agent.until(lambda: agent.get("/healthz").ok, "the agent to listen")
        return agent

    return start
