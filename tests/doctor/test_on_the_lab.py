"""Each finding of `doctor`, brought about on a real API server and kubelet, and then cured."""

import time

import yaml

from nodetopo.doctor.checks.permissions import AGENT_NEEDS
from nodetopo.kube.times import timestamp
from nodetopo.model.topology.fingerprint import fingerprint
from tests.cli import installing
from tests.doctor.examining import Doctor
from tests.lab.agent import PORT
from tests.lab.api import TOPOLOGIES
from tests.lab.cluster import ROOT
from tests.lab.pods import container, pod
from tests.lab.waiting import until

AGENT_ROLE = "/apis/rbac.authorization.k8s.io/v1/clusterroles/nodetopo-agent"
EVERYTHING = {"apiGroups": ["*"], "verbs": ["get", "list"]}


def age_object(lab, name):
    """As if it had been written a minute ago, which one listing needs to call it stale."""
    fields = lab.topology(name)["metadata"]["managedFields"]
    older = [{**each, "time": timestamp(time.time() - 60)} for each in fields]
    publishers = [each for each in older if each["manager"] == "nodetopo"]  # a change of times alone is ignored
    lab.patch(f"{TOPOLOGIES}/{name}", {"metadata": {"managedFields": publishers}})


def test_from_an_empty_cluster_to_a_healthy_one_and_back_without_an_aggregator(lab):
    node, doctor = lab.add_node("n0"), Doctor(lab.kubeconfig)
    lab.delete("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/noderesourcetopologies.topology.node.k8s.io")
    assert "deploy/crd.yaml" in doctor.finds("CRDMissing")["remedy"]
    assert doctor.examine().keys() == {"CRDMissing"}  # its effects are no further findings
    assert "no aggregator is installed" in doctor.skipped["aggregator"]

    lab.install_crd()
    assert doctor.finds("AgentMissing")["nodes"] == ["n0"]

    lab.apply("daemonset.yaml")
    rules = lab.get(AGENT_ROLE)["rules"]
    lab.patch(
        AGENT_ROLE,
        {"rules": [{**each, "verbs": ["list", "watch"]} if "patch" in each["verbs"] else each for each in rules]},
    )
    agent = node.start_agent(kubeconfig=installing.service_account(lab, "nodetopo-agent"))
    installing.agent_pod(node)
    doctor.finds("PermissionMissing", "may not create noderesourcetopologies, patch noderesourcetopologies.")
    assert doctor.finds("AgentNotReady", "cannot write the topology object")["nodes"] == ["n0"]

    lab.patch(AGENT_ROLE, {"rules": rules})
    doctor.finds_only()
    assert doctor.healthy and doctor.skipped.keys() == {"aggregator", "scheduler"}
    lab.kubectl("label", "noderesourcetopology", "n0", "team=a")
    assert doctor.examine() == {}  # a label's manager is no publisher

    assert node.run(pod("big", {"cpu": 10, "memory": "1Gi"}))["reason"] == "TopologyAffinityError"
    rejected = doctor.finds("PodsRejected", "TopologyAffinityError")
    assert rejected["details"][0].startswith("default/big on n0") and "fit pod/big -n default" in rejected["remedy"]
    assert "PodsRejected" not in doctor.examine("-n", "nodetopo")
    lab.delete_pod("big")

    installing.overwrite(lab, agent)
    assert doctor.finds("TwoPublishers", "the last by nfd-topology-updater")["nodes"] == ["n0"]

    doctor.finds_only("TwoPublishers")
    agent.stop()
    lab.delete_pod("agent-n0", "nodetopo")
    age_object(lab, "n0")
    doctor.finds("StaleFingerprint", "a pod that is gone")
    assert doctor.finds("AgentNotFound")["nodes"] == ["n0"]
    installing.agent_pod(node)
    node.run(pod("unnoticed", {"cpu": 2, "memory": "1Gi"}))
    assert doctor.finds("StaleFingerprint")["details"][0].endswith(": it lacks default/unnoticed")

    half_blind = Doctor(
        installing.user_who_may(lab, "a", {**EVERYTHING, "resources": ["nodes", "noderesourcetopologies"]})
    )
    half_blind.finds("PermissionMissing", 'cannot list resource "pods"')
    assert {"fingerprints", "rejections"} <= half_blind.skipped.keys() and "policies" not in half_blind.skipped
    blind = Doctor(installing.user_who_may(lab, "b"))
    assert blind.examine().keys() == {"PermissionMissing"}
    assert "crd" not in blind.skipped and "policies" in blind.skipped
    no_objects = Doctor(installing.user_who_may(lab, "c", {**EVERYTHING, "resources": ["nodes", "pods"]}))
    no_objects.finds("PermissionMissing", "noderesourcetopologies")
    assert no_objects.examine().keys() == {"PermissionMissing"}  # not "no agent publishes"


