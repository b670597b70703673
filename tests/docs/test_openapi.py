"""The OpenAPI document that the aggregator serves describes its real answers."""

import jsonschema
import requests

from tests.aggregator.web.chromium import run_demo

POD = {"pod": "finetune", "namespace": "ml"}
QUESTIONS = {
    "/api/v1/fit": POD | {"together": "true"},
    "/api/v1/plan/room": POD,
    "/api/v1/plan/nodes": POD | {"like": "gpu-0"},
    "/api/v1/plan/drain": {"nodes": "gpu-2"},
    "/api/v1/plan/policy": {"node": "web-0", "topologyManagerPolicy": "single-numa-node"},
}
NAMES = {"/api/v1/nodes/{name}": "hpc-1", "/api/v1/namespaces/{name}": "ml"}


def test_each_route_answers_as_its_schema_says():
    http = requests.Session()
    http.trust_env = False
    with run_demo() as url:
        document = http.get(f"{url}/openapi.json").json()

        def check(reply, described):
            schema = described["content"]["application/json"]["schema"] | {"components": document["components"]}
            jsonschema.validate(reply.json(), schema)

        assert document["paths"].keys() > QUESTIONS.keys() | NAMES.keys()
        for path, operations in document["paths"].items():
            [(method, operation)] = operations.items()
            target = url + path.format(name=NAMES.get(path))
            reply = http.request(method, target, params=QUESTIONS.get(path))
            assert reply.status_code == 200, reply.text
            check(reply, operation["responses"]["200"])
            refusal = http.request(method, target, params={"misspelt": "1"})
            assert refusal.status_code == 400
            check(refusal, document["components"]["responses"]["Failure"])
