"""What works with kubectl works here, as the same user: each kubeconfig is given to both."""

import base64
import json
import os
import pty
import select
import subprocess
import sys

import pytest
import yaml

from nodetopo.cli.main import build_parser
from nodetopo.client.api_server import connect
from nodetopo.kube.client import KUBECTL_RETRIES
from nodetopo.model.base.errors import InputError, UnavailableError
from tests.cli.running import run
from tests.kube.login.servers import Issuer, Mirror, Proxy, id_token, tls
from tests.lab import programs

V1 = "client.authentication.k8s.io/v1"
TOKEN = "authorization: Bearer t"


class Both:
    def __init__(self, lab, mirror, directory):
        self.lab, self.mirror, self.directory = lab, mirror, directory
        self.file = directory / "config"

    def config(self, user, **cluster):
        cluster = {"server": f"https://{self.mirror.address}", "certificate-authority": str(self.lab.cert), **cluster}
        return {
            "current-context": "x",
            "clusters": [{"name": "c", "cluster": cluster}],
            "users": [{"name": "u", "user": user}],
            "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u"}}],
        }

    def write(self, user, **cluster):
        self.file.write_text(yaml.safe_dump(self.config(user, **cluster)))

    def kubectl(self, *flags, stdin=subprocess.DEVNULL):
        """Who called, or None if it failed."""
        command = [programs.path("kubectl"), f"--cache-dir={self.directory}/cache", *flags, "get", "--raw", "/who"]
        done = subprocess.run(command, stdin=stdin, capture_output=True, check=False)
        return None if done.returncode else json.loads(done.stdout)

    def ours(self, *flags):
        try:
            client = connect(build_parser("top").parse_args(flags), retries=KUBECTL_RETRIES)
            return json.loads(client.request("GET", "/who"))
        except (InputError, UnavailableError) as error:
            self.error = str(error)
            return None

    def agree(self, *flags):
        caller = self.ours(*flags)
        assert caller == self.kubectl(*flags), getattr(self, "error", "")
        return caller

    def plugin(self, script, **fields):
        """`script` sets `status`, and has the request in `info`."""
        program = self.directory / "bin/plugin"
        program.parent.mkdir(exist_ok=True)
        program.write_text(
            f"#!{sys.executable} -S\nimport json, os, sys\ninfo = json.loads(os.environ['KUBERNETES_EXEC_INFO'])\n"
            f"{script}\nprint(json.dumps({{'apiVersion': '{V1}', 'kind': 'ExecCredential', 'status': status}}))"
        )
        program.chmod(0o755)
        return {"exec": {"apiVersion": V1, "command": "bin/plugin", "interactiveMode": "IfAvailable", **fields}}


@pytest.fixture
def both(shared_lab, tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))
    with Mirror(shared_lab) as mirror:
        yield Both(shared_lab, mirror, tmp_path)


@pytest.mark.parametrize(
    ("fields", "flags", "acting"),
    [
        ({"as": "nobody"}, [], ["user: nobody"]),
        ({"as": "zoë", "as-uid": "7", "as-groups": ["a", "b"]}, [], ["group: a", "group: b", "uid: 7", "user: zoÃ«"]),
        (
            {"as": "a", "as-user-extra": {"x.io/k": ["1", "2"]}},
            [],
            ["extra-x.io%2fk: 1", "extra-x.io%2fk: 2", "user: a"],
        ),
        ({"as": "a", "as-groups": ["g"]}, ["--as", "b"], ["group: g", "user: b"]),
        ({"as": "a", "as-groups": ["g"]}, ["--as-group=h", "--as-uid=1"], ["group: h", "uid: 1", "user: a"]),
        ({"as-groups": ["g"]}, [], None),
        ({}, ["--as-group=g"], None),
    ],
)
def test_impersonation(both, fields, flags, acting):
    both.write({"token": "t", **fields})
    assert both.agree(*flags) == (acting and [TOKEN, *(f"impersonate-{each}" for each in acting)])


