"""Runs a DaemonSet's or Deployment's container as a process, with what its pod would have."""

import base64
import sys
import tempfile
from pathlib import Path

import requests

from tests.lab.node import Node
from tests.lab.processes import Server, free_port, host_port

# The service account's files appear where a pod has them, and root keeps no capability.
_AS_A_POD = """set -e
mount -t tmpfs none /run; mkdir -p /run/secrets/kubernetes.io
ln -s "$1" /run/secrets/kubernetes.io/serviceaccount
shift; exec setpriv --bounding-set=-all --inh-caps=-all "$@"
"""


def run_workload(node: Node, workload: dict, *flags: object, port: int | None = None, bound: bool = False) -> Server:
    """`workload` is the object as the API server has it. With `bound`, the token names a pod on `node`.

    The server's `account` is the directory that holds its token.
    """
    lab, template = node.cluster, workload["spec"]["template"]
    namespace, spec = workload["metadata"]["namespace"], template["spec"]
    (container,) = spec["containers"]
    root = Path(tempfile.mkdtemp(dir=lab.dir))
    request = {"expirationSeconds": 86400}
    if bound:
        bare = {"serviceAccountName": spec["serviceAccountName"], "automountServiceAccountToken": False}
        bare["containers"] = [{"name": "hollow", "image": "hollow:1", "ports": container["ports"]}]
        metadata = {"generateName": "workload-", "namespace": namespace, "labels": template["metadata"]["labels"]}
        name = node.bind({"metadata": metadata, "spec": bare})["metadata"]["name"]
        request["boundObjectRef"] = {"apiVersion": "v1", "kind": "Pod", "name": name}

    def token(**more: object) -> str:
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{spec['serviceAccountName']}/token"
        return lab.create(path, {"spec": request | more})["status"]["token"]

    def directory(files: dict[str, str]) -> Path:
        made = Path(tempfile.mkdtemp(dir=root))
        for name, content in files.items():
            (made / name).write_text(content)
        return made

    def source(volume: dict) -> Path:
        if "hostPath" in volume:
            return {"/var/lib/kubelet": node.state, "/sys": node.sysfs}[volume["hostPath"]["path"]]
        if "secret" in volume:
            data = lab.get(f"/api/v1/namespaces/{namespace}/secrets/{volume['secret']['secretName']}")["data"]
            return directory({name: base64.b64decode(content).decode() for name, content in data.items()})
        tokens = [each["serviceAccountToken"] for each in volume.get("projected", {}).get("sources", ())]
        return directory({each["path"]: token(audiences=[each["audience"]]) for each in tokens})

    sources = {volume["name"]: source(volume) for volume in spec.get("volumes", ())}
    arguments = container["args"]
    for mount in container.get("volumeMounts", ()):
        arguments = [each.replace(f"={mount['mountPath']}", f"={sources[mount['name']]}") for each in arguments]
    fields = {"spec.nodeName": node.name, "status.hostIP": node.ip}
    env = {
        e["name"]: e.get("value") or fields[e["valueFrom"]["fieldRef"]["fieldPath"]] for e in container.get("env", ())
    }
    env |= {"KUBERNETES_SERVICE_HOST": lab.ip, "KUBERNETES_SERVICE_PORT": "6443", "KUBECONFIG": "", "HOME": str(root)}
    account = directory({"token": token(), "namespace": namespace, "ca.crt": lab.cert.read_text()})
    port = port or free_port()
    program = [sys.executable, "-m", "nodetopo", *arguments, f"--bind-address={node.ip}", f"--port={port}", *flags]
    command = ["unshare", "-m", "sh", "-c", _AS_A_POD, "sh", account, *program]
    url = f"http://{host_port(node.ip, port)}"
    server = lab.adopt(Server(container["name"], command, lab.dir, url, requests.Session(), env))
    server.account, server.user = account, f"system:serviceaccount:{namespace}:{spec['serviceAccountName']}"
    return server
