"""`nodetopo fit` for pods with ports, affinity, volumes, defaults, quotas and webhooks, and what becomes of them."""

import base64
import json
import ssl

import pytest
import requests

from tests.aggregator import process
from tests.cli.running import run
from tests.lab.background import BackgroundServer, QuietHandler
from tests.lab.hardware import two_sockets
from tests.lab.pods import container, pod
from tests.lab.waiting import until
from tests.model.placement import asking, objects
from tests.model.placement.objects import HOST

SMALL = {"cpu": "100m"}


class Commands:
    def __init__(self, lab, aggregator, directory):
        self.lab, self.aggregator, self._file = lab, aggregator, directory / "manifest.json"

    def fit(self, asked, *flags, kubeconfig=None):
        if not isinstance(asked, str):
            self._file.write_text(json.dumps(asked))
        target = f"--kubeconfig={kubeconfig or self.lab.kubeconfig}", f"--aggregator={self.aggregator.url}"
        return run("fit", asked if isinstance(asked, str) else self._file, *target, *flags)

    def answer(self, asked, **more):
        return self.fit(asked, "-o", "json", **more).json()

    def until_reasons(self, manifest, **expected):
        """Waits for the aggregator's watches."""
        last = {}

        def agrees():
            last.update({item["name"]: item["reason"] or item["fits"] for item in self.answer(manifest)["items"]})
            return last == expected

        try:
            until(agrees, "the answer", 20, every=0.05)
        except TimeoutError:
            assert last == expected


def status_of(lab, manifest):
    """What becomes of the pod: its phase and reason, or the scheduler's words."""
    path = lab.path_of(lab.add(manifest))

    def outcome():
        status = lab.get(path)["status"]
        refusal = (each["message"] for each in status.get("conditions", ()) if each.get("reason") == "Unschedulable")
        return next(refusal, None) if status["phase"] == "Pending" else status.get("reason", status["phase"])

    return until(outcome, "the pod's fate")


def labelled(manifest, **labels):
    manifest["metadata"]["labels"] = labels
    return manifest


def test_each_refusal_is_the_clusters_own(lab, tmp_path):
    node = lab.add_node("n0", two_sockets(4))  # zones of 7 and 8 CPUs
    port = node.start_agent().url.rpartition(":")[2]
    lab.start_scheduler()
    lab.start_controller_manager(["resourcequota", "persistentvolume-binder", "deployment", "replicaset"])
    commands = Commands(lab, process.start(lab, f"--agent-url=http://{{address}}:{port}"), tmp_path)

    def refused(manifest, reason, words):
        commands.until_reasons(manifest, n0=reason)
        assert commands.fit(manifest).status == 1
        assert words in status_of(lab, manifest)
        lab.delete(lab.path_of(manifest), force=True)

    def serving(name, **spec):
        manifest = pod(name, SMALL, **spec)
        manifest["spec"]["containers"][0]["ports"] = [{"containerPort": 80, "hostPort": 8080}]
        return manifest

    commands.until_reasons(pod("pinned", {"cpu": 4, "memory": "1Gi"}), n0=True)
    answer = commands.fit(asking.workload("pinned", 3) | {"spec": {"template": pod("p", {"cpu": 4, "memory": "1Gi"})}})
    assert "3 replicas   1 in node-0, 2 in node-1" in answer.out

    apart = objects.affinity(apart=[objects.term(app="web")])
    assert status_of(lab, serving("first", affinity=apart)) == "Running"
    refused(serving("second"), "NodePorts", "free ports")
    refused(labelled(pod("web", SMALL), app="web"), "InterPodAffinity", "existing pods anti-affinity")

    lab.add(objects.runtime_class("heavy", {"cpu": "1"}))
    commands.until_reasons(pod("light", {"cpu": 14}), n0=True)
    refused(pod("heavy", {"cpu": 14}, runtimeClassName="heavy"), "OutOfcpu", "Insufficient cpu")

    for name in ("limited", "metered"):
        lab.add(objects.namespace(name))
    defaults = {"type": "Container", "default": {"cpu": "100m", "memory": "64Mi"}}
    lab.add(objects.limit_range(defaults, namespace="limited"))
    commands.until_reasons(pod("defaulted", {"cpu": 10, "memory": "1Gi"}, {}), n0=True)
    defaulted = pod("defaulted", {"cpu": 10, "memory": "1Gi"}, {}, namespace="limited")
    refused(defaulted, "TopologyAffinityError", "TopologyAffinityError")

    quota = lab.path_of(lab.add(objects.resource_quota({"requests.cpu": "8"}, namespace="metered")))
    until(lambda: lab.get(quota)["status"], "the quota's status")
    commands.until_reasons(greedy := pod("greedy", {"cpu": 10}, namespace="metered"), n0="ExceededQuota")
    with pytest.raises(requests.HTTPError, match="exceeded quota"):
        lab.add(greedy)

    shy = asking.workload("shy", 2, "100m", affinity=objects.affinity(apart=[objects.term(app="shy")]))
    shy["spec"]["selector"] = objects.selector(app="shy")
    shy["spec"]["template"]["spec"]["containers"][0]["image"] = "hollow:1"
    assert commands.answer(shy)["replicas"] == {"wanted": 2, "fit": 1, "running": 0, "atLeast": False}
    lab.add(shy)
    until(lambda: commands.answer("deploy/shy")["replicas"]["running"], "a replica")
    assert "It runs 1 of the 2 replicas that it wants. One more fits on none" in commands.fit("deploy/shy").out
    assert commands.fit("deploy/shy", "--together").status == 1
    lab.patch(lab.path_of(shy), {"spec": {"replicas": 1}})
    assert (commands.fit("deploy/shy").status, commands.fit("deploy/shy", "--together").status) == (0, 0)

    lab.add(asking.node("roomy"))
    for each in objects.bound_pair("data", on={HOST: ["n0"]}):
        lab.add(each)
    lab.patch("/api/v1/nodes/n0", {"spec": {"unschedulable": True}})
    local = pod("local", SMALL, volumes=objects.uses("data"))
    commands.until_reasons(local, n0="NodeUnschedulable", roomy="VolumeBinding")
    assert "PersistentVolume's node affinity" in status_of(lab, local)


