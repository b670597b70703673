"""The scheduler's rule for a pod's requests. A lab test compares it with the scheduler itself."""

import json

import pytest

from nodetopo.model.objects.pod_json import decode_pod

GI = 1 << 30


def container(name, cpu=None, limit=None, **more):
    parts = {"requests": cpu, "limits": limit}
    return {"name": name, "resources": {key: {"cpu": value} for key, value in parts.items() if value}, **more}


def sidecar(name, cpu):
    return container(name, cpu, restartPolicy="Always")


def demand(*containers, status=None, **spec):
    pod = {"metadata": {"uid": "u"}, "spec": {"containers": containers, **spec}, "status": status or {}}
    return decode_pod(json.dumps(pod).encode()).demand


@pytest.mark.parametrize(
    ("init", "millicores"),
    [
        ([], 3000),
        ([container("i", 2)], 3000),
        ([container("i", 5), container("j", 4)], 5000),
        ([sidecar("s", 1)], 4000),
        ([sidecar("s", 1), container("i", 5)], 6000),
        ([container("i", 5), sidecar("s", 1)], 5000),
        ([sidecar("s", 1), container("i", 5), sidecar("t", 3)], 7000),
    ],
)
def test_an_init_container_runs_beside_the_sidecars_before_it(init, millicores):
    assert demand(container("a", 1), container("b", 2), initContainers=init).requested == {"cpu": millicores}


def test_each_resource_has_its_own_peak():
    init = {"name": "i", "resources": {"requests": {"cpu": "100m", "memory": "1Gi", "example.com/gpu": 1}}}
    assert demand(container("a", 1), initContainers=[init]).requested == {
        "cpu": 1000,
        "memory": GI,
        "example.com/gpu": 1,
    }


def test_pod_level_resources_replace_only_what_they_name_and_overhead_comes_on_top():
    app = {"name": "a", "resources": {"requests": {"cpu": 1, "memory": "1Gi"}, "limits": {"cpu": 2}}}
    pod_level = {"requests": {"cpu": 4, "example.com/gpu": 1}, "limits": {"cpu": 8}}
    found = demand(app, resources=pod_level, overhead={"cpu": "250m", "memory": "1Gi"})
    assert found.requested == {"cpu": 4250, "memory": 2 * GI}
    assert found.limits == {"cpu": 8250}
    assert not found.can_pin


@pytest.mark.parametrize(
    ("spec", "running", "allocated", "reason", "requested", "limit"),
    [
        (4, 2, 2, "Deferred", 4, 4),
        (4, 2, 2, "Infeasible", 2, 2),
        (1, 2, 1, "", 2, 2),
        (1, 2, 3, "", 3, 2),
        (4, None, 9, "Infeasible", 4, 4),
    ],
)
def test_a_resize_counts_at_the_most_that_may_be_held(spec, running, allocated, reason, requested, limit):
    seen = {"name": "a", "allocatedResources": {"cpu": allocated}} | (
        container("a", running, running) if running else {}
    )
    status = {"containerStatuses": [seen], "conditions": [{"type": "PodResizePending", "reason": reason}]}
    found = demand(container("a", spec, spec), status=status)
    assert (found.requested, found.limits) == ({"cpu": 1000 * requested}, {"cpu": 1000 * limit})


def test_of_the_init_containers_only_sidecars_resize():
    status = {"initContainerStatuses": [container("i", 9), container("s", 3)]}
    found = demand(container("a", 1), initContainers=[container("i", 1), sidecar("s", 1)], status=status)
    assert found.requested == {"cpu": 4000}


def test_fractions_of_a_byte_are_summed_before_they_are_rounded():
    found = demand(*({"name": name, "resources": {"requests": {"memory": "0.1Gi"}}} for name in "abcde"))
    assert found.requested == {"memory": GI // 2}
    assert found.containers[0].fractional_memory


@pytest.mark.parametrize(
    ("resources", "qos"),
    [
        ({}, "BestEffort"),
        ({"limits": {"example.com/gpu": 1}, "requests": {"cpu": "0"}}, "BestEffort"),
        ({"requests": {"cpu": 1}, "limits": {"cpu": 1}}, "Burstable"),
        ({"requests": {"cpu": "1000m", "memory": "1Ki"}, "limits": {"cpu": 1, "memory": 1024}}, "Guaranteed"),
    ],
)
def test_qos(resources, qos):
    assert demand({"name": "a", "resources": resources}).qos == qos


def test_replicas_share_one_demand_and_ephemeral_containers_add_nothing():
    assert demand(container("a", 1)) is demand(container("a", 1), ephemeralContainers=[container("debug", 9)])
