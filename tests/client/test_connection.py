"""Reaching the aggregator, with TLS and tokens, or doing without one."""

import json
import socket
from types import SimpleNamespace

import pytest
from aiohttp import web

from nodetopo.aggregator.settings import AggregatorSettings
from nodetopo.aggregator.single_listing import list_once
from nodetopo.api.documents import Failure, Items
from nodetopo.client import remote
from nodetopo.serving.access import TOKEN_HEADER
from tests.cli import installing
from tests.cli.canned import node
from tests.cli.running import run
from tests.cluster import objects
from tests.deploy.installs import refusal
from tests.lab.pods import pod
from tests.lab.processes import free_port
from tests.lab.waiting import until

READ = {"nonResourceURLs": ["/nodetopo"], "verbs": ["get"]}


def test_no_token_goes_over_plain_http(canned, tmp_path):
    (token := tmp_path / "token").write_text("secret")
    canned.answers["nodes"] = (
        401,
        Failure("a bearer token is required"),
        ("WWW-Authenticate", 'Bearer realm="nodetopo"'),
    )
    status, _, err = canned.run("top", "--aggregator-token-file", token)
    assert status == 1 and "none is ever sent over plain HTTP" in err
    assert "secret" not in str(canned.requests) + err


@pytest.mark.parametrize(
    ("answer", "status", "message"),
    [
        ((302, b""), 1, "HTTP status 302"),
        ((502, b"<html>Bad Gateway"), 1, "HTTP status 502"),
        (b"<html>", 1, "did not answer /api/v1/nodes as this version does"),
        (b'{"items": [{"name": "\xff"}]}', 1, "did not answer"),
        ((400, Failure("a wrong \x1b[2J")), 2, r"a wrong \x1b[2J"),
        ((503, Failure("not synced yet")), 1, "not synced yet"),
    ],
)
def test_an_unexpected_answer_is_one_clear_line(canned, answer, status, message):
    canned.answers["nodes"] = answer
    result = canned.run("top")
    assert result.status == status and message in result.err and result.err.count("\n") == 1
    assert len(canned.requests) == 1  # no redirect is followed


@pytest.mark.parametrize(
    "url", ["127.0.0.1:8080", "ftp://a", "http://", "http://a:b", "http://[", "http://u:secret@a", "a"]
)
def test_a_wrong_url_is_wrong_usage(url):
    status, _, err = run("top", "--aggregator", url)
    assert status == 2 and "--aggregator" in err and "secret" not in err


def test_an_unreachable_aggregator_is_named(canned):
    url = f"http://127.0.0.1:{free_port()}"
    assert run("doctor", "--aggregator", url) == (
        1,
        "",
        f"nodetopo doctor: cannot reach the aggregator at {url}: Connection refused\n",
    )
    assert "write http://" in run("top", "--aggregator", canned.url.replace("http", "https")).err


