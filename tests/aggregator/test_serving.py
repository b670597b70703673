"""The aggregator's server: readiness, old data, limits, TLS and access."""

import json
import logging
import socket
import ssl
import subprocess
import sys
import threading

import msgspec
import pytest
import requests

from nodetopo.aggregator import server
from nodetopo.aggregator.answers import pods
from nodetopo.aggregator.questions import SUMMARIES, Route
from nodetopo.aggregator.settings import AggregatorSettings
from nodetopo.aggregator.single_listing import list_once
from nodetopo.kube.api import ApiError
from nodetopo.serving import connections
from nodetopo.serving.access import TOKEN_HEADER
from nodetopo.serving.errors import NotFoundError
from nodetopo.serving.options import MAX_HEADER_BYTES, ServerOptions
from tests.cluster.agents import Agents, report
from tests.cluster.objects import Objects, agent_pod, node, pod
from tests.lab.waiting import until

DATA = ["cluster", "nodes", "nodes/a", "namespaces", "namespaces/default", "pods", "outdated"]


class Guarded(Objects):
    """It fails the requests for the plurals in `refused`, and knows the tokens "reader" and "stranger"."""

    def __init__(self, *objects, **refused):
        self.refused, self.streams = {}, []
        super().__init__(*objects)
        self.refused = refused

    def request(self, method, path, query=None, body=None, **more):
        if method == "GET" or path.endswith("reviews"):
            self._check(path)
        if not path.endswith("reviews"):
            return super().request(method, path, query, body, **more)
        spec = json.loads(body)["spec"]
        known = {
            "authenticated": spec.get("token") in ("reader", "stranger"),
            "user": {"username": spec.get("token", "")},
        }
        return json.dumps({"status": known | {"allowed": spec.get("user") == "reader"}}).encode()

    def stream(self, path, query, **more):
        self._check(path)
        self.streams.append(super().stream(path, query, **more))
        return self.streams[-1]

    def _check(self, path):
        if (status := self.refused.get(path.rpartition("/")[2])) is not None:
            raise ApiError(status, "refused")


def certificate(directory, name="tls", names="IP:127.0.0.1"):
    cert, key = directory / f"{name}.crt", directory / f"{name}.key"
    command = ["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", f"/CN={name}", "-addext"]
    subprocess.run([*command, f"subjectAltName={names}", "-keyout", key, "-out", cert], check=True, capture_output=True)
    return cert, key


def secure(directory, **more):
    cert, key = certificate(directory)
    return ServerOptions(port=0, certificate=cert, key=key, **more)


def connect(served, data=b""):
    client = socket.create_connection(("127.0.0.1", served.port), timeout=10)
    client.sendall(data)
    return client


def answer(served, data):
    with connect(served, data) as client:
        return client.recv(4096)


def test_there_are_no_zeros_before_the_first_sync_and_old_data_carries_its_age(serve):
    api = Guarded(node("a"), pod("p", "a", {"cpu": 1}), pods=0, resourcequotas=403)
    served = serve(api, wait=False)
    until(lambda: "cannot watch pods: refused" in served.ask("/readyz").text, "the reason")
    replies = [*(served.ask(f"/api/v1/{route}") for route in DATA), served.ask("/api/v1/fit", "POST", data="a: b")]
    assert {(reply.status_code, reply.json()["message"][:14]) for reply in replies} == {(503, "not synced yet")}
    assert [served.ask(path).status_code for path in ("/healthz", "/readyz", "/")] == [200, 503, 200]
    assert "nodetopo_aggregator_ready 0" in served.ask("/metrics").text
    assert "nodetopo_cluster" not in served.ask("/metrics").text

    del api.refused["pods"]
    cluster = served.until("cluster", lambda cluster: "age" not in cluster)
    assert [(each["resource"], each["reason"]) for each in cluster["missing"]] == [("resourcequotas", "Forbidden")]
    api.refused["pods"] = 0
    for stream in api.streams:
        stream.close()
    assert served.until("cluster", lambda cluster: cluster.get("age", 0) > 0.1)["requested"]["cpu"] == 1
    assert all(served.get(route)["age"] > 0.1 for route in DATA)
    assert served.ask("/readyz").ok
    api.add(pod("meanwhile", "a", {"cpu": 2}))
    api.refused.clear()
    served.until("cluster", lambda now: "age" not in now and now["requested"]["cpu"] == 3 and not now["missing"])


def test_a_crashed_thread_fails_the_liveness_probe(serve):
    api = Objects()
    api.stream = lambda *_, **__: 1 / 0
    served = serve(api, wait=False)
    until(lambda: "watch thread crashed" in served.ask("/healthz").text, "the crash to show")
    assert served.ask("/healthz").status_code == 503


