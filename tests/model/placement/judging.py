"""Questions about one node, for tests that have no cluster."""

from nodetopo.model.placement.cluster_pod import ClusterPod
from nodetopo.model.placement.judge import Judge
from nodetopo.model.placement.request import PodRequest
from nodetopo.model.placement.snapshot import ClusterSnapshot


def judge_of(state, demand):
    request = PodRequest(ClusterPod("asked", "default", "asked", "", "Pending", demand, "asked"))
    return Judge(request, ClusterSnapshot({state.node.name: state}))


def verdict_on(state, demand):
    return judge_of(state, demand).explained(state)


def room_on(state, demand, most):
    return judge_of(state, demand).room(state, most)