def test_a_busy_aggregator_is_asked_again_and_then_called_busy(canned, monkeypatch):
    busy = 429, Failure("too many requests"), ("Retry-After", "0")
    answers = [Items([node("a")]), busy]
    canned.answers["nodes"] = lambda _: answers.pop()
    assert canned.run("top").rows()[0]["NAME"] == "a"
    canned.answers["nodes"] = busy
    assert f"the aggregator at {canned.url} is busy: too many requests. Try again" in canned.run("top").err
    monkeypatch.setattr(remote, "_ANSWER_SECONDS", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        assert "is busy or hung" in run("top", f"--aggregator=http://127.0.0.1:{silent.getsockname()[1]}").err


@pytest.mark.parametrize(("challenge", "ours"), [('Bearer realm="nodetopo"', True), ('Bearer realm="other"', False)])
def test_only_an_aggregators_challenge_asks_for_a_token(canned, challenge, ours):
    canned.answers["nodes"] = 401, Failure("who are you"), ("WWW-Authenticate", challenge)
    assert ("asks for a token" in canned.run("top").err) == ours


@pytest.mark.parametrize("other", ["--aggregator=http://127.0.0.1:1", "--aggregator-token-file=token"])
def test_impersonation_is_refused_where_it_could_not_hold(other):
    status, _, err = run("top", "--as=nobody", other)
    assert status == 2 and "--as does not go with" in err


def test_an_aggregator_that_sees_one_namespace_is_never_taken_for_the_whole(canned, tmp_path):
    (manifest := tmp_path / "pod.json").write_text(json.dumps(pod("a", {"cpu": "15"})))
    api = objects.Objects(objects.node("n0"), objects.pod("unseen", "n0", {"cpu": "8"}, namespace="other"))
    routes = list_once(api, AggregatorSettings(namespace="default"))
    canned.answers = {route: routes.get(f"/api/v1/{route}") for route in ("cluster", "pods", "outdated")}
    canned.answers["fit"] = routes.post("/api/v1/fit", manifest.read_bytes())
    for words in (["fit", manifest], ["outdated"], ["top", "pods"]):
        assert "Incomplete: only the namespace default is watched" in canned.run(*words).err


def test_without_an_aggregator_then_through_the_proxy_then_with_tls_and_tokens(lab, tmp_path):
    lab.apply("daemonset.yaml")
    node = lab.add_node("n0")
    agent = node.start_agent("--usage-interval=1s")
    node.run(pod("a", {"cpu": 4, "memory": "1Gi"}))

    def ask(*words, kubeconfig=lab.kubeconfig):
        return run(*words, "--kubeconfig", kubeconfig)

    def has_usage(*flags, **who):
        result = ask("top", "pods", "-n", "default", *flags, **who)
        return result.status == 0 and not result.err and result.rows()[0]["CPU-USED"] != "-"

    until(lambda: ask("top", "zones").rows()[0]["CPU-REQ"] == "4" if lab.topology("n0") else None, "the zones")
    user = lab.new_user()
    result = ask("top", kubeconfig=lab.write_kubeconfig(user))
    assert (result.rows()[0]["CPU-REQ"], result.rows()[0]["CPU-USED"]) == ("4", "-")
    assert "no aggregator is installed. Missing: the USED columns" in result.err
    lists = [path.partition("?")[0] for verb, path in lab.calls(user) if verb != "get"]
    assert len(lists) == len(set(lists))  # each kind once, and no watch
    assert "#****..." in ask("describe", "n0").out
    assert "Incomplete" not in ask("top", "pods", "-n", "default").err + ask("outdated", "-n", "default").err
    assert ask("outdated").status == 0 and ask("describe", "absent").status == 1
    assert "cannot reach the aggregator other/one" in ask("top", "--aggregator", "other/one").err

    lab.apply("deploy/aggregator.yaml")
    flags = (f"--agent-url={agent.url}", "--usage-interval=1s")
    installing.expose(lab, plain := installing.start_aggregator(lab, *flags))
    until(has_usage, "usage through the proxy")
    assert "A  default/a/c0" in ask("describe", "n0").out
    lister = installing.user_who_may(
        lab, "lister", {"apiGroups": ["*"], "resources": ["nodes", "pods"], "verbs": ["list"]}
    )
    until(lambda: "bind the ClusterRole nodetopo-viewer" in ask("top", kubeconfig=lister).err, "the listing")
    assert "Incomplete: cannot watch noderesourcetopologies" in ask("top", kubeconfig=lister).err
    plain.stop()
    assert "does not answer" in ask("top").err

    installing.expose(lab, secure := installing.start_aggregator(lab, *flags, "-v=2", tls=True))
    until(lambda: "the service account nodetopo/nodetopo-viewer that has one is missing" in ask("top").err, "no viewer")
    # A verified server may have the user's own token, where there is no viewer's. The proxy verifies none.
    reader = installing.user_who_may(lab, "reader", READ)
    token = json.loads(reader.read_text())["users"][0]["user"]["token"]
    direct = ("--aggregator", secure.url, "--aggregator-ca-file", lab.cert)
    until(lambda: has_usage(*direct, kubeconfig=reader), "usage from the URL")
    assert "pass --aggregator-ca-file" in ask("top", *direct[:2]).err
    assert "use https://" in ask("top", "--aggregator", secure.url.replace("https", "http")).err

    lab.apply("deploy/viewer.yaml")
    until(has_usage, "usage through the proxy, with the viewer's token")
    assert has_usage("--as=someone", "--as-group=system:masters")
    assert "bind the ClusterRole nodetopo-viewer" in ask("top", "--as=nobody").err
    config = json.loads(lab.kubeconfig.read_text())
    config["users"][0]["user"]["as"] = "nobody"
    (impersonating := tmp_path / "impersonating").write_text(json.dumps(config))
    assert ask("top", *direct, kubeconfig=impersonating)[:2] == (1, "")

    viewer = lab.kubectl("create", "token", "nodetopo-viewer", "-n", "nodetopo", "--audience", "nodetopo")
    (token_file := tmp_path / "token").write_text(viewer)
    assert has_usage("--aggregator-token-file", token_file)
    assert run("top", *direct, "--aggregator-token-file", token_file).status == 0  # with no kubeconfig
    token_file.write_text("wrong-secret")
    refused = ask("top", *direct, "--aggregator-token-file", token_file)
    assert "the token is not valid" in refused.err and "wrong-secret" not in refused.err
    assert not any(secret in secure.log + lab.apiserver.log for secret in (token, viewer.strip(), "wrong-secret"))


def test_a_server_that_is_not_verified_gets_only_a_token_that_the_api_server_refuses(lab, tmp_path):
    lab.apply(".")
    shown = []

    async def challenge(request):
        shown.extend(request.headers.getall("Authorization", []) + request.headers.getall(TOKEN_HEADER, []))
        status = 200 if request.path == "/healthz" else 401
        return web.Response(status=status, headers={"WWW-Authenticate": 'Bearer realm="nodetopo"'})

    (own := tmp_path / "token").write_text("admin")
    with installing.impostor(challenge) as port:
        installing.expose(lab, SimpleNamespace(url=f"https://{lab.ip}:{port}"))
        until(lambda: run("top", "--kubeconfig", lab.kubeconfig) and shown, "the proxy to reach it")
        for flags in ([f"--aggregator=https://localhost:{port}"], ["--aggregator-token-file", own]):
            before = len(shown)
            assert run("top", "--kubeconfig", lab.kubeconfig, *flags).status == 1
            assert len(shown) == before + 1
    for authorization in shown:
        assert "401" in refusal(lab, authorization.removeprefix("Bearer "), "GET", "/api")