def test_stopping_ends_its_threads_and_frees_the_port(serve):
    before = set(threading.enumerate())
    served = serve(Objects(node("a")))
    assert served.get("nodes")["items"]
    with connect(served):
        served.aggregator.stop()
        until(lambda: set(threading.enumerate()) <= before, "its threads to end", 10)
    assert serve(Objects(), ServerOptions(port=served.port)).get("nodes") == {"items": []}


def test_wrong_requests_get_their_status_and_cause(serve):
    served = serve(Objects(node("a")))
    for method, path, status, cause in [
        ("GET", "/api/v1/nodes/b", 404, "no node 'b'"),
        ("GET", "/api/v1/namespaces/%ff", 404, "no namespace"),
        ("GET", "/api/v1/nothing", 404, "no route"),
        ("GET", "/%2e%2e/server.py", 404, "no route"),
        ("GET", "/api/v1/nodes?labelSelector=a%3D%3D%3D", 400, "label selector"),
        ("GET", "/api/v1/pods?namespace=a&namespace=b", 400, "more than once"),
        ("DELETE", "/api/v1/nodes/a", 405, "use GET"),
        ("GET", "/api/v1/fit", 405, "use POST"),
        ("POST", "/api/v1/fit", 400, "manifest"),
    ]:
        reply = served.ask(path, method)
        assert reply.status_code == status
        assert cause in reply.json()["message"]


def test_the_server_and_a_single_listing_take_the_same_paths(serve):
    api = Objects(node("a"), pod("p", "a"))
    served, listed = serve(api), list_once(api, AggregatorSettings())
    for path in (f"/api/v1/{route}{slashes}" for route in DATA for slashes in ("", "/", "//")):
        assert served.ask(path).json().keys() == msgspec.to_builtins(listed.get(path)).keys(), path
    for path in ("/api/v1/", "/api/v1/nodes/a/b", "/api/v1/cluster/a", "/nodes"):
        assert served.ask(path).status_code == 404
        with pytest.raises(NotFoundError):
            listed.get(path)


def test_the_page_has_a_strict_policy_and_answers_may_be_compressed(serve):
    served = serve(Objects(node("a")))
    page, script = served.ask("/?node=a"), served.ask("/main.js", "HEAD")
    assert page.headers["Content-Security-Policy"].startswith("default-src 'none'; script-src 'self';")
    assert (page.headers["Content-Type"], script.headers["Content-Type"]) == tuple(
        f"text/{kind}; charset=utf-8" for kind in ("html", "javascript")
    )
    packed, plain = (
        served.ask("/api/v1/nodes", headers={"Accept-Encoding": each}) for each in ("br, gzip", "gzip;q=0")
    )
    assert (packed.headers["Content-Encoding"], plain.headers.get("Content-Encoding")) == ("gzip", None)
    assert packed.content == plain.content