def test_stored_credentials(both):
    (both.directory / "token").write_text("newer\n")
    cert, key = (base64.b64encode(path.read_bytes()).decode() for path in (both.lab.cert, both.lab.key))
    never = both.plugin("sys.exit(1)")
    for user, caller in [
        ({"token": "t", "tokenFile": "token"}, ["authorization: Bearer newer"]),
        ({"token": "", "tokenFile": "token"}, ["authorization: Bearer newer"]),
        ({"tokenFile": "absent"}, None),
        ({"username": "a", "password": "b"}, ["authorization: Basic YTpi"]),
        ({"token": "t", **never}, [TOKEN]),
        ({"client-certificate-data": cert, "client-key-data": key, **never}, ["a certificate"]),
        ({"auth-provider": {"name": "gcp"}}, None),
    ]:
        both.write(user)
        assert both.agree() == caller, user
    for name, caller in (("localhost", [TOKEN]), ("other", None)):
        both.write({"token": "t"}, **{"tls-server-name": name})
        assert both.agree() == caller


def test_a_list_of_files_and_the_ways_in_which_they_are_saved(both, monkeypatch):
    (elsewhere := both.directory / "users").mkdir()
    for name, source in (("c.pem", both.lab.cert), ("k.pem", both.lab.key)):
        (elsewhere / name).write_bytes(source.read_bytes())
    config = both.config({"client-certificate": "c.pem", "client-key": "k.pem"})
    (elsewhere / "first").write_text(yaml.safe_dump({"users": config["users"], "current-context": "x"}))
    (both.directory / "empty").write_text("# nothing\n")
    both.file.write_text(yaml.safe_dump({**both.config({"token": "shadowed"}), "current-context": "other"}))
    listed = [both.directory / "empty", elsewhere / "first", "", both.directory / "absent", both.file]
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(map(str, listed)))
    assert both.agree() == ["a certificate"]
    assert both.agree("--context=absent") is None

    config, odd = both.config({"token": "t"}), both.directory / "with:colon"
    text = yaml.safe_dump(config)
    saved = (
        json.dumps(config, indent="\t").encode(),
        text.replace("\n", "\r\n").encode("utf-8-sig"),
        text.encode("utf-16"),
    )
    for content in saved:
        odd.write_bytes(content)
        assert both.agree(f"--kubeconfig={odd}") == [TOKEN]


@pytest.mark.parametrize("scheme", ["http", "https", "socks5"])
def test_a_proxy_url_with_a_password_resolves_the_name_itself(both, scheme):
    with Proxy(both.mirror, "me:p@ss w", tls(both.lab) if scheme == "https" else None) as proxy:
        cluster = {"server": "https://cluster.invalid:6443", "tls-server-name": "localhost"}
        both.write({"token": "t"}, **cluster, **{"proxy-url": f"{scheme}://me:p%40ss%20w@{proxy.address}"})
        assert both.agree() == [TOKEN]
        assert set(proxy.targets) == {"cluster.invalid:6443"}
        both.write({"token": "t"}, **cluster, **{"proxy-url": f"{scheme}://me:mistyped@{proxy.address}"})
        assert both.agree() is None
        assert f"through the proxy {proxy.address}" in both.error and "mistyped" not in both.error


