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
from tests.model.planning.clusters import World, from_manifest, ticking

GPU = "example.com/gpu"
# Nothing controls these pods in the lab: the trial recreates them itself.
_OWNER = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "owner", "uid": "owner", "controller": True}
_SETTINGS = [("single-numa-node", "container"), ("single-numa-node", "pod"), ("restricted", "container")]
_PODS = "/api/v1/namespaces/default/pods"


class Trial:
    """Three nodes of two zones of 8 CPUs. `counts` has what was carried out."""

    def __init__(self, lab, seed):
        self.lab, self.random, self.counts = lab, Random(seed), Counter()
        self.nodes, self._least_moves = {}, 1 + seed % 2
        self._numbers = itertools.count()
        for name, (policy, scope) in zip(("n0", "n1", "n2"), self.random.sample(_SETTINGS, 3), strict=True):
            node = lab.add_node(name, two_sockets(), topologyManagerPolicy=policy, topologyManagerScope=scope)
            node.add_devices(GPU, {f"g{zone}": [zone] for zone in (0, 1)})
            node.start_agent()
            self.nodes[name] = node
        self.aggregator = process.start(lab, f"--agent-url=http://{{address}}:{PORT}")

    def make_room(self):
        """Fills the nodes so that a pod fits nowhere, and carries out the plan for it."""
        placed, wanted = self._crowd()
        for name, manifest in placed:
            assert self.nodes[name].run(manifest)["phase"] == "Running"
        plan = self._plan("room", self._file(wanted))
        assert plan["moves"], plan
        for move in plan["moves"]:
            self._move(move)
        assert self.nodes[plan["node"]].run(wanted)["phase"] == "Running", plan
        self.counts.update(rooms=1, moves=len(plan["moves"]))

    def drain(self):
        """Removes pods until a node can be drained, and drains it."""
        while True:
            plans = {name: self._plan("drain", name) for name in self.nodes}
            name = max(plans, key=lambda each: len(plans[each]["items"]) if plans[each]["steps"] else 0)
            if (plan := plans[name])["steps"] and plan["items"]:
                break
            self.lab.delete_pod(self.random.choice(sorted(each["name"] for p in plans.values() for each in p["items"])))
        for item in plan["items"]:
            self._move(item)
        assert not self.nodes[name].pods()
        self.counts.update(drains=1, evictions=len(plan["items"]))
        return name

    def restart(self, name, policy, scope):
        """Fills an empty node under a lax policy, and restarts its kubelet with a strict one."""
        node = self.nodes[name]
        self._reconfigure(node, self.random.choice(["best-effort", "none"]), "container")
        # No GPUs: whether they count is a race between the kubelet and their plugin, which a plan calls unknown.
        for most in [*self.random.sample([2, 10], 2), 2]:
            node.run(self._random_manifest(most - 1, most, gpus=0))
        plan = self._plan("policy", name, f"--topology-manager-policy={policy}", f"--topology-manager-scope={scope}")
        assert len(plan["items"]) == sum(map(_runs, node.pods()))
        self._reconfigure(node, policy, scope)
        named = {item["name"]: item["fits"] for item in plan["items"]}

        def running():
            """A pod that is rejected after it has run takes its phase from its containers' exit codes."""
            return {each["metadata"]["name"]: _runs(each) for each in node.pods() if each["metadata"]["name"] in named}

        try:
            until(lambda: running() == named, "the rejections")
        except TimeoutError:
            raise AssertionError(f"{policy}, {scope}: {running()} after {plan}") from None
        self.counts.update(restarts=1, rejected=sum(not item["fits"] for item in plan["items"]))
        self.counts["readmitted"] += sum(item["fits"] for item in plan["items"])

    def _crowd(self):
        """Random pods with their nodes, and one more for which some must move. The model finds such a draw quickly."""
        while True:
            world, placed = World(), []
            for name, node in self.nodes.items():
                policy, scope = node.config["topologyManagerPolicy"], node.config["topologyManagerScope"]
                world.node(name, policy=policy, scope=scope, gpus=[[0], [1]])
            for _ in range(9):
                name, manifest = self.random.choice(list(self.nodes)), self._random_manifest(2, 5, gpus=0.25)
                placed += [(name, manifest)] * world.run(from_manifest(manifest), name)
            wanted = self._manifest(*self.random.choice([([8], 0), ([6], 1), ([4, 7], 0)]))
            if len(world.room(from_manifest(wanted), clock=ticking(0.002)).moves) >= self._least_moves:
                return placed, wanted

    def _reconfigure(self, node, policy, scope):
        node.stop()
        node.config |= {"topologyManagerPolicy": policy, "topologyManagerScope": scope}
        node.start()
        # The kubelet meets its pods in one batch, and only after that frees what the pods that are gone still hold.
        assert node.run(pod("later", {}))["phase"] == "Running"
        self.lab.delete_pod("later")

    def _plan(self, *words):
        """Once the aggregator has caught up with the kubelets."""

        def answer():
            listed = process.get(self.aggregator, "pods")["items"]
            truth = {each["metadata"]["uid"] for each in self.lab.get(_PODS)["items"] if _runs(each)}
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
            return (
                plan if plan["fits"] is not None or "may place them" in result.out or "gave up" in result.out else None
            )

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

    def _random_manifest(self, least, most, gpus):
        cpus = [self.random.randint(least, most)] + [1] * (self.random.random() < 0.25)
        return self._manifest(cpus, int(self.random.random() < gpus))

    def _move(self, move):
        """As a controller and a scheduler would, if it chose the plan's node."""
        spec = self.lab.get(f"{_PODS}/{move['name']}")["spec"]
        replacement = {**self._manifest([1], 0), "spec": spec}
        self.lab.delete_pod(move["name"])
        status = self.nodes[move["to"]].run(replacement)
        assert status["phase"] == "Running", (move, status)

    def _file(self, manifest):
        path = self.lab.dir / "wanted.json"
        path.write_text(json.dumps(manifest))
        return path


def _runs(listed):
    return listed["status"]["phase"] == "Running"


def carry_out(lab, seed):
    trial = Trial(lab, seed)
    trial.make_room()
    trial.restart(trial.drain(), *[*_SETTINGS, ("restricted", "pod")][seed % 4])
    return trial.counts
