"""A node's state, case by case. Its two zones have 8 CPUs each."""

import pytest
from msgspec.structs import replace

from nodetopo.model.admission import admit, release
from nodetopo.model.objects.nodes import Node
from nodetopo.model.placement.cluster_pod import cluster_pod
from nodetopo.model.placement.history import History
from nodetopo.model.placement.node_state import NodeReport, NodeState
from nodetopo.model.placement.pinning import asks_of
from tests.model.admission import building
from tests.model.placement.judging import judge_of, room_on, verdict_on

TOTALS = {"cpu": 16_000, "memory": 1 << 40, "pods": 110}
NODE = Node("n", "n", TOTALS, TOTALS)
IDLE = building.node(reserved=(), memory_manager_policy="None")


def pod(uid, *cpus, **fields):
    containers = [building.container(f"c{index}", count) for index, count in enumerate(cpus)]
    return replace(cluster_pod(building.pod(*containers, uid=uid)), name=uid, node="n", **fields)


def running(uid, *cpus, **fields):
    return pod(uid, *cpus, phase="Running", acknowledged=True, **fields)


def report(*pods, asked=0):
    inventory = IDLE
    for each in pods:
        inventory = admit(inventory, each).inventory
    return NodeReport(inventory, [each.uid for each in pods], asked)


def history(*events):
    """Each event is a pod's old and new record."""
    seen = History()
    for tick, (old, new) in enumerate(events, 1):
        seen = seen.seen(old, new, tick)
    return seen


def answer(state, *cpus):
    verdict = verdict_on(state, pod("asked", *cpus).demand)
    return verdict.doubt or verdict.admitted


def test_pods_that_the_report_lacks_are_replayed():
    pods = [pod("a", 5), running("b", 5)]
    state = NodeState(NODE, pods, report())
    assert (answer(state, 5), answer(state, 3), state.in_flight) == (False, True, tuple(pods))
    assert verdict_on(state, pod("c", 5).demand).reason == "TopologyAffinityError"
    assert room_on(state, pod("c", 3).demand, 9) == 2


def test_the_order_is_known_once_the_first_pod_was_acknowledged_before_the_second_was_bound():
    # The first takes zone 0. Either way 4 CPUs are left in one zone and 2 in the other, but a pod that needs 2 and
    # then 4 gets in only if the 2 are in zone 0.
    a, b = running("a", 6), pod("b", 4)
    assert answer(NodeState(NODE, [a, b], report()), 2, 4) == "history"
    in_turn = history((None, pod("a", 6)), (pod("a", 6), a), (None, b))
    assert answer(NodeState(NODE, [a, b], report(), history=in_turn), 2, 4) is True


def test_a_pod_that_has_ended_is_taken_out_but_one_that_the_watch_has_not_shown_is_not():
    a, b = running("a", 8), running("b", 8)
    assert answer(NodeState(NODE, [b], report(a, b), history=history((a, None))), 8) is True
    assert answer(NodeState(NODE, [replace(a, phase="Succeeded"), b], report(a, b)), 8) is True
    ahead = NodeState(NODE, [b], report(a, b))
    assert (answer(ahead, 8), answer(ahead, "500m"), ahead.requested["cpu"]) == (False, False, 16_000)


def test_a_pod_that_came_and_went_decides_where_another_landed():
    old, brief, late = running("old", 2), running("brief", 6), running("late", 2)
    assert answer(NodeState(NODE, [old, late], report(old)), 8) is True
    seen = history((None, brief), (None, late), (brief, None))
    assert answer(NodeState(NODE, [old, late], report(old), history=seen), 8) == "history"
    assert answer(NodeState(NODE, [old, late], report(old), history=seen), 4) is True


def test_a_pod_that_ends_while_another_is_in_flight_may_have_gone_first_or_not():
    old, going, late = running("old", 2), running("going", 6), pod("late", 2)
    during, before = history((None, late), (going, None)), history((going, None), (None, late))
    assert answer(NodeState(NODE, [old, late], report(old, going), history=during), 8) == "history"
    assert answer(NodeState(NODE, [old, late], report(old, going), history=before), 8) is True


def test_a_terminating_pod_holds_on_but_may_let_go_at_any_time():
    a, going, b = running("a", 2), running("going", 6, terminating=True), running("b", 4)
    state = NodeState(NODE, [a, going, b], report(a, going, b))
    assert (answer(state, 6), answer(state, 4)) == (False, True)
    assert answer(state.without({"going"}), 6) is True


def test_what_a_report_shows_of_a_pod_that_it_does_not_account_for_may_be_only_a_part():
    half = replace(report(pod("a", 5)), accounted=[])
    assert answer(NodeState(NODE, [running("a", 5, 5)], half), 5) == "history"


def test_a_running_pod_for_which_the_report_has_no_room_makes_it_unknown():
    full = running("a", 6), running("b", 6)
    assert answer(NodeState(NODE, [*full, running("c", 3)], report(*full)), 1) == "history"


def test_too_much_history_is_unknown():
    assert answer(NodeState(NODE, [pod(f"p{index}", 1) for index in range(12)], report()), 1) == "history"
    brief = [running(f"p{index}", 1) for index in range(40)]
    seen = history(*(event for each in brief for event in ((None, each), (each, None))))
    assert answer(NodeState(NODE, [], report(), history=seen), 1) == "report"
    assert answer(NodeState(NODE, [], report(asked=80), history=seen.since(report(asked=80), None, [])), 1) is True