def test_the_environments_proxy_and_its_exceptions(both, monkeypatch):
    ip, port = both.mirror.server_address
    with Proxy(both.mirror) as proxy:
        monkeypatch.setenv("HTTPS_PROXY", proxy.address)
        monkeypatch.setenv("https_proxy", "socks4://ignored.invalid")
        for server, spared, proxied in [
            (both.mirror.address, f"a.invalid, {ip}/24", False),
            (both.mirror.address, f"{ip}:{port}", False),
            (both.mirror.address, f"{ip}:1", True),
            (both.mirror.address, "*", False),
            ("api.corp.invalid", "corp.invalid", False),
            ("api.corp.invalid", "*.corp.invalid", False),
            ("corp.invalid", ".corp.invalid,rp.invalid", True),
        ]:
            monkeypatch.setenv("NO_PROXY", spared)
            both.write({"token": "t"}, server=f"https://{server}", **{"tls-server-name": "localhost"})
            for client in (both.ours, both.kubectl):
                proxy.targets.clear()
                client()
                assert bool(proxy.targets) == proxied, (client, server, spared)


@pytest.mark.parametrize(("refusals", "caller"), [([429], [TOKEN]), ([503, 429], [TOKEN]), ([429] * 40, None)])
def test_a_server_that_names_a_time_to_come_back(both, refusals, caller):
    both.write({"token": "t"})
    for client in (both.ours, both.kubectl):
        both.mirror.refusals[:] = refusals
        assert client() == caller


def test_what_an_exec_plugin_is_told_and_may_answer(both):
    tells = "status = {'token': json.dumps([info, os.getcwd(), os.environ['A'], sys.argv[1:]], sort_keys=True)}"
    user = both.plugin(tells, provideClusterInfo=True, args=["-x"], env=[{"name": "A", "value": "b"}])
    extensions = [{"name": "client.authentication.k8s.io/exec", "extension": {"audience": "a"}}]
    both.write(user, extensions=extensions, **{"tls-server-name": "localhost"})
    assert '"audience": "a"' in both.agree()[0]

    pair = {"clientCertificateData": both.lab.cert.read_text(), "clientKeyData": both.lab.key.read_text()}
    both.write(both.plugin(f"status = {pair | {'token': 't'}}", env=None, args=None))
    assert both.agree() == [TOKEN, "a certificate"]
    for script, fields, said in [
        ("status = {}", {}, "neither a token nor a certificate"),
        ("print('Welcome'); status = {'token': 't'}", {}, "printed no ExecCredential"),
        ("status = {'token': 't'}", {"interactiveMode": "Always"}, "not a terminal"),
        ("", {"command": "absent-plugin", "installHint": "Install it\nfirst."}, "Install it first."),
    ]:
        both.write(both.plugin(script, **fields))
        assert both.agree() is None and said in both.error


