"""Each node's state as the watches and the collector keep it."""

import msgspec
import pytest

from nodetopo.aggregator.settings import AggregatorSettings
from nodetopo.aggregator.single_listing import list_once
from nodetopo.cluster import collector
from nodetopo.cluster.subscribers import Subscriber
from nodetopo.kube.api import ApiError
from tests.cluster.agents import Agents, report
from tests.cluster.objects import Objects, node, pod
from tests.lab.waiting import until
from tests.model.placement.judging import verdict_on

NEVER = 1e9


@pytest.fixture
def agents():
    with Agents() as server:
        server.replies = {"a": report("a"), "b": report("b")}
        yield server


@pytest.fixture
def follow(serve, agents):
    def start(api, **settings):
        routes = serve(api, agent_url=agents.template, **{"usage_interval": NEVER, **settings}).aggregator.routes
        until(lambda: all(each.inventory for each in routes.state.cluster.snapshot()), "the reports", 20)
        return routes

    return start


def pinned(name, on, cpus=5, **more):
    asked = {"cpu": cpus, "memory": "1Gi"}
    return pod(name, on, asked, limits=asked, **more)


def answer(state, on="a"):
    verdict = verdict_on(state.node_state(on), state.pod_named("default", "asking").demand)
    return verdict.doubt or verdict.admitted


def test_only_a_change_that_matters_gives_a_node_a_new_state(follow, agents, monkeypatch):
    monkeypatch.setattr(collector, "_SILENT_STEPS", 10**6)
    api = Objects(node("a"), node("b"), pod("web", "a"))
    state, heard = follow(api, usage_interval=0.1).state.cluster, []
    subscriber = Subscriber()
    subscriber.node_state_changed = heard.append
    state.subscribe(subscriber)
    before, reads = state.snapshot(), len(agents.reads["a"])
    api.change(pod("web", "a"), {"metadata": {"annotations": {"noise": "1"}}})
    until(lambda: len(agents.reads["a"]) > reads + 1, "the same report to be read again", 20)
    assert (state.snapshot().index is before.index, heard) == (True, [])
    api.add(pod("more", "a"))
    until(lambda: heard, "the change", 10)
    assert (set(heard), len(state.node_state("a").pods)) == ({"a"}, 2)
    assert state.snapshot()["b"] is before["b"]
    api.remove(node("b"))
    until(lambda: state.node_names() == ["a"], "the node to go", 10)


def test_a_reservation_counts_until_its_pod_is_bound_anywhere_or_deleted(follow):
    api = Objects(node("a"), node("b"), *(pinned(name, "") for name in ("asking", "one", "two", "three")))
    state = follow(api).state.cluster
    one, two, three = (state.pod_named("default", name) for name in ("one", "two", "three"))
    assert all(state.assume(each, "a") for each in (one, one, two))
    assert (answer(state), [each.name for each in state.node_state("a").in_flight]) == (False, ["one", "two"])
    state.forget_assumed(two.uid)
    assert answer(state) is True

    state.assume(two, "a")
    api.change(pinned("two", "b"), {"spec": {"nodeName": "b"}})
    api.remove(pinned("one", ""))
    until(lambda: not state.node_state("a").pods, "both reservations to end", 10)
    assert [each.name for each in state.node_state("b").in_flight] == ["two"]
    assert not any([state.assume(one, "a"), state.assume(two, "a"), state.assume(three, "nowhere")])


def test_an_agent_is_read_again_until_its_report_has_the_new_pod(follow, agents):
    api = Objects(node("a"))
    state = follow(api).state.cluster
    reads, uid = len(agents.reads["a"]), api.add(pinned("new", "a"))["metadata"]["uid"]
    until(lambda: len(agents.reads["a"]) > reads + 2, "repeated reads", 10)
    assert state.node_state("a").in_flight
    agents.replies["a"] = msgspec.json.encode(msgspec.json.decode(report("a")) | {"accountedPods": [uid]})
    until(lambda: not state.node_state("a").in_flight, "the pod to be accounted for", 20)


def test_an_agent_that_falls_silent_or_unready_is_noticed_without_any_event(follow, agents):
    state = follow(Objects(node("a"), node("b"), pinned("asking", ""))).state.cluster
    del agents.replies["a"]
    agents.replies["b"], agents.unready = report("b", problems=("the kubelet is away",)), {"b"}
    until(lambda: answer(state, "a") == answer(state, "b") == "report", "both to be doubted", 10)


def test_a_report_of_one_namespace_is_of_no_use(serve, agents):
    agents.replies["a"] = msgspec.json.encode(msgspec.json.decode(report("a")) | {"namespace": "team"})
    state = serve(Objects(node("a"), pinned("asking", "")), agent_url=agents.template).aggregator.routes.state.cluster
    until(lambda: "only the namespace team" in state.node_state("a").problem, "the report", 10)
    assert answer(state) == "report"


