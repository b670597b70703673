"""All replicas of all workloads at once."""

import itertools
from random import Random

from nodetopo.model.manifests.resources import demand_of
from nodetopo.model.manifests.workloads import read_manifest
from nodetopo.model.objects.pods import PENDING, Pod
from tests.model.admission.building import container
from tests.model.placement.judging import verdict_on
from tests.model.planning.test_fit import SHARED, answer_for, candidate


def deployment(name, replicas, app=SHARED, kind="Deployment", **spec):
    template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [app], **spec}}
    return {"kind": kind, "metadata": {"name": name}, "spec": {"replicas": replicas, "template": template}}


def pinned(name, replicas, cpus, **spec):
    return deployment(name, replicas, container("app", cpus), **spec)


def together(nodes, *objects):
    return answer_for(objects, nodes, together=True).together


def apart_from(name, key="kubernetes.io/hostname"):
    term = {"topologyKey": key, "labelSelector": {"matchLabels": {"app": name}}}
    return {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}


def test_workloads_that_each_fit_may_not_fit_at_once():
    # Zones of 7 and 8 CPUs take two pods of 5, although the node has 15.
    assert together([candidate()], pinned("a", 1, 5), pinned("b", 1, 5)).fits is True
    answer = together([candidate()], pinned("a", 2, 5), pinned("b", 1, 5))
    assert (answer.fits, [(each.wanted, each.placed) for each in answer.items]) == (False, [(2, 2), (1, 0)])
    assert answer.message.endswith("no place was found for 1 of 1 replica of Deployment default/b.")


def test_a_workload_with_a_choice_leaves_the_only_node_of_another():
    nodes = [candidate("a", labels={"pool": "gpu"}), candidate("b")]
    answer = together(nodes, pinned("any", 2, 7), pinned("picky", 1, 7, nodeSelector={"pool": "gpu"}))
    assert (answer.fits, [each.nodes for each in answer.items]) == (True, [{"b": 2}, {"a": 1}])


def test_a_fit_that_depends_on_the_order_of_arrival_is_unknown_unless_another_node_helps():
    objects = pinned("small", 2, 2), pinned("large", 2, 5)
    answer = together([candidate("n")], *objects)
    assert (answer.fits, "order in which the pods arrive" in answer.message) == (None, True)
    assert together([candidate("a"), candidate("b")], *objects).fits is True


def test_a_daemonset_takes_its_share_of_every_node_first():
    nodes, daemon = [candidate("a"), candidate("b")], deployment("d", 0, kind="DaemonSet")
    assert [together(nodes, deployment("web", count), daemon).fits for count in (12, 13)] == [True, False]


def test_host_ports_and_anti_affinity_keep_pods_apart():
    nodes = [candidate(name, labels={"kubernetes.io/hostname": name, "rack": "1"}) for name in "ab"]

    def on_port(name, replicas, port):
        return deployment(name, replicas, SHARED | {"ports": [{"hostPort": port}]})

    assert [together(nodes, on_port("a", 2, 80), on_port("b", 1, port)).fits for port in (80, 81)] == [False, True]
    assert [together(nodes, deployment("a", count, affinity=apart_from("a"))).fits for count in (2, 3)] == [True, False]
    assert together(nodes, deployment("a", 8), deployment("b", 1, affinity=apart_from("a"))).fits is False
    assert together(nodes, deployment("a", 2, affinity=apart_from("a", "rack"))).fits is False


def test_what_is_not_known_is_no_yes_and_no_no():
    nodes = [candidate("a"), candidate("silent", None)]
    assert [together(nodes, pinned("a", count, 7)).fits for count in (2, 3)] == [True, None]
    machine = {"kind": "Machine", "spec": {"cpu": {"cores": 4}}}
    assert together(nodes, pinned("a", 1, 7), machine).fits is None


def test_every_placement_that_gets_a_yes_is_admitted_in_every_order():
    random, nodes, verdicts = Random(4), {name: candidate(name) for name in "ab"}, []
    for _ in range(25):
        objects = [pinned(name, random.randint(1, 3), random.randint(2, 6)) for name in "xyz"]
        demands = [demand_of(each.spec) for each in read_manifest(str(objects).encode(), "f").workloads]
        answer = together(nodes.values(), *objects)
        verdicts.append(answer.fits)
        for name, node in nodes.items() if answer.fits else ():
            load = [index for index, item in enumerate(answer.items) for _ in range(item.nodes.get(name, 0))]
            for order in set(itertools.permutations(load)):
                state = node
                for uid, index in enumerate(order):
                    assert verdict_on(state, demands[index]).admitted
                    state = state.with_pod(Pod(str(uid), "ns", str(uid), name, PENDING, demands[index], str(uid)))
    assert set(verdicts) == {True, None, False}


def test_a_few_replicas_get_a_yes_wherever_exhaustive_search_finds_a_placement():
    random, nodes, found = Random(2), [candidate(name) for name in "abc"], []

    def has_room(sizes, owners):
        return all(sum(itertools.compress(sizes, (each == node for each in owners))) <= 15 for node in range(3))

    for _ in range(40):
        sizes = [random.randint(3, 9) for _ in range(7)]
        if sum(sizes) >= 42:  # tight, on nodes of 15 CPUs
            apps = ({"name": "app", "resources": {"requests": {"cpu": size}}} for size in sizes)
            answer = together(nodes, *(deployment(f"w{index}", 1, app) for index, app in enumerate(apps)))
            found.append(any(has_room(sizes, owners) for owners in itertools.product(range(3), repeat=7)))
            assert answer.fits is found[-1], sizes
    assert set(found) == {True, False}
