"""After any events, repeated, out of order or replaced by lists, the running totals equal a count from nothing."""

import time
from collections import Counter

import msgspec
from hypothesis import given, settings
from hypothesis import strategies as st

from nodetopo.aggregator.settings import AggregatorSettings
from nodetopo.aggregator.state import AggregatorState
from nodetopo.aggregator.usage.samples import take_sample
from nodetopo.cluster.pod_records import PodRecord
from nodetopo.model.base.selectors import parse_selector
from nodetopo.model.objects.demand import ContainerSpec, Resources, compute_demand
from nodetopo.model.objects.nodes import Node
from nodetopo.model.usage.amounts import PodUsage, Usage, Used

NODES, UIDS = ["a", "b", "c"], list("uvwxyz")
RESOURCES = ("cpu", "memory", "example.com/gpu")

amounts = st.dictionaries(st.sampled_from(RESOURCES), st.integers(0, 7))
containers = st.builds(
    ContainerSpec, st.just("c"), st.sampled_from(["init", "app"]), st.builds(Resources, amounts, amounts)
)
pods = st.fixed_dictionaries(
    {
        "namespace": st.sampled_from(["one", "two"]),
        "node": st.sampled_from(["", "a", *NODES, "unknown"]),
        "phase": st.sampled_from(["Pending", "Running", "Running", "Succeeded", "Failed"]),
        "demand": st.lists(containers, min_size=1, max_size=3).map(compute_demand),
    }
)
nodes = st.fixed_dictionaries(
    {
        "allocatable": st.sampled_from([{"cpu": 9000, "memory": 9, "pods": 2}, {"cpu": 2000, "example.com/gpu": 8}]),
        "ready": st.sampled_from([True, True, False]),
        "cordoned": st.sampled_from([False, False, True]),
        "labels": st.sampled_from([{}, {}, {"other": ""}]),
    }
)
steps = st.one_of(
    st.tuples(st.just("pod"), st.sampled_from(UIDS), st.none() | pods),
    st.tuples(st.just("node"), st.sampled_from(NODES), st.none() | nodes),
    st.tuples(st.just("pods"), st.none(), st.dictionaries(st.sampled_from(UIDS), pods, min_size=3)),
    st.tuples(st.just("nodes"), st.none(), st.dictionaries(st.sampled_from(NODES), nodes, min_size=1)),
    st.tuples(st.just("sample"), st.sampled_from(NODES), st.integers(0, 9)),
)
MAKE = {
    "pod": lambda uid, fields: PodRecord(uid=uid, name=uid, kubelet_uid=uid, **fields),
    "node": lambda name, fields: Node(name, name, {}, **fields),
}


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(st.lists(st.tuples(steps, st.integers(1, 2)), min_size=10, max_size=25))
def test_the_totals_equal_a_recount(history):
    state = AggregatorState(AggregatorSettings(node_selector=parse_selector("!other")))
    tables, truth = {"pod": state.cluster.pods, "node": state.cluster.nodes}, {"pod": {}, "node": {}}
    for (step, key, value), repeats in history:
        kind = step.removesuffix("s")
        for _ in range(repeats):
            if step == "sample":
                usage = Usage(0, pods=tuple(PodUsage(uid, "", "", Used(0.1, value)) for uid in UIDS))
                state.set_sample(key, take_sample(usage, {}, state.cluster.pods_on(key), time.monotonic()))
            elif step != kind:
                truth[kind] = {uid: MAKE[kind](uid, fields) for uid, fields in value.items()}
                tables[kind].replace(dict(truth[kind]))
            else:
                truth[kind][key] = value and MAKE[kind](key, value)
                tables[kind].update(key, truth[kind][key])
        state.cluster.review()
        check(state, *([each for each in truth[kind].values() if each] for kind in ("node", "pod")))
    for table in tables.values():
        table.replace({})
    assert not any(msgspec.structs.astuple(state.view())[2:]), "something was left behind"


def check(state, nodes, pods):
    view, unfinished = state.view(), [pod for pod in pods if pod.phase not in ("Succeeded", "Failed")]
    on = {name: [pod for pod in unfinished if pod.node == name] for name in ["", *NODES, "unknown"]}
    pool = [node for node in nodes if node.ready and not node.labels]
    pooled = [pod for node in pool for pod in on[node.name]]
    totals = view.totals
    assert msgspec.structs.astuple(totals.pending) == tally(on[""])
    assert msgspec.structs.astuple(totals.outside) == tally(
        [pod for pod in unfinished if pod.node and pod not in pooled]
    )
    assert msgspec.structs.astuple(totals.pooled) == tally(pooled)
    assert (totals.ready, totals.cordoned) == (len(pool), sum(node.cordoned and not node.labels for node in nodes))
    assert totals.allocatable == summed(node.allocatable for node in pool)
    assert totals.guess == summed(guess(on[node.name]) for node in pool)
    assert totals.free == summed(
        Counter(node.allocatable) - Counter(tally(on[node.name])[1], pods=len(on[node.name]))
        for node in pool
        if not node.cordoned
    )
    accounts = {name: msgspec.structs.astuple(each.sums) for name, each in view.accounts.items()}
    assert accounts == {name: tally(there) for name, there in on.items() if name and there}
    assert view.namespaces.keys() == {pod.namespace for pod in unfinished}
    for name, account in view.namespaces.items():
        own = {node: [pod for pod in there if pod.namespace == name] for node, there in on.items()}
        assert msgspec.structs.astuple(account.pending) == tally(own.pop(""))
        assert msgspec.structs.astuple(account.bound) == tally([pod for there in own.values() for pod in there])
        assert account.guess == summed(map(guess, own.values()))
    sampled = [(node, uid, pod) for node, sample in view.samples.items() for uid, pod in sample.pods.items()]
    assert all(uid in [pod.uid for pod in on[node]] for node, uid, _ in sampled)
    in_pool = [pod.used()[1] for node, _, pod in sampled if node in [each.name for each in pool]]
    assert max(state.summary().usage.used[1], 0) == sum(in_pool)
    by_namespace = summed({pod.namespace: pod.used()[0]} for _, _, pod in sampled)
    assert {name: each.cpu for name, each in view.namespace_usage.items()} == by_namespace


def summed(parts):
    return dict(sum(map(Counter, parts), Counter()))


def tally(pods):
    return len(pods), summed(pod.demand.requested for pod in pods), summed(pod.demand.limits for pod in pods)


def guess(pods):
    asked = [{**each.limits, **each.requests} for pod in pods for each in pod.demand.containers if each.kind == "app"]
    known = {resource: [each[resource] for each in asked if resource in each] for resource in ("cpu", "memory")}
    return {resource: (len(asked) - len(some)) * sum(some) // len(some) for resource, some in known.items() if some}
