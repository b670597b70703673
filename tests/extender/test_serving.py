"""Who may call the extender, and what it does with a request that the scheduler would not send."""

import json
import socket

import pytest
import requests

from nodetopo.cli.main import main
from nodetopo.serving.options import ServerOptions
from tests.aggregator.test_serving import certificate

VERBS = ("filter", "prioritize", "bind", "preempt")


def test_a_malformed_or_oversized_request_gets_its_cause_and_binds_nothing(rig):
    rig.add_node("a")
    pod = rig.start().pod("p", 2)
    whole = {"PodName": "p", "PodNamespace": "default", "PodUID": pod["metadata"]["uid"], "Node": "a"}
    odd = json.loads(json.dumps(pod).replace('"100Mi"', '"plenty"'))
    cases = [(verb, body, "kube-scheduler sends") for verb in VERBS for body in (b"", b"{", b"[]", b"{}", b"[" * 10**5)]
    for verb, request, cause in [
        ("filter", {"Pod": None, "NodeNames": ["a"]}, "$.Pod"),
        ("filter", {"Pod": pod}, "neither NodeNames nor Nodes"),
        ("filter", {"Pod": pod, "NodeNames": ["a"] * 20_001}, "<= 20000"),
        ("filter", {"Pod": odd, "NodeNames": ["a"]}, "plenty"),
        ("prioritize", {"Pod": {"metadata": {}}, "NodeNames": ["a"]}, "no containers"),
        ("bind", whole | {"Node": ""}, "$.Node"),
        ("bind", whole | {"PodUID": None}, "$.PodUID"),
    ]:
        cases.append((verb, json.dumps(request), cause))
    for verb, body, cause in cases:
        reply = rig.http.post(f"{rig.url}/{verb}", body, timeout=20)
        assert (reply.status_code, cause in reply.json()["message"]) == (400, True), reply.text
    with socket.create_connection(("127.0.0.1", rig.extender.port), timeout=20) as client:
        client.sendall(
            b"POST /bind HTTP/1.1\r\nHost: a\r\nContent-Length: 40000000\r\n\r\n" + json.dumps(whole).encode()
        )
        assert client.recv(12) == b"HTTP/1.1 413"
    assert rig.http.post(f"{rig.url}/bind", json=whole, headers={"Origin": "null"}, timeout=20).status_code == 403
    assert "another UID" in rig.call("bind", whole | {"PodUID": "other"})["Error"]
    assert "does not know the node" in rig.call("bind", whole | {"Node": "absent"})["Error"]
    assert rig.node_of("p") == ""
    assert rig.metric('requests_total{code="400",verb="bind"}') == 7


def test_the_verbs_need_a_client_certificate_but_probes_and_metrics_do_not(rig, tmp_path):
    (cert, key), scheduler, stranger = (certificate(tmp_path, name) for name in ("tls", "scheduler", "stranger"))
    rig.add_node("a")
    rig.start(options=ServerOptions(port=0, certificate=cert, key=key, client_authority=scheduler[0]))
    pod, trust = rig.pod("p", 2), {"verify": str(cert), "timeout": 20}
    assert {rig.http.post(f"{rig.url}/{verb}", json={}, **trust).status_code for verb in VERBS} == {403}
    assert all(rig.http.get(rig.url + path, **trust).ok for path in ("/healthz", "/readyz", "/metrics"))
    with pytest.raises(requests.ConnectionError):
        rig.bind(pod, "a", cert=tuple(map(str, stranger)), **trust)
    assert rig.node_of("p") == ""
    assert (rig.bind(pod, "a", cert=tuple(map(str, scheduler)), **trust), rig.node_of("p")) == ("", "a")


def test_the_probes_port_has_no_verbs(rig):
    url = f"http://127.0.0.1:{rig.start(probe_options=ServerOptions(port=0)).extender.probe_port}"
    assert all(rig.http.get(url + path, timeout=20).ok for path in ("/healthz", "/readyz", "/metrics"))
    assert {rig.http.post(f"{url}/{verb}", json={}, timeout=20).status_code for verb in VERBS} == {404}


def test_a_connection_is_kept_for_the_next_call_and_each_call_has_the_bounds(rig):
    probe = b"GET /healthz HTTP/1.1\r\nHost: a\r\n"
    with socket.create_connection(("127.0.0.1", rig.start().extender.port), timeout=20) as client:
        for padding, status in [(b"", b"200"), (b"", b"200"), (5 * (b"Padding: " + b"x" * 8000 + b"\r\n"), b"431")]:
            client.sendall(probe + padding + b"\r\n")
            assert client.recv(4096).split()[1] == status


@pytest.mark.parametrize("address", ["", "::", "0.0.0.0"])
def test_an_address_that_others_reach_is_refused_without_client_certificates(address, tmp_path, capsys):
    assert main(["extender", f"--bind-address={address}", f"--kubeconfig={tmp_path / 'absent'}"]) == 2
    assert "--client-ca-file" in capsys.readouterr().err