def test_oversized_requests_are_refused_before_they_end(serve):
    served = serve(Objects())
    fit = b"POST /api/v1/fit HTTP/1.1\r\nHost: a\r\n"
    assert b" 413 " in answer(served, fit + b"Content-Length: 1048577\r\n\r\n")
    assert b" 413 " in answer(served, fit + b"Transfer-Encoding: chunked\r\n\r\n200000\r\n" + b"#" * 0x100001)
    assert b" 100 " in answer(served, fit + b"Content-Length: 9\r\nExpect: 100-continue\r\n\r\n")
    header = b"Padding: " + b"x" * (MAX_HEADER_BYTES // 4) + b"\r\n"
    assert b" 431 " in answer(served, fit + 5 * header)
    assert b" 200 " in answer(served, b"GET /healthz HTTP/1.1\r\nHost: a\r\n" + 3 * header + b"\r\n")
    assert served.ask("/api/v1/fit", "POST", data=b"#" * (3 << 20)).status_code == 413


def test_slow_requests_are_ended(serve, tmp_path, monkeypatch):
    monkeypatch.setattr(connections, "REQUEST_SECONDS", 0.5)
    plain, tls = serve(Objects()), serve(Objects(), secure(tmp_path))
    body = b"POST /api/v1/fit HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\nkind"
    with connect(plain, b"GET /healthz HTT") as head, connect(plain, body) as rest, connect(tls) as handshake:
        assert [each.recv(12) for each in (head, rest, handshake)] == [b"HTTP/1.1 408", b"HTTP/1.1 408", b""]


def test_idle_connections_are_bounded_and_keep_no_probe_out(serve, monkeypatch):
    monkeypatch.setattr(connections, "REQUEST_SECONDS", 60)
    monkeypatch.setattr(server, "_MOST_CONNECTIONS", 10)
    served = serve(Objects())
    idle = [connect(served) for _ in range(30)]
    assert served.ask("/healthz").ok
    assert [each.recv(1) for each in idle[:20]] == [b""] * 20
    for each in idle:
        each.close()


def test_a_slow_answer_holds_up_no_other_kind_and_its_queue_is_bounded(serve, monkeypatch):
    release = threading.Event()
    monkeypatch.setattr(pods, "ROUTES", [Route("GET", "pods", lambda _: release.wait(20))], raising=False)
    served = serve(Objects())
    waiting = [connect(served, b"GET /api/v1/pods HTTP/1.1\r\nHost: a\r\n\r\n") for _ in range(40)]
    assert waiting[-1].recv(12) == b"HTTP/1.1 429"
    assert all(served.ask(path).ok for path in ("/healthz", "/metrics", "/api/v1/cluster"))
    release.set()
    assert waiting[0].recv(12) == b"HTTP/1.1 200"
    for each in waiting:
        each.close()


def test_answers_that_nobody_reads_cannot_fill_the_memory(serve, monkeypatch):
    large = [
        Route("GET", "pods", lambda _: "x" * (40 << 20)),
        Route("GET", "big", lambda _: "x" * 10**6, (), SUMMARIES),
    ]
    monkeypatch.setattr(pods, "ROUTES", large, raising=False)
    monkeypatch.setattr(server, "_MOST_UNSENT_BYTES", 1 << 20)
    served = serve(Objects())
    with connect(served, b"GET /api/v1/pods HTTP/1.1\r\nHost: a\r\n\r\n") as stalled:
        assert stalled.recv(12) == b"HTTP/1.1 200"
        wanted = {"nodes": 429, "nodes/": 429, "nodes//": 429, "big": 429, "cluster": 200, "clusters": 404}
        plain = {"Accept-Encoding": "identity"}
        assert {route: served.ask(f"/api/v1/{route}", headers=plain).status_code for route in wanted} == wanted
    served.until("nodes", lambda nodes: nodes == {"items": []})


def test_a_single_list_needs_no_server_code():
    code = (
        "import sys, nodetopo.aggregator.single_listing; print({'aiohttp', 'prometheus_client'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_data_needs_a_token_that_rbac_allows_and_none_is_logged(serve, tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    api = Guarded(node("a"), pod("p", "a"))
    served = serve(api, secure(tmp_path, auth="kubernetes"))

    def statuses(token, header="Authorization"):
        headers = {header: f"Bearer {token}"} if token else {}
        paths = ["/metrics", *(f"/api/v1/{route}" for route in DATA)]
        return {served.ask(path, headers=headers).status_code for path in paths}

    assert [statuses(token) for token in ("", "forged", "stranger", "reader")] == [{401}, {401}, {403}, {200}]
    assert statuses("reader", TOKEN_HEADER) == {200}
    assert served.ask("/api/v1/fit", "POST", data="a: b").status_code == 401
    assert all(served.ask(path).ok for path in ("/healthz", "/readyz", "/", "/main.js"))
    api.refused["tokenreviews"] = 0
    assert (statuses("unchecked"), statuses("reader")) == ({503}, {200})
    context = ssl.create_default_context(cafile=served.http.verify)
    with context.wrap_socket(connect(served), server_hostname="127.0.0.1") as client:
        client.sendall(b"GET / HTTP/1.1\r\nAuthorization: Bearer reader\0\r\n\r\n")
        assert b" 400 " in client.recv(100)
    assert not any(token in caplog.text for token in ("reader", "forged", "unchecked"))


def test_a_new_certificate_is_served_without_a_restart(serve, tmp_path):
    served = serve(Objects(), secure(tmp_path))
    (old := tmp_path / "old.crt").write_bytes((tmp_path / "tls.crt").read_bytes())
    certificate(tmp_path)
    with pytest.raises(requests.exceptions.SSLError):
        served.ask("/healthz", verify=str(old))
    assert served.ask("/healthz").ok


def test_agents_get_the_token_only_over_verified_tls(serve, tmp_path):
    (cert, key), (other, _) = (certificate(tmp_path, name, "DNS:nodetopo-agent") for name in ("agent", "other"))
    context, token = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), tmp_path / "token"
    context.load_cert_chain(cert, key)
    token.write_text("first\n")
    with Agents(context) as agents, Agents() as plain:
        agents.replies[""] = plain.replies["a"] = report("a")
        api = Objects(node("a"), agent_pod("a", agents.server_port))
        serve(api, agent_url=plain.template, agent_token_file=token).until("nodes/a", lambda found: "agent" in found)
        served = serve(api, agent_ca_file=other, agent_token_file=token, usage_interval=0.1)
        found = served.until("nodes/a", lambda found: "agent" in found)
        assert "its certificate is refused" in found["agent"]["problems"][0]
        assert (plain.authorizations, agents.authorizations) == ({None}, set())
        other.write_bytes(cert.read_bytes())
        served.until("nodes/a", lambda found: found["agent"]["answers"])
        token.write_text("second")
        until(lambda: agents.authorizations == {"Bearer first", "Bearer second"}, "the rotated token", 10)
