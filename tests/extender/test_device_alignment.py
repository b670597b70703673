"""DRA devices land beside their pods' CPUs, with real kubelets and the stock scheduler."""

import pytest
import requests

from nodetopo.kube.login.loading import connect
from nodetopo.model.objects.pods import ALIGN_DEVICES
from tests.extender import aligning
from tests.extender.aligning import add_dra_node, claiming, held, is_aligned, start_claims
from tests.extender.scenarios import AGENTS, until_phases, until_refused
from tests.extender.strategies.room import Scheduling, add_priorities, members, staying
from tests.lab import dra
from tests.lab.waiting import until

CLAIMS = f"{dra.API}/namespaces/default/resourceclaims"
SMALL = {"cpu": 2, "memory": "1Gi"}


@pytest.fixture
def node(lab):
    start_claims(lab)
    return add_dra_node(lab)


def run(lab, *manifests):
    for each in manifests:
        lab.add(each)
    until_phases(lab, **{each["metadata"]["name"]: "Running" for each in manifests})


def assert_aligned(node, count):
    found = held(node)
    devices = [name for _, names in found.values() for name in names]
    assert len(found) == count and len(devices) == len(set(devices))
    assert all(is_aligned(*each) for each in found.values()), found


def test_four_pods_that_arrive_together_each_get_a_gpu_and_its_nic_in_their_zone(lab, node):
    Scheduling(lab)
    run(lab, *(claiming(f"p{index}", 6, "pair") for index in range(4)))
    assert_aligned(node, 4)
    assert all(gpu[-1] == nic[-1] for _, (gpu, nic) in held(node).values())


def test_a_claim_keeps_its_selectors_and_its_configuration(lab, node):
    Scheduling(lab)
    config = [{"opaque": {"driver": dra.DRIVER, "parameters": {"sharing": "none"}}}]
    second = 'device.attributes["resource.kubernetes.io"].pcieRoot.endsWith("1")'
    lab.add(dra.claim("c", dra.request(1, second), config=config))
    run(lab, dra.pod_with_claims("p", SMALL, "c"))
    status = lab.get(f"{CLAIMS}/c")["status"]
    assert held(node) == {"p": ({0}, ["z0-gpu1"])}
    assert status["allocation"]["devices"]["config"] == [{"source": "FromClaim", **config[0]}]
    assert [each["name"] for each in status["reservedFor"]] == ["p"]


def test_a_pod_waits_for_near_devices_unless_it_says_otherwise_or_no_zone_has_enough(lab, node, serve):
    Scheduling(lab)
    lab.add(dra.template("three", dra.request(3, kind="nic")))
    run(lab, claiming("first", 2, "two"))
    lab.add(waiting := claiming("waiting", 2, "gpu"))
    until_refused(lab, "waiting", "claim gpu cannot get its devices in the zone of the pod's CPUs")
    relaxed = claiming("relaxed", 2, "gpu")
    relaxed["metadata"]["annotations"] = {ALIGN_DEVICES: "preferred"}

    aggregator = serve(connect(str(lab.kubeconfig)), agent_url=AGENTS)

    def fit(manifest):
        (item,) = requests.post(f"{aggregator.url}/api/v1/fit", json=manifest, timeout=10).json()["items"]
        return item["fits"], item["reason"], item["deviceZones"]

    until(lambda: fit(waiting) == (False, "DeviceAlignment", []), "fit to say the same", 10)
    assert (fit(relaxed), fit(claiming("nic", 2, "nic"))) == ((True, "", ["node-1"]), (True, "", ["node-0"]))
    pending = requests.get(f"{aggregator.url}/api/v1/cluster", timeout=10).json()["pending"]
    assert pending["deviceclass.resource.kubernetes.io/gpu"] == 1

    run(lab, relaxed, claiming("wide", 2, "three"))
    lab.delete_pod("first")
    until_phases(lab, waiting="Running")
    assert is_aligned(*held(node)["waiting"])


