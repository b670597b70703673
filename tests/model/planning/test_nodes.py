"""How many nodes to add."""

import json
from random import Random

from msgspec.structs import replace

from nodetopo.aggregator.answers.fit import answer
from nodetopo.aggregator.answers.fit_question import pods_of
from nodetopo.aggregator.answers.plan_wording import nodes_document
from nodetopo.model.manifests.workloads import read_manifest
from nodetopo.model.planning.new_nodes import NodeTemplate
from nodetopo.model.planning.nodes import plan_nodes
from tests.model.admission.randomized import GPU
from tests.model.placement import asking, objects
from tests.model.planning.clusters import World, pod


def deployment(name, replicas, cpus, **limits):
    containers = [{"name": "app", "resources": {"limits": {"cpu": cpus, "memory": "1Gi", **limits}}}]
    spec = {"replicas": replicas, "template": {"spec": {"containers": containers}}}
    return {"kind": "Deployment", "metadata": {"name": name}, "spec": spec}


def asked(world, *manifests):
    return pods_of(read_manifest(json.dumps(manifests).encode(), "test"), world.snapshot())


def plan(world, *manifests):
    question = asked(world, *manifests)
    template = NodeTemplate.like(question.snapshot["a"])
    return nodes_document(
        plan_nodes(question.workloads, question.snapshot, list(world.nodes), template, lambda: None), "a"
    )


def full(*more, **node):
    return World().node("a", *more, pod("first", 5), pod("second", 7), **node)


def test_zones_and_not_totals_decide_the_count():
    found = plan(full(), deployment("web", 7, 5))  # by totals a node of 15 CPUs takes three
    assert (found.fits, found.count, found.stranded["cpu"]) == (True, 4, 5)
    assert plan(World().node("a"), deployment("web", 2, 5)).count == 0


def test_a_new_node_has_its_daemon_sets_and_static_pods_and_is_not_cordoned():
    wanted = deployment("web", 4, 7)
    assert plan(full(cordoned=True), wanted).count == 2
    assert plan(full(pod("daemon", 1, controller="DaemonSet")), wanted).count == 4
    assert plan(full(replace(pod("static", 1, controller=""), uid="mirror")), wanted).count == 4


def test_where_no_number_helps_it_says_why():
    found = plan(full(), deployment("small", 3, 4), deployment("wide", 2, 9))
    assert (found.fits, found.count) == (False, None)
    assert "2 replicas of Deployment default/wide: container app needs 9 CPUs in one zone" in found.message
    assert "in one zone" in plan(full(gpus=[[0], [1]]), deployment("train", 1, 2, **{GPU: 2})).message


def test_rules_between_replicas_and_quotas_count():
    def nodes(*more, **spec):
        cluster = asking.Asking(asking.node("a", "east"), *more)
        return cluster.nodes("a", asking.workload("web", 5, **spec))

    assert nodes(affinity=objects.affinity(apart=[objects.term(app="web")])).count == 4
    assert nodes(ports=[{"hostPort": 80}]).count == 4
    by_zone = nodes(affinity=objects.affinity(apart=[objects.term(objects.ZONE, app="web")]))
    assert by_zone.fits is False and "anti-affinity" in by_zone.message
    quota = {**objects.resource_quota({"pods": 2}), "status": {"hard": {"pods": 2}, "used": {"pods": 0}}}
    assert nodes(quota).fits is False and "quota" in nodes(quota).message
    assert "nodeSelector" in nodes(nodeSelector={"pool": "gpu"}).message


def test_the_count_is_the_least_with_which_fit_together_says_yes():
    counts = set()
    for seed in range(25):
        random = Random(seed)
        wanted = [
            deployment(f"w{each}", random.randint(1, 5), random.randint(2, 7)) for each in range(random.randint(1, 3))
        ]
        count, world, verdicts = plan(full(), *wanted).count, full(), []
        for number in range(count + 1):
            verdicts.append(answer(asked(world, *wanted), together=True).together.fits)
            world.node(f"new node {number + 1}")
        assert verdicts[-1] and not any(verdicts[:-1]), (seed, verdicts)
        counts.add(count)
    assert len(counts) >= 4
