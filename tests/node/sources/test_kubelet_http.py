"""The kubelet's HTTPS port, with the certificate that a kubelet signs for itself."""

import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from nodetopo.kube.credentials import client_context
from nodetopo.node.sources.kubelet_http import KubeletHttp


def test_the_scanner_and_the_sampler_may_both_be_first(tmp_path):
    cert, key = tmp_path / "kubelet.crt", tmp_path / "kubelet.key"
    request = ["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=n0"]
    subprocess.run([*request, "-out", cert, "-keyout", key], check=True, capture_output=True)
    (tmp_path / "configz").write_text("{}")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(cert, key)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url, trusted = f"https://127.0.0.1:{server.server_port}/configz", client_context()
        try:
            for _ in range(10):
                get = partial(KubeletHttp(trusted, lambda: "", cert).get, timeout=10)
                with ThreadPoolExecutor(2) as threads:
                    assert list(threads.map(get, [url, url])) == [b"{}", b"{}"]
        finally:
            server.shutdown()
