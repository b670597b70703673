"""Gives the same random pods to `fit` and to a real API server and scheduler, and compares them node by node.

The scheduler tells an extender which nodes have passed its filters. The one here notes them, and passes at most one.
"""

import contextlib
import copy
import json
from collections import Counter
from random import Random

import requests

from nodetopo.aggregator.process import Aggregator
from nodetopo.aggregator.settings import AggregatorSettings
from nodetopo.kube.login.loading import connect
from nodetopo.model.topology.policies import Policies
from nodetopo.serving.options import ServerOptions
from tests.aggregator.fixtures import Served
from tests.cluster.agents import Agents, report
from tests.lab.background import BackgroundServer, QuietHandler
from tests.lab.waiting import until
from tests.model.placement import objects
from tests.model.placement.random_cluster import NODES, cluster_objects, random_pod

_CONTROLLERS = ("resourcequota", "persistentvolume-binder", "ephemeral-volume")
_CHANGING = ("pods", "persistentvolumeclaims", "persistentvolumes", "resourcequotas")
_UNSEEN_CLAIM = ("ephemeral volume controller", "error getting PVC", "could not find v1.PersistentVolume")
_BY_API_SERVER = {"ExceededQuota", "LimitRanger", "RuntimeClass", "Priority"}


class _Recorder(BackgroundServer):
    def __init__(self):
        super().__init__(_Filter)
        self.feasible, self.chosen = {}, {}  # both by the pod's name


