"""DRA's objects, joined into each node's state."""

import msgspec
import pytest

from nodetopo.aggregator.settings import AggregatorSettings
from nodetopo.aggregator.single_listing import list_once
from nodetopo.cluster.agents.reports import AgentStatus, decode_report
from nodetopo.kube.api import ApiError
from nodetopo.model.dra.slices import STANDARD_ZONE
from nodetopo.model.placement.judge import Judge
from nodetopo.model.placement.request import PodRequest
from tests.cluster.agents import report
from tests.cluster.objects import Objects, node, pod
from tests.lab.waiting import until
from tests.model.dra.building import DRIVER, device, gpus, request, slice_json


def resource_slice(on, devices, name=None, **more):
    return {"kind": "ResourceSlice", **slice_json(devices, node=on, name=name or on, **more)}


def device_class(**spec):
    return {"kind": "DeviceClass", "metadata": {"name": "gpu"}, "spec": spec}


def template(count):
    spec = {"spec": {"devices": {"requests": [request(count)]}}}
    return {"kind": "ResourceClaimTemplate", "metadata": {"name": "t", "namespace": "default"}, "spec": spec}


def claim(name, on, *holds):
    results = [{"driver": DRIVER, "pool": on, "device": each} for each in holds]
    status = {"allocation": {"devices": {"results": results}}}
    return {"kind": "ResourceClaim", "metadata": {"name": name, "namespace": "default"}, "status": status}


def claiming(name="p", *requests):
    manifest = pod(name, "", *requests)
    manifest["spec"]["resourceClaims"] = [{"name": "gpu", "resourceClaimTemplateName": "t"}]
    return manifest


def verdicts(state, name="p"):
    snapshot = state.snapshot()
    judge = Judge(PodRequest(state.pod_named("default", name)), snapshot)
    return {each.node.name: judge.explained(each) for each in snapshot}


def answers(state):
    return {name: verdict.admitted for name, verdict in verdicts(state).items()}


def test_a_nodes_devices_follow_its_slices_and_claims(serve):
    api = Objects(node("a"), node("b"), device_class(), template(2), claiming(), claim("early", "a", "g0"))
    state = serve(api).aggregator.routes.state.cluster
    assert answers(state) == {"a": False, "b": False}
    untouched = state.node_state("b")

    def counts_become(expected):
        until(lambda: state.node_state("a").devices.counts() == expected, str(expected), 10)

    api.add(resource_slice("a", gpus(0, 0, 1)))
    counts_become({0: {DRIVER: (2, 1)}, 1: {DRIVER: (1, 1)}})
    assert answers(state) == {"a": True, "b": False}
    api.add(claim("late", "a", "g2"))
    counts_become({0: {DRIVER: (2, 1)}, 1: {DRIVER: (1, 0)}})
    assert answers(state) == {"a": False, "b": False}
    api.remove(claim("early", "a"))
    counts_become({0: {DRIVER: (2, 2)}, 1: {DRIVER: (1, 0)}})

    api.add(resource_slice("a", gpus(1, 1), "newer", generation=2, count=2))
    counts_become({})
    assert answers(state) == {"a": None, "b": False}
    api.add(resource_slice("a", [device("g9", {STANDARD_ZONE: 0})], "rest", generation=2, count=2))
    counts_become({0: {DRIVER: (1, 1)}, 1: {DRIVER: (2, 2)}})
    assert state.dra.all_devices() == {"a": state.node_state("a").devices}
    assert state.node_state("b") is untouched


def taint_rule(effect="NoSchedule", **selector):
    spec = {"taint": {"key": "repair", "effect": effect}, **({"deviceSelector": selector} if selector else {})}
    return {"kind": "DeviceTaintRule", "metadata": {"name": "repair"}, "spec": spec}


def two_gpus_on_two_nodes(*more):
    slices = (resource_slice(name, gpus(0, 1)) for name in "ab")
    return node("a"), node("b"), device_class(), template(2), claiming(), *slices, *more


@pytest.mark.parametrize(
    ("rule", "on_a", "on_b"),
    [
        (taint_rule(), False, False),
        (taint_rule(driver=DRIVER), False, False),
        (taint_rule(driver="dra.net"), True, True),
        (taint_rule(pool="a"), False, True),
        (taint_rule("NoExecute", pool="b", device="g1"), True, False),
        (taint_rule(pool="a", device="g7"), True, True),
        (taint_rule("None"), True, True),
        (taint_rule(pool="a", deviceClassName="gpu"), None, True),
        (taint_rule(pool="a", selectors=[{"cel": {"expression": "true"}}]), None, True),
    ],
)
def test_a_taint_rule_keeps_claims_off_the_devices_that_it_picks(rule, on_a, on_b):
    state = list_once(Objects(*two_gpus_on_two_nodes(rule)), AggregatorSettings()).state.cluster
    assert answers(state) == {"a": on_a, "b": on_b}


