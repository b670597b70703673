"""`nodetopo demo`, as someone with no cluster meets it."""

import re
import shlex
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
import requests

from tests.lab.waiting import until

SCRIPT = Path(sys.executable).with_name("nodetopo")
# As far as Linux can play macOS: its limit on open files, and no inotify.
AS_ON_MACOS = """
import resource, sys
from nodetopo.cli.main import main
from nodetopo.node.sources import file_events
resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
file_events.sys = type("sys", (), {"platform": "darwin"})
sys.exit(main())
"""


def start(spawn, *command, **env):
    demo = spawn("demo", [*command, "demo", "--port", "0"], KUBECONFIG="/nonexistent", **env)
    demo.until(lambda: "Ctrl-C" in demo.log, "the demo")
    url = re.search(r"Open (\S+),", demo.log)[1]
    demo.get = lambda path: requests.get(f"{url}/api/v1/{path}", timeout=10).json()
    return demo


def assert_worth_seeing(demo):
    fragmented = demo.get("nodes/gpu-0")
    assert [(zone["available"]["cpu"], zone["available"]["nvidia.com/gpu"]) for zone in fragmented["zones"]] == [
        (4, 3),
        (24, 0),
    ]
    pending = until(lambda: (pods := demo.get("pods?state=pending")["items"])[2]["makingRoom"] and pods, "the group")
    assert [pod["name"] for pod in pending] == ["sweep-0", "sweep-1", "sweep-2", "finetune"]
    assert "needs room for 3 members, and there is room for 1" in pending[2]["makingRoom"][0]["message"]
    rejected = [(pod["name"], pod["reason"]) for pod in demo.get("pods?state=rejected")["items"]]
    assert rejected == [("evaluate", "TopologyAffinityError")]
    assert demo.get("nodes/gpu-2")["zones"][1]["idleCpus"] > 17
    hpc = demo.get("nodes/hpc-1")
    assert [zone["dra"]["gpu.nvidia.com"]["free"] for zone in hpc["zones"]] == [1, 1, 1, 0]
    assert [each["pod"] for each in hpc["containers"] if not each["aligned"]] == ["folding"]
    stale = demo.get("nodes/edge-2")
    assert (stale["topology"], stale["differing"]["missing"]) == ("stale", ["telco/firewall"])
    assert "RESOURCE_EXHAUSTED" in stale["agent"]["problems"][0]
    assert [node["name"] for node in demo.get("outdated")["items"]] == ["edge-1", "gpu-1"]
    cluster = demo.get("cluster")
    assert (cluster["simulated"], cluster["nodes"]["ready"], cluster["missing"], cluster["skipped"]) == (
        True,
        14,
        [],
        0,
    )
    assert not any(node["agent"].get("warnings") for node in demo.get("nodes")["items"])


def test_it_shows_what_it_promises_and_leaves_nothing(spawn):
    with tempfile.TemporaryDirectory(suffix=" a") as temp:
        demo = start(spawn, SCRIPT, TMPDIR=temp, HTTP_PROXY="http://127.0.0.1:1", NO_PROXY="", no_proxy="")
        assert_worth_seeing(demo)
        assert demo.log.startswith("This cluster is simulated.")
        assert "simulation together, to batch-1" in demo.log
        assert re.search(r"preempted backfill-\d for forecast, as batch-0", demo.log)
        assert re.search(r"(?m)^edge-2 +Ready .* stale ", demo.log)

        told = {}
        for line in re.findall(r"(?m)^  ([^#].*)$", demo.log):
            pasted = subprocess.run(line, shell=True, capture_output=True, text=True, env={"HOME": temp}, check=False)
            words = shlex.split(line)
            told[Path(words[2]).stem if words[1] == "fit" else words[1]] = pasted.returncode, pasted.stdout
        expected = {
            "describe": (0, "ml/render"),
            "finetune": (1, "TopologyAffinityError"),
            "plan": (0, "kubectl label pod -n ml tokenize"),
            "sweep-0": (1, "Its pod group sweep needs room for 3 members"),
            "inference": (0, "gpu-0"),
            "top": (0, "IDLE"),
            "doctor": (1, "edge-2"),
            "outdated": (1, "gpu-driver"),
        }
        assert told.keys() == expected.keys()
        for name, (status, word) in expected.items():
            assert (told[name][0], word in told[name][1]) == (status, True), told[name]

        demo.send_signal(signal.SIGINT)
        assert demo.wait(20) == 0
        assert list(Path(temp).iterdir()) == []
    assert demo.log.endswith("leaves nothing behind.\n")


def test_pods_come_and_go_within_the_limits_of_macos(spawn, tmp_path):
    deep = tmp_path / ("d" * 100)
    deep.mkdir()
    demo = start(spawn, sys.executable, "-c", AS_ON_MACOS, TMPDIR=str(deep))

    def held():
        nodes = (demo.get(f"nodes/{node['name']}") for node in demo.get("nodes")["items"])
        return {container["pod"] for node in nodes for container in node["containers"]}

    def one_came_and_went():
        now = held()
        came.update(now - at_first)
        return came - now

    at_first, came = held(), set()
    until(one_came_and_went, "a pod to come and go", every=0.3)
    assert_worth_seeing(demo)
    demo.terminate()
    assert demo.wait(20) == 0


@pytest.mark.parametrize("command", [["demo"], ["simulate", "-"]])
def test_a_port_that_is_taken_is_named(command, tmp_path):
    kubeconfig = tmp_path / "config"
    kubeconfig.write_text(
        "{current-context: c, contexts: [{name: c, context: {cluster: c}}],"
        " clusters: [{name: c, cluster: {server: 'http://127.0.0.1:1'}}]}"
    )
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        done = subprocess.run(
            [SCRIPT, *command, "--port", port, "--kubeconfig", kubeconfig],
            input="nodes: [{name: a, zones: [{cores: 2, memory: 2Gi}]}]",
            capture_output=True,
            text=True,
            timeout=60,
            check=False,
        )
    assert (done.returncode, f"port {port}" in done.stderr) == (1, True), done.stderr