class _Filter(QuietHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        name, nodes = request["Pod"]["metadata"]["name"], request["NodeNames"]
        self.server.feasible.setdefault(name, set(nodes))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(
            json.dumps({"NodeNames": [each for each in nodes if each == self.server.chosen.get(name)]}).encode()
        )


class Comparison:
    """`counts` has the pods, the verdicts by reason, and the replicas that were promised and then placed."""

    def __init__(self, lab, seed, cleanup):
        self.lab, self.random, self.counts = lab, Random(seed), Counter()
        for each in cluster_objects(self.random):
            lab.add(each)
        lab.start_controller_manager(_CONTROLLERS)
        until(self._controllers_are_done, "the quotas' status and the volumes' phases")
        self._recorder, agents = cleanup.enter_context(_Recorder()), cleanup.enter_context(Agents())
        agents.replies = {name: report(name, policies=Policies()) for name in NODES}  # no kubelet pins anything
        extender = {"urlPrefix": f"http://127.0.0.1:{self._recorder.server_port}", "filterVerb": "filter"}
        no_preemption = {"plugins": {"postFilter": {"disabled": [{"name": "*"}]}}}
        lab.start_scheduler(extenders=[extender | {"nodeCacheCapable": True}], profiles=[no_preemption])
        options = ServerOptions(port=0)
        aggregator = Aggregator(connect(lab.kubeconfig), AggregatorSettings(agent_url=agents.template), options)
        aggregator.start()
        cleanup.callback(aggregator.stop)
        self._served, self._routes = Served(aggregator, options), aggregator.routes
        until(lambda: not self._routes.unready(), "the aggregator")

    def compare(self, pod, promised=None):
        """Compare the verdicts on the pod, and perhaps place it. `promised` is a node that was said to have room."""
        name, used = pod["metadata"]["name"], self._quota_usage()
        items = self._fit(pod)
        ours = {node for node, item in items.items() if item["fits"]}
        node = promised or (self.random.choice(sorted(ours)) if ours and self.random.random() < 0.6 else None)
        self._recorder.chosen[name] = node
        theirs, said = self._feasible(pod)
        answers = {each: item["reason"] or item["fits"] for each, item in items.items()}
        context = f"{said}\n{answers}\n{json.dumps(pod)}"
        assert ours == (theirs or set()) and None not in answers.values(), context
        assert (theirs is None) == _BY_API_SERVER.issuperset(answers.values()), context
        assert not promised or promised in theirs, f"a replica that was counted does not fit on {promised}: {context}"
        self.counts.update(["pods", *("yes" if each is True else each for each in answers.values())])
        self.counts["replicas"] += bool(promised)
        if node:
            until(lambda: self._provision(pod, node), f"{name} to be bound", every=0.02)
            # Under a spread constraint, a node's further replicas wait until the other domains have theirs.
            has_room = items[node]["replicas"] > 1 and not pod["spec"]["topologySpreadConstraints"]
            if has_room and not promised and self.random.random() < 0.5:
                replica = copy.deepcopy(pod)
                replica["metadata"]["name"] += "-again"
                self.compare(replica, node)
        elif theirs is not None:
            self._remove(pod)
            until(lambda: self._quota_usage() == used, "the quotas to be given back", every=0.02)

    def _fit(self, pod):
        def answer():
            reply = self._served.ask("/api/v1/fit", "POST", json=pod)
            assert reply.ok, reply.text
            items = reply.json()["items"]
            # A busy machine can make an agent seem silent for a moment.
            return all("agent's report" not in item["cause"] for item in items) and {
                item["name"]: item for item in items
            }

        until(lambda: all(map(self._has_caught_up, _CHANGING)), "the aggregator's watches", every=0.01)
        return until(answer, "the agents' reports", every=0.05)

    def _has_caught_up(self, plural):
        listed = [each["metadata"] for each in self.lab.get(f"/api/v1/{plural}")["items"]]
        watch = self._routes.watches.watches[plural]
        newest = max((int(each["resourceVersion"]) for each in listed), default=0)
        return int(watch.version) >= newest and watch._sink.items.keys() == {each["uid"] for each in listed}

    def _feasible(self, pod):
        """The nodes that pass the scheduler's filters, or None if the API server refuses the pod; and their words."""
        name = pod["metadata"]["name"]
        try:
            self.lab.add(pod)
        except requests.HTTPError as error:
            assert error.response.status_code in (403, 422), error
            return None, error.response.json()["message"]

        def decision():
            conditions = self.lab.get(self._path(pod))["status"].get("conditions", ())
            said = next((each.get("message", "") for each in conditions if each["type"] == "PodScheduled"), None)
            if name in self._recorder.feasible:
                return self._recorder.feasible[name], said
            # The scheduler may try the pod before it has seen the claim that is made for it.
            is_early = said is None or any(each in said for each in (*_UNSEEN_CLAIM, f'{name}-scratch" not found'))
            return None if is_early else (set(), said)

        return until(decision, f"the scheduler to try {name}", every=0.01)

    def _provision(self, pod, node):
        """Play the CSI provisioner, and say whether the pod is bound."""
        namespace = pod["metadata"]["namespace"]
        for claim in self.lab.get(f"/api/v1/namespaces/{namespace}/persistentvolumeclaims")["items"]:
            meta, spec, name = claim["metadata"], claim["spec"], f"made-{claim['metadata']['uid']}"
            selected = "volume.kubernetes.io/selected-node" in meta.get("annotations", {})
            if selected and not spec.get("volumeName") and not self.lab.find(f"/api/v1/persistentvolumes/{name}"):
                reference = {key: meta[key] for key in ("namespace", "name", "uid")}
                driver = meta["annotations"].get("volume.kubernetes.io/storage-provisioner")
                size, on = spec["resources"]["requests"]["storage"], {objects.HOST: [node]}
                if driver:
                    self.lab.add(
                        objects.volume(name, spec["storageClassName"], size, on=on, driver=driver, claimRef=reference)
                    )
        return self.lab.get(self._path(pod))["spec"].get("nodeName") and self._controllers_are_done()

    def _remove(self, pod):
        meta = pod["metadata"]
        self.lab.delete(self._path(pod), force=True)
        if any("ephemeral" in each for each in pod["spec"]["volumes"]):
            claim = f"/api/v1/namespaces/{meta['namespace']}/persistentvolumeclaims/{meta['name']}-scratch"
            self.lab.delete(claim)  # its finalizer keeps it, unused and without a volume

    def _controllers_are_done(self):
        phases = {each["status"]["phase"] for each in self.lab.get("/api/v1/persistentvolumes")["items"]}
        claims = self.lab.get("/api/v1/persistentvolumeclaims")["items"]
        are_bound = all(each["status"]["phase"] == "Bound" for each in claims if each["spec"].get("volumeName"))
        return all(self._quota_usage().values()) and "Pending" not in phases and are_bound

    def _quota_usage(self):
        return {
            each["metadata"]["uid"]: each["status"].get("used")
            for each in self.lab.get("/api/v1/resourcequotas")["items"]
        }

    @staticmethod
    def _path(pod):
        return f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{pod['metadata']['name']}"


def compare_pods(lab, seed, pods):
    """Raises AssertionError at the first verdict that differs or is unknown."""
    with contextlib.ExitStack() as cleanup:
        comparison = Comparison(lab, seed, cleanup)
        while comparison.counts["pods"] < pods:
            comparison.compare(random_pod(comparison.random, f"p{comparison.counts['pods']}"))
        return comparison.counts
