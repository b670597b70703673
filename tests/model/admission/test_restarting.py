"""A restart with another policy. `python -m benchmarks.admission` compares this with real kubelets."""

from nodetopo.model.admission import outcomes, readmit
from tests.lab.hardware import Machine, Numa
from tests.model.admission.building import container, node, pod


def after_restart(inventory, pods, *settings):
    for each in pods:
        inventory = (outcome := next(outcomes(inventory, each))).inventory
        assert outcome.admitted
    return readmit(inventory, pods, *settings)


def admitted(*arguments):
    return [verdict.admitted for verdict in after_restart(*arguments).values()]


def test_a_pod_is_judged_where_it_is_and_not_where_it_could_be():
    pods = [
        pod(container("app", 10), uid="wide"),
        pod(container("app", 2), uid="narrow"),
        pod({"name": "a"}, uid="free"),
    ]
    verdicts = after_restart(node("none"), pods, "single-numa-node")
    assert [each.admitted for each in verdicts.values()] == [False, True, True]
    assert (verdicts["wide"].reason, verdicts["wide"].message) == (
        "TopologyAffinityError",
        "single-numa-node wants all that container app has in one zone; "
        "it has 10 CPUs in node-0 and node-1 and memory in node-0",
    )
    assert admitted(node("none"), pods, "best-effort") == [True, True, True]
    assert admitted(node("none"), pods, "restricted") == [False, True, True]
    assert admitted(node("none", memory_manager_policy="None"), pods, "restricted") == [True, True, True]


def test_the_pod_scope_wants_the_containers_together():
    pods = [pod(container("a", 6), container("b", 6))]
    assert [admitted(node(), pods, None, scope) for scope in (None, "pod")] == [[True], [False]]


def test_devices_count_only_if_their_plugin_is_back_in_time():
    assert admitted(node("none", gpus=[[0]]), [pod(container("app", 2, gpus=1))], "single-numa-node") == [True]
    assert admitted(node("none", gpus=[[1]]), [pod(container("app", 2, gpus=1))], "single-numa-node") == [None]
    assert admitted(node(gpus=[[0]]), [pod(container("app", 2), init=[container("setup", 2, gpus=1)])]) == [None]


def test_full_pcpus_only_rejects_a_container_that_holds_more_than_is_free():
    inventory = node(cpu_manager_policy_options={"full-pcpus-only": "true"})
    assert admitted(inventory, [pod(container("app", 8), uid="a"), pod(container("app", 2), uid="b")]) == [False, True]


def test_an_init_containers_memory_is_allocated_again_and_kept():
    pods = [pod(container("app", 1), init=[container("setup", 1, "8Gi")], uid=uid) for uid in "ab"]
    assert admitted(node(), pods) == [True, False]


def test_a_pod_whose_holdings_are_not_reported_is_unknown():
    assert readmit(node(), [pod(container("app", 1))], "restricted")["u"].admitted is None


def test_a_kubelet_with_more_zones_than_it_allows_does_not_start():
    nine, pods = Machine(tuple(Numa(zone) for zone in range(9))), [pod(container("app", 1))]
    assert "would not start" in after_restart(node("none", nine), pods, "single-numa-node")["u"].cause
    raised = node("none", nine, topology_manager_policy_options={"max-allowable-numa-nodes": "9"})
    assert admitted(raised, pods, "single-numa-node") == [True]
