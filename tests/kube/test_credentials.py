"""Kubeconfigs as people have them, and the pod's own token."""

import base64
import contextlib
import json
import os
import sys

import pytest

from nodetopo.kube import credentials
from nodetopo.kube.api import ApiError
from nodetopo.kube.backoff import Backoff
from nodetopo.kube.client import Client
from nodetopo.kube.credentials import Credentials
from nodetopo.kube.login import light, loading
from nodetopo.kube.login.choice import LoginChoice
from nodetopo.kube.login.loading import connect
from nodetopo.model.base.errors import InputError
from tests.lab.waiting import until

PLUGIN = {"apiVersion": "client.authentication.k8s.io/v1", "command": sys.executable}


@pytest.fixture(params=[loading, light], ids=["in this process", "as a server"])
def load_credentials(request):
    return lambda *args, **choice: request.param.load_credentials(LoginChoice(*args, **choice))


def kubeconfig(path, user, name="a", **cluster):
    config = {
        "current-context": name,
        "clusters": [{"name": name, "cluster": {"server": f"https://{name}.invalid", **cluster}}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name, "namespace": f"in-{name}"}}],
        "users": [{"name": name, "user": user}],
    }
    path.write_text(json.dumps(config))
    return str(path)


def test_merged_files_relative_paths_and_a_named_context(load_credentials, tmp_path, monkeypatch):
    (tmp_path / "token").write_text("from-a-file\n")
    (tmp_path / "ca.crt").write_text("PEM")
    second = kubeconfig(tmp_path / "b", {"tokenFile": "token"}, "b", **{"certificate-authority": "ca.crt"})
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join([kubeconfig(tmp_path / "a", {"token": "t"}), "absent", second]))
    assert load_credentials() == Credentials("https://a.invalid", "in-a", authorization="Bearer t")
    assert load_credentials(context="b") == Credentials(
        "https://b.invalid", "in-b", authority="PEM", authorization="Bearer from-a-file", rotates=True
    )
    with pytest.raises(InputError, match="no context 'c'"):
        load_credentials(context="c")


def test_exec_plugins(load_credentials, tmp_path, capfd):
    answer = {"apiVersion": PLUGIN["apiVersion"], "kind": "ExecCredential", "status": {"token": "minted"}}
    working = kubeconfig(tmp_path / "a", {"exec": {**PLUGIN, "args": ["-c", f"print({json.dumps(answer)!r})"]}})
    assert load_credentials(working).authorization == "Bearer minted"
    failing = kubeconfig(tmp_path / "b", {"exec": {**PLUGIN, "args": ["-c", "exit('please log in')"]}})
    with pytest.raises(InputError, match="failed with exit status 1"):
        load_credentials(failing)
    assert "please log in" in capfd.readouterr().err


def test_a_broken_kubeconfig_does_not_show_its_secret(load_credentials, tmp_path):
    (tmp_path / "config").write_text('users:\n- user: {token: "secret}\n')
    with pytest.raises(InputError, match="not valid YAML") as raised:
        load_credentials(str(tmp_path / "config"))
    assert "secret}" not in str(raised.value)


def test_a_client_certificate_and_a_wrong_server_name(lab, tmp_path):
    cert, key = (base64.b64encode(path.read_bytes()).decode() for path in (lab.cert, lab.key))
    node = lab.add_node()  # unlike the lab's API server, its kubelets take client certificates
    user = {"client-certificate-data": cert, "client-key-data": key}
    cluster = {"server": node.url, "certificate-authority-data": cert}
    assert connect(kubeconfig(tmp_path / "a", user, **cluster)).request("GET", "/healthz") == b"ok"
    misnamed = connect(kubeconfig(tmp_path / "b", user, **cluster, **{"tls-server-name": "other"}))
    with pytest.raises(ApiError, match="not valid for 'other'"):
        misnamed.request("GET", "/healthz")


def test_a_pods_token_is_read_again_after_a_401(load_credentials, lab, tmp_path, monkeypatch):
    for name, content in {"token": "expired", "namespace": "mine", "ca.crt": lab.cert.read_text()}.items():
        (tmp_path / name).write_text(content)
    monkeypatch.setattr(credentials, "SERVICE_ACCOUNT", tmp_path)
    environment = {"KUBERNETES_SERVICE_HOST": lab.ip, "KUBERNETES_SERVICE_PORT": "6443", "KUBECONFIG": "absent"}
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    client = Client(load_credentials)
    with pytest.raises(ApiError, match="401"):
        client.request("GET", "/api")
    (tmp_path / "token").write_text(lab.new_user())

    def accepted():
        with contextlib.suppress(ApiError):
            return client.request("GET", "/api")

    assert (json.loads(until(accepted, "the new token", 5))["versions"], client.namespace) == (["v1"], "mine")


def test_retries_spread_out_and_honour_retry_after():
    backoffs = [Backoff() for _ in range(200)]
    rounds = [[backoff.delay() for backoff in backoffs] for _ in range(8)]
    assert max(rounds[0]) < 0.4
    assert 2 <= min(rounds[-1]) < 3 < 5 < max(rounds[-1]) <= 6
    assert backoffs[0].delay(at_least=30) >= 30


def test_a_client_certificate_without_a_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "absent"))
    with pytest.raises(InputError, match="needs a writable temporary directory"):
        credentials.client_context(identity="any")
