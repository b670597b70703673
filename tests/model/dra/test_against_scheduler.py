"""The model beside the real scheduler's allocations, on seeded random devices and claims."""

from collections import Counter
from random import Random

import msgspec

from nodetopo.kube.login.loading import connect
from nodetopo.model.dra.claims import ClaimJson, ClaimTemplate, ClassJson, DraCatalog, to_claim, to_class
from nodetopo.model.dra.judging import ClaimAsks
from nodetopo.model.dra.node_devices import node_devices
from nodetopo.model.dra.slices import SliceJson, to_slice
from nodetopo.model.objects.nodes import Node
from tests.cluster.faults import fits
from tests.lab import dra
from tests.lab.hardware import two_sockets
from tests.lab.waiting import until

NODES, ROUNDS = 12, 5
NIC = "dra.net"
OWN = f'device.attributes["{dra.DRIVER}"]'
SELECTORS = {
    "gpu": [
        'device.attributes["resource.kubernetes.io"].numaNode == 0',
        f'{OWN}.model == "A100"',
        f'{OWN}.model.lowerAscii().matches("^h")',
        f"has({OWN}.fast) && {OWN}.fast",
        f"!{OWN}.?fast.orValue(false)",
        f'device.capacity["{dra.DRIVER}"].memory.compareTo(quantity("80Gi")) >= 0',
        f'{OWN}.cuda.isLessThan(semver("9.0.0"))',
        f"cel.bind(gpu, {OWN}, gpu.index % 2 == 0 || gpu.model in ['H100'])",
    ],
    "nic": ['device.attributes["dra.net"].numaNode == 1', '"fast" in device.attributes["elsewhere.io"]'],
}


def random_slices(random, node):
    def gpu(index):
        attributes = {
            dra.STANDARD_ZONE: random.randrange(2),
            "index": index,
            "model": random.choice(["A100", "H100"]),
            "cuda": {"version": random.choice(["8.6.0", "9.0.0-rc.1", "9.0.0"])},
            **({"fast": random.random() < 0.7} if random.random() < 0.6 else {}),
        }
        return dra.device(f"g{index}", attributes, capacity={"memory": {"value": random.choice(["40Gi", "80Gi"])}})

    gpus = [gpu(index) for index in range(random.choice([0, 4, 6, 6]))]
    nics = [dra.device(f"n{index}", {"numaNode": index % 2}) for index in range(random.randrange(5))]
    yield dra.resource_slice([gpu(index) for index in range(8)], node=node)  # the generation before
    for part in range(2):
        yield dra.resource_slice(gpus[part::2], node=node, generation=2, count=2, name=f"{node}-{part}")
    yield dra.resource_slice(nics, NIC, node)


def random_requests(random):
    for index in range(random.choice([1, 1, 1, 2, 3])):
        kind = random.choice(["gpu", "gpu", "gpu", "nic"])
        selectors = random.sample(SELECTORS[kind], random.choice([0, 1, 1, 1, 2]))
        yield dra.request(random.choice([1, 1, 1, 1, 2, "All"]), *selectors, name=f"r{index}", kind=kind)


def read(lab, plural, wire, convert):
    return [convert(msgspec.convert(each, wire)) for each in lab.get(f"{dra.API}/{plural}")["items"]]


def picture(lab):
    """The catalog, and a function from a node's name to its devices."""
    slices, claims = read(lab, "resourceslices", SliceJson, to_slice), read(lab, "resourceclaims", ClaimJson, to_claim)
    classes = {each.name: each for each in read(lab, "deviceclasses", ClassJson, to_class)}
    catalog = DraCatalog(classes, {(each.namespace, each.name): each for each in claims})
    return catalog, lambda node: node_devices([each for each in slices if each.node == node], claims)


def scheduled(lab, name):
    def decided():
        conditions = lab.get(f"/api/v1/namespaces/default/pods/{name}")["status"].get("conditions", ())
        return next((each for each in conditions if each["type"] == "PodScheduled"), None)

    condition = until(decided, f"the scheduler to try {name}")
    assert condition["status"] == "True" or condition["reason"] == "Unschedulable", condition
    return condition["status"] == "True"


