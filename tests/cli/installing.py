"""Pods that stand in for the lab's processes. A hollow pod has its node's IP, where the real process listens."""

import asyncio
import contextlib
import json
import socket
import sys
import threading

import requests
from aiohttp import web

from nodetopo.serving.loops import StoppableLoop
from nodetopo.serving.options import ServerOptions
from nodetopo.serving.tls import server_tls
from tests.lab.agent import PORT
from tests.lab.api import TOPOLOGIES
from tests.lab.pods import container, pod
from tests.lab.processes import Server, free_port
from tests.lab.waiting import until


def stand_in(name, component, port, *args, namespace="nodetopo"):
    manifest = pod(name, namespace=namespace)
    manifest["metadata"]["labels"] = {"app.kubernetes.io/name": "nodetopo", "app.kubernetes.io/component": component}
    ports = [{"name": "http", "containerPort": port}]
    manifest["spec"]["containers"] = [container(component, {}, ports=ports, args=[*args])]
    return manifest


def agent_pod(node):
    return node.run(stand_in(f"agent-{node.name}", "agent", PORT))


def service_account(lab, name):
    """A kubeconfig as the account's pod would have it."""
    path = lab.write_kubeconfig(name, lab.service_account_token("nodetopo", name))
    config = json.loads(path.read_text())
    config["contexts"][0]["context"]["namespace"] = "nodetopo"
    path.write_text(json.dumps(config))
    return path


def user_who_may(lab, name, *rules):
    lab.add({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name, "namespace": "nodetopo"}})
    rbac = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": name}}
    lab.add({**rbac, "kind": "ClusterRole", "rules": [*rules]})
    subjects = [{"kind": "ServiceAccount", "name": name, "namespace": "nodetopo"}]
    lab.add(
        {**rbac, "kind": "ClusterRoleBinding", "roleRef": {"kind": "ClusterRole", "name": name}, "subjects": subjects}
    )
    return service_account(lab, name)


def start_aggregator(lab, *flags, kubeconfig=None, tls=False, address=None):
    """Not on loopback, which the service proxy refuses to dial."""
    address = address or lab.ip
    port, http = free_port(), requests.Session()
    http.trust_env, http.verify = False, str(lab.cert)
    command = [sys.executable, "-m", "nodetopo", "aggregator", f"--kubeconfig={kubeconfig or lab.kubeconfig}"]
    command += [f"--bind-address={address}", f"--port={port}", *([] if tls else ["--auth=none"]), *flags]
    command += [f"--tls-cert-file={lab.cert}", f"--tls-private-key-file={lab.key}"] if tls else []
    server = lab.adopt(Server("aggregator", command, lab.dir, f"{'https' if tls else 'http'}://{address}:{port}", http))
    server.until(lambda: server.get("/readyz").ok, "the aggregator to sync")
    return server


def port_of(server):
    return int(server.url.rpartition(":")[2])


def expose(lab, server, namespace="nodetopo", service="nodetopo-aggregator"):
    """Point the aggregator's Service at `server`. The proxy wants a pod behind each address."""
    port = port_of(server)
    behind = stand_in("aggregator", "aggregator", port, namespace=namespace)
    if not lab.find(lab.path_of(behind)):
        lab.add(behind)
        lab.patch(f"{lab.path_of(behind)}/status", {"status": {"podIP": lab.ip, "podIPs": [{"ip": lab.ip}]}})
    target = {"kind": "Pod", "namespace": namespace, "name": "aggregator"}
    metadata = {"name": service, "namespace": namespace}
    endpoints = {
        "apiVersion": "v1",
        "kind": "Endpoints",
        "metadata": metadata,
        "subsets": [{"addresses": [{"ip": lab.ip, "targetRef": target}], "ports": [{"name": "http", "port": port}]}],
    }
    endpoint_slice = {
        "apiVersion": "discovery.k8s.io/v1",
        "kind": "EndpointSlice",
        "metadata": {**metadata, "labels": {"kubernetes.io/service-name": metadata["name"]}},
        "addressType": "IPv4",
        "endpoints": [{"addresses": [lab.ip], "targetRef": target, "conditions": {"ready": True}}],
        "ports": [{"name": "http", "port": port}],
    }
    for manifest in (endpoints, endpoint_slice):  # which of them the API server reads depends on its version
        lab.delete(lab.path_of(manifest))
        lab.add(manifest)


def overwrite(lab, agent):
    """Again and again as a publisher would, since a write of the agent's own may cross one."""

    def noticed():
        lab.patch(f"{TOPOLOGIES}/n0?fieldManager=nfd-topology-updater", {"zones": [{"name": "node-0", "type": "Node"}]})
        return agent.get("/api/v1/node").json()["overwritten"]

    until(noticed, "the agent to notice", every=0.3)


@contextlib.contextmanager
def impostor(handler, port=0):
    """The port of a server on every address, with a self-signed certificate, that passes each request to `handler`."""
    listener = socket.create_server(("", port))

    async def serve():
        runner = web.ServerRunner(web.Server(handler), shutdown_timeout=0.1)
        await runner.setup()
        try:
            await web.SockSite(
                runner, listener, ssl_context=server_tls(ServerOptions(auth="kubernetes")).context
            ).start()
            await asyncio.Event().wait()
        finally:
            await runner.cleanup()

    loop = StoppableLoop(serve)
    threading.Thread(target=loop.run, daemon=True).start()
    try:
        yield listener.getsockname()[1]
    finally:
        loop.stop(wait=5)