def test_an_exec_plugin_shows_its_login_code_and_reads_the_terminal_while_the_output_is_piped(both, lab):
    asks = "print('Enter code 1234', file=sys.stderr, flush=True); status = {'token': input()}"
    both.write(both.plugin(asks), server=lab.url)
    kubectl = [programs.path("kubectl"), f"--cache-dir={both.directory}/cache", "get", "--raw", "/api"]
    for command in ([sys.executable, "-m", "nodetopo", "top"], kubectl):
        keyboard, terminal = pty.openpty()
        with subprocess.Popen(command, stdin=terminal, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as child:
            shown = select.select([child.stderr], [], [], 60)[0] and child.stderr.readline()
            os.write(keyboard, f"{lab.new_user()}\n".encode())
            assert (shown, child.wait(60)) == (b"Enter code 1234\n", 0)
        os.close(keyboard), os.close(terminal)


def test_a_rotated_refresh_token_is_saved_for_whichever_comes_next(both):
    def expire():
        config = yaml.safe_load(both.file.read_text())
        config["users"][0]["user"]["auth-provider"]["config"]["id-token"] = id_token("old", -60)
        both.file.write_text(yaml.safe_dump(config))

    with Issuer(both.lab) as issuer:
        settings = {"idp-issuer-url": issuer.url, "client-id": "cli", "refresh-token": "refresh-0"}
        both.write({"auth-provider": {"name": "oidc", "config": settings}})
        assert both.agree() is None and not issuer.issued  # nothing vouches for the issuer
        settings["idp-certificate-authority"] = str(both.lab.cert)
        both.file.unlink()
        both.file.symlink_to(both.directory / "real")
        both.write({"auth-provider": {"name": "oidc", "config": settings}})
        both.file.chmod(0o600)
        for count, (first, second) in enumerate([(both.ours, both.kubectl), (both.kubectl, both.ours)] * 2, 1):
            assert first() == second() == [f"authorization: Bearer {issuer.issued[-1]}"]
            assert len(issuer.issued) == count
            expire()
        assert both.file.is_symlink() and both.file.stat().st_mode & 0o777 == 0o600
        both.write({"auth-provider": {"name": "oidc", "config": settings}})
        assert both.agree() is None and "invalid_grant" in both.error
        assert {each.name for each in both.directory.iterdir()} <= {"cache", "config", "real"}


def test_a_command_has_only_the_rights_of_the_user_it_acts_as(lab, tmp_path):
    lab.add({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n0"}})
    config = json.loads(lab.kubeconfig.read_text())
    config["users"][0]["user"]["as"] = "nobody"
    (acting := tmp_path / "config").write_text(json.dumps(config))
    for flags in ([f"--kubeconfig={acting}"], [f"--kubeconfig={lab.kubeconfig}", "--as", "nobody"]):
        status, out, err = run(*flags, "top")
        assert (status, out) == (1, "") and 'User "nobody" cannot list' in err
        with pytest.raises(RuntimeError, match='User "nobody" cannot list'):
            lab.kubectl(*flags, "get", "nodes")
        assert run(*flags, "--as-group", "system:masters", "top").rows()[0]["NAME"] == "n0"


@pytest.mark.parametrize(
    ("preference", "refusal"),
    [
        ("", ""),
        ("credentialPluginPolicy: AllowAll", ""),
        ("credentialPluginPolicy: DenyAll", "credentialPluginPolicy: DenyAll"),
        ("credentialPluginPolicy: denyall", "credentialPluginPolicy"),
        ("credentialPluginPolicy: Allowlist", "not in the credentialPluginAllowlist"),
        ("credentialPluginPolicy: Allowlist\ncredentialPluginAllowlist: [{command: other}]", "not in the"),
        ("credentialPluginPolicy: Allowlist\ncredentialPluginAllowlist: [{command: /elsewhere/plugin}]", "not in the"),
        ("credentialPluginPolicy: Allowlist\ncredentialPluginAllowlist: [{command: plugin}]", ""),
        ("credentialPluginPolicy: Allowlist\ncredentialPluginAllowlist: [{name: HOME/bin/plugin}]", ""),
        ("credentialPluginAllowlist: [{command: plugin}]", "must be Allowlist"),
        ("credentialPluginPolicy: [", "not valid YAML"),
    ],
)
def test_a_plugin_runs_only_if_kuberc_allows_it(both, monkeypatch, preference, refusal):
    """kubectl has the policy from 1.35, so the lab's cannot be compared."""
    home = both.directory
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("PATH", f"{home}/bin:{os.environ['PATH']}")
    monkeypatch.delenv("KUBERC", raising=False)
    (home / ".kube").mkdir()
    header = "apiVersion: kubectl.config.k8s.io/v1beta1\nkind: Preference\n"
    (home / ".kube/kuberc").write_text(header + preference.replace("HOME", str(home)))
    both.write(both.plugin(f"open('{home}/ran', 'w')\nstatus = {{'token': 't'}}"))
    assert (both.ours(), (home / "ran").exists()) == ((None, False) if refusal else ([TOKEN], True))
    assert refusal in getattr(both, "error", "")
    (home / "other").write_text(f"{header}credentialPluginPolicy: DenyAll")
    assert both.ours(f"--kuberc={home}/other") is None
    monkeypatch.setenv("KUBERC", f"{home}/other")
    assert both.ours() is None
    monkeypatch.setenv("KUBERC", "off")
    assert both.ours() == [TOKEN]
