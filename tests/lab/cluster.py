"""A real control plane, and the nodes and processes that belong to it."""

import contextlib
import itertools
import json
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Self, TypeVar

from tests.lab import hardware, isolation, programs, sweep
from tests.lab.api import TOPOLOGIES, Api
from tests.lab.node import Node
from tests.lab.processes import Process, Server, free_port
from tests.lab.waiting import until

ROOT = Path(__file__).resolve().parents[2]

_HOSTS = range(1, 64)  # the control plane, then the nodes
_USERS = [f"user{i}" for i in range(2000)]
_AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["ResponseStarted", "ResponseComplete"],
    "rules": [{"level": "None", "users": ["admin", "system:apiserver"]}, {"level": "Metadata"}],
}
_subnets = itertools.count()

P = TypeVar("P", bound=Process)


class Cluster(Api):
    """etcd and kube-apiserver on a subnet of their own, so that several clusters can run side by side."""

    def __init__(self) -> None:
        if not programs.present():
            raise RuntimeError(programs.MISSING)
        self._subnet = next(_subnets)
        self.ip = isolation.add_address(self._address(_HOSTS[0]))
        self.dir = Path(tempfile.mkdtemp(prefix="lab-", dir=isolation.SCRATCH))
        self.cert, self.key = self.dir / "tls.crt", self.dir / "tls.key"
        super().__init__(f"https://{self.ip}:6443", self.cert, "admin")
        self.nodes: list[Node] = []
        self.children: list[Process] = []
        self._users = iter(_USERS)
        self._node_names = (f"lab-{i}" for i in itertools.count())
        self._write_certificate()
        (self.dir / "tokens.csv").write_text("".join(f"{u},{u},{u},system:masters\n" for u in ["admin", *_USERS]))
        (self.dir / "audit.json").write_text(json.dumps(_AUDIT_POLICY))
        self.kubeconfig = self.write_kubeconfig("admin")
        try:
            self._start_etcd()
            self.start_apiserver()
            self.create("/api/v1/namespaces/default/serviceaccounts", {"metadata": {"name": "default"}})
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for node in self.nodes:
            node.close()
        for child in reversed(self.children):
            child.close()
        self.http.close()
        shutil.rmtree(self.dir, ignore_errors=True)

    @contextlib.contextmanager
    def scope(self) -> Iterator[Self]:
        """At the end, remove the processes, nodes and objects added meanwhile, and leave the API server running."""
        nodes, children, objects = (list(self.nodes), list(self.children), sweep.inventory(self))
        try:
            yield self
        finally:
            for child in [c for c in reversed(self.children) if c not in children and c is not self.apiserver]:
                child.close()
                self.children.remove(child)
            for node in [n for n in self.nodes if n not in nodes]:
                node.close()
                self.nodes.remove(node)
            if self.apiserver.poll() is not None:
                self.start_apiserver()
            sweep.sweep(self, keep=objects)

    def spawn(self, name: str, command: Sequence[object], **env: str) -> Process:
        return self.adopt(Process(name, command, self.dir, env))

    def adopt(self, child: P) -> P:
        """End `child` with the current scope, or else with the cluster."""
        self.children.append(child)
        return child

    def add_node(
        self, name: str | None = None, machine: hardware.Machine | None = None, *, ipv6: bool = False, **config: object
    ) -> Node:
        """Start a kubelet, by default on two sockets. `config` replaces fields of its KubeletConfiguration."""
        taken = {node.ip for node in self.nodes}
        ip = next(ip for host in _HOSTS[1:] if (ip := self._address(host, ipv6=ipv6)) not in taken)
        name = name or next(self._node_names)
        node = Node(self, name, isolation.add_address(ip), machine or hardware.two_sockets(), config)
        self.nodes.append(node)
        node.start()
        return node

    def start_apiserver(self, *flags: str) -> None:
        command = [
            programs.path("kube-apiserver"),
            f"--etcd-servers=http://{self.ip}:2379",
            *self._serving(6443),
            f"--advertise-address={self.ip}",
            f"--token-auth-file={self.dir}/tokens.csv",
            f"--client-ca-file={self.cert}",
            "--authorization-mode=RBAC",
            "--allow-privileged",
            "--service-account-issuer=https://lab",
            f"--service-account-key-file={self.cert}",
            f"--service-account-signing-key-file={self.key}",
            "--service-cluster-ip-range=10.78.0.0/24",
            f"--kubelet-client-certificate={self.cert}",
            f"--kubelet-client-key={self.key}",
            "--kubelet-preferred-address-types=InternalIP",
            f"--audit-policy-file={self.dir}/audit.json",
            f"--audit-log-path={self.dir}/audit.log",
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
            *flags,
        ]
        self.apiserver = self.adopt(Server("apiserver", command, self.dir, self.url, self.http))
        self.apiserver.until(
            lambda: self.apiserver.get("/readyz").ok and self.get("/api/v1/namespaces/default/services/kubernetes"),
            "the API server",
            seconds=120,
        )

    def stop_apiserver(self) -> None:
        self.apiserver.stop()

    def restart_apiserver(self, *flags: str) -> None:
        self.stop_apiserver()
        self.start_apiserver(*flags)

    def start_scheduler(self, *flags: str, program: Path | None = None, **config: object) -> Server:
        """Start kube-scheduler, or `program` in its place. `config` adds fields to its KubeSchedulerConfiguration."""
        port = free_port()
        file = self.dir / f"scheduler-{port}.json"
        settings = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "clientConnection": {"kubeconfig": str(self.kubeconfig), "qps": 500, "burst": 500},
            "leaderElection": {"leaderElect": False},
        }
        file.write_text(json.dumps(settings | config))
        command = [program or programs.path("kube-scheduler"), f"--config={file}", *flags]
        return self._start_component("scheduler", command, port, "/readyz")

    def start_controller_manager(self, controllers: str | Sequence[str], *flags: str) -> Server:
        """Start kube-controller-manager with only these controllers, such as "daemonset" or "resourcequota"."""
        command = [
            programs.path("kube-controller-manager"),
            f"--kubeconfig={self.kubeconfig}",
            f"--controllers={controllers if isinstance(controllers, str) else ','.join(controllers)}",
            "--leader-elect=false",
            "--kube-api-qps=500",
            "--kube-api-burst=500",
            f"--flex-volume-plugin-dir={self.dir}/flex",  # it would create the default one on the machine
            *flags,
        ]
        return self._start_component("controller-manager", command, free_port(), "/healthz")

    def new_user(self) -> str:
        """A user who may do anything and has made no request yet. The name is also the token."""
        return next(self._users)

    def write_kubeconfig(self, name: str, token: str | None = None, *, server: str | None = None) -> Path:
        """A kubeconfig for the user `name`. `server` replaces the API server's URL, as for a proxy."""
        cluster = {"server": server or self.url, "certificate-authority": str(self.cert)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "lab",
            "clusters": [{"name": "lab", "cluster": cluster}],
            "users": [{"name": name, "user": {"token": token or name}}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": name}}],
        }
        path = self.dir / f"{name.replace(':', '-')}.kubeconfig"  # a colon would split it in $KUBECONFIG
        path.write_text(json.dumps(config))
        return path

    def calls(self, user: str) -> list[tuple[str, str]]:
        """The verb and path of each request that `user` has sent to the API server. The admin's are not recorded."""
        lines = (self.dir / "audit.log").read_text().split("\n")[:-1]
        events = (json.loads(line) for line in lines if f'"{user}"' in line)
        return [(event["verb"], event["requestURI"]) for event in events if event["user"]["username"] == user]

    def kubectl(self, *args: object, text: str | None = None) -> str:
        command = [programs.path("kubectl"), f"--kubeconfig={self.kubeconfig}", f"--cache-dir={self.dir}/cache", *args]
        done = subprocess.run([str(word) for word in command], input=text, capture_output=True, text=True, check=False)
        if done.returncode:
            raise RuntimeError(done.stderr)
        return done.stdout

    def apply(self, path: Path | str) -> str:
        """Apply a file or a directory, named from the repository's root, as a user would with kubectl."""
        target = ROOT / path
        return self.kubectl("apply", "-k" if (target / "kustomization.yaml").is_file() else "-f", target)

    def install_crd(self, path: Path | str = "deploy/crd.yaml") -> None:
        """Apply the NodeResourceTopology CRD, and wait until it is served."""
        self.apply(path)
        until(lambda: self.get(TOPOLOGIES) and self.get(TOPOLOGIES.rpartition("/")[0]), "the CRD to be served")

    def _address(self, host: int, *, ipv6: bool = False) -> str:
        return f"fd77:{self._subnet + 1}::{host}" if ipv6 else f"10.77.{self._subnet}.{host}"

    def _write_certificate(self) -> None:
        """One certificate is the authority, every server's, and the API server's as a client of kubelets."""
        ips = ["127.0.0.1", "::1", *(self._address(host, ipv6=ipv6) for ipv6 in (False, True) for host in _HOSTS)]
        names = ",".join(["DNS:localhost", *(f"IP:{ip}" for ip in ips)])
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", self.key]
        cert = ["-subj", "/O=system:masters/CN=lab", "-addext", f"subjectAltName={names}", "-out", self.cert]
        subprocess.run(["openssl", "req", "-x509", "-days", "2", *key, *cert], check=True, capture_output=True)

    def _start_etcd(self) -> None:
        client, peer = f"http://{self.ip}:2379", f"http://{self.ip}:2380"
        command = [
            programs.path("etcd"),
            f"--data-dir={self.dir}/etcd",
            f"--listen-client-urls={client}",
            f"--advertise-client-urls={client}",
            f"--listen-peer-urls={peer}",
            f"--quota-backend-bytes={8 << 30}",
            "--heartbeat-interval=20",  # a lone member still waits out one election
            "--election-timeout=100",
        ]
        etcd = self.adopt(Server("etcd", command, self.dir, client, self.http))
        etcd.until(lambda: etcd.get("/health").ok, "etcd")

    def _serving(self, port: int) -> list[str]:
        tls = [f"--tls-cert-file={self.cert}", f"--tls-private-key-file={self.key}"]
        return [f"--bind-address={self.ip}", f"--secure-port={port}", *tls]

    def _start_component(self, name: str, command: list[object], port: int, probe: str) -> Server:
        auth = [
            f"--authentication-kubeconfig={self.kubeconfig}",
            f"--authorization-kubeconfig={self.kubeconfig}",
            "--authentication-skip-lookup",
        ]
        url = f"https://{self.ip}:{port}"
        server = self.adopt(Server(name, [*command, *self._serving(port), *auth], self.dir, url, self.http))
        server.until(lambda: server.get(probe).ok, f"the {name}")
        return server
