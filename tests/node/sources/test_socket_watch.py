"""The idle connections to the sockets in the plugins' directories."""

import socket
import threading

import pytest

from nodetopo.node.sources.socket_watch import SocketWatch

SETTINGS, GOAWAY = bytes([0, 0, 0, 4, 0, 0, 0, 0, 0]), bytes([0, 0, 8, 7, 0, 0, 0, 0, 0]) + bytes(8)


@pytest.mark.parametrize(("sent", "returns"), [(SETTINGS + GOAWAY, True), (b"HTTP/1.1 400 Bad Request\r\n", False)])
def test_it_leaves_a_server_that_is_stopping_and_never_returns_to_one_of_another_protocol(tmp_path, sent, returns):
    changed = threading.Event()
    watch = SocketWatch(tmp_path / "no-kubelet", [tmp_path], changed.set)
    with socket.create_server(str(tmp_path / "p.sock"), family=socket.AF_UNIX) as server:
        watch.connect(plugins=True)
        threading.Thread(target=watch.run, daemon=True).start()
        with server.accept()[0] as connection:
            connection.settimeout(20)
            connection.sendall(sent)
            assert connection.makefile("rb").read().startswith(b"PRI * HTTP/2.0")  # up to the end
        assert changed.wait(20)
        watch.connect(plugins=True)
        server.setblocking(False)
        try:
            server.accept()[0].close()
        except BlockingIOError:
            assert not returns
        else:
            assert returns
        watch.stop()
