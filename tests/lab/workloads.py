"""Runs the containers of a DaemonSet or Deployment as processes, with what their pod would have."""

import base64
import re
import shlex
import sys
import tempfile
from pathlib import Path

import requests
import urllib3

from tests.lab import programs
from tests.lab.node import Node
from tests.lab.processes import Server, free_port, host_port

urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)  # these servers make their own certificates

# The service account's files appear where a pod has them, the volumes are mounted, and root keeps no capability.
_AS_A_POD = """set -e
mount -t tmpfs none /run; mkdir -p /run/secrets/kubernetes.io
ln -s "$1" /run/secrets/kubernetes.io/serviceaccount
eval "$2"
shift 2; exec setpriv --bounding-set=-all --inh-caps=-all "$@"
"""


def run_workload(node: Node, workload: dict, *flags: object, port: int | None = None, bound: bool = False) -> Server:
    """Run the agent or the aggregator, by default on a free port. The server's `account` holds its token.

    Its `get` is the administrator's, over TLS.
    """
    port = port or free_port()
    replica = Replica(node, workload, bound=bound)
    (name,) = replica.containers
    server = replica.start(name, f"--bind-address={node.ip}", f"--port={port}", *flags, port=port)
    if "--auth=none" not in server.args:
        server.url, server.http.verify = server.url.replace("http:", "https:"), False
        server.http.headers["Authorization"] = "Bearer admin"
    return server


def run_scheduler(node: Node, deployment: dict) -> tuple[Server, Server]:
    """Run one replica's kube-scheduler and extender. All replicas share one loopback here, so each gets free ports."""
    replica, verbs, probes, secure = Replica(node, deployment), free_port(), free_port(), free_port()
    (usual,) = re.findall(r"--port=(\d+)", " ".join(replica.containers["extender"]["args"]))
    config = replica.volumes["config"] / "config.yaml"
    config.write_text(config.read_text().replace(f"127.0.0.1:{usual}", f"127.0.0.1:{verbs}"))
    extender = replica.start("extender", f"--port={verbs}", f"--probe-port={probes}", port=probes)
    scheduler = replica.start("kube-scheduler", f"--secure-port={secure}", port=secure)
    scheduler.url = scheduler.url.replace("http", "https")
    scheduler.http.verify = False  # it makes its own certificate, and a kubelet's probe verifies none
    return scheduler, extender