def test_under_best_effort_near_devices_are_only_preferred(lab):
    start_claims(lab)
    node = add_dra_node(lab, topologyManagerPolicy="best-effort")
    Scheduling(lab)
    run(lab, claiming("first", 2, "two"))
    run(lab, claiming("second", 2, "gpu"))
    assert held(node) == {"first": ({0}, ["z0-gpu0", "z0-gpu1"]), "second": ({0}, ["z1-gpu0"])}


def test_a_claim_that_is_in_use_or_that_somebody_else_allocated_stays_as_it_is(lab):
    add_dra_node(lab, topologyManagerPolicy="best-effort")
    Scheduling(lab)
    lab.add(dra.claim("shared", dra.request(1))), lab.add(dra.claim("given", dra.request(1)))
    result = {"request": "r", "driver": dra.DRIVER, "pool": "n0", "device": "z1-gpu1"}
    on_node = {"nodeSelectorTerms": [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["n0"]}]}]}
    lab.patch(
        f"{CLAIMS}/given/status",
        {"status": {"allocation": {"devices": {"results": [result]}, "nodeSelector": on_node}}},
    )
    run(lab, dra.pod_with_claims("unpinned", {}, "shared"))
    run(lab, dra.pod_with_claims("sharing", SMALL, "shared"), dra.pod_with_claims("pinned", SMALL, "given"))
    assert dra.allocated(lab) == {"shared": ["z1-gpu0"], "given": ["z1-gpu1"]}


def test_a_pod_that_pins_nothing_gives_up_a_device_that_another_claim_has(lab, node):
    scheduling = Scheduling(lab)
    run(lab, claiming("owner", 2, "gpu"))
    (taken,) = held(node)["owner"][1]
    lab.add(dra.claim("late", dra.request(1)))
    late = lab.add(dra.pod_with_claims("late", {}, "late", schedulerName="nobody"))
    extender, uid = scheduling.extender, late["metadata"]["uid"]
    until(
        lambda: extender.http.post(f"{extender.url}/filter", json={"Pod": late, "NodeNames": ["n0"]}).json()[
            "NodeNames"
        ],
        "the filter",
    )
    like = next(each["status"] for each in lab.get(CLAIMS)["items"] if each["status"])
    reserved = [{"resource": "pods", "name": "late", "uid": uid}]  # as the scheduler's unseen pick would arrive
    lab.patch(f"{CLAIMS}/late/status", {"status": like | {"reservedFor": reserved}})
    binding = {"PodName": "late", "PodNamespace": "default", "PodUID": uid, "Node": "n0"}
    assert extender.http.post(f"{extender.url}/bind", json=binding).json() == {"Error": ""}
    until_phases(lab, late="Running")
    assert taken not in held(node)["late"][1]


def test_an_urgent_pod_preempts_for_a_gpu_and_a_group_gets_its_own(lab, node):
    add_priorities(lab)
    Scheduling(lab)
    group = [member | {"spec": claiming("", 7, "two")["spec"]} for member in members("job", 2)]
    group[0]["spec"]["containers"][0]["resources"]["limits"]["cpu"] = "12"
    run(lab, *group)
    assert_aligned(node, 2)
    run(lab, claiming("urgent", 2, "gpu", priorityClassName="urgent"))
    assert len(staying(lab)) == 2
    assert_aligned(node, 2)


def test_a_queue_runs_aligned_while_the_extender_is_killed(lab, node):
    nodes, scheduling = [node, add_dra_node(lab, "n1")], Scheduling(lab)
    kills = aligning.killing(scheduling, 1, every=6)
    counts = aligning.run_queue(lab, nodes, list(aligning.mixed_claims(1, 16)), 100, kills)
    assert (counts["Succeeded"], counts["seen"], counts["twice"], counts["shared"]) == (16, 16, 0, 0)
    assert counts["aligned"] == counts["pinned"] > 10
    assert kills.kills
