"""`nodetopo plan`, through a real aggregator. Its pods pin nothing, so that no agent is needed."""

import json

import pytest

from tests.cli.running import run
from tests.cluster.objects import Objects, node, pod
from tests.lab.cluster import ROOT

OWNED = {"ownerReferences": [{"kind": "ReplicaSet", "name": "web", "uid": "web", "controller": True}]}


def wanting(cpu, name="wanted"):
    return {**pod(name, "", {"cpu": cpu}), "apiVersion": "v1", "status": {}}


@pytest.fixture
def cluster():
    """Nodes of 16 CPUs. a has 8 free and b has 6."""
    pods = [pod("web", "a", {"cpu": 4}, labels={"app": "web"}, **OWNED), pod("bare", "a", {"cpu": 4})]
    return Objects(node("a", labels={"pool": "x"}), node("b"), *pods, pod("large", "b", {"cpu": 10}))


@pytest.fixture
def plan(serve, cluster, tmp_path):
    def ask(*words, manifests=()):
        if not served:
            served.append(serve(cluster))
        file = tmp_path / "wanted.yaml"
        file.write_text("\n---\n".join(map(json.dumps, manifests)))
        return run("plan", *words, *[file] * bool(manifests), "--aggregator", served[0].url)

    served = []
    return ask


def test_room_prints_the_commands_and_its_document_has_the_moves(plan):
    result = plan("room", manifests=[wanting(12)])
    commands = [line.split()[1:3] for line in result.out.splitlines() if line.startswith("  kubectl")]
    assert commands == [["cordon", "a"], ["label", "pod"], ["drain", "a"], ["uncordon", "a"]]
    assert "kubectl cordon a --context=x\n" in plan("room", "--context=x", manifests=[wanting(12)]).out
    assert (result.status, "The scheduler may choose another destination" in result.out) == (0, True)
    document = plan("room", "-o", "json", manifests=[wanting(12)]).json()
    assert (document["fits"], document["node"], document["moves"]) == (
        True,
        "a",
        [{"namespace": "default", "name": "web", "from": "a", "to": "b", "message": ""}],
    )


def test_a_waiting_pod_is_asked_about_by_name(plan, cluster):
    cluster.add(wanting(13))
    result = plan("room", "pod/wanted", "-n", "default")
    assert (result.status, result.out.splitlines()[1:3]) == (
        1,
        ["No move makes room for the pod.", "The largest such pod that fits now: cpu 8, on a."],
    )


def test_the_clusters_budgets_are_kept_to(plan, cluster):
    budget = {
        "metadata": {"name": "web", "namespace": "default"},
        "spec": {"selector": {"matchLabels": {"app": "web"}}},
    }
    cluster.add({"kind": "PodDisruptionBudget", **budget, "status": {"disruptionsAllowed": 0}})
    result = plan("room", manifests=[wanting(12)])
    assert (result.status, "Disruption budgets keep some pods from moving: default/web." in result.out) == (1, True)


def test_of_several_pods_the_one_that_fits_nowhere_is_planned_for(plan):
    document = plan("room", "-o", "json", manifests=[wanting(1, "small"), wanting(12)]).json()
    assert (document["pod"]["name"], len(document["moves"])) == ("wanted", 1)
    result = plan("room", manifests=[wanting(11, "other"), wanting(12)])
    assert (result.status, "default/other" in result.err, "default/wanted" in result.err) == (2, True, True)


def test_a_pinned_pod_is_unknown_without_reports(plan):
    pinned = {"containers": [{"name": "app", "resources": {"limits": {"cpu": 12, "memory": "1Gi"}}}]}
    result = plan("room", "-o", "json", manifests=[{**wanting(12), "spec": pinned}])
    assert (result.status, result.json()["fits"], result.json()["moves"]) == (1, None, [])


def test_a_drain_is_no_unless_all_fit_together(plan):
    for words in (["a"], ["node/a"], ["-l", "pool=x"]):
        result = plan("drain", *words, "-o", "json")
        assert (result.status, [(each["fits"], each["to"]) for each in result.json()["items"]]) == (
            1,
            [(True, "b"), (False, "")],
        )
    assert "1 of 2 pods would be left waiting." in plan("drain", "a").out


def test_a_policy_ends_no_pod_that_pins_nothing(plan):
    result = plan("policy", "a", "--topology-manager-policy=restricted", "-o", "json")
    assert (result.status, [(each["name"], each["fits"]) for each in result.json()["items"]]) == (
        0,
        [("bare", True), ("web", True)],
    )


@pytest.mark.parametrize(
    ("words", "named"),
    [
        (["drain", "a", "absent"], "there is no node 'absent'"),
        (["drain", "-l", "pool=y"], "no node matches 'pool=y'"),
        (["drain"], "either the names of nodes or -l"),
        (["drain", "a", "-n", "default"], "takes no -n"),
        (["policy", "absent", "--topology-manager-scope=pod"], "there is no node 'absent'"),
        (["policy", "a", "--topology-manager-policy=single"], "'single'"),
        (["policy", "a"], "needs --topology-manager-policy"),
        (["room"], "takes one FILE"),
        (["nodes", "pod/web"], "needs --like"),
        (["nodes", "pod/web", "-n", "default", "--like=absent"], "there is no node 'absent'"),
        (["nodes", "pod/web", "--like=absent.yaml"], "cannot read absent.yaml"),
        (["nodes", "pod/web", f"--like={ROOT}/examples/simulated-nodes.yaml"], "several kinds of node"),
        (["drain", "a", "--like=a"], "--like is for"),
    ],
)
def test_wrong_input_is_named(plan, words, named):
    result = plan(*words)
    assert (result.status, result.out, named in result.err) == (2, "", True), result.err


def test_the_route_names_a_wrong_policy(serve, cluster):
    reply = serve(cluster).ask("/api/v1/plan/policy?node=a&topologyManagerPolicy=single")
    assert (reply.status_code, "'single' is no topologyManagerPolicy" in reply.json()["message"]) == (400, True)


def test_nodes_of_a_file_are_counted_with_what_is_stranded_on_them(plan, tmp_path):
    zones = [{"count": 2, "cores": 8, "memory": "32Gi"}]
    groups = [
        {"name": "small", "count": 9, "zones": zones, "reserved": {"cpus": "0"}},
        {"name": "other", "zones": zones},
    ]
    (file := tmp_path / "nodes.yaml").write_text(json.dumps({"nodes": groups}))
    template = {"spec": {"containers": [{"name": "app", "resources": {"limits": {"cpu": 10, "memory": "1Gi"}}}]}}
    seven = {"kind": "Deployment", "metadata": {"name": "d"}, "spec": {"replicas": 7, "template": template}}
    result = plan("nodes", f"--like={file}:small", "-o", "json", manifests=[seven])
    assert (result.status, result.json()["count"], result.json()["stranded"]["cpu"]) == (0, 4, 11)
    assert plan("nodes", f"--like={file}:small", manifests=[seven]).out.startswith("Add 4 nodes like small.")
    assert plan("nodes", "--like=a", "-o", "json", manifests=[seven]).json()["fits"] is None  # a has no report
