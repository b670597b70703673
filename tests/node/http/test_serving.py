"""The agent's HTTP server: its probes, its limits, TLS and access checks."""

import contextlib
import shutil
import socket
import ssl
import subprocess
import threading

import requests

from nodetopo.node.agent import Agent
from nodetopo.node.http.routes import AgentServer
from nodetopo.node.http.server import MAX_CONNECTIONS
from nodetopo.node.settings import AgentSettings
from nodetopo.serving.options import ServerOptions
from tests.lab.proxy import Proxy
from tests.lab.waiting import until
from tests.node.observing import becomes_ready, metric


def exchange(port, request):
    with socket.create_connection(("127.0.0.1", port), timeout=20) as connection:
        connection.sendall(request)
        return connection.makefile("rb").readline()


@contextlib.contextmanager
def in_process(kubelet, **readers):
    agent = Agent(AgentSettings("n0", publish=False), kubelet.sources(**readers), None)
    server = AgentServer(agent, ServerOptions(port=0))
    agent.start()
    server.start()
    try:
        yield lambda path: requests.get(f"http://127.0.0.1:{server.port}{path}", timeout=10)
    finally:
        server.stop()
        agent.stop()


def test_a_crashed_thread_fails_healthz(kubelet):
    with in_process(kubelet, hardware=lambda: 1 / 0) as get:
        until(lambda: get("/healthz").status_code == 503, "/healthz to fail", 10)
        assert "the scanner thread crashed: ZeroDivisionError" in get("/healthz").text
        assert get("/api/v1/node").status_code == 503


def test_hanging_stats_do_not_delay_scans(kubelet):
    released = threading.Event()
    with in_process(kubelet, summary=lambda: released.wait() and b"{}") as get:
        until(lambda: get("/readyz").ok, "readiness", 10)
        kubelet.pods = [{"name": "a", "namespace": "default", "containers": [{"name": "app", "cpu_ids": [1]}]}]
        (kubelet.state / "cpu_manager_state").write_text("{}")
        until(lambda: get("/api/v1/node").json()["containers"], "the file event's scan", 10)
        assert get("/api/v1/node").json()["usage"] is None
        released.set()
        until(lambda: "not a stats summary" in get("/api/v1/node").text, "the warning", 10)
        assert get("/readyz").ok


def test_a_storm_of_events_stays_within_the_kubelets_rate_limit(kubelet, serve):
    becomes_ready(serve())

    def stir():
        (kubelet.state / "cpu_manager_state").write_text("{}")
        return len(kubelet.calls) >= 40

    until(stir, "twenty scans", every=0.004)
    tokens, before = 10, 0  # the kubelet's bucket
    for at in kubelet.calls:
        tokens, before = min(tokens + (at - before) * 100, 10) - 1, at
        assert tokens >= 1


def test_names_stay_text_in_metrics(kubelet, serve):
    name = 'a"} 1\nforged{x="\\'
    kubelet.pods = [{"name": name, "namespace": "default", "containers": [{"name": "app", "cpu_ids": [1, 4]}]}]
    agent = becomes_ready(serve())
    assert metric(agent, "nodetopo_container_aligned", pod=name) == [0]
    assert metric(agent, "forged") == []


def test_bad_requests_are_refused(serve):
    agent = serve()
    for request, code in [
        (b"GET /absent HTTP/1.1\r\n\r\n", b"404"),
        (b"DELETE /metrics HTTP/1.1\r\n\r\n", b"405"),
        (b"GET /metrics HTTP/1.1\r\nContent-Length: 999999999\r\n\r\n", b"413"),
        (b"GET /metrics HTTP/1.1\r\nX: " + b"x" * 100_000 + b"\r\n\r\n", b"431"),
        (b"\x00\xff\r\n\r\n", b"400"),
        (b"HEAD /healthz?verbose HTTP/1.1\r\n\r\n", b"200"),
    ]:
        assert exchange(agent.port, request).split()[1] == code
    assert "Traceback" not in agent.log


def test_slow_clients_lock_nobody_out_and_are_dropped(serve):
    agent = serve()
    with contextlib.ExitStack() as stack:
        address = "127.0.0.1", agent.port
        slow = [stack.enter_context(socket.create_connection(address, 20)) for _ in range(2 * MAX_CONNECTIONS)]
        slow[-1].sendall(b"GET /metrics HTTP/1.1\r\n")
        assert agent.get("/metrics").ok
        assert slow[0].recv(100) == b""
        assert slow[-1].recv(100).split()[1] == b"408"


def test_a_connection_carries_several_requests(serve):
    with socket.create_connection(("127.0.0.1", serve().port), 20) as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\n\r\n")
        assert connection.recv(1000).endswith(b"ok\n")
        connection.sendall(b"GET /healthz HTTP/1.1\r\n\r\nGET /healthz HTTP/1.1\r\nConnection: close\r\n\r\n")
        assert connection.makefile("rb").read().count(b"200 OK") == 2


def test_a_port_in_use_is_named(kubelet, serve):
    command = kubelet.command("--no-publish", "--port", serve().port)
    done = subprocess.run(command, capture_output=True, text=True, check=False, timeout=30)
    assert done.returncode == 1
    assert "Address already in use" in done.stderr


def test_off_loopback_an_agent_that_cannot_check_tokens_does_not_serve(kubelet):
    command = kubelet.command("--no-publish", "--bind-address=0.0.0.0")
    done = subprocess.run(command, capture_output=True, text=True, check=False, timeout=30)
    assert done.returncode == 2
    assert "to serve without one, pass --auth=none" in done.stderr


def test_tls_and_kubernetes_auth(lab, tmp_path):
    node = lab.add_node()
    cert, key = (shutil.copy(each, tmp_path) for each in (lab.cert, lab.key))
    with Proxy(lab) as proxy:
        agent = node.start_agent(
            *(f"--tls-cert-file={cert}", f"--tls-private-key-file={key}", "--auth=kubernetes", "-v=9"),
            kubeconfig=lab.write_kubeconfig(lab.new_user(), server=proxy.url),
        )
        url = agent.url.replace("http:", "https:")

        def status(path, token=None):
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            return requests.get(url + path, headers=headers, verify=lab.cert, timeout=20).status_code

        agent.until(lambda: status("/readyz") == 200, "an open probe")
        nobody, admin = lab.service_account_token("default", "default"), lab.new_user()
        assert [status("/metrics", token) for token in (None, "wrong", nobody, admin)] == [401, 401, 403, 200]
        assert [status("/api/v1/node", token) for token in (None, nobody, admin)] == [401, 403, 200]
        proxy.refuse = lambda *_: (500, "down")
        assert [status("/metrics", token) for token in (admin, lab.new_user())] == [200, 503]  # cached, and closed
        assert nobody not in agent.log
    assert [agent.get(path).status_code for path in ("/metrics", "/healthz")] == [400, 200]  # over plain HTTP

    def served():
        return ssl.get_server_certificate((node.ip, 8081))

    renew = ["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=new", "-keyout", key]
    subprocess.run([*renew, "-out", tmp_path / "new.crt"], check=True, capture_output=True)
    assert served() == lab.cert.read_text()  # the new key does not match yet
    shutil.copy(tmp_path / "new.crt", cert)
    assert served() == (tmp_path / "new.crt").read_text()