class Replica:
    """One pod of `workload`, as the API server has that. With `bound`, its tokens name a hollow pod on `node`."""

    def __init__(self, node: Node, workload: dict, *, bound: bool = False) -> None:
        template = workload["spec"]["template"]
        self._node, self._lab, self._namespace = node, node.cluster, workload["metadata"]["namespace"]
        self._account_name = template["spec"]["serviceAccountName"]
        self._root = Path(tempfile.mkdtemp(dir=self._lab.dir))
        self.containers = {each["name"]: each for each in template["spec"]["containers"]}
        self._token_request = {"expirationSeconds": 86400}
        if bound:
            self._token_request["boundObjectRef"] = {"apiVersion": "v1", "kind": "Pod", "name": self._bind(template)}
        self.volumes = {volume["name"]: self._source(volume) for volume in template["spec"].get("volumes", ())}
        files = {"token": self._token(), "namespace": self._namespace, "ca.crt": self._lab.cert.read_text()}
        self._account = self._directory(files)
        for sidecar in template["spec"].get("initContainers", ()):
            command, _ = self._command(sidecar, sidecar["command"], {})
            self._lab.spawn(sidecar["name"], command)

    def start(self, name: str, *flags: object, port: int) -> Server:
        """Start the container `name`. `flags` follow its arguments, and must make it listen on `port`."""
        container, node, lab = self.containers[name], self._node, self._lab
        fields = {"spec.nodeName": node.name, "status.hostIP": node.ip, "metadata.namespace": self._namespace}
        env = {
            each["name"]: each.get("value") or fields[each["valueFrom"]["fieldRef"]["fieldPath"]]
            for each in container.get("env", ())
        }
        program = (
            [programs.path(*container["command"])] if "command" in container else [sys.executable, "-m", "nodetopo"]
        )
        command, root = self._command(container, [*map(str, program), *container["args"]], env)
        command += flags
        env |= {"KUBERNETES_SERVICE_HOST": lab.ip, "KUBERNETES_SERVICE_PORT": "6443"}
        env |= {"KUBECONFIG": "", "HOME": str(self._root)}
        http = requests.Session()
        http.trust_env = False
        server = lab.adopt(Server(name, command, lab.dir, f"http://{host_port(node.ip, port)}", http, env))
        server.account, server.user = self._account, f"system:serviceaccount:{self._namespace}:{self._account_name}"
        server.files = Path(f"/proc/{server.pid}/root{root}")  # its mounts, as it sees them
        return server

    def _command(self, container: dict, words: list[str], env: dict[str, str]) -> tuple[list[object], Path]:
        """The command line, and the directory beneath which the container has its mounts."""
        root, script = self._directory({}), []
        mounts = sorted(container.get("volumeMounts", ()), key=lambda mount: mount["mountPath"])
        for mount in mounts:
            source, target = self.volumes[mount["name"]], f"{root}{mount['mountPath']}"
            script += [["mkdir", "-p", target]] if source.is_dir() else []
            script += [["mount", "--bind", str(source), target]]
            script += [["mount", "-o", "remount,bind,ro", target]] if mount.get("readOnly") else []
        paths = "|".join(re.escape(mount["mountPath"]) for mount in mounts) or "(?!)"
        words = [re.sub(r"\$\((\w+)\)", lambda found: env[found[1]], each) for each in words]
        words = [re.sub(rf"(^|=)({paths})\b", rf"\1{root}\2", each) for each in words]
        mounting = "; ".join(map(shlex.join, script))
        return ["unshare", "-m", "sh", "-c", _AS_A_POD, "sh", self._account, mounting, *words], root

    def _bind(self, template: dict) -> str:
        spec = {"serviceAccountName": self._account_name, "automountServiceAccountToken": False}
        spec["containers"] = [
            {"name": name, "image": "hollow:1", "ports": each["ports"]} for name, each in self.containers.items()
        ]
        metadata = {"generateName": "workload-", "namespace": self._namespace, "labels": template["metadata"]["labels"]}
        return self._node.bind({"metadata": metadata, "spec": spec})["metadata"]["name"]

    def _token(self, **more: object) -> str:
        path = f"/api/v1/namespaces/{self._namespace}/serviceaccounts/{self._account_name}/token"
        return self._lab.create(path, {"spec": self._token_request | more})["status"]["token"]

    def _directory(self, files: dict[str, str]) -> Path:
        made = Path(tempfile.mkdtemp(dir=self._root))
        for name, content in files.items():
            (made / name).write_text(content)
        return made

    def _source(self, volume: dict) -> Path:
        namespace = f"/api/v1/namespaces/{self._namespace}"
        if "hostPath" in volume:
            path = Path(volume["hostPath"]["path"])
            if path == Path("/sys"):
                (self._node.sysfs / "fs").mkdir(exist_ok=True)
                return self._node.sysfs
            if path.is_relative_to("/var/lib/kubelet"):
                path = self._node.state / path.relative_to("/var/lib/kubelet")
            if volume["hostPath"]["type"] == "DirectoryOrCreate":
                path.mkdir(exist_ok=True)
            return path
        if "configMap" in volume:
            return self._directory(self._lab.get(f"{namespace}/configmaps/{volume['configMap']['name']}")["data"])
        if "secret" in volume:
            data = self._lab.get(f"{namespace}/secrets/{volume['secret']['secretName']}")["data"]
            keys = {each["path"]: each["key"] for each in volume["secret"].get("items", ())} or {
                key: key for key in data
            }
            return self._directory({path: base64.b64decode(data[key]).decode() for path, key in keys.items()})
        tokens = [each["serviceAccountToken"] for each in volume.get("projected", {}).get("sources", ())]
        return self._directory({each["path"]: self._token(audiences=[each["audience"]]) for each in tokens})
