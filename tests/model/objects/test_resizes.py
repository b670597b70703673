"""What a pod requests while it is being resized, by the kubelet's version."""

import pytest

from nodetopo.model.objects.demand import ContainerSpec, Resources, compute_demand
from nodetopo.model.objects.nodes import minor_version


def cpus(count):
    return Resources({"cpu": count}, {"cpu": count})


def resizing(name, before, after):
    return ContainerSpec(name, "app", cpus(after), cpus(before), {"cpu": before})


@pytest.mark.parametrize(
    ("version", "millicores"),
    [("v1.34.3", 8000), ("v1.36.0-eks-113cf36", 8000), ("", 8000), ("v1.37.0+k3s1", 5000), ("v2.0.0", 5000)],
)
def test_containers_that_swap_sizes_count_once_from_1_37(version, millicores):
    demand = compute_demand([resizing("a", 4, 1), resizing("b", 1, 4)]).on(minor_version(version))
    assert demand.requested == demand.limits == {"cpu": millicores}


def test_a_resize_that_all_versions_count_alike_has_one_demand():
    demand = compute_demand([resizing("a", 4, 6), resizing("b", 1, 2)])
    assert (demand.requested, demand.since_1_37) == ({"cpu": 8000}, None)


@pytest.mark.parametrize(
    ("wanted", "infeasible", "millicores"), [(64, True, 4000), (64, False, 64000), (2, False, 4000)]
)
def test_a_pod_level_resize_counts_the_pods_status(wanted, infeasible, millicores):
    demand = compute_demand(
        [ContainerSpec("app", "app", Resources())],
        pod_level=cpus(wanted),
        pod_running_with=cpus(4),
        pod_allocated={"cpu": 4, "memory": "1Gi"},
        resize_infeasible=infeasible,
    )
    assert demand.requested == demand.limits == {"cpu": millicores}
