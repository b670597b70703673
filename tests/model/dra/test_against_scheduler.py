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
ROOT = "resource.kubernetes.io/pcieRoot"
NEWER = "--feature-gates=DRAPartitionableDevices=true,DRAConsumableCapacity=true"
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


def newer_slices(random, node):
    """Whole GPUs with partitions, and NICs and CPUs, of which some are shared."""

    def part(gpu, name, size):
        attributes = {ROOT: f"pci{gpu}", "parent": f"gpu{gpu}", "size": size}
        counters = [{"counterSet": f"gpu{gpu}", "counters": {"slices": {"value": str(size)}}}]
        return dra.device(f"gpu{gpu}-{name}", attributes, consumesCounters=counters)

    def nic(index):
        policy = random.choice(
            [
                None,
                {"default": "2", "validValues": ["2", "6"]},
                {"default": "1", "validRange": {"min": "1", "step": "2", "max": "7"}},
            ]
        )
        is_shared = random.random() < 0.7
        capacity = {"bandwidth": {"value": random.choice(["8", "12"]), "requestPolicy": policy if is_shared else None}}
        return dra.device(
            f"n{index}", {ROOT: f"pci{random.randrange(2)}"}, capacity=capacity, allowMultipleAllocations=is_shared
        )

    gpus, sizes = range(random.choice([1, 2, 2])), {"whole": 4, "a": 2, "b": 2, "c": 1, "d": 1, "e": 1}
    counters = [{"name": f"gpu{gpu}", "counters": {"slices": {"value": "4"}}} for gpu in gpus]
    yield dra.resource_slice([part(gpu, *each) for gpu in gpus for each in sizes.items()], node=node, counters=counters)
    # The scheduler of 1.34 crashes on a request for two devices if a slice has only one, which is shared.
    yield dra.resource_slice([nic(index) for index in range(random.randint(2, 4))], NIC, node)


def newer_claim(random):
    def exactly(name):
        if random.random() < 0.5:
            return dra.request(random.choice([1, 1, 2]), f"{OWN}.size == {random.choice([1, 1, 2, 4])}", name=name)
        capacity = {"requests": {"bandwidth": str(random.randint(1, 9))}} if random.random() < 0.8 else None
        return dra.request(random.choice([1, 1, 1, 2]), name=name, kind="nic", capacity=capacity)

    def request(name):
        options = [{"name": f"o{index}", **exactly("")["exactly"]} for index in range(2)]
        return {"name": name, "firstAvailable": options} if random.random() < 0.3 else exactly(name)

    names = ["r0", "r1"][: random.choice([1, 1, 2])]
    constraint = {
        "matchAttribute": random.choice([ROOT, ROOT, f"{dra.DRIVER}/parent"]),
        "requests": random.choice([[], ["r0"]]),
    }
    return {"requests": list(map(request, names)), "constraints": [constraint] * (random.random() < 0.5)}


def test_the_model_agrees_with_the_schedulers_allocations(lab):
    compare(lab, 1, random_slices, lambda random: {"requests": list(random_requests(random))})


def test_it_agrees_on_constraints_alternatives_shared_devices_and_partitions(fresh_lab):
    fresh_lab.restart_apiserver(NEWER)
    compare(fresh_lab, 1, newer_slices, newer_claim, NEWER)


def compare(lab, seed, slices_of, random_claim, *flags):
    random, names, seen = Random(seed), [f"dra-{index}" for index in range(NODES)], Counter()
    for name in names:
        room = {"cpu": "8", "memory": "8Gi", "pods": "20"}
        metadata = {"name": name, "labels": {"name": name}}
        lab.add({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": {"allocatable": room}})
        for each in slices_of(random, name):
            lab.add(each)
    lab.add(dra.device_class())
    lab.add(dra.device_class("nic", NIC))
    lab.start_scheduler(*flags)
    requests, promised = {}, Counter()
    for turn in range(ROUNDS):
        for name in names:
            if not promised[name]:
                requests[name] = random_claim(random)
            lab.add(
                dra.claim(f"{name}-{turn}", *requests[name]["requests"], constraints=requests[name].get("constraints"))
            )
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
            assert verdict.admitted is real, f"{verdict.message} {requests[name]} on {name}"
            assert real or not promised[name], "a replica that was counted as certain found no devices"
            seen.update([real, *["replica"] * promised[name]])
            promised[name] = replicas == 2 and not promised[name]
    assert min(seen[True], seen[False]) >= NODES
    assert seen["replica"] >= NODES // 4
    return seen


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
