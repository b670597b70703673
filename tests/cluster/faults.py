"""Faults on a node where nothing else happens. Each returns the seconds until `fit` no longer said yes."""

import json
import signal
import time

import requests

from tests.lab.agent import PORT
from tests.lab.hardware import two_sockets
from tests.lab.pods import pod
from tests.lab.waiting import until

GPU = "example.com/gpu"
AGENTS = f"http://{{address}}:{PORT}"

_http = requests.Session()
_http.trust_env = False


def cpus(name, count):
    return pod(name, {"cpu": count, "memory": "1Gi"})


def fits(aggregator_url, node, manifest):
    reply = _http.post(f"{aggregator_url}/api/v1/fit", json=manifest, timeout=30)
    assert reply.status_code != 400, reply.text
    items = reply.json()["items"]
    return {each["name"]: each["fits"] for each in items}.get(node.name)


class Quiet:
    """A node whose kubelet reports its status only every 30 s."""

    def __init__(self, lab, aggregator_url):
        self.node, self._url = lab.add_node("quiet", two_sockets(8)), aggregator_url
        self.plugin = self.node.add_devices(GPU, {"g0": [0]})
        self.node.stop()  # only now, or the Node would take that long to show the devices
        self.node.config["nodeStatusUpdateFrequency"] = "30s"
        self.node.start()
        self.agent = self.node.start_agent()

    def agent_problems(self):
        return _http.get(f"{self._url}/api/v1/nodes/{self.node.name}", timeout=30).json()["agent"]["problems"]

    def timed(self, fault, manifest, expected):
        until(lambda: fits(self._url, self.node, manifest), "a yes before the fault", 90)
        started = time.monotonic()
        fault()
        until(lambda: fits(self._url, self.node, manifest) is expected, f"the answer {expected}", 60)
        return time.monotonic() - started


def agent_freezes(quiet):
    seconds = quiet.timed(lambda: quiet.agent.send_signal(signal.SIGSTOP), cpus("p", 2), None)
    quiet.agent.send_signal(signal.SIGCONT)
    return seconds


def plugin_closes_its_socket(quiet):
    return quiet.timed(lambda: quiet.plugin.server.stop(0).wait(), pod("p", {GPU: 1}), False)


def configuration_lacks_the_policies(quiet):
    """The agent is started again with such a file, so this counts its start too."""
    node, bare = quiet.node, quiet.node.dir / "bare.json"
    bare.write_text(json.dumps({key: value for key, value in node.config.items() if "ManagerPolicy" not in key}))

    def restart():
        quiet.agent.stop()
        quiet.agent = node.start_agent(f"--kubelet-config-uri=file://{bare}")
        until(lambda: "cpuManagerPolicy" in quiet.agent.get("/readyz").text, "the contradiction to be named")
        until(lambda: "cpuManagerPolicy" in " ".join(quiet.agent_problems()), "the aggregator to read it")

    seconds = quiet.timed(restart, cpus("p", 2), None)
    quiet.agent.stop()
    quiet.agent = node.start_agent()
    return seconds


def kubelet_is_killed(quiet):
    return quiet.timed(quiet.node.stop, cpus("p", 2), None)


FAULTS = {
    "the agent freezes": agent_freezes,
    "a device plugin closes its socket": plugin_closes_its_socket,
    "the agent starts with a file that lacks the policies": configuration_lacks_the_policies,
    "the kubelet is killed": kubelet_is_killed,
}