def test_with_an_aggregator(lab):
    lab.apply("daemonset.yaml")
    lab.apply("deploy/aggregator.yaml")
    plain = {"cpuManagerPolicy": "none", "memoryManagerPolicy": "None", "reservedMemory": []}
    node = lab.add_node("n0", topologyManagerPolicy="restricted", **plain)
    agent, doctor = node.start_agent(), Doctor(lab.kubeconfig)
    installing.agent_pod(node)
    lab.add(
        {"apiVersion": "v1", "kind": "Endpoints", "metadata": {"name": "nodetopo-aggregator", "namespace": "nodetopo"}}
    )
    doctor.finds("AggregatorDown", "no endpoints")
    doctor.finds("PolicyIgnored", "n0: restricted")
    unpinned = ("PolicyIgnored", "CPUsNotPinned", "MemoryNotPinned")
    doctor.finds_only("AggregatorDown", *unpinned)  # told from the object alone

    role = "/apis/rbac.authorization.k8s.io/v1/clusterroles/nodetopo-aggregator"
    rules = lab.get(role)["rules"]
    lab.patch(role, {"rules": rules[1:]})
    doctor.finds("PermissionMissing", "nodetopo/nodetopo-aggregator may not list nodes")
    lab.patch(role, {"rules": [rule for rule in rules if "daemonsets" not in rule.get("resources", ())]})
    account = installing.service_account(lab, "nodetopo-aggregator")
    server = installing.start_aggregator(lab, "--topology-grace=200ms", "--usage-interval=1s", kubeconfig=account)
    installing.expose(lab, server)
    doctor.finds("PermissionMissing", "cannot watch daemonsets")
    lab.patch(role, {"rules": rules})
    doctor.finds_only(*unpinned)
    assert doctor.skipped.keys() == {"scheduler"}

    installing.overwrite(lab, agent)
    doctor.finds("TwoPublishers", "the last by nfd-topology-updater")
    node.run(pod("old", {"cpu": 1}))
    until(lambda: "default/old" in agent.get("/api/v1/node").json()["fingerprint"]["pods"], "the agent to see it")
    node.stop()
    lab.delete("/api/v1/namespaces/default/pods/old", force=True)
    doctor.finds("AgentNotReady", "podresources")
    doctor.finds("StaleFingerprint", "it still has default/old")
    agent.stop()
    doctor.finds("AgentNotReady", "onnect")

    labels = {"pool": "other", "kubernetes.io/os": "linux"}
    lab.add({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "bare", "labels": labels}})
    assert doctor.finds("AgentMissing")["nodes"] == ["bare"]
    assert "AgentMissing" not in doctor.examine("-l", "pool!=other")
    lab.stop_apiserver()
    by_url = Doctor(lab.kubeconfig, "--aggregator", server.url)
    by_url.finds("AggregatorBehind")
    assert "cannot reach the API server" in by_url.skipped["scheduler"]
    alone = Doctor(lab.dir / "absent", "--aggregator", server.url)
    assert {"AgentMissing", "StaleFingerprint", "TwoPublishers"} <= alone.examine().keys()
    assert "does not exist" in alone.skipped["permissions"]


def workload(kind, name, *command, **spec):
    labels = {"app": name}
    template = pod(name, namespace="nodetopo", containers=[container("main", {}, command=[*command])], **spec)
    template["metadata"]["labels"] = labels
    body = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": template["spec"]}}
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": template["metadata"], "spec": body}, template


def configure_scheduler(lab, **arguments):
    plugin = {"name": "NodeResourceTopologyMatch"}
    profile = {
        "schedulerName": "topo",
        "plugins": {"multiPoint": {"enabled": [plugin]}},
        "pluginConfig": [{**plugin, "args": arguments}],
    }
    text = yaml.safe_dump({"kind": "KubeSchedulerConfiguration", "profiles": [profile]})
    manifest = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "topo", "namespace": "nodetopo"}}
    lab.delete(lab.path_of(manifest))
    lab.add({**manifest, "data": {"config.yaml": text}})


def put_object(lab, name, zones, **attributes):
    resources = [{"name": "cpu", "capacity": "4", "allocatable": "4", "available": "4"}]
    lab.add({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}})
    manifest = {
        "apiVersion": "topology.node.k8s.io/v1alpha2",
        "kind": "NodeResourceTopology",
        "metadata": {"name": name},
    }
    manifest["attributes"] = [{"name": key, "value": value} for key, value in attributes.items()]
    manifest["zones"] = [{"name": f"node-{each}", "type": "Node", "resources": resources} for each in zones]
    lab.create(f"{TOPOLOGIES}?fieldManager=rte", manifest)


