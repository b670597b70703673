"""Which pods a plan leaves alone, and what stands in a drain's way besides room."""

import pytest

from tests.model.placement import objects
from tests.model.placement.asking import Asking, node, pod, workload
from tests.model.placement.objects import HOST, REQUIRED, ZONE

WANTED = pod("wanted", cpus=14)
IGNORE = {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}


def owner(kind, name="x", status=None, **spec):
    return objects.manifest("apps/v1", kind, name, "default", spec=spec, status=status or {})


def job(*rules, failed=0, **spec):
    return owner("Job", status={"failed": failed}, podFailurePolicy={"rules": rules}, **spec)


def on_exit(action, operator, *values):
    return {"action": action, "onExitCodes": {"operator": operator, "values": values}}


def blocker(kind="ReplicaSet", annotations=None, labels=None, name="x-0", **spec):
    made = pod(name, "a", 4, owner=kind and f"{kind}/x", app="x", **spec)
    made["metadata"]["annotations"] = annotations or {}
    made["metadata"]["labels"] |= labels or {}
    return made


def unready(made):
    return {**made, "status": {"phase": "Running"}}


def budget(name="budget", allowed=0, healthy=1, desired=1, expected=2, **spec):
    status = {
        "disruptionsAllowed": allowed,
        "currentHealthy": healthy,
        "desiredHealthy": desired,
        "expectedPods": expected,
    }
    spec["selector"] = objects.selector(app="x")
    return objects.manifest(
        "policy/v1", "PodDisruptionBudget", name, "default", spec=spec, status=status | {"observedGeneration": 9}
    )


def cluster(*more):
    """Nodes of 16 CPUs. b has 8 free."""
    return Asking(node("a"), node("b"), pod("fixed", "b", 8), *more)


ALLOW = {"nodetopo.io/evictable": "true"}
SCRATCH = [{"name": "scratch", "emptyDir": {}}]


