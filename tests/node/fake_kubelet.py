"""A podresources socket whose replies a test chooses, beside described hardware and a configuration file."""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import msgspec

from nodetopo.model.topology.policies import Policies
from nodetopo.node.settings import NodeSources
from nodetopo.node.sources import podresources_pb2 as pb
from nodetopo.node.sources.sysfs import read_hardware
from tests.lab import hardware

GIB = 1 << 30
CONFIG = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "cpuManagerPolicy": "static",
    "memoryManagerPolicy": "Static",
    "topologyManagerPolicy": "single-numa-node",
}
POLICIES = msgspec.convert(CONFIG, Policies)


def zones(*ids):
    return {"nodes": [{"id": each} for each in ids]}


def memory(size, *ids):
    return {"memory_type": "memory", "size": size, "topology": zones(*ids)}


def device(resource, name, *ids):
    return {"resource_name": resource, "device_ids": [name], "topology": zones(*ids)}


class FakeKubelet:
    """Two zones: CPUs 0-3 and 8-11, and 4-7 and 12-15. While `refusing`, it answers as the rate limiter does."""

    def __init__(self, root):
        self.root, self.state, self.config_file = root, root / "kubelet", root / "config.yaml"
        self.socket = self.state / "pod-resources/kubelet.sock"
        self.socket.parent.mkdir(parents=True)
        hardware.write(hardware.two_sockets(), root)
        self.config_file.write_text(json.dumps(CONFIG))
        self.pods = []
        self.allocatable = {"cpu_ids": range(1, 16), "memory": [memory(12 * GIB, 0), memory(13 * GIB, 1)]}
        self.refusing = False
        self.calls = []
        replies = {
            "List": lambda: pb.ListPodResourcesResponse(pod_resources=self.pods),
            "GetAllocatableResources": lambda: pb.AllocatableResourcesResponse(**self.allocatable),
        }
        self.server = grpc.server(ThreadPoolExecutor(2))
        handlers = {name: self._handler(reply) for name, reply in replies.items()}
        self.server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("v1.PodResourcesLister", handlers)])
        self.server.add_insecure_port(f"unix://{self.socket}")
        self.server.start()

    def _handler(self, reply):
        def handle(_, context):
            self.calls.append(time.monotonic())
            if self.refusing:
                context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, "rejected by rate limit")
            return reply().SerializeToString()

        return grpc.unary_unary_rpc_method_handler(handle)

    def sources(self, **readers):
        """For an agent in this process. `readers` add to the node's own, or replace them."""
        own = {"hardware": lambda: read_hardware(self.root / "sys"), "policies": lambda: POLICIES}
        return NodeSources(self.socket, self.state, **own | readers)

    def command(self, *flags):
        where = [f"--sysfs={self.root}/sys", f"--kubelet-state-dir={self.state}", "--node-name=n0"]
        agent = [sys.executable, "-m", "nodetopo", "agent", f"--kubelet-config-uri=file://{self.config_file}"]
        return [*agent, *where, *map(str, flags)]

    def run(self, *flags):
        command = self.command("--oneshot", "--no-publish", *flags)
        return subprocess.run(command, capture_output=True, text=True, check=False, timeout=60)

    def topology(self, *flags):
        done = self.run(*flags)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)