def test_devices_follow_a_taint_rule_as_it_comes_changes_and_goes(serve):
    api = Objects(*two_gpus_on_two_nodes())
    state = serve(api).aggregator.routes.state.cluster
    assert answers(state) == {"a": True, "b": True}
    api.add(taint_rule(pool="a"))
    until(lambda: answers(state) == {"a": False, "b": True}, "the rule", 10)
    api.change(taint_rule(pool="b"))
    until(lambda: answers(state) == {"a": True, "b": False}, "the changed rule", 10)
    api.remove(taint_rule())
    until(lambda: answers(state) == {"a": True, "b": True}, "the rule's end", 10)


@pytest.mark.parametrize(("without", "answer"), [((), None), (("DeviceTaintRule",), True)])
def test_the_right_to_read_taint_rules_is_needed_only_where_they_are_served(without, answer):
    class Refusing(Objects):
        def request(self, method, path, *rest, **more):
            if path.endswith("/devicetaintrules"):
                raise ApiError(403, "refused")
            return super().request(method, path, *rest, **more)

    state = list_once(Refusing(*two_gpus_on_two_nodes(), without=without), AggregatorSettings()).state.cluster
    assert answers(state) == {"a": answer, "b": answer}


def test_replicas_and_planned_pods_take_devices():
    api = Objects(node("a"), device_class(), template(2), claiming(), resource_slice("a", gpus(0, 0, 1, 1, 1)))
    state = list_once(api, AggregatorSettings()).state.cluster
    request, snapshot = PodRequest(state.pod_named("default", "p")), state.snapshot()
    assert Judge(request, snapshot).room(snapshot["a"]) == 2
    planned = snapshot.with_pod(request, "a")
    assert Judge(request, planned).room(planned["a"]) == 1
    gone = planned.without_pod(*planned["a"].pods)
    assert Judge(request, gone).room(gone["a"]) == 2


def test_the_agent_tells_the_zone_that_attributes_do_not_and_a_device_far_from_the_cpus_is_a_no():
    pinned = claiming()
    pinned["spec"]["containers"][0]["resources"] = {each: {"cpu": 2, "memory": 1} for each in ("requests", "limits")}
    api = Objects(node("a"), device_class(), template(1), pinned, resource_slice("a", [device("g0")]))
    state = list_once(api, AggregatorSettings()).state.cluster
    body = msgspec.json.encode(msgspec.json.decode(report("a")) | {"draZones": {f"{DRIVER}/a/g0": 1}})
    state.set_agent_status("a", AgentStatus(report=decode_report(body, "a", 0, state.tick(), str)[1]))
    verdict = verdicts(state)["a"]
    assert state.node_state("a").devices.counts() == {1: {DRIVER: (1, 1)}}
    assert (verdict.admitted, verdict.reason) == (False, "DeviceAlignment")


def test_an_extended_resource_that_a_class_provides_is_no_certain_shortage():
    asking = pod("p", "", {"example.com/gpu": 1})
    objects = [node("a"), node("b"), asking, resource_slice("a", gpus(0))]
    plain = verdicts(list_once(Objects(*objects, device_class()), AggregatorSettings()).state.cluster)
    assert (plain["a"].admitted, plain["a"].cause[:29]) == (None, "no node lists example.com/gpu")
    provided = Objects(*objects, device_class(extendedResourceName="example.com/gpu"))
    assert answers(list_once(provided, AggregatorSettings()).state.cluster) == {"a": None, "b": False}


def test_a_malformed_slice_is_skipped_and_counted():
    bad = resource_slice("b", [device("g0", capacity={"memory": {"value": "lots"}})])
    api = Objects(node("a"), node("b"), resource_slice("a", gpus(0)), bad)
    assert list(list_once(api, AggregatorSettings()).state.view().devices) == ["a"]
    assert api.get("cluster")["skipped"] == 1


@pytest.mark.parametrize(("status", "missing", "answer"), [(404, [], False), (403, ["resourceslices"], None)])
def test_the_rest_works_without_the_api_or_the_permission(status, missing, answer):
    class Refusing(Objects):
        def request(self, method, path, *rest, **more):
            if method == "GET" and path.endswith("/resourceslices"):
                raise ApiError(status, "refused")
            return super().request(method, path, *rest, **more)

    api = Refusing(node("a"), device_class(), template(1), claiming(), pod("plain", ""))
    state = list_once(api, AggregatorSettings()).state.cluster
    assert [gap["resource"] for gap in api.get("cluster")["missing"]] == missing
    assert (answers(state), verdicts(state, "plain")["a"].admitted) == ({"a": answer}, True)