@pytest.mark.parametrize(
    ("manifests", "cause"),
    [
        ([blocker()], ""),
        ([blocker("StatefulSet"), owner("StatefulSet")], ""),
        ([blocker("Job"), job(backoffLimit=0)], "its Job would fail"),
        ([blocker("Job", ALLOW), job(backoffLimit=2, failed=2)], "its Job would fail"),
        ([blocker("Job", ALLOW), job(backoffLimitPerIndex=0, backoffLimit=2**31 - 1)], "its Job would fail"),
        ([blocker("Job"), job()], "count a failure"),
        ([blocker("Job", ALLOW), job()], ""),
        ([blocker("Job"), job(IGNORE, backoffLimit=0)], ""),
        ([blocker("Job"), job(on_exit("FailJob", "In", 42), IGNORE)], ""),
        ([blocker("Job"), job(on_exit("FailJob", "NotIn", 42), IGNORE)], "its Job would fail"),
        ([blocker("Job")], "not known to replace"),
        ([blocker("VirtualMachineInstance")], "a VirtualMachineInstance is not known to replace"),
        ([blocker("RayCluster", ALLOW)], ""),
        ([blocker(annotations={"nodetopo.io/evictable": "false"})], "nodetopo.io/evictable forbids"),
        ([blocker(annotations={"nodetopo.io/evictable": "no"})], "nodetopo.io/evictable forbids"),
        ([blocker(annotations=ALLOW | {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"})], "safe-to-evict"),
        ([blocker(annotations={"cluster-autoscaler.kubernetes.io/safe-to-evict": "true"})], ""),
        ([blocker(annotations={"karpenter.sh/do-not-disrupt": "true"})], "do-not-disrupt"),
        ([blocker(annotations={"descheduler.alpha.kubernetes.io/prefer-no-eviction": ""})], "prefer-no-eviction"),
        ([blocker(priority=2_000_000_000)], "critical"),
        ([blocker(volumes=SCRATCH)], "local storage (emptyDir)"),
        ([blocker(annotations=ALLOW, volumes=SCRATCH)], ""),
        ([blocker(volumes=[{"name": "shm", "emptyDir": {"medium": "Memory"}}])], ""),
        ([blocker(volumes=[{"name": "data", "hostPath": {"path": "/data"}}])], "local storage (hostPath)"),
    ],
)
def test_a_pod_is_moved_or_else_named_as_protected(manifests, cause):
    plan = cluster(*manifests).room(WANTED)
    assert (plan.fits, len(plan.moves), len(plan.protected)) == ((False, 0, 1) if cause else (True, 1, 0))
    assert not cause or ("only by moving what is protected: default/x-0" in plan.message and cause in plan.message)


def test_a_pod_that_would_come_back_or_come_back_changed_is_not_moved():
    fixed = owner("ReplicaSet", template={"spec": {"nodeName": "a"}})
    assert cluster(blocker(annotations=ALLOW), fixed).room(WANTED).message == "No move makes room for the pod."
    old = blocker("StatefulSet", labels={"controller-revision-hash": "old"})
    assert cluster(old, owner("StatefulSet", status={"updateRevision": "new"})).room(WANTED).fits is None
    held_back = owner(
        "StatefulSet", status={"updateRevision": "new"}, updateStrategy={"rollingUpdate": {"partition": 1}}
    )
    assert cluster(old, held_back).room(WANTED).fits


def test_the_steps_evict_wait_and_leave_cordons_as_they_were():
    plan = cluster(blocker(annotations=ALLOW, volumes=SCRATCH), owner("ReplicaSet")).room(WANTED)
    label = plan.steps[1].split()[6]
    assert plan.steps == (
        "kubectl cordon a",
        f"kubectl label pod -n default x-0 {label} --overwrite",
        f"kubectl drain a --pod-selector={label} --delete-emptydir-data",
        "kubectl wait -n default replicaset/x '--for=jsonpath={.status.readyReplicas}=1' --timeout=1h",
        "kubectl uncordon a",
    )
    tolerant = pod("wanted", cpus=14, tolerations=[{"operator": "Exists"}])
    asking = Asking(node("a", cordoned=True), node("b"), pod("fixed", "b", 8), blocker())
    assert [step.split()[1] for step in asking.room(tolerant).steps] == ["label", "drain"]


def test_nodes_on_which_the_replacement_would_be_in_the_way_from_afar_are_cordoned():
    nodes = [node("a", "east"), node("c", "east", 4), node("b", "west", 4)]
    plan = Asking(*nodes, blocker()).room(
        pod("wanted", cpus=14, affinity=objects.affinity(apart=[objects.term(ZONE, app="x")]))
    )
    assert (plan.moves[0].to, plan.steps[0]) == ("b", "kubectl cordon a c")


def test_a_replacement_that_no_cordon_holds_makes_the_plan_unknown():
    plan = cluster(blocker(tolerations=[{"operator": "Exists"}])).room(WANTED)
    assert (plan.fits, plan.steps) == (None, ()) and "tolerates a cordon" in plan.message


def test_nothing_moves_for_pods_that_run():
    asking = cluster(pod("x-5d-0", "a", 10, owner="ReplicaSet/x-5d"), blocker())
    assert asking.room_for_pod("x-5d-0").message == "The pod is on a already; nothing needs to move."
    running = workload("x", 1, 10)
    running["metadata"]["uid"] = "exists"
    assert (asking.room(running).fits, asking.room(running).moves) == (True, ())
    running["spec"]["replicas"] = 2
    assert "already" not in asking.room(running).message


def test_a_daemon_sets_pod_gets_room_on_its_own_node():
    named = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["a"]}]}
    affinity = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [named]}}}
    daemon_set = workload("agent", 1, 6, kind="DaemonSet")
    crowd = blocker(), pod("large", "a", 8)
    waiting = cluster(*crowd, pod("agent-a", cpus=6, owner="DaemonSet/agent", affinity=affinity))
    exists = {**daemon_set, "metadata": {"name": "agent", "uid": "exists"}}
    for plan in (waiting.room_for_pod("agent-a"), waiting.room(exists), cluster(*crowd).room(daemon_set)):
        assert (plan.node, [move.name for move in plan.moves]) == ("a", ["x-0"])


