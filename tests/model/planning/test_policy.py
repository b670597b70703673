"""What a restart with another policy would end. test_on_kubelets.py has the verdicts."""

from msgspec.structs import replace

from nodetopo.model.placement.node_state import NodeReport, NodeState
from nodetopo.model.placement.snapshot import ClusterSnapshot
from nodetopo.model.planning.policy import plan_policy
from nodetopo.model.planning.search import Search
from tests.model.planning.clusters import World, pod, stopped_clock


def test_a_report_that_lacks_a_starting_pod_gives_no_yes():
    world = World().node("a", pod("old", 2))

    def verdicts(*pods):
        state = NodeState(world.nodes["a"], [*world.pods, *pods], NodeReport(world.inventories["a"], {"old"}))
        found = plan_policy(Search(ClusterSnapshot({"a": state}), stopped_clock), ["a"], "restricted", None)
        return {each.verdict.admitted for each in found}

    assert verdicts() == {True}
    assert verdicts(replace(pod("new", 2), node="a", acknowledged=True)) == {None}
