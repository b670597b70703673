"""The kubelet's HTTPS port, with the certificates that a kubelet keeps on its own disk."""

import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from nodetopo.kube.credentials import client_context
from nodetopo.model.base.errors import UnavailableError
from nodetopo.node.sources.kubelet_http import KubeletHttp

_CA_CONFIG = """[ca]
default_ca = own
[own]
database = index
serial = serial
new_certs_dir = .
default_md = default
policy = any
copy_extensions = copy
[any]
commonName = supplied
"""


def expired(directory):
    """A self-signed certificate of the year 2020 and its key, in one file."""
    directory.mkdir()
    for name, text in {"config": _CA_CONFIG, "index": "", "serial": "01"}.items():
        (directory / name).write_text(text)
    dates = "-startdate 200101000000Z -enddate 210101000000Z"
    for command in (
        "req -new -newkey ed25519 -nodes -subj /CN=n0 -addext subjectAltName=IP:127.0.0.1 -keyout key -out request",
        f"ca -batch -notext -config config -selfsign -keyfile key -in request -out cert {dates}",
    ):
        subprocess.run(["openssl", *command.split()], cwd=directory, check=True, capture_output=True)
    (directory / "both").write_text((directory / "cert").read_text() + (directory / "key").read_text())
    return directory / "both"


@pytest.fixture
def served(tmp_path):
    """The URL of a server with an expired certificate, and that certificate's file."""
    certificate = expired(tmp_path / "served")
    (tmp_path / "configz").write_text("{}")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"https://127.0.0.1:{server.server_port}/configz", certificate
        server.shutdown()


def test_an_expired_certificate_is_trusted_by_its_bytes_whichever_thread_is_first(served, tmp_path):
    url, certificate = served
    certificate.rename(tmp_path / "kubelet.crt")
    trusted = client_context()
    for _ in range(10):
        get = partial(KubeletHttp(trusted, lambda: "", tmp_path).get, timeout=10)
        with ThreadPoolExecutor(2) as threads:
            assert list(threads.map(get, [url, url])) == [b"{}", b"{}"]


def test_the_rotated_certificate_is_found_behind_a_link_to_the_hosts_path(served, tmp_path):
    url, certificate = served
    expired(tmp_path / "other").rename(tmp_path / "kubelet.crt")
    kubelet = KubeletHttp(client_context(), lambda: "", tmp_path)
    with pytest.raises(UnavailableError, match="cannot verify the kubelet"):
        kubelet.get(url, timeout=10)
    certificate.rename(tmp_path / "kubelet-server-2020.pem")
    (tmp_path / "kubelet-server-current.pem").symlink_to(tmp_path / "host/pki/kubelet-server-2020.pem")
    assert kubelet.get(url, timeout=10) == b"{}"


def test_a_named_authority_is_still_checked(served):
    url, certificate = served
    context = client_context(certificate.with_name("cert").read_text())
    with pytest.raises(UnavailableError, match="expired"):
        KubeletHttp(context, lambda: "").get(url, timeout=10)
