"""The aggregator, under its service account, against the real scheduler's and controllers' own figures."""

import signal
from collections import Counter
from random import Random

from prometheus_client.parser import text_string_to_metric_families

from tests.aggregator.process import get, install, start
from tests.cluster import objects
from tests.lab.pods import pod
from tests.lab.waiting import until

NODES, NAMESPACES = ["n0", "n1", "n2", "n3"], ["default", "one", "two"]
SPELLINGS = {
    "cpu": ["100m", "0.25", "1", "1500m", "2e0", "5e-2", "+1", "1000000u", "0"],
    "memory": ["64Mi", "129M", "1e8", "0.5Gi", "100000k", "123456789", "1500000000000m", "0.1Gi"],
    "ephemeral-storage": ["1G", "100Ki"],
}


def random_resources(random):
    requests = {name: random.choice(spellings) for name, spellings in SPELLINGS.items() if random.random() < 0.6}
    limits = {
        name: most
        for name, most in (("cpu", "3"), ("memory", "2Gi"), ("example.com/gpu", "1"))
        if random.random() < 0.3
    }
    return {"requests": requests, "limits": limits}


def random_pod(random, name):
    def containers(prefix, count):
        return [{"name": f"{prefix}{n}", "image": "none", "resources": random_resources(random)} for n in range(count)]

    manifest = pod(name, namespace=random.choice(NAMESPACES), initContainers=containers("i", random.randrange(4)))
    spec = manifest["spec"]
    spec["containers"] = containers("c", random.randint(1, 3))
    for each in spec["initContainers"]:
        each["restartPolicy"] = random.choice(["Always", None])
    if random.random() < 0.2:
        spec["runtimeClassName"] = "heavy"
    if random.random() < 0.2:
        spec["resources"] = {"requests": random.choice([{"cpu": "20"}, {"cpu": "19", "memory": "13Gi"}])}
    if random.random() < 0.3:
        spec["nodeSelector"] = {"no": "where"}
    return manifest


def path_of(manifest):
    return f"/api/v1/namespaces/{manifest['metadata']['namespace']}/pods/{manifest['metadata']['name']}"