def test_a_report_that_does_not_list_the_pods_that_it_accounts_for_is_of_no_use(serve, agents):
    agents.replies["a"] = msgspec.json.encode(msgspec.json.decode(report("a")) | {"accountedPods": None})
    state = serve(Objects(node("a"), pinned("asking", "")), agent_url=agents.template).aggregator.routes.state.cluster
    until(lambda: "which pods" in state.node_state("a").problem, "the report", 10)
    assert answer(state) == "report"


def test_nothing_is_a_yes_where_one_namespace_is_watched(follow):
    assert answer(follow(Objects(node("a"), pinned("asking", "")), namespace="default").state.cluster) == "report"


def test_nothing_is_a_yes_while_the_pod_watch_is_broken_nor_after_a_list_until_the_next_report(follow, agents):
    routes = follow(Objects(node("a"), pinned("asking", "")))
    state, watch = routes.state.cluster, routes.watches.watches["pods"]
    assert answer(state) is True
    watch.note_failure(ApiError(0, "connection refused"))
    assert answer(state) == "report"
    assert "connection refused" in state.node_state("a").watch_problem
    state.set_watch_problems("", "")
    assert answer(state) is True

    news, state.on_news = state.on_news, lambda _: None
    watch.list()
    assert answer(state) == "report"
    news("a")
    until(lambda: answer(state) is True, "the next report", 10)


def test_a_record_has_what_scheduling_needs_and_replicas_share_it():
    def replica(name, on):
        owner = {"kind": "StatefulSet", "uid": "s", "controller": True}
        manifest = pod(name, on, ownerReferences=[owner], status={"nominatedNodeName": "a"})
        manifest["spec"]["containers"][0]["ports"] = [{"containerPort": 80, "hostPort": 8080}]
        manifest["spec"] |= {
            "priority": 7,
            "preemptionPolicy": "Never",
            "schedulerName": "nodetopo",
            "schedulingGates": [{"name": "quota"}],
            "nodeSelector": {"pool": "gpu"},
            "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": f"data-{name}"}}],
        }
        return manifest

    newer = pod("newer", "")
    newer["spec"]["tolerations"] = [{"key": "k", "operator": "Gt", "value": "1"}]
    api = Objects(node("a"), node("gpu", labels={"pool": "gpu"}), replica("db-0", "a"), replica("db-1", ""), newer)
    state = list_once(api, AggregatorSettings()).state.cluster
    bound, waiting = (state.pod_named("default", name) for name in ("db-0", "db-1"))
    assert bound.rules is waiting.rules
    assert (bound.priority, bound.preempts, bound.controller, bound.scheduler_name) == (
        7,
        False,
        "StatefulSet",
        "nodetopo",
    )
    assert (bound.rules.spec.scheduling_gates[0].name, str(bound.rules.host_ports[0])) == ("quota", "8080/TCP")
    assert (bound.rules.spec.node_selector, bound.volume_claims) == ({"pool": "gpu"}, ("data-db-0",))
    assert state.snapshot().nominated == {"a": (waiting,)}
    assert state.pod_named("default", "newer").rules.spec is None


@pytest.mark.parametrize(
    ("selector", "observed", "covers", "allowed"),
    [({"matchLabels": {"app": "db"}}, 0, True, 0), ({}, 9, True, 2), (None, 9, False, 2)],
)
def test_a_budget_allows_nothing_until_its_status_is_current(selector, observed, covers, allowed):
    budget = {"kind": "PodDisruptionBudget", "metadata": {"name": "db", "namespace": "default", "generation": 1}}
    budget |= {"spec": {"selector": selector}, "status": {"observedGeneration": observed, "disruptionsAllowed": 2}}
    [found] = list_once(Objects(budget), AggregatorSettings()).state.cluster.budgets.values()
    assert (found.covers("default", {"app": "db"}), found.allowed) == (covers, allowed)
    assert not found.covers("other", {"app": "db"})


def test_a_resize_counts_as_the_nodes_kubelet_counts_it(serve):
    # One container gives 2 CPUs to the other. Until 1.37 each counts at its greater amount.
    before = [{"name": name, "resources": {"requests": {"cpu": cpus}}} for name, cpus in (("c0", 3), ("c1", 1))]
    api = Objects(node("a"), pod("p", "a", {"cpu": 1}, {"cpu": 3}, status={"containerStatuses": before}))
    served = serve(api)
    state = served.aggregator.routes.state.cluster
    assert (served.get("nodes/a")["requested"]["cpu"], state.node_state("a").requested["cpu"]) == (6, 6000)
    api.change(node("a"), {"status": {"nodeInfo": {"kubeletVersion": "v1.37.0"}}})
    served.until("cluster", lambda cluster: cluster["requested"]["cpu"] == 4)
    assert state.node_state("a").requested["cpu"] == 4000


def test_a_resize_of_the_whole_pod_counts_at_what_it_still_runs_with():
    shrinking = pod("p", "a", status={"resources": {"requests": {"cpu": 4}}})
    shrinking["spec"]["resources"] = {"requests": {"cpu": 2}}
    assert Objects(node("a"), shrinking).get("nodes/a")["requested"]["cpu"] == 4