@pytest.mark.parametrize(("cpus", "unavailable", "hints"), [(10, "25%", True), (10, 1, False), (17, "25%", False)])
def test_a_stalled_rolling_update_is_told_when_one_unavailable_pod_would_let_it_pass(cpus, unavailable, hints):
    def replica(revision, on, size):
        made = pod(f"web-{revision}-{on or 'surge'}", on, size, owner=f"ReplicaSet/web-{revision}")
        made["metadata"]["labels"]["pod-template-hash"] = revision
        return made

    deployment = owner("Deployment", "web", replicas=2, strategy={"rollingUpdate": {"maxUnavailable": unavailable}})
    asking = Asking(
        node("a"), node("b"), deployment, replica("old", "a", 10), replica("old", "b", 10), replica("new", "", cpus)
    )
    exists = workload("web", 2, cpus)
    exists["metadata"]["uid"] = "exists"
    for answer in (asking.room_for_pod("web-new-surge"), asking.room(exists), asking.fit(exists)):
        assert any("`maxUnavailable: 1`" in note for note in answer.notes) == hints


@pytest.mark.parametrize(
    ("manifests", "fits", "said"),
    [
        ([blocker(), budget(maxUnavailable=0)], False, "the budget budget never allows an eviction"),
        ([blocker(), budget(expected=1)], False, "never allows"),
        ([blocker(), budget()], False, "until more of its pods are Ready"),
        ([blocker(), unready(pod("x-1", "b", app="x")), budget()], False, "until more of its pods are Ready"),
        ([blocker(), pod("x-1", "b", app="x"), budget()], None, "until it counts its new pods as Ready"),
        ([blocker(), pod("x-1", "b", app="x") | {"status": {"phase": "Pending"}}, budget()], None, "its new pods"),
        ([blocker(), blocker(name="x-1"), budget(allowed=1)], True, "which is all"),
        ([blocker(), budget("one", 1), budget("two", 1)], False, "several budgets cover it (one, two)"),
        ([{**blocker(), "status": {"phase": "Pending"}}, budget("one"), budget("two")], True, "which is all"),
        ([unready(blocker()), budget(healthy=0)], False, "allows no eviction"),
        ([unready(blocker()), budget(healthy=1)], True, "which is all"),
        ([unready(blocker()), budget(healthy=0, unhealthyPodEvictionPolicy="AlwaysAllow")], True, "which is all"),
        ([unready(blocker()), blocker(name="x-1"), budget()], None, "replacements of its unready pods"),
        ([blocker(""), blocker("", name="x-1"), budget(allowed=1)], False, "nothing replaces use up"),
        ([blocker(), owner("ReplicaSet", template={"spec": {"nodeName": "a"}})], False, "comes back on that node"),
        ([blocker("Job"), job(backoffLimit=0)], False, "would fail for good, by its backoffLimit"),
        ([blocker("Job"), job(backoffLimit=1)], True, "which is all"),
        ([blocker("Job"), blocker("Job", name="x-1"), job(backoffLimit=1)], False, "would fail for good"),
        ([blocker(tolerations=[{"operator": "Exists"}])], None, "may come back on the drained node"),
        (
            [blocker(volumes=SCRATCH), pod("d", "a", owner="DaemonSet/d")],
            True,
            "--ignore-daemonsets and --delete-emptydir-data",
        ),
        ([blocker("")], True, "needs --force"),
    ],
)
def test_what_blocks_a_drain_is_in_its_first_line(manifests, fits, said):
    plan = cluster(*manifests).drain("a")
    assert (plan.fits, bool(plan.steps)) == (fits, bool(fits)) and said in plan.message, plan.message


@pytest.mark.parametrize(("protocol", "fits"), [("UDP", True), ("TCP", False)])
def test_a_host_port_blocks_a_drain_only_for_its_own_protocol(protocol, fits):
    other = pod("other", "b", ports=[{"hostPort": 53, "protocol": protocol}])
    assert cluster(blocker(ports=[{"hostPort": 53}]), other).drain("a").fits is fits


@pytest.mark.parametrize(("on", "fits"), [(None, True), ({HOST: ["a"]}, False)])
def test_a_network_volume_follows_its_pod_and_a_local_one_does_not(on, fits):
    assert cluster(blocker(volumes=objects.uses("data")), *objects.bound_pair("data", on=on)).drain("a").fits is fits