def test_what_the_scheduler_makes_of_the_objects_is_said_only_with_evidence(lab):
    lab.apply("daemonset.yaml")
    node, doctor = lab.add_node("n0"), Doctor(lab.kubeconfig)
    node.start_agent()
    installing.agent_pod(node)
    doctor.finds_only()

    volumes = [{"name": "config", "configMap": {"name": "topo"}}]
    deployment, replica = workload("Deployment", "topo", "/bin/kube-scheduler", "--config=/c", volumes=volumes)
    configure_scheduler(lab, cacheResyncPeriodSeconds=5)
    lab.add(deployment)
    doctor.finds(
        "PermissionMissing", "scheduler's service account nodetopo/default may not list noderesourcetopologies"
    )
    doctor.finds("SchedulerDown")
    lab.kubectl(
        "create", "clusterrolebinding", "topo", "--clusterrole=nodetopo-agent", "--serviceaccount=nodetopo:default"
    )
    started = node.run({**replica, "spec": {**replica["spec"], "volumes": []}})["containerStatuses"][0]["state"]
    doctor.finds_only()
    assert doctor.skipped.keys() == {"aggregator"}

    configure_scheduler(lab, cacheResyncPeriodSeconds=5, cache={"informerMode": "Shared"})
    doctor.finds("FingerprintMismatch", "--scheduler-informer=shared")
    configure_scheduler(lab, cacheResyncPeriodSeconds=5, cache={"resyncMethod": "OnlyExclusiveResources"})
    doctor.finds("FingerprintMismatch", "--pods-fingerprint-method=with-exclusive-resources")

    until(lambda: timestamp(time.time()) > started["running"]["startedAt"], "the next second")
    put_object(lab, "late", [0, 8], topologyManagerPolicy="single-numa-node")
    found = doctor.examine()
    for reason in ("SchedulerNeedsRestart", "ZoneNumbers", "ResourceInNoZone", "OtherPublisher"):
        assert found[reason][0]["nodes"] == ["late"]
    assert "kubectl rollout restart -n nodetopo deployment/topo" in found["SchedulerNeedsRestart"][0]["remedy"]
    assert "late: no fingerprint; the agent needs --pods-fingerprint" in found["FingerprintMismatch"][0]["details"]

    configure_scheduler(lab, cacheResyncPeriodSeconds=5)
    put_object(lab, "foreign", [0], nodeTopologyPodsFingerprint=fingerprint([]))
    done = lab.add(pod("done", {}, nodeName="foreign"))
    lab.patch(f"{lab.path_of(done)}/status", {"status": {"phase": "Succeeded"}})
    assert doctor.finds("FingerprintMismatch", "finished pods")["details"] == ["foreign: default/done"]

    configure_scheduler(lab)
    node.run(pod("first", {"cpu": 10, "memory": "1Gi"}))
    found = doctor.examine()
    assert not found.keys() & {"SchedulerNeedsRestart", "FingerprintMismatch"}  # both are faults of the cache
    assert "names the scheduler default-scheduler" in found["PodsRejected"][0]["remedy"]
    lab.delete_pod("first")
    node.run(pod("second", {"cpu": 10, "memory": "1Gi"}, schedulerName="topo"))
    doctor.finds("PodsRejected", "topo has no cache")

    assert "TwoPublishers" not in found
    lab.patch(f"{TOPOLOGIES}/late?fieldManager=nfd", {"zones": []})
    assert doctor.finds("TwoPublishers")["details"] == ["late: its fields were written by nfd and rte"]
    rival, rival_pod = workload("DaemonSet", "nfd", "nfd-topology-updater")
    lab.add(rival)
    node.run(rival_pod)
    doctor.finds("TwoPublishers", "n0: the DaemonSet nodetopo/nfd runs beside the agent")


def test_the_permissions_that_doctor_asks_about_are_those_of_the_manifest():
    role = next(
        each for each in yaml.safe_load_all((ROOT / "daemonset.yaml").read_text()) if each["kind"] == "ClusterRole"
    )
    granted = {f"{verb} {name}" for rule in role["rules"] for verb in rule["verbs"] for name in rule["resources"]}
    assert set(map(str, AGENT_NEEDS)) == granted - {"list resourceslices", "watch resourceslices"}  # it works without


def test_who_waits_for_a_zone_and_whom_a_restart_would_end(lab):
    lax = lab.add_node("lax", topologyManagerPolicy="best-effort")
    strict = lab.add_node("strict")
    for node in (lax, strict):
        node.start_agent()
    lax.run(pod("wide", {"cpu": 10, "memory": "1Gi"}))
    lax.run(pod("unpinned", {"cpu": 1}))
    for name, cpus in (("fits", 2), ("no-zone", 10), ("no-node", 100)):
        lab.add(pod(name, {"cpu": cpus, "memory": "1Gi"}))
    server = installing.start_aggregator(lab, f"--agent-url=http://{{address}}:{PORT}", "--usage-interval=1s")
    doctor = Doctor(lab.kubeconfig, "--aggregator", server.url)
    waiting = doctor.finds("PodsWaitForZone")
    assert [each.partition(":")[0] for each in waiting["details"]] == ["default/no-zone"]
    assert waiting["nodes"] == ["strict"] and "plan room pod/no-zone -n default" in waiting["remedy"]
    assert doctor.finds("PolicyIgnored", "First move")["remedy"].startswith("First move default/wide, which")