def test_the_model_agrees_with_the_schedulers_allocations(lab):
    random, names, seen = Random(1), [f"dra-{index}" for index in range(NODES)], Counter()
    for name in names:
        room = {"cpu": "8", "memory": "8Gi", "pods": "20"}
        metadata = {"name": name, "labels": {"name": name}}
        lab.add({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": {"allocatable": room}})
        for each in random_slices(random, name):
            lab.add(each)
    lab.add(dra.device_class())
    lab.add(dra.device_class("nic", NIC))
    lab.start_scheduler()
    requests, promised = {}, Counter()
    for turn in range(ROUNDS):
        for name in names:
            if not promised[name]:
                requests[name] = list(random_requests(random))
            lab.add(dra.claim(f"{name}-{turn}", *requests[name]))
        catalog, devices_on = picture(lab)
        for name in names:
            placed = {"nodeSelector": {"name": name}, "tolerations": [{"operator": "Exists"}]}
            lab.add(dra.pod_with_claims(f"{name}-{turn}", {}, f"{name}-{turn}", **placed))
        for name in names:
            claim = catalog.claims["default", f"{name}-{turn}"]
            template = DraCatalog(catalog.classes, templates={("default", "t"): ClaimTemplate("", "t", claim.spec)})
            asks = ClaimAsks("default", [{"name": "c", "resourceClaimTemplateName": "t"}], {}, template)
            verdict, replicas = asks.count(Node("", name, {}, {}), devices_on(name), 2)
            real = scheduled(lab, claim.name)
            assert verdict.admitted is real, (verdict.message, requests[name], devices_on(name))
            assert real or not promised[name], "a replica that was counted as certain found no devices"
            seen.update([real, *["replica"] * promised[name]])
            promised[name] = replicas == 2 and not promised[name]
    assert min(seen[True], seen[False]) >= NODES
    assert seen["replica"] >= NODES // 4


def test_fit_and_the_scheduler_agree_under_taint_rules(fresh_lab, serve):
    lab, gate, alpha = fresh_lab, "--feature-gates=DRADeviceTaints=true", "resource.k8s.io/v1alpha3"
    lab.restart_apiserver(gate, f"--runtime-config={alpha}=true")
    lab.add(dra.device_class())
    selectors = {
        "other-driver": {"driver": NIC, "pool": "other-driver"},
        "spare-device": {"pool": "spare-device", "device": "g0"},
        "whole-pool": {"driver": dra.DRIVER, "pool": "whole-pool"},
        "everywhere": None,
    }
    for name in selectors:
        room = {"cpu": "8", "memory": "8Gi", "pods": "20"}
        status = {"allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]}
        lab.add(
            {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": {"name": name}}, "status": status}
        )
        lab.add(dra.resource_slice([dra.device("g0"), dra.device("g1")], node=name))
        lab.add(dra.claim(name, dra.request(1)))
    url, real = serve(connect(str(lab.kubeconfig))).url, {}
    for name, selector in selectors.items():
        spec = {"deviceSelector": selector, "taint": {"key": "repair", "effect": "NoSchedule"}}
        lab.create(f"/apis/{alpha}/devicetaintrules", {"metadata": {"name": name}, "spec": spec})
        expected, asking = (
            name in ("other-driver", "spare-device"),
            dra.pod_with_claims(name, {}, name, nodeSelector={"name": name}),
        )
        until(lambda: fits(url, Node("", name, {}, {}), asking) is expected, f"fit's answer on {name}")  # noqa: B023
        scheduler = lab.start_scheduler(gate)  # a new one, which is sure to have seen the rule
        lab.add(asking)
        real[name] = scheduled(lab, name)
        scheduler.stop()
    assert real == {"other-driver": True, "spare-device": True, "whole-pool": False, "everywhere": False}


def test_a_real_kubelet_runs_the_pod_on_the_devices_that_the_model_counts_as_taken(lab):
    node = lab.add_node("n0", two_sockets())
    dra.add_driver(node, [dra.device(f"g{index}", {dra.STANDARD_ZONE: index // 2}) for index in range(4)])
    lab.start_scheduler()
    lab.add(dra.claim("far", dra.request(2, 'device.attributes["resource.kubernetes.io"].numaNode == 1')))
    lab.add(dra.pod_with_claims("p", {"cpu": 2, "memory": "1Gi"}, "far"))
    until(lambda: [each["status"]["phase"] for each in node.pods()] == ["Running"], "the pod to run")
    catalog, devices_on = picture(lab)
    assert devices_on("n0").counts() == {0: {dra.DRIVER: (2, 2)}, 1: {dra.DRIVER: (2, 0)}}
    assert (held := catalog.claims["default", "far"]).reserved_for == ("p",)
    assert held.allocation.node == "n0"
