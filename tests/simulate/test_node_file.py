"""The file that describes simulated nodes."""

import re

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from nodetopo.model.base.errors import InputError
from nodetopo.model.base.yaml_documents import read_documents
from nodetopo.simulate.scenario import read_scenario
from tests.lab.cluster import ROOT

GIB = 1 << 30
START = "nodes:\n- name: a\n  zones:\n  - cores: 4\n    memory: 8Gi\n"
USAGE = "apiVersion: kwok.x-k8s.io/v1alpha1\nkind: ResourceUsage\nmetadata: {name: p}\n"


def read(text):
    return read_scenario(read_documents(text.encode(), "f.yaml"))


def test_every_field():
    machines = read("""
        nodes:
        - name: big
          count: 2
          threadsPerCore: 4
          maxPods: 20
          labels: {pool: x}
          zones:
          - {count: 2, socket: 0, cores: 2, memory: 8Gi, hugepages: {2048Ki: 512}, devices: {example.com/gpu: 1}}
          - {id: 8, cores: 0, memory: 64Gi}
          devices:
          - {resource: example.com/gpu, zones: [1, 0]}
          - {resource: example.com/key, count: 2}
          reserved: {cpus: 1, memory: 512Mi}
          policies:
            topologyManagerPolicy: restricted
            cpuManagerPolicyOptions: {full-pcpus-only: true}
    """).machines
    assert list(machines) == ["big-0", "big-1"]
    machine = machines["big-1"]
    inventory = machine.inventory
    assert machine.labels == {"pool": "x"}
    assert [(core.zone, core.cpus) for core in inventory.hardware.cores[1:3]] == [
        (0, (1, 5, 9, 13)),
        (1, (2, 6, 10, 14)),
    ]
    assert inventory.hardware.zones[0].distances == {0: 10, 1: 12, 8: 32}
    assert [(device.id, device.zones) for device in inventory.devices] == [
        ("gpu0", (0,)),
        ("gpu1", (1,)),
        ("gpu2", (0, 1)),
        ("key0", ()),
        ("key1", ()),
    ]
    assert [zone.allocatable["memory"] for zone in inventory.memory] == [6.5 * GIB, 7 * GIB, 64 * GIB]
    assert inventory.policies.cpu_manager_policy_options == {"full-pcpus-only": "true"}
    assert machine.capacity()["memory"] == 80 * GIB
    assert machine.allocatable() == {
        "cpu": 15_000,
        "memory": 77.5 * GIB,
        "hugepages-2Mi": 2 * GIB,
        "example.com/gpu": 3,
        "example.com/key": 2,
        "pods": 20,
        "ephemeral-storage": 1024 * GIB,
    }


def test_by_default_a_node_pins_everything_to_one_zone_and_reserves_its_first_core():
    inventory = read(START).machines["a"].inventory
    policies = inventory.policies
    assert (policies.topology_manager_policy, policies.pins_cpus, policies.pins_memory) == (
        "single-numa-node",
        True,
        True,
    )
    assert inventory.allocatable_cpus == (1, 2, 3, 5, 6, 7)


def test_a_collection_left_blank_is_empty():
    assert read(START + "    hugepages:\n  labels:\n  devices:\n  policies:\n") == read(START)


