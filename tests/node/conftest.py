import pytest
import requests

from tests.lab.processes import free_port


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
