"""Plans for a seeded random cluster, carried out on its real kubelets."""

import itertools
import json
from collections import Counter
from random import Random

from tests.aggregator import process
from tests.cli.running import run
from tests.lab.agent import PORT
from tests.lab.hardware import two_sockets
from tests.lab.pods import container, pod
from tests.lab.waiting import until

GPU = "example.com/gpu"
# Nothing controls these pods in the lab: the trial recreates them itself.
_OWNER = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "owner", "uid": "owner", "controller": True}
_SETTINGS = [("single-numa-node", "container"), ("single-numa-node", "pod"), ("restricted", "container")]
_PODS = "/api/v1/namespaces/default/pods"


class Trial:
    """Three nodes of two zones of 8 CPUs. `counts` has what was carried out."""

    def __init__(self, lab, seed):
        self.lab, self.random, self.counts = lab, Random(seed), Counter()
        self.pods, self.nodes = set(), {}
        self._numbers = itertools.count()
        for name, (policy, scope) in zip(("n0", "n1", "n2"), self.random.sample(_SETTINGS, 3), strict=True):
            node = lab.add_node(name, two_sockets(), topologyManagerPolicy=policy, topologyManagerScope=scope)
            node.add_devices(GPU, {f"g{zone}": [zone] for zone in (0, 1)})
            node.start_agent()
            self.nodes[name] = node
        self.aggregator = process.start(lab, f"--agent-url=http://{{address}}:{PORT}")

    def make_room(self):
        """Adds pods until one that fits nowhere has a plan, and carries that out."""
        for name in [*self.nodes] * 2:
            self._add(name, 5, least=4)
        for _ in range(40):
            self._add(self.random.choice(list(self.nodes)), 4)
            for cpus, gpus in ((8, 0), (6, 1)):
                wanted = self._manifest([cpus], gpus)
                plan = self._plan("room", self._file(wanted))
                if plan["moves"]:
                    for move in plan["moves"]:
                        self._move(move)
                    assert self.nodes[plan["node"]].run(wanted)["phase"] == "Running", plan
                    self.counts.update(rooms=1, moves=len(plan["moves"]))
                    return
            if len(self.pods) > 10:
                self._remove(self.random.choice(sorted(self.pods)))
        raise AssertionError("no pod came to need a move")

    def drain(self):
        """Removes pods elsewhere until a node can be drained, and drains it."""
        _, name = min((len(pods), name) for name, node in self.nodes.items() if len(pods := node.pods()) > 1)
        while not (plan := self._plan("drain", name))["fits"]:
            others = [each for other, node in self.nodes.items() if other != name for each in node.pods()]
            self._remove(self.random.choice(sorted(each["metadata"]["name"] for each in others)))
        for item in plan["items"]:
            self._move(item)
        assert not self.nodes[name].pods()
        self.counts.update(drains=1, evictions=len(plan["items"]))
        return name

    def restart(self, name):
        """Fills an empty node under a lax policy, and restarts its kubelet with a strict one."""
        node = self.nodes[name]
        self._reconfigure(node, self.random.choice(["best-effort", "none"]), "container")
        for most in self.random.sample([2, 3, 5, 10], 4):
            self._add(name, most, least=most - 1)
        policy, scope = self.random.choice([*_SETTINGS, ("restricted", "pod")])
        plan = self._plan("policy", name, f"--topology-manager-policy={policy}", f"--topology-manager-scope={scope}")
        self._reconfigure(node, policy, scope)
        # The kubelet meets its pods in one batch, so it has judged them all when it runs a later one.
        assert node.run(pod("later", {}))["phase"] == "Running"
        self.lab.delete_pod("later")
        named = {item["name"]: item["fits"] for item in plan["items"]}

        def running():
            """A pod that is rejected after it has run takes its phase from its containers' exit codes."""
            return {each["metadata"]["name"]: each["status"]["phase"] == "Running" for each in node.pods()}

        try:
            until(lambda: running() == named, "the rejections")
        except TimeoutError:
            raise AssertionError(f"{policy}, {scope}: {running()} after {plan}") from None
        self.counts.update(restarts=1, rejected=sum(not item["fits"] for item in plan["items"]))
        self.counts["readmitted"] += sum(item["fits"] for item in plan["items"])

    def _reconfigure(self, node, policy, scope):
        node.stop()
        node.config |= {"topologyManagerPolicy": policy, "topologyManagerScope": scope}
        node.start()

    def _plan(self, *words):
        """Once the aggregator has caught up with the kubelets."""

        def answer():
            listed = process.get(self.aggregator, "pods")["items"]
            truth = {each["metadata"]["uid"] for each in self.lab.get(_PODS)["items"]}
            for name in self.nodes:
                reported = process.get(self.aggregator, f"nodes/{name}")
                here = {each["uid"] for each in listed if each["node"] == name}
                current = reported.get("topologyManagerPolicy") == self.nodes[name].config["topologyManagerPolicy"]
                if not current or {each["uid"] for each in reported.get("containers", ())} != here:
                    return None
            if {each["uid"] for each in listed} != truth:
                return None
            result = run("plan", *words, "-o", "json", "--aggregator", self.aggregator.url)
            plan = result.json()
            assert result.status == (0 if plan["fits"] else 1)
            return plan if plan["fits"] is not None or "gave up" in result.out else None

        return until(answer, f"plan {words}", 90)

    def _manifest(self, cpus, gpus):
        limits = [{"cpu": each, "memory": "512Mi"} for each in cpus]
        limits[-1] |= {GPU: gpus} if gpus else {}
        manifest = pod(f"p{next(self._numbers)}", *limits)
        if self.random.random() < 0.2:
            manifest["spec"]["initContainers"] = [
                container("init", {"cpu": 1, "memory": "256Mi"}, command=["exit", "0"])
            ]
        manifest["metadata"]["ownerReferences"] = [_OWNER]
        return manifest

    def _add(self, node, most, least=2):
        cpus = [self.random.randint(least, most)] + [1] * (self.random.random() < 0.25)
        manifest = self._manifest(cpus, int(self.random.random() < 0.25))
        self.pods.add(manifest["metadata"]["name"])
        if self.nodes[node].run(manifest)["phase"] != "Running":
            self._remove(manifest["metadata"]["name"])

    def _remove(self, name):
        self.pods.discard(name)
        self.lab.delete_pod(name)

    def _move(self, move):
        """As a controller and a scheduler would, if it chose the plan's node."""
        spec = self.lab.get(f"{_PODS}/{move['name']}")["spec"]
        replacement = {**self._manifest([1], 0), "spec": spec}
        self._remove(move["name"])
        status = self.nodes[move["to"]].run(replacement)
        assert status["phase"] == "Running", (move, status)

    def _file(self, manifest):
        path = self.lab.dir / "wanted.json"
        path.write_text(json.dumps(manifest))
        return path


def carry_out(lab, seed):
    trial = Trial(lab, seed)
    trial.make_room()
    trial.restart(trial.drain())
    return trial.counts
