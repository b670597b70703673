"""Bind: the order on a node, and what each kind of failure leaves behind."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from nodetopo.extender import timing, verdict_cache
from nodetopo.kube.api import ApiError
from tests.lab.waiting import until
from tests.model.admission.building import container


@pytest.fixture
def rig(rig):
    """One node, with room for one pod of 10 CPUs."""
    rig.add_node("a")
    rig.run("a", "resident", 9)
    return rig.start()


def has_room(rig):
    probe = rig.get("resident")
    probe["metadata"]["uid"], probe["spec"]["nodeName"] = "probe", ""
    return rig.filter(probe, "a")["NodeNames"] == ["a"]


def failing(status):
    def on_binding(_):
        raise ApiError(status, "it went wrong")

    return on_binding


def test_of_many_pods_that_passed_the_filter_only_one_gets_the_last_zone(rig):
    pods = [rig.pod(f"p{number}", 10) for number in range(8)]
    assert all(rig.filter(pod)["NodeNames"] for pod in pods)
    with ThreadPoolExecutor(8) as pool:
        errors = sorted(pool.map(lambda pod: rig.bind(pod, "a"), pods))
    assert errors[0] == ""
    assert all("would reject the pod" in error for error in errors[1:])
    assert sorted(rig.node_of(pod["metadata"]["name"]) for pod in pods) == [""] * 7 + ["a"]


def test_a_node_gets_its_next_pod_once_it_has_admitted_the_last_and_holds_up_no_other(rig):
    rig.add_node("b")
    assert rig.bind(rig.pod("first", 2), "a") == ""
    with ThreadPoolExecutor() as pool:
        second = pool.submit(rig.bind, rig.pod("second", 10), "a")
        until(lambda: rig.metric("reservations") == 1, "the second to wait")
        assert not has_room(rig)
        rig.settle()
        assert (rig.bind(rig.pod("other", 2), "b"), rig.bind(rig.pod("plain", 2, pinned=False), "a")) == ("", "")
        assert rig.node_of("second") == ""
        rig.admit("first")
        assert (second.result(), rig.node_of("second")) == ("", "a")


def test_a_node_with_a_long_queue_loses_its_lead(rig, monkeypatch):
    def scores():
        return [each["Score"] for each in rig.call("prioritize", {"Pod": small, "NodeNames": ["a", "b"]})]

    rig.add_node("b"), rig.settle()
    small = rig.pod("small", 1)
    assert rig.bind(rig.pod("first", 1), "a") == ""
    with ThreadPoolExecutor() as pool:
        pool.submit(rig.bind, rig.pod("second", 1), "a")
        until(lambda: rig.metric("reservations") == 1, "the second to wait")
        assert scores() == [10, 9]
        monkeypatch.setattr(verdict_cache, "_LONGEST_QUEUE", 0)
        assert scores() == [9, 10]
        rig.admit("first")


def test_a_wait_that_the_scheduler_or_the_clock_ends_binds_nothing(rig, monkeypatch):
    assert rig.bind(rig.pod("first", 2), "a") == ""
    with pytest.raises(requests.Timeout):
        rig.bind(rig.pod("second", 10), "a", timeout=0.2)
    until(lambda: has_room(rig), "the room to be given back", 10)
    monkeypatch.setattr(timing, "TURN", 0.2)
    assert "did not come within" in rig.bind(rig.get("second"), "a")
    rig.admit("first"), rig.settle()
    assert (rig.node_of("second"), has_room(rig)) == ("", True)
    assert rig.metric('bindings_total{result="refused"}') == 2


@pytest.mark.parametrize("status", [403, 429, 500, 0])
def test_a_binding_that_failed_gives_its_room_back(rig, status):
    rig.api.on_binding = failing(status)
    assert "it went wrong" in rig.bind(rig.pod("p", 10), "a")
    assert (has_room(rig), rig.metric("reservations")) == (True, 0)


def test_a_binding_whose_answer_was_lost_counts_as_made(rig):
    rig.api.on_binding = lambda carry_out: failing(0)(carry_out())
    assert (rig.bind(rig.pod("p", 10), "a"), has_room(rig)) == ("", False)


def test_a_binding_that_was_given_up_cannot_take_effect_later(rig):
    late = []
    rig.api.on_binding = lambda carry_out: failing(504)(late.append(carry_out))
    assert rig.bind(rig.pod("p", 10), "a")
    assert has_room(rig)
    with pytest.raises(ApiError, match="409"):
        late[0]()


def test_the_room_is_kept_for_as_long_as_the_outcome_is_unknown(rig, monkeypatch):
    monkeypatch.setattr(timing, "TURN", 1)
    answered = threading.Event()
    rig.api.on_binding = lambda _: failing(0)(answered.wait(20))
    pod = rig.pod("p", 10)
    assert "room is kept" in rig.bind(pod, "a")
    assert not has_room(rig)
    assert "still under way" in rig.filter(pod)["Error"]
    assert "still under way" in rig.bind(pod, "a")
    answered.set()
    until(lambda: has_room(rig), "the room to be given back", 10)


def test_a_pod_that_is_deleted_replaced_or_bound_by_someone_else_leaves_no_reservation(rig):
    rig.add_node("b")
    meanwhile = {
        "deleted": lambda: rig.remove("deleted"),
        "replaced": lambda: (rig.remove("replaced"), rig.pod("replaced", 10)),
        "taken": lambda: rig.patch("taken", {"spec": {"nodeName": "b"}}),
    }
    for name, happen in meanwhile.items():
        rig.api.on_binding = lambda carry_out, happen=happen: (happen(), carry_out())[1]
        pod = rig.pod(name, 10)
        rig.filter(pod)
        assert rig.bind(pod, "a").startswith("cannot bind")
        assert has_room(rig)
    assert (rig.node_of("replaced"), rig.node_of("taken")) == ("", "b")


def test_a_pod_that_changed_since_the_filter_is_bound_and_binding_it_again_is_no_error(rig):
    pod = rig.pod("p", 10)
    rig.filter(pod)
    rig.patch("p", {"metadata": {"labels": {"a": "b"}}})
    assert (rig.bind(pod, "a"), rig.node_of("p"), rig.bind(pod, "a")) == ("", "a", "")


def test_a_new_leader_waits_for_its_watch_to_show_what_the_last_one_bound(rig):
    first, second = rig.pod("first", 10), rig.pod("second", 10)
    rig.settle()
    table, delivered = rig.extender.cluster.state.pods, threading.Event()
    update = table.update
    table.update = lambda *event: (delivered.wait(20), update(*event))
    rig.patch(first["metadata"]["name"], {"spec": {"nodeName": "a"}})
    assert has_room(rig)  # as far as it knows
    threading.Timer(0.4, delivered.set).start()
    assert "would reject the pod" in rig.bind(second, "a")


def test_a_restart_forgets_no_pod_that_is_bound_but_not_reported(rig):
    assert rig.bind(rig.pod("p", 10), "a") == ""
    rig.extender.stop()
    assert not has_room(rig.start())


def test_the_agent_scans_afresh_before_a_pod_is_bound_whose_verdict_a_jobs_end_could_turn(rig, monkeypatch):
    def reply(handler):
        is_fresh = handler.headers.get("Cache-Control") == "no-cache"
        scans.extend([True] * is_fresh)
        handler.answer(200, json.dumps(report | {"endingPods": [job] if scans else []}).encode())

    monkeypatch.setattr(timing, "DOUBT", 0.1)
    rig.add_node("b", gpus=[[1]])
    job, scans = rig.run("b", "job", 14)["metadata"]["uid"], []
    rig.settle()
    report, rig.agents.replies["b"] = json.loads(rig.agents.replies["b"]), reply
    spec = {"containers": [container("app", 4, gpus=1)], "initContainers": [container("init", 4)]}
    fragile = rig.pod("fragile", 4, **spec)
    assert rig.filter(fragile, "b")["NodeNames"] == ["b"]
    assert "pods that are starting or ending" in rig.bind(fragile, "b")
    assert (rig.bind(rig.pod("plain", 4), "b"), len(scans)) == ("", 1)