class Injector(BackgroundServer):
    """A webhook that adds a sidecar of 4 CPUs, and refuses pods with the label app=banned."""

    def __init__(self, lab):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(lab.cert, lab.key)
        super().__init__(_Review, context)
        bundle = base64.b64encode(lab.cert.read_bytes()).decode()
        self.client_config = {"url": f"https://127.0.0.1:{self.server_port}/", "caBundle": bundle}


class _Review(QuietHandler):
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        patch = [{"op": "add", "path": "/spec/containers/-", "value": container("proxy", {"cpu": 4})}]
        response = {"allowed": True, "patchType": "JSONPatch"}
        response["patch"] = base64.b64encode(json.dumps(patch).encode()).decode()
        if request["object"]["metadata"].get("labels", {}).get("app") == "banned":
            response = {"allowed": False, "status": {"message": "that app is banned"}}
        body = json.dumps(review | {"response": response | {"uid": request["uid"]}}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def test_a_webhooks_effect_comes_from_a_dry_run_where_the_caller_may_make_one(lab, tmp_path):
    lab.add(asking.node("n0"))
    lab.add(objects.namespace("meshed", mesh="on"))
    lab.add(objects.manifest("v1", "ServiceAccount", "viewer"))
    viewer = lab.write_kubeconfig("viewer", lab.service_account_token("default", "viewer"))
    commands, large = Commands(lab, process.start(lab), tmp_path), pod("large", {"cpu": 14}, namespace="meshed")
    with Injector(lab) as injector:
        meshed = {"namespaceSelector": objects.selector(mesh="on")}
        configuration = lab.add(objects.webhook_configuration("inject.example.com", injector.client_config, **meshed))
        commands.until_reasons(large, n0="OutOfcpu")
        answer = commands.answer(large)
        assert (answer["requested"], answer["unchecked"]) == ({"cpu": 18}, [])
        banned = commands.fit(labelled(pod("banned", SMALL, namespace="meshed"), app="banned"))
        assert (banned.status, "AdmissionDenied" in banned.out, "that app is banned" in banned.out) == (1, True, True)

        footnote = "Not checked without a dry run: the admission webhook inject.example.com."
        until(lambda: footnote in commands.fit(large, kubeconfig=viewer).out, "the footnote")
        assert "Not checked" not in commands.fit(pod("plain", SMALL), kubeconfig=viewer).out
        lab.delete(lab.path_of(configuration))
    assert lab.get("/api/v1/pods")["items"] == []


def test_without_a_permission_only_the_pods_that_need_it_are_unknown_and_doctor_names_it(lab, tmp_path):
    lab.add(asking.node("n0"))
    for each in objects.bound_pair("data"):
        lab.add(each)
    kubeconfig = process.install(lab)
    path = "/apis/rbac.authorization.k8s.io/v1/clusterroles/nodetopo-aggregator"
    rules = lab.get(path)["rules"]
    [rule] = (each for each in rules if "persistentvolumes" in each.get("resources", ()))
    rule["resources"].remove("persistentvolumes")
    lab.patch(path, {"rules": rules})
    commands = Commands(lab, process.start(lab, kubeconfig=kubeconfig), tmp_path)
    commands.until_reasons(pod("bare", SMALL), n0=True)
    [item] = commands.answer(pod("stored", SMALL, volumes=objects.uses("data")))["items"]
    assert (item["fits"], "PersistentVolumes" in item["message"]) == (None, True)
    diagnosis = run("doctor", f"--kubeconfig={lab.kubeconfig}", f"--aggregator={commands.aggregator.url}", "-o", "json")
    findings = (each for check in diagnosis.json()["items"] for each in check["findings"])
    [finding] = (each for each in findings if each["reason"] == "PermissionMissing")
    assert "persistentvolumes" in json.dumps(finding)
