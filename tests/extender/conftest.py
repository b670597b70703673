"""The `rig` fixture: an extender in the test's own process, whose API server, kubelets and agents the test plays."""

import contextlib
import json
from types import MappingProxyType

import msgspec
import pytest
import requests

from nodetopo.cluster.settings import ClusterSettings
from nodetopo.extender.process import Extender
from nodetopo.extender.settings import StrategySettings
from nodetopo.kube.api import PODS, merge
from nodetopo.model.admission import admit, release
from nodetopo.model.objects.nodes import Node
from nodetopo.model.placement.scoring import UnknownVerdictPolicy
from nodetopo.model.topology.report import build_report
from nodetopo.model.topology.snapshot import Options, build_snapshot
from nodetopo.serving.options import ServerOptions
from tests.aggregator.test_serving import Guarded
from tests.cluster.agents import Agents
from tests.cluster.objects import node
from tests.lab.hardware import two_sockets
from tests.lab.waiting import until
from tests.model.admission import building


class Interceptable(Guarded):
    """`on_binding`, if set, is called in place of a binding, with the function that would carry it out."""

    on_binding = None

    def refuse(self, plural):
        self.refused[plural] = 500
        for stream in self.streams:
            stream.close()

    def request(self, method, path, *more, **named):
        def carry_out():
            return Guarded.request(self, method, path, *more, **named)

        return self.on_binding(carry_out) if self.on_binding and path.endswith("/binding") else carry_out()


class Rig:
    """Its nodes have two zones, of 15 and 16 CPUs."""

    UNSCHEDULABLE = MappingProxyType(
        {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]}
    )

    def __init__(self, cleanup):
        self.api, self.agents, self._cleanup = Interceptable(), cleanup.enter_context(Agents()), cleanup
        self.inventories, self._running, self.extender = {}, {}, None
        self.http = requests.Session()
        self.http.trust_env = False

    def add_node(self, name, *, agent=True, **settings):
        self.api.add(node(name, allocatable={"cpu": "31"}))
        self.inventories[name], self._running[name] = building.node(machine=two_sockets(8), **settings), {}
        if agent:
            self._report(name)
        else:
            self.agents.replies[name] = lambda handler: handler.answer(500)

    def start(self, unknown_policy=None, options=None, probe_options=None, **strategies):
        settings = ClusterSettings(agent_url=self.agents.template)
        options = options or ServerOptions(port=0)
        policy, strategies = unknown_policy or UnknownVerdictPolicy(), StrategySettings(**strategies)
        self.extender = Extender(self.api, settings, policy, options, probe_options, strategies=strategies)
        self.extender.start()
        self._cleanup.callback(self.extender.stop)
        self.url = f"{'https' if options.certificate else 'http'}://127.0.0.1:{self.extender.port}"
        until(lambda: not self.extender.cluster.unready(), "the first sync", every=0.01)
        self.settle()
        return self

    def settle(self):
        """Wait until the extender has each pod and each report."""

        def is_current():
            state = self.extender.cluster.state
            pods = json.loads(self.api.request("GET", PODS.path()))["items"]
            wanted = {
                (each["metadata"]["uid"], each["spec"].get("nodeName", ""), "deletionTimestamp" in each["metadata"])
                for each in pods
            }
            reported = [name for name, reply in self.agents.replies.items() if isinstance(reply, bytes)]
            return wanted == {(pod.uid, pod.node, pod.terminating) for pod in state.pods.values()} and all(
                (node := state.node_state(name))
                and (known := node.inventory)
                and {each.uid for each in known.holdings} == {each.uid for each in self.inventories[name].holdings}
                for name in reported
            )

        until(is_current, "the extender to catch up", 20, every=0.01)

    def pod(self, name, cpus, *, labels=None, status=None, pinned=True, owner=None, **spec):
        app = building.container("app", cpus, "100Mi")
        if not pinned:
            del app["resources"]["limits"]
        metadata = {"name": name, "namespace": "default", "labels": labels or {}}
        metadata["ownerReferences"] = [{"kind": "ReplicaSet", "name": owner, "controller": True}] if owner else []
        manifest = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [app], **spec}}
        return self.api.add(manifest | {"status": dict(status or {})})

    def run(self, on, name, cpus, **more):
        self.pod(name, cpus, nodeName=on, **more)
        return self.admit(name)

    def admit(self, name):
        """Do what the kubelet and the agent of a bound pod's node would."""
        self.patch(name, {"status": {"phase": "Running"}})
        pod = building.from_manifest(self.get(name))
        outcome = admit(self.inventories[pod.node], pod)
        assert outcome.admitted, outcome.message
        self.inventories[pod.node], self._running[pod.node][pod.uid] = outcome.inventory, pod
        self._report(pod.node)
        return self.get(name)

    def remove(self, name):
        manifest = self.get(name)
        pod = building.from_manifest(manifest)
        self.api.remove(manifest)
        if self._running.get(pod.node, {}).pop(pod.uid, None):
            self.inventories[pod.node] = release(self.inventories[pod.node], pod.uid)
            self._report(pod.node)

    def get(self, name):
        return json.loads(self.api.request("GET", PODS.path(name, "default")))

    def patch(self, name, patch):
        merge(self.api, PODS.path(name, "default") + ("/status" if "status" in patch else ""), patch)

    def terminating(self):
        pods = json.loads(self.api.request("GET", PODS.path()))["items"]
        return {each["metadata"]["name"] for each in pods if "deletionTimestamp" in each["metadata"]}

    def node_of(self, name):
        return self.get(name)["spec"].get("nodeName", "")

    def call(self, verb, request, **more):
        with requests.Session() as http:  # its own, as tests call from several threads
            http.trust_env = False
            reply = http.post(f"{self.url}/{verb}", json=request, **{"timeout": 30, **more})
        assert reply.status_code == 200, reply.text
        return reply.json()

    def filter(self, pod, *names):
        return self.call("filter", {"Pod": pod, "Nodes": None, "NodeNames": list(names or self.inventories)})

    def bind(self, pod, to, **more):
        """The error, which is empty on success."""
        name, namespace, uid = (pod["metadata"][key] for key in ("name", "namespace", "uid"))
        return self.call("bind", {"PodName": name, "PodNamespace": namespace, "PodUID": uid, "Node": to}, **more)[
            "Error"
        ]

    def metric(self, series):
        lines = self.http.get(f"{self.url}/metrics", timeout=30).text.splitlines()
        return next(float(line.split()[-1]) for line in lines if line.startswith(f"nodetopo_extender_{series} "))

    def _report(self, name):
        pods = list(self._running[name].values())
        snapshot = build_snapshot(name, self.inventories[name], pods, Node(name, name, {}, {}), Options())
        self.agents.replies[name] = msgspec.json.encode(build_report(snapshot, 0))


@pytest.fixture
def rig():
    with contextlib.ExitStack() as cleanup:
        yield Rig(cleanup)
