"""What the agent makes of a kubelet that has just started, and of its command line."""

import os
import subprocess
import sys

from nodetopo.node.agent import Agent
from nodetopo.node.settings import AgentSettings
from nodetopo.node.sources.kubelet_process import kubelet_process
from tests.cluster.objects import Objects, node, pod
from tests.lab.waiting import until
from tests.node.fake_kubelet import GIB, memory

_LISTEN = "import socket, sys; s = socket.socket(1); s.bind(sys.argv[1]); s.listen(); print(flush=True); input()"


def test_the_last_kubelets_scan_is_not_vouched_for_while_the_next_ones_are_held_back(kubelet):
    asked = {"cpu": "2", "memory": "1Gi"}
    api = Objects(node("n0"), pod("a", "n0", asked, limits=asked))
    held = {"name": "c0", "cpu_ids": [1, 9], "memory": [memory(GIB, 0)]}
    kubelet.pods = [{"name": "a", "namespace": "default", "containers": [held]}]
    agent = Agent(AgentSettings("n0", publish=False), kubelet.sources(), api)
    agent.start()
    try:
        until(lambda: not agent.problems() and agent.fresh_report().accounted_pods, "the pod to be accounted for")
        kubelet.pods = []
        os.utime(kubelet.socket, (0, 0))
        api.change(node("n0", cordoned=True))  # any event starts a scan
        until(lambda: "has restarted" in "".join(agent.problems()), "the doubt", 10, every=0.005)
    finally:
        agent.stop()


def test_flags_are_read_as_the_kubelet_reads_them(tmp_path, kubelet):
    flags = ["--topology_manager_policy=none", "--topology-manager-policy", "restricted", "-v=2", "--node-ip", "::"]
    flags += ["--feature-gates=A=true,B=0", "--feature-gates", "C=T", "--cpu-manager-policy-options=full-pcpus-only=1"]
    path, copy = kubelet.root / "other.sock", tmp_path / kubelet.config_file.name
    copy.write_text("")
    os.utime(copy, (0, 0))
    (tmp_path / "kubelet").symlink_to(sys.executable)
    command = [tmp_path / "kubelet", "-c", _LISTEN, path, *flags, f"--config={kubelet.config_file}"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        process = kubelet_process(path)
        child.communicate(b"\n")
    assert process.settings == {
        "topologyManagerPolicy": "restricted",
        "cpuManagerPolicyOptions": {"full-pcpus-only": "1"},
        "featureGates": {"A": True, "B": False, "C": True},
    }
    assert [
        process.has_read(*each) for each in ((kubelet.config_file, None), (kubelet.config_file, []), (copy, None))
    ] == [True, False, False]
    os.utime(kubelet.config_file, (0, process.listening_since + 1))
    assert not process.has_read(kubelet.config_file, None)
    assert kubelet_process(kubelet.socket) is None  # this process is no kubelet