def test_many_zones_get_the_option_that_a_kubelet_needs_for_them():
    policies = read(START + "    count: 16\n").machines["a"].inventory.policies
    assert policies.topology_manager_policy_options == {"max-allowable-numa-nodes": "16"}


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("node:\n- name: a", 1, "expected `nodes:`"),
        ("- name: a", 1, "expected `nodes:`"),
        ("nodes:\n- name: a\n  zones: 2\n", 3, "a list of zones"),
        (START + "  cores: 4\n", 6, "belongs to a zone"),
        (START + "    core: 4\n", 6, "core: unknown field"),
        (START.replace("name: a", "name: A_b"), 2, "not a node name"),
        (START.replace("name: a", 'name: "a\\n"'), 2, "not a node name"),
        (START + "  count: -1\n", 6, ">= 0"),
        (START + "---\n" + START, 8, "already a node a"),
        (START.replace("8Gi", "8GB"), 5, "not a quantity"),
        (START.replace("8Gi", "8"), 5, "such as 64Gi"),
        (START.replace("8Gi", "512m"), 5, "such as 64Gi"),
        (START.replace("8Gi", "-8Gi"), 5, "such as 64Gi"),
        (START.replace("8Gi", "512Mi"), 2, "no zone has 1Gi to reserve"),
        (START.replace("cores: 4", "cores: 0"), 3, "0 CPUs"),
        (START.replace("cores: 4", "cores: 1"), 2, "leaves no CPU"),
        (START + "    id: 63\n    count: 2\n", 7, "no zone id above 63"),
        (START + "  - {id: 0, cores: 1, memory: 1Gi}\n", 6, "1 or more"),
        (START + "    hugepages:\n      1Gi: 9\n", 6, "they take 9Gi"),
        (START + "    hugepages:\n      1Gi: 2Gi\n", 7, "not a number of pages"),
        (START + "    hugepages:\n      2M: 1\n", 7, "not a page size"),
        (START + "    dra:\n      example.com/gpu: 1\n", 7, "such as gpu.example.com"),
        (START + "    dra:\n      gpu.example.com: 129\n", 7, "limit of 128 devices"),
        (START + "    dra:\n      gpu.example.com: two\n", 7, "is not a number of devices"),
        (START + "  dra: {gpu.example.com: 1}\n", 6, "belongs to a zone"),
        (START + "    devices:\n      gpu: 1\n", 7, "such as example.com/gpu"),
        (START + "    devices:\n      a b/gpu: 1\n", 7, "such as example.com/gpu"),
        (START + "    devices:\n      a.b/gpu: 99999999999\n", 7, "limit of 8192 devices"),
        (START + "  devices:\n  - resource: a.b/gpu\n    zones: [1]\n", 8, "there is no zone 1"),
        (START + "  reserved:\n    cpus: 6-9\n", 7, "there is no CPU 8"),
        (START + "  reserved:\n    cpus: ''\n", 7, "needs a reserved CPU"),
        (START + "  policies:\n    memoryManagerPolicy: static\n", 7, "None or Static"),
        (START + "  policies:\n    cpuManagerPolicyOptions:\n      from-the-future: true\n", 8, "can be simulated"),
        (START + "  policies:\n    cpuManagerPolicyOptions:\n      full-pcpus-only: ture\n", 8, "true or false"),
        (START + "  labels:\n    gpu: true\n", 7, "put it in quotes"),
        (START + "  labels:\n    a: b c\n", 7, "not a label value"),
        (START + "  labels:\n    nodetopo.io/simulator: other\n", 7, "sets this label itself"),
        (USAGE + "spec:\n  usages:\n  - usage:\n      cpu: {value: lots}\n", 7, "not a quantity"),
        (USAGE + "spec:\n  usage: []\n", 5, "unknown field"),
        (USAGE + "spec: {}\n---\n" + USAGE + "spec: {}\n", 8, "already a ResourceUsage"),
    ],
)
def test_a_wrong_file_is_refused_with_the_line_and_the_cause(text, line, cause):
    with pytest.raises(InputError, match=f"^f.yaml:{line}: .*{re.escape(cause)}"):
        read(text)


def test_usage_comes_in_lists_and_beside_kwoks_other_kinds(caplog):
    listed = {"apiVersion": "v1", "kind": "List", "items": [yaml.safe_load(USAGE + "spec: {}")]}
    scenario = read(f"{yaml.safe_dump(listed)}---\n{USAGE.replace('ResourceUsage', 'Metric')}")
    assert [(each.metadata.namespace, each.metadata.name) for each in scenario.usages] == [("default", "p")]
    assert "'Metric' is ignored" in caplog.text


def test_the_manuals_files_are_read():
    blocks = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/reference/node-file.md").read_text(), re.DOTALL)
    scenario = read("---\n".join(blocks))
    assert scenario.machines
    assert scenario.usages


def places(value, path=()):
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return [path, *(place for key, child in children for place in places(child, (*path, key)))]


EXAMPLE = (ROOT / "examples/simulated-nodes.yaml").read_text()
ODD = [None, True, -1, 0, 2**70, 1.5, float("nan"), "", "x", "1Gi", "1e99", [], [None], {}, {"": None}, {"items": 1}]


@settings(derandomize=True, deadline=None, max_examples=250)
@given(st.sampled_from(places(list(yaml.safe_load_all(EXAMPLE)))[1:]), st.sampled_from(ODD))
def test_any_value_in_any_place_gives_nodes_or_an_error_with_a_line(place, value):
    parent = documents = list(yaml.load_all(EXAMPLE, yaml.CSafeLoader))
    for step in place[:-1]:
        parent = parent[step]
    parent[place[-1]] = value
    try:
        machines = read(yaml.dump_all(documents, Dumper=yaml.CSafeDumper)).machines
    except InputError as error:
        assert re.match(r"f.yaml:\d+: ", str(error))
    else:
        assert all(amount >= 0 for machine in machines.values() for amount in machine.allocatable().values())
