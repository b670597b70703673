"""The fingerprint and the numaplacement encoding, by the scheduler's rules."""

import json

import pytest
from xxhash import xxh64_intdigest

from nodetopo.model.objects.demand import ContainerSpec, Resources, compute_demand
from nodetopo.model.objects.pods import Pod
from nodetopo.model.topology import nrt, numa_placement
from nodetopo.model.topology.fingerprint import fingerprint, scheduler_counts
from nodetopo.model.topology.hardware import Core, Hardware, NumaZone
from nodetopo.model.topology.inventory import Holding, Inventory
from nodetopo.model.topology.policies import Policies
from nodetopo.model.topology.snapshot import Options, Unsettled, build_snapshot

PINNED = {"cpu": 1, "memory": "1Gi"}


def pod(name="a", phase="Running", limits=PINNED, *, requests=None, init=None, node="n0", acknowledged=True):
    containers = [ContainerSpec("init", "init", Resources(init, init))] if init else []
    containers.append(ContainerSpec("app", "app", Resources(requests or limits, limits)))
    return Pod(name, "ns", name, node, phase, compute_demand(containers), name, acknowledged)


def snapshot(pods, holdings=(), unsettled=None, **options):
    hardware = Hardware((NumaZone(0, {}), NumaZone(1, {})), tuple(Core(cpu // 4, 0, (cpu,)) for cpu in range(8)))
    policies = Policies("single-numa-node", cpu_manager_policy="static")
    inventory = Inventory(hardware, policies, tuple(range(8)), holdings=tuple(holdings))
    return build_snapshot("n0", inventory, pods, None, Options(**options), unsettled or Unsettled())


def test_known_values():
    assert fingerprint([]) == "pfp0v001ef46db3751d8e999"
    assert fingerprint([("default", "web-0"), ("kube-system", "dns"), ("batch", "job-1")]) == "pfp0v001fb91fd8315871fe7"


def test_the_reference_implementations_pods(shared_data):
    pods = json.loads((shared_data / "fingerprint-pods.json").read_text())
    assert fingerprint((each["namespace"], each["name"]) for each in pods) == "pfp0v001e477a4e3b2fc0ec6"


@pytest.mark.parametrize(
    ("informer", "phases"), [("dedicated", ["Running", "Succeeded", "Failed"]), ("shared", ["Running"])]
)
def test_the_phases_that_the_scheduler_counts(informer, phases):
    every = ["Pending", "Running", "Succeeded", "Failed"]
    assert [phase for phase in every if scheduler_counts(pod(phase=phase), "all", informer)] == phases
    assert not scheduler_counts(pod(node=""), "all", informer)


@pytest.mark.parametrize(
    ("candidate", "exclusive"),
    [
        (pod(), True),
        (pod(limits={"cpu": "500m", "memory": "1Gi"}), True),  # Guaranteed, so by its memory
        (pod(limits={"cpu": 2, "memory": "1Gi"}, requests=PINNED), False),
        (pod(limits={"cpu": 1, "hugepages-2Mi": "2Mi"}), False),
        (pod(limits={}), False),
        (pod(limits={"example.com/gpu": 1}), True),
        (pod(limits={"example.com/gpu": 0}), True),
        (pod(limits={}, init={"example.com/gpu": 1}), True),
        (pod(limits={"ephemeral-storage": "1Gi", "kubernetes.io/thing": 1}), False),
    ],
)
def test_the_schedulers_rule_for_exclusive_resources(candidate, exclusive):
    assert scheduler_counts(candidate, "with-exclusive-resources", "dedicated") is exclusive


def test_pods_that_the_zones_lack_make_it_differ():
    pods = [
        pod("unadmitted", "Pending", acknowledged=False),
        pod("unadmitted-shared", "Pending", {}, acknowledged=False),
        pod("starting", "Pending"),
        pod("stuck", "Pending"),
        pod("vanished"),
        pod("done", "Succeeded"),
    ]
    unsettled = Unsettled(missing=frozenset({"vanished"}), starting=frozenset({"starting"}))
    exclusive = ("ns/done", "ns/starting", "ns/unadmitted")
    assert snapshot(pods, (), unsettled).fingerprint.pods == (*exclusive, "ns/unadmitted-shared")
    assert snapshot(pods, (), unsettled, method="with-exclusive-resources").fingerprint.pods == exclusive


def test_placement_vectors_are_ranks_and_deltas():
    names = sorted((("ns", f"p{n}", "c") for n in range(4000)), key=lambda n: xxh64_intdigest("\0".join(n).encode()))
    ranks = {1: [0, 63, 127], 2: [1, 1665]}
    zones = {name: next((zone for zone in ranks if rank in ranks[zone]), 3) for rank, name in enumerate(names)}
    # The alphabet begins !#$, has e at 63 and f at 64. So 64 is "f!", and 1664 = 64 + 25 * 64 is "gf!".
    assert numa_placement.encode(zones, 4) == ("npv0v001::ve=leb89::cc=4000::nn=4::bn=3", {1: "!ef!", 2: "#gf!"})


def test_placement_covers_apps_in_one_zone_each():
    def attributes(*holdings):
        topology = nrt.render(snapshot([pod("a", init=PINNED), pod("b")], holdings))
        found = {each.name: each.value for each in topology.attributes}
        return found.get(nrt.PLACEMENT_METADATA), [len(zone.attributes) for zone in topology.zones]

    a = [Holding("ns", "a", "a", "init", "init", (0, 1)), Holding("ns", "a", "a", "app", cpus=(0,))]
    assert attributes(*a, Holding("ns", "b", "b", "app", cpus=(4,))) == ("npv0v001::ve=leb89::cc=2::nn=2::bn=0", [0, 1])
    assert attributes(*a, Holding("ns", "b", "b", "app", cpus=(3, 4))) == (None, [0, 0])
