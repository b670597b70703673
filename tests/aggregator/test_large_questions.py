"""What users send is bounded, and does not stay."""

import gc
import json
import tracemalloc

import msgspec
import pytest

from nodetopo.aggregator.settings import AggregatorSettings
from nodetopo.aggregator.single_listing import list_once
from nodetopo.api.question import encode_question
from nodetopo.model.base.errors import InputError
from nodetopo.model.manifests.workloads import read_manifest
from tests.cluster.objects import Objects
from tests.model.placement import objects
from tests.model.placement.asking import node, pod, workload


def with_container(**fields):
    return pod("p", containers=[{"name": "app", **fields}])


PLACES = {
    "quantity": lambda text: with_container(resources={"requests": {"cpu": "0" * len(text) + text[-3:]}}),
    "resource": lambda text: with_container(resources={"limits": {f"example.com/{text}": 1}}),
    "container": lambda text: with_container(name=text),
    "address": lambda text: with_container(ports=[{"hostPort": 80, "hostIP": text}]),
    "name": pod,
    "namespace": lambda text: pod("p", namespace=text),
    "label": lambda text: pod("p", app=text),
    "selector": lambda text: pod("p", nodeSelector={text: text[-3:]}),
    "toleration": lambda text: pod("p", tolerations=[{"key": text}]),
    "topology key": lambda text: pod("p", affinity=objects.affinity([objects.term(text, app="x")])),
    "claim": lambda text: pod("p", volumes=objects.uses(text)),
    "storage class": lambda text: pod("p", volumes=[objects.ephemeral(text)]),
    "runtime class": lambda text: pod("p", runtimeClassName=text),
    "brought claim": lambda text: [pod("p", volumes=objects.uses("data")), objects.claim("data", text)],
}


@pytest.fixture(scope="module")
def routes():
    return list_once(Objects(node("a"), node("b")), AggregatorSettings())


@pytest.mark.parametrize("size", [100_000, 900_000])
@pytest.mark.parametrize("place", PLACES)
def test_long_text_is_neither_kept_nor_repeated(routes, place, size):
    def ask(number):
        body = json.dumps(PLACES[place]("x" * size + f"{number:03}")).encode()
        try:
            return msgspec.json.encode(routes.post("/api/v1/fit", body).items).decode()
        except InputError as error:
            return str(error)

    assert len(ask(0)) < 5000
    tracemalloc.start()
    try:
        for number in range(1, 41):
            ask(number)
        gc.collect()
        kept, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert kept < 2.5 * 2**20  # of the 4 or 36 MB that were sent


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda question: question.update(workloads=[]), "from 1 to 50"),
        (lambda question: question.update(extra=1), "another release"),
        (lambda question: question["workloads"][0].update(replicas=-1), "replicas"),
        (lambda question: question["workloads"][0]["spec"].update(containers=[]), "container"),
    ],
)
def test_a_typed_question_is_checked_as_a_manifest_is(routes, change, cause):
    question = json.loads(encode_question(read_manifest(json.dumps(workload("web", 2)).encode(), "file")))
    assert routes.post("/api/v1/fit", json.dumps(question).encode()).replicas.fit == 32
    change(question)
    with pytest.raises(InputError, match=cause):
        routes.post("/api/v1/fit", json.dumps(question).encode())