@pytest.mark.parametrize(("cpus", "expected"), [(1, "report"), (17, False)])
def test_without_a_report_only_the_totals_can_tell(cpus, expected):
    assert answer(NodeState(NODE, problem="the agent is away"), cpus) == expected


def test_where_pods_may_be_out_of_sight_nothing_is_a_yes():
    state = NodeState(NODE, [], report(), watch_problem="the watch is broken")
    assert (answer(state, 1), answer(state, 9), room_on(state, pod("a", 1).demand, 5)) == ("report", False, 0)


def test_adding_a_pod_twice_changes_nothing_and_taking_it_out_frees_it():
    a, b = pod("a", 5), pod("b", 5)
    state = NodeState(NODE, [], report()).with_pod(a).with_pod(b)
    assert state.with_pod(b) is state
    assert (answer(state, 5), state.requested["cpu"], state.zones_of(b)) == (False, 10_000, {1})
    assert (answer(state.without({"a"}), 8), state.without({"a"}).requested["cpu"]) == (True, 5000)


def test_demands_that_differ_only_in_their_containers_names_share_one_verdict():
    state, demands = NodeState(NODE, [], report()), [building.pod(building.container(name, 9)).demand for name in "ab"]
    assert state.admission(asks_of(demands[0])) is state.admission(asks_of(demands[1]))
    judges = [judge_of(state, each) for each in demands]
    causes = [judge.request.with_names(judge.verdict(state).cause) for judge in judges]
    assert causes == [f"container {name} needs 9 CPUs in one zone" for name in "ab"]


def test_a_pod_that_the_report_shows_without_accounting_for_it_may_be_just_where_it_is_shown():
    old, gone, late = running("old", 2), running("gone", 6), running("late", 2)
    shown = NodeReport(release(report(old, gone, late).inventory, "gone"), ["old"])
    assert answer(NodeState(NODE, [old, late], shown), 8) == "history"  # replayed, it would land beside the old one


def test_holdings_without_a_uid_are_not_counted_twice():
    a = running("a", 5)
    unowned = report(replace(a, uid="", kubelet_uid=""))
    assert answer(NodeState(NODE, [a], unowned), 6) == "history"


def test_the_deletion_of_a_mirror_does_not_end_its_static_pod():
    a, mirror = running("a", 8), replace(running("mirror", 8), kubelet_uid="hash")
    seen = history((mirror, None))
    assert answer(NodeState(NODE, [a], report(a, mirror), history=seen), 8) is not True
    again, later = replace(mirror, uid="again"), report(a, mirror, asked=2)
    seen = seen.seen(None, again, 2).since(later, report(a, mirror), [a, again])
    assert NodeState(NODE, [a, again], later, history=seen).admission(asks_of(pod("b", 8).demand)).admitted is False


def test_a_pod_may_have_been_rejected_for_one_that_the_newer_report_no_longer_has():
    gone, kept, coming = running("gone", 8), running("kept", 6), pod("coming", 3)
    before = report(gone, kept)
    after = NodeReport(release(before.inventory, "gone"), ["kept"], asked=2)
    seen = history((None, coming), (gone, None)).since(after, before, [kept, coming])
    inventories = NodeState(NODE, [kept, coming], after, history=seen).inventories()
    assert sorted(len(each.free_cpus()) for each in inventories) == [7, 10]


def test_a_policy_that_is_only_assumed_gives_a_yes_where_every_policy_would():
    policies = replace(IDLE.policies, topology_manager_policy="none", topology_manager_policy_assumed=True)
    state = NodeState(NODE, [], NodeReport(replace(IDLE, policies=policies), [], 0))
    assert [answer(state, *cpus) for cpus in ([8], [9], [5, 5], [17])] == [True, "model", "model", False]
    assert "whether a flag sets the topologyManagerPolicy" in verdict_on(state, pod("wide", 9).demand).message
    assert room_on(state, pod("p", 5).demand, 9) == 2
    assert verdict_on(state.with_pod(pod("a", 5)).with_pod(pod("b", 5)), pod("c", 5).demand).admitted is None


def test_a_file_that_flags_may_override_gives_a_yes_only_where_no_flag_could_matter():
    idle = replace(IDLE, policies=replace(IDLE.policies, topology_manager_policy="best-effort", unconfirmed=True))
    state = NodeState(NODE, [], NodeReport(idle, [], 0))
    assert [answer(state, *cpus) for cpus in ([8], [10], [6, 6], [3])] == [True, "model", "model", "model"]
    odd = running("odd", 1)  # so there is no full-pcpus-only
    held = replace(report(odd).inventory, policies=idle.policies)
    assert answer(NodeState(NODE, [odd], NodeReport(held, ["odd"], 0)), 3) is True


def test_a_pod_whose_containers_have_exited_or_that_the_kubelet_has_dropped_may_be_gone():
    job = running("job", 5)
    held = report(job)
    assert [len(NodeState(NODE, [each], held).inventories()) for each in (job, replace(job, exited=True))] == [1, 2]
    assert len(NodeState(NODE, [job], replace(held, ending=["job"])).inventories()) == 2
