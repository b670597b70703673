"""Plans for a seeded random cluster, pasted into a shell. The controllers, the scheduler and kubectl are the real ones.

The nodes are simulated, so that pods can have volumes that no driver mounts.
"""

import itertools
import os
import subprocess
import time
from collections import Counter
from random import Random

from tests.aggregator import process
from tests.cli.running import run
from tests.extender.scenarios import PODS, extender_config, pinned, start_extender
from tests.lab import programs
from tests.lab.pods import container
from tests.lab.waiting import until
from tests.model.placement import objects
from tests.simulate.running import TOLERATIONS, start_nodes

_CONTROLLERS = "deployment,replicaset,statefulset,job,disruption,daemonset,persistentvolume-binder"
_FLAGS = ("--ignore-daemonsets", "--delete-emptydir-data", "--force")
_IGNORE = {"rules": [{"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}]}
_QUIET_SECONDS = 1.5
_QUIET_WHILE_PENDING_SECONDS = 4  # a workload's pod may only be waiting out the scheduler's backoff
_FAILING_SECONDS = 12  # kubectl tries a refused eviction again after 5 s


class Trial:
    """Five nodes with zones of 14 and 16 CPUs. `counts` has each plan's kind and answer."""

    def __init__(self, lab, seed):
        self.lab, self.random, self.counts = lab, Random(seed), Counter()
        self.nodes, self._numbers = [f"n{number}" for number in range(5)], itertools.count()
        zones = [{"count": 2, "cores": 8, "memory": "32Gi"}]
        groups = [
            {"name": name, "zones": zones, "labels": {objects.ZONE: "ab"[index % 2]}}
            for index, name in enumerate(self.nodes)
        ]
        _, agents = start_nodes(lab, groups)
        lab.start_controller_manager(_CONTROLLERS)
        lab.start_scheduler(**extender_config(start_extender(lab, agents=agents)), podMaxBackoffSeconds=1)
        self._aggregator = process.start(lab, f"--agent-url={agents}")
        lab.add(self._workload("DaemonSet", "daemon", {"containers": [container("app", {"cpu": "100m"})]}))
        for number in range(self.random.randint(7, 10)):
            for manifest in self._random_workload(f"w{number}"):
                lab.add(manifest)
        self._settled()

    def drain(self):
        """Any answer but unknown is put to the test."""
        before, node = self._settled(), self.random.choice(self.nodes)
        plan = self._plan("drain", node)
        self.counts[f"drain {plan['fits']}"] += 1
        if plan["fits"]:
            self._paste(plan["steps"])
            self._until(lambda: self._is_whole(before, without=node), plan)
        elif plan["fits"] is False:
            drain = f"kubectl drain {node} {' '.join(_FLAGS)} --timeout={_FAILING_SECONDS}s"
            has_ended = self._paste([drain], check=False)
            self._settled()
            assert not (has_ended and self._is_whole(before, without=node)), plan
        elif plan["steps"]:
            self._paste(plan["steps"])
            self._until(lambda: self._is_whole(before, without=node), plan)
            self.counts["unknown drains whose steps worked"] += 1
        self.lab.kubectl("uncordon", node)

    def make_room(self):
        """Pods of a whole zone take the room that there is, until one has to wait."""
        added = []
        while True:
            before, name = self._settled(), f"wanted-{next(self._numbers)}"
            added.append(name)
            self.lab.add(pinned(name, self.random.choice([12, 14, 16]), tolerations=TOLERATIONS))
            self._until(lambda: self._pod(name)["status"].get("conditions"), name)  # noqa: B023
            if not self._pod(name)["spec"].get("nodeName"):
                break
        self._settled()
        plan = self._plan("room", f"pod/{name}")
        self.counts[f"room {plan['fits']}"] += 1
        if plan["fits"]:
            self._paste(plan["steps"])
            self._until(lambda: self._pod(name)["status"]["phase"] == "Running" and self._is_whole(before), plan)
            self.counts["moves"] += len(plan["moves"])
        for name in added:
            self.lab.delete_pod(name)

    def _random_workload(self, name):
        random = self.random
        kind = random.choice(["Deployment"] * 3 + ["StatefulSet", "StatefulSet", "Job"])
        replicas, limits = random.randint(1, 3), {"cpu": random.choice([1, 2, 3, 4, 6, "500m"]), "memory": "1Gi"}
        app = container("app", limits)
        spec, more = {"containers": [app]}, {}
        if random.random() < 0.25:
            app["ports"] = [{"containerPort": 53, "hostPort": 53, "protocol": random.choice(["TCP", "UDP"])}]
        if random.random() < 0.15:
            spec["volumes"] = [{"name": "scratch", "emptyDir": {}}]
        rule = random.random()
        if rule < 0.2:
            spec["affinity"] = objects.affinity(apart=[objects.term(app=name)])
        elif rule < 0.35:
            spec["topologySpreadConstraints"] = [objects.spread(app=name)]
        elif rule < 0.4 and kind == "Deployment" and "ports" not in app:
            spec["nodeName"], replicas, app["resources"] = random.choice(self.nodes), 1, {}
        if kind == "Job":
            spec["restartPolicy"], replicas = "Never", 1
            more = random.choice(
                [{"backoffLimit": 0}, {"backoffLimit": 6}, {"backoffLimit": 0, "podFailurePolicy": _IGNORE}]
            )
        if kind == "StatefulSet":
            more = {
                "podManagementPolicy": "Parallel",
                "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": objects.claim_spec("")}],
            }
            for ordinal in range(replicas):
                reach = random.choice(
                    [None, None, None, {objects.ZONE: ["a"]}, {objects.HOST: [random.choice(self.nodes)]}]
                )
                yield from objects.bound_pair(f"data-{name}-{ordinal}", on=reach)
        yield self._workload(kind, name, spec, **more, **({} if kind == "Job" else {"replicas": replicas}))
        limits = random.choice([[]] * 10 + [[1]] * 4 + [[0], [1, 1]]) if kind != "Job" else []
        for index, most in enumerate(limits):
            budget = {"selector": objects.selector(app=name), "maxUnavailable": most}
            yield objects.manifest("policy/v1", "PodDisruptionBudget", f"{name}-{index}", spec=budget)

    @staticmethod
    def _workload(kind, name, spec, **more):
        template = {"metadata": {"labels": {"app": name}}, "spec": spec | {"tolerations": TOLERATIONS}}
        if kind == "Job":
            return objects.manifest("batch/v1", kind, name, spec={"template": template, **more})
        return objects.manifest(
            "apps/v1", kind, name, spec={"selector": objects.selector(app=name), "template": template, **more}
        )

    def _plan(self, *words):
        return run("plan", *words, "-o", "json", "--aggregator", self._aggregator.url).json()

    def _paste(self, steps, *, check=True):
        environment = {
            "PATH": f"{programs.path('kubectl').parent}:{os.environ['PATH']}",
            "KUBECONFIG": str(self.lab.kubeconfig),
            "HOME": str(self.lab.dir),
        }
        script = "\n".join(steps)
        done = subprocess.run(
            ["sh", "-ec", script], env=environment, capture_output=True, text=True, timeout=200, check=False
        )
        assert not (check and done.returncode), f"{script}\n{done.stderr}"
        return not done.returncode

    def _pod(self, name):
        return self.lab.get(f"{PODS}/{name}")

    def _running(self, without=None):
        """How many pods of each workload run, on other nodes than that."""
        return Counter(
            each["metadata"]["labels"]["app"]
            for each in self.lab.get(f"{PODS}?labelSelector=app,app!=daemon&fieldSelector=status.phase=Running")[
                "items"
            ]
            if each["spec"]["nodeName"] != without and "deletionTimestamp" not in each["metadata"]
        )

    def _is_whole(self, before, without=None):
        return self._running(without) >= before

    def _settled(self):
        """`_running`, once no pod or budget has changed for a while, and each unfinished Job has its pod."""

        def state():
            paths = PODS, "/apis/policy/v1/poddisruptionbudgets", "/apis/batch/v1/jobs"
            pods, budgets, jobs = (self.lab.get(path)["items"] for path in paths)
            if any(not (each["status"].get("active") or each["status"].get("conditions")) for each in jobs):
                return time.monotonic()
            return [(each["metadata"]["uid"], each["status"]["phase"]) for each in pods], [
                each["status"] for each in budgets
            ]

        def is_quiet():
            first = state()
            pending = self.lab.get(f"{PODS}?labelSelector=app&fieldSelector=status.phase=Pending")["items"]
            time.sleep(_QUIET_WHILE_PENDING_SECONDS if pending else _QUIET_SECONDS)
            return first == state()

        until(is_quiet, "the cluster to settle", 200)
        return self._running()

    def _until(self, check, plan):
        try:
            until(check, "the plan to work", 100)
        except TimeoutError:
            raise AssertionError(f"{plan}\n{self.lab.kubectl('get', 'pods', '-o', 'wide')}") from None


def follow_plans(lab, seed, plans):
    trial = Trial(lab, seed)
    for number in range(plans):
        (trial.drain, trial.make_room)[number % 2]()
    return trial.counts
