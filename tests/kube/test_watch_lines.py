"""Whatever bytes come, each decoder gives a value or an ApiError."""

import contextlib
import copy
import json
import logging
from random import Random

import pytest

from nodetopo.aggregator.settings import AggregatorSettings
from nodetopo.aggregator.state import AggregatorState
from nodetopo.aggregator.watches import aggregator_watches
from nodetopo.kube.api import ApiError
from nodetopo.kube.watch import split_lines
from tests.cluster import objects

TIME = "2026-01-01T00:00:00Z"
ODD = [None, True, -1, 1e300, 10**30, "", "\0", "1e999999", "0001-01-01T00:00:00", "x" * 300, [], [None], {}, {"": {}}]
OWNER = {"ownerReferences": [{"kind": "DaemonSet", "uid": "d", "controller": True}], "labels": {"a": "b"}}
STATUS = {
    "startTime": TIME,
    "reason": "OutOfcpu",
    "conditions": [
        {"type": "PodScheduled", "status": "False", "lastTransitionTime": TIME},
        {"type": "PodResizePending", "reason": "Infeasible"},
    ],
    "containerStatuses": [
        {"name": "c0", "restartCount": 3, "state": {"waiting": {"reason": "x"}}, "resources": {"limits": {"cpu": 1}}}
    ],
}
SAMPLES = {
    "nodes": [objects.node("n", labels={"a": "b"})],
    "pods": [objects.pod("p", on, {"cpu": "1"}, phase="Failed", status=STATUS, **OWNER) for on in ("", "n")],
    "agents": [objects.agent_pod("n", 8080)],
    "resourcequotas": [objects.quota("q", {"cpu": "1"}, {"cpu": "1"}, scopeSelector={"matchExpressions": []})],
    "noderesourcetopologies": [
        objects.topology("n", {"cpu": "1"}, pods=[]) | {"metadata": {"managedFields": [{"manager": "m", "time": TIME}]}}
    ],
    "daemonsets": [{"metadata": {}, "spec": {"updateStrategy": {"type": "OnDelete"}}}],
    "controllerrevisions": [{"metadata": OWNER, "revision": 1}],
    "nodegroups": [
        {"metadata": {}, "spec": {"nodeSelector": {"matchExpressions": [{"key": "a", "operator": "Exists"}]}}}
    ],
}


def slots(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from slots(value[key])


def damaged(random, whole):
    text = json.dumps(whole).encode()
    at = random.randrange(len(text))
    if random.random() < 0.3:
        return (
            text[:at] + random.choice([b"", b"\xff", b'"', b"\\ud800", b"[" * 5000]) + text[at + random.randrange(3) :]
        )
    whole = copy.deepcopy(whole)
    parent, key = random.choice(list(slots(whole)))
    parent[key] = random.choice(ODD)
    return json.dumps(whole).encode()


@pytest.mark.parametrize("kind", SAMPLES)
def test_damaged_events_and_lists(kind, caplog):
    caplog.set_level(logging.ERROR)
    sources, random = aggregator_watches(objects.Objects(), AggregatorState(AggregatorSettings())), Random(kind)
    sources.find_agents()
    decoder, read = sources.watches[kind].decoder, 0
    for _ in range(1200):
        sample = copy.deepcopy(random.choice(SAMPLES[kind]))
        sample["metadata"]["uid"] = "u"
        line = {"type": random.choice(["ADDED", "ADDED", "DELETED", "ERROR"]), "object": sample}
        with contextlib.suppress(ApiError):
            read += decoder.event(damaged(random, line)).item is not None
        with contextlib.suppress(ApiError):
            decoder.page(damaged(random, {"metadata": {}, "items": [sample]}))
    assert read > 10
    assert decoder.skipped > 100


def test_lines_do_not_depend_on_how_the_bytes_arrive():
    random = Random(0)
    for _ in range(500):
        text = bytes(random.choices(b"ab\n", k=30))
        cuts = sorted(random.choices(range(31), k=6))
        pieces = [text[start:end] for start, end in zip([0, *cuts], [*cuts, 30], strict=True)]
        assert list(split_lines(pieces)) == [line for line in text.split(b"\n")[:-1] if line]
