"""What stands between a client and a cluster: a server that tells who called, proxies, and an OIDC issuer."""

import base64
import contextlib
import json
import socket
import socketserver
import ssl
import struct
import threading
import time
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, host, handler, context=None):
        super().__init__((host, 0), handler)
        if context:
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.address = f"{host}:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Clients hang up all the time."""


def tls(lab):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=lab.cert)
    context.load_cert_chain(lab.cert, lab.key)
    context.verify_mode = ssl.CERT_OPTIONAL
    return context


class _JsonHandler(BaseHTTPRequestHandler):
    def answer(self, status, body, **headers):
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(text := json.dumps(body).encode())))
        self.end_headers()
        self.wfile.write(text)

    def log_message(self, *_):
        pass


class _MirrorHandler(_JsonHandler):
    def do_GET(self):
        if self.server.refusals:
            self.answer(self.server.refusals.pop(), {"kind": "Status", "message": "not now"}, **{"Retry-After": "0"})
            return
        told = [(name.lower(), value) for name, value in self.headers.items()]
        caller = sorted(f"{name}: {value}" for name, value in told if name.startswith(("authorization", "impersonate")))
        self.answer(200, caller + ["a certificate"] * bool(self.connection.getpeercert()))


class Mirror(_Server):
    """Answers with who the request says that it is from, once it has given each status of `refusals`."""

    def __init__(self, lab):
        self.refusals = []
        super().__init__(lab.ip, _MirrorHandler, tls(lab))


class _ProxyHandler(socketserver.StreamRequestHandler):
    def handle(self):
        socks = self.rfile.peek(1)[:1] == b"\x05"
        login, target = self._greet_socks() if socks else self._greet_http()
        if login != self.server.login:
            self.wfile.write(b"\x05\x02\x00\x01" + bytes(6) if socks else b"HTTP/1.1 407 Who are you\r\n\r\n")
            return
        self.server.targets.append(target)
        with socket.create_connection(self.server.mirror.server_address) as upstream:
            self.wfile.write(b"\x05\x00\x00\x01" + bytes(6) if socks else b"HTTP/1.1 200 OK\r\n\r\n")
            self._relay(upstream)

    def _greet_http(self):
        target = self.rfile.readline().split()[1].decode()
        headers = dict(line.decode().split(":", 1) for line in iter(self.rfile.readline, b"\r\n"))
        given = next((value for name, value in headers.items() if name.lower() == "proxy-authorization"), "")
        return base64.b64decode(given.rpartition("Basic")[2].strip()).decode(), target

    def _greet_socks(self):
        read = self.rfile.read
        login = ""
        with_login = 2 in read(read(2)[1])
        self.wfile.write(bytes([5, 2 * with_login]))
        if with_login:
            login = f"{read(read(2)[1]).decode()}:{read(read(1)[0]).decode()}"
            self.wfile.write(b"\x01\x00")
        host = read(read(1)[0]).decode() if read(4)[3] == 3 else socket.inet_ntoa(read(4))
        return login, f"{host}:{struct.unpack('!H', read(2))[0]}"

    def _relay(self, upstream):
        """In one thread, as a TLS socket is not for two."""
        ends = (self.connection, upstream)
        for end in ends:
            end.settimeout(0.005)
        while True:
            for source, sink in (ends, ends[::-1]):
                with contextlib.suppress(TimeoutError):
                    if not (data := source.recv(1 << 16)):
                        return
                    sink.sendall(data)


class Proxy(_Server):
    """HTTP CONNECT and SOCKS 5. Whatever is asked for, which `targets` records, it leads to the mirror."""

    def __init__(self, mirror, login="", context=None):
        self.mirror, self.login, self.targets = mirror, login, []
        super().__init__("127.0.0.1", _ProxyHandler, context)


def id_token(subject, lifetime):
    claims = json.dumps({"sub": subject, "exp": int(time.time() + lifetime)}).encode()
    return f"e30.{base64.urlsafe_b64encode(claims).decode().rstrip('=')}.c2ln"


class _IssuerHandler(_JsonHandler):
    def do_GET(self):
        self.answer(200, {"token_endpoint": f"{self.server.url}/token"})

    def do_POST(self):
        issuer, form = self.server, dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        if form.get("client_id") != "cli":
            self.answer(401, {"error": "invalid_client"})
        elif form["refresh_token"] != f"refresh-{len(issuer.issued)}":
            self.answer(400, {"error": "invalid_grant"})
        else:
            issuer.issued.append(token := id_token(f"login-{len(issuer.issued)}", 3600))
            self.answer(200, {"access_token": "a", "id_token": token, "refresh_token": f"refresh-{len(issuer.issued)}"})


class Issuer(_Server):
    """Each refresh token works once, starting with refresh-0. Its client is public, and is named in the form."""

    def __init__(self, lab):
        self.issued = []
        super().__init__("127.0.0.1", _IssuerHandler, tls(lab))
        self.url = f"https://{self.address}"
