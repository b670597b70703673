"""`nodetopo dashboard` passes on its own page's questions, and nobody else's."""

import http.client
import sys

import pytest
import requests

from nodetopo.api.documents import Failure
from tests.cli.canned import cluster
from tests.lab.processes import free_port


@pytest.fixture
def port(canned, spawn):
    canned.answers["cluster"] = cluster()
    port = free_port()
    dashboard = spawn(
        "dashboard", [sys.executable, "-m", "nodetopo", "dashboard", f"--port={port}", f"--aggregator={canned.url}"]
    )
    dashboard.until(lambda: f"http://127.0.0.1:{port}" in dashboard.log, "the dashboard")
    return port


def status(port, path, method="GET", **headers):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=10)  # it sends a path as it is written
    try:
        connection.request(method, path, headers={name.replace("_", "-"): value for name, value in headers.items()})
        return connection.getresponse().status
    finally:
        connection.close()


def test_it_answers_only_to_its_own_host_and_origin_and_only_the_aggregators_routes(port, canned):
    route = "/api/v1/cluster"
    assert status(port, "/", Sec_Fetch_Site="cross-site") == 200  # a link to it
    assert status(port, route, Host=f"localhost:{port}", Origin=f"http://localhost:{port}") == 200
    asked = len(canned.requests)
    for headers in (
        {"Host": f"rebound.example:{port}"},
        {"Host": "127.0.0.1:1"},
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec_Fetch_Site": "same-site"},
    ):
        assert [status(port, route, method, **headers) for method in ("GET", "POST")] == [403, 403], headers
    for path in ("/api/v1/../../secrets", "/api/v1/%2e%2e/x", "/api/v1/%252e%252e/x", "/api/v1/a%2f..%2fb", "/metrics"):
        assert status(port, path) == 404, path
    assert status(port, route, "DELETE") == 405
    assert len(canned.requests) == asked


def test_a_refusal_reaches_the_page_whole_but_never_asks_it_for_a_token(port, canned):
    canned.answers["fit"] = 400, b'{"message": "wrong", "line": 3}'
    reply = requests.post(f"http://127.0.0.1:{port}/api/v1/fit", data="a: b", timeout=10)
    assert (reply.status_code, reply.json()) == (400, {"message": "wrong", "line": 3})
    canned.answers["nodes"] = 403, Failure("the viewer may not")
    reply = requests.get(f"http://127.0.0.1:{port}/api/v1/nodes", timeout=10)
    assert reply.status_code == 502 and "the viewer may not" in reply.json()["message"]
