"""Which nodes pass, and which of them is preferred."""

from nodetopo.model.placement.claimed_devices import alignment
from nodetopo.model.placement.node_state import NodeState
from nodetopo.model.placement.pinning import asks_of
from nodetopo.model.placement.scoring import UnknownVerdictPolicy, best_node, rank, scores, with_claims
from nodetopo.model.placement.verdict import NodeVerdict
from tests.lab.hardware import two_sockets
from tests.model.admission.building import container, node, pod
from tests.model.dra import building as dra
from tests.model.placement.filled import filled
from tests.model.placement.judging import judge_of


def holding(*cpus, name="n", **settings):
    """Two zones, by default of 7 and 8 CPUs, with a pod of each size."""
    pods = (pod(container("app", count), uid=f"p{number}") for number, count in enumerate(cpus))
    return filled(node(**settings), *pods, name=name)


def scored(states, cpus, gpus=None):
    demand = pod(container("app", cpus, gpus=gpus)).demand
    return scores([rank(state, asks_of(demand)) for state in states])


def test_the_tightest_zone_wins_and_equal_nodes_tie():
    assert scored([holding(), holding(3), holding(1), holding(3)], 4) == [8, 10, 9, 10]


def test_a_whole_zone_is_kept_whole_unless_the_pod_fills_it():
    small, large = holding(), holding(1, machine=two_sockets(cores=8))
    assert scored([small, large], 2) == [9, 10]
    assert scored([small, large], 7) == [10, 9]


def test_under_best_effort_an_aligned_placement_beats_a_tighter_one_that_spans_zones():
    spanning, aligned = holding(4, 5, policy="best-effort"), holding(policy="best-effort")
    unpinned = holding(policy="none", cpu_manager_policy="none", memory_manager_policy="None")
    assert scored([spanning, aligned, unpinned], 6) == [2, 10, 1]


def test_the_cpus_beside_free_devices_are_kept_for_pods_that_want_the_devices():
    with_gpus, without = holding(3, gpus=[[0], [0]]), holding()
    assert scored([with_gpus, without], 4) == [9, 10]
    assert scored([holding(gpus=[[0], [0]]), holding(gpus=[[0]])], 2, gpus=1) == [9, 10]


def test_a_node_that_cannot_be_judged_scores_lowest():
    assert scored([NodeState(holding().node), holding()], 4) == [0, 10]


def test_each_flag_decides_one_doubt_and_a_passing_doubt_is_waited_out():
    doubts = [NodeVerdict(None, doubt=doubt) for doubt in ("report", "model", "history")]
    assert list(map(UnknownVerdictPolicy().passes, doubts)) == [False, False, False]
    assert list(map(UnknownVerdictPolicy(when_unknown=True).passes, doubts)) == [False, True, False]
    assert list(map(UnknownVerdictPolicy(without_report=True, when_unknown=False).passes, doubts)) == [
        True,
        False,
        False,
    ]
    assert not UnknownVerdictPolicy(True, True).passes(NodeVerdict(False))


def test_the_best_node_is_one_that_admits_the_pod():
    states = [holding(4, 5, name="scattered"), holding(name="empty"), holding(2, name="tight")]
    assert best_node(judge_of(states[0], pod(container("app", 5)).demand), states).node.name == "tight"
    assert best_node(judge_of(states[0], pod(container("app", 9)).demand), states) is None


def with_dra(state, *zones, held=()):
    state.devices = dra.devices_of(dra.gpus(*zones), held)
    return state


def test_a_pod_with_claims_prefers_the_node_where_its_cpus_land_beside_free_devices():
    demand, claims = pod(container("app", 4)).demand, dra.asks_for(dra.request(2))
    states = [
        with_dra(holding(3), 0, 0, 1, 1, held=["g0", "g1"]),
        with_dra(holding(3), 0, 0, 1, 1, held=["g0"]),
        with_dra(holding(), 0, 0, 1, 1),
        with_dra(holding(4), 0, 0, 1, 1, held=["g0", "g1"]),  # here they land in zone 1
    ]
    request = judge_of(states[0], demand).request
    ranks = [with_claims(rank(state, request.asks), alignment(request, claims, state)) for state in states]
    assert scores(ranks) == [3, 4, 10, 9]


def test_a_pod_without_claims_leaves_the_cpus_beside_free_dra_devices():
    assert scored([with_dra(holding(3), 0, 0), with_dra(holding(), 0, held=["g0"])], 4) == [9, 10]