def by_scheduler(scheduler):
    sums = Counter()
    for family in text_string_to_metric_families(scheduler.get("/metrics/resources").text):
        field = {"kube_pod_resource_request": "requested", "kube_pod_resource_limit": "limits"}[family.name]
        for _, labels, value, *_ in family.samples:
            resource, node, namespace = labels["resource"], labels["node"], labels["namespace"]
            milli = round(value * 1000)
            amount = milli if resource == "cpu" else -(-milli // 1000)  # each pod's rounded up, as Quantity.Value does
            if node or field == "requested":
                for owner in ("cluster", namespace, node) if node else ("cluster", namespace):
                    sums[owner, field if node else "pending", resource] += amount
    return +sums


def by_aggregator(aggregator):
    owners = [{"name": "cluster", **get(aggregator, "cluster")}]
    owners += get(aggregator, "nodes")["items"] + get(aggregator, "namespaces")["items"]
    return +Counter(
        {
            (owner["name"], field, resource): round(amount * 1000) if resource == "cpu" else amount
            for owner in owners
            for field in ("requested", "limits", "pending")
            for resource, amount in owner.get(field, {}).items()
        }
    )


# Millicores in the spec, running and allocated; why the resize is pending; and what the pod then counts as.
RESIZES = {
    "growing": (3000, 1000, 1000, "", 3000),
    "shrinking": (1000, 2000, 1000, "", 2000),
    "allocated": (1000, 2000, 2500, "", 2500),
    "deferred": (3500, 1000, 1000, "Deferred", 3500),
    "infeasible": (9000, 1500, 1500, "Infeasible", 1500),
    "shrunk": (500, 500, 500, "", 500),
}


def resize(lab, name, sidecar):
    """A running pod on a node of its own, left as a kubelet would have it part of the way through."""
    wanted, running, allocated, pending, _ = RESIZES[name]
    field, statuses = ("initContainers", "initContainerStatuses") if sidecar else ("containers", "containerStatuses")
    manifest = pod(name, {}, namespace="default", nodeName=name)
    resized = {"name": "resized", "image": "none", "resources": {"requests": {"cpu": "750m"}}}
    manifest["spec"][field] = [resized | {"restartPolicy": "Always"} if sidecar else resized]
    lab.add(manifest)
    seen = {
        "name": "resized",
        "state": {"running": {}},
        "resources": {"requests": {"cpu": f"{running}m"}},
        "allocatedResources": {"cpu": f"{allocated}m"},
    }
    conditions = [{"type": "PodResizePending", "status": "True", "reason": pending}] if pending else []
    lab.patch(
        f"{path_of(manifest)}/status", {"status": {"phase": "Running", statuses: [seen], "conditions": conditions}}
    )
    change = {"op": "replace", "path": f"/spec/{field}/0/resources/requests/cpu", "value": f"{wanted}m"}
    lab.patch(f"{path_of(manifest)}/resize", [change])


def check_resizes(lab, aggregator):
    """/metrics/resources goes by the spec alone, so the scheduler is asked instead to fill what is said to be free."""
    for index, name in enumerate(RESIZES):
        lab.add(objects.node(name, labels={"resize": name}, allocatable={"cpu": "4"}))
        resize(lab, name, sidecar=index % 2)

    def millicores(field):
        nodes = get(aggregator, "nodes?labelSelector=resize")["items"]
        return {each["name"]: round(1000 * each[field]["cpu"]) for each in nodes}

    until(lambda: millicores("requested") == {name: case[-1] for name, case in RESIZES.items()}, "the resized pods")
    free = millicores("free")

    # After a restart of the API server, the scheduler's watch of nodes may come back later than that of pods.
    empty = [lab.add(pod(f"{name}-empty", {}, nodeSelector={"resize": name})) for name in RESIZES]
    until(lambda: all(lab.get(path_of(each))["spec"].get("nodeName") for each in empty), "the scheduler's nodes", 60)

    def scheduled(more):
        probes = [
            lab.add(pod(f"{name}-{more}", {"cpu": f"{free[name] + more}m"}, nodeSelector={"resize": name}))
            for name in RESIZES
        ]
        told = [until(lambda: lab.get(path_of(each))["status"].get("conditions"), "a verdict") for each in probes]  # noqa: B023
        return [(each["status"], "1 Insufficient cpu" in each.get("message", "")) for [each] in told]

    assert scheduled(1) == [("False", True)] * len(RESIZES)
    assert scheduled(0) == [("True", False)] * len(RESIZES)


def test_two_replicas_agree_with_the_scheduler_through_churn_and_an_api_server_restart(lab):
    random, kubeconfig = Random(4), install(lab)
    room = {"cpu": "4000", "memory": "4Ti", "ephemeral-storage": "9T", "example.com/gpu": "999", "pods": "999"}
    for name in NAMESPACES[1:]:
        lab.add({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
    for name in NODES:
        lab.add(objects.node(name, allocatable=room))
    heavy = {"handler": "heavy", "overhead": {"podFixed": {"cpu": "250m", "memory": "120M"}}}
    lab.add({"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "heavy"}, **heavy})
    scheduler, replicas = lab.start_scheduler(), [start(lab, kubeconfig=kubeconfig)]

    def create(numbers):
        for number in numbers:
            manifest = random_pod(random, f"p{number}")
            lab.create(f"/api/v1/namespaces/{manifest['metadata']['namespace']}/pods", manifest)

    def settled():
        pods = lab.get("/api/v1/pods")["items"]
        return all(each["status"].get("conditions") for each in pods) and pods

    def agree(what):
        pods = until(settled, "the scheduler to have seen every pod", every=0.3)
        live = [each["spec"] for each in pods if each["status"]["phase"] in ("Pending", "Running")]
        counts = Counter("bound" if each.get("nodeName") else "pending" for each in live)
        for replica in replicas:
            until(lambda: get(replica, "cluster")["pods"] == counts, f"the pods after {what}")  # noqa: B023
            try:
                until(lambda: by_aggregator(replica) == by_scheduler(scheduler), what, 45, every=0.2)  # noqa: B023
            except TimeoutError:
                assert by_aggregator(replica) == by_scheduler(scheduler)
        assert min(counts.values()) > 20
        return pods

    def churn(pods):
        for each in random.sample(pods, 80):
            path = path_of(each)
            step = random.choice(["delete", "terminate", "Succeeded", "Failed", "bind", "bind"])
            if step in ("delete", "terminate"):
                lab.delete(path, force=step == "delete")
            elif step in ("Succeeded", "Failed"):
                lab.patch(f"{path}/status", {"status": {"phase": step}})
            elif not each["spec"].get("nodeName"):
                lab.create(
                    f"{path}/binding", {"metadata": {"name": each["metadata"]["name"]}, "target": {"name": "n0"}}
                )

    create(range(200))
    pods = agree("scheduling")
    assert {each["reason"] for each in get(replicas[0], "pods?state=pending")["items"]} == {"Unschedulable"}
    churn(pods)
    replicas.append(start(lab, kubeconfig=kubeconfig))
    pods = agree("binds, completions and deletions")

    before = get(replicas[0], "cluster")
    assert (before["missing"], before["skipped"]) == ([], 0)
    replicas[1].send_signal(signal.SIGSTOP)  # so that it misses what follows
    lab.stop_apiserver()
    old = until(lambda: (now := get(replicas[0], "cluster")).get("age") and now, "the answers to carry their age")
    assert old["requested"] == before["requested"]
    lab.start_apiserver()
    create(range(200, 260))
    churn(pods)
    replicas[1].send_signal(signal.SIGCONT)
    agree("the restart")
    check_resizes(lab, replicas[0])
    calls = set(lab.calls("system:serviceaccount:nodetopo:nodetopo-aggregator"))
    # It asks which version serves DeviceTaintRules, as every account may.
    discovery = {("get", f"/apis/resource.k8s.io/{version}") for version in ("v1", "v1beta2", "v1alpha3")}
    assert discovery <= calls
    assert {verb for verb, _ in calls - discovery} == {"list", "watch"}
    replicas[0].terminate()
    assert replicas[0].wait(5) == 0


def test_the_real_daemon_set_and_quota_controllers(lab):
    kubeconfig = install(lab)
    for name in NODES[:2]:
        lab.add(objects.node(name))
    lab.start_scheduler()
    lab.start_controller_manager(["daemonset", "resourcequota"])
    aggregator = start(lab, kubeconfig=kubeconfig)
    template = {"metadata": {"labels": {"app": "ds"}}, "spec": pod("", {"cpu": "250m"})["spec"]}
    spec = {"selector": {"matchLabels": {"app": "ds"}}, "updateStrategy": {"type": "OnDelete"}, "template": template}
    for namespace in ("default", "nodetopo"):
        metadata = {"name": "ds", "namespace": namespace}
        lab.add({"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": metadata, "spec": spec})

    def run_all():
        """There are no kubelets. Returns the names of the default namespace's pods by node."""
        pods = [each for each in lab.get("/api/v1/pods")["items"] if each["spec"].get("nodeName")]
        for each in pods:
            lab.patch(f"{path_of(each)}/status", {"status": {"phase": "Running"}})
        own = [each for each in pods if each["metadata"]["namespace"] == "default"]
        return len(pods) == 4 and {each["spec"]["nodeName"]: each["metadata"]["name"] for each in own}

    def outdated():
        answer = get(aggregator, "outdated")
        return {each["name"]: [(pod["name"], pod["revision"]) for pod in each["pods"]] for each in answer["items"]}

    old = until(run_all, "the DaemonSets' pods")
    until(lambda: get(aggregator, "outdated") == {"items": [], "unknown": []}, "the revisions")
    lab.kubectl("set", "image", "daemonset/ds", "c0=hollow:2")
    until(lambda: outdated() == {node: [(name, 2)] for node, name in old.items()}, "both nodes to be out of date")
    series = 'nodetopo_node_outdated_pods{node="n1",namespace="default",daemonset="ds"} 1'
    assert series in aggregator.get("/metrics").text
    lab.delete(f"/api/v1/namespaces/default/pods/{old['n0']}", force=True)
    new = until(run_all, "the new pod")
    until(lambda: outdated() == {"n1": [(old["n1"], 2)]}, "the cycled node to be current")
    lab.kubectl("rollout", "undo", "daemonset/ds")
    until(lambda: outdated() == {"n0": [(new["n0"], 3)]}, "the rollback to make the old pod current")

    lab.add({"apiVersion": "v1", **objects.quota("q", {"requests.cpu": "2", "limits.cpu": "1500m"})})
    namespace = until(lambda: (now := get(aggregator, "namespaces/default"))["quotas"][0]["used"] and now, "the quota")
    assert (namespace["quotas"][0]["used"]["limits.cpu"], namespace["free"]["cpu"]) == (0.5, 1)
