"""`nodetopo aggregator` as a process in the lab."""

import json
import sys

import requests

from tests.lab.processes import Server, free_port


def install(lab):
    """Apply the manifest, and return a kubeconfig with its service account's token."""
    lab.add({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "nodetopo"}})
    lab.apply("deploy/aggregator.yaml")
    path = lab.write_kubeconfig("aggregator", lab.service_account_token("nodetopo", "nodetopo-aggregator"))
    config = json.loads(path.read_text())
    config["contexts"][0]["context"]["namespace"] = "nodetopo"
    path.write_text(json.dumps(config))
    return path


def start(lab, *flags, kubeconfig=None, wait=True):
    port, http = free_port(), requests.Session()
    http.trust_env = False
    command = [sys.executable, "-m", "nodetopo", "aggregator", f"--port={port}"]
    command += [f"--kubeconfig={kubeconfig or lab.kubeconfig}", *flags]
    server = lab.adopt(Server("aggregator", command, lab.dir, f"http://127.0.0.1:{port}", http))
    if wait:
        server.until(lambda: server.get("/readyz").ok, "the aggregator to sync")
    return server


def get(server, route):
    reply = server.get(f"/api/v1/{route}")
    reply.raise_for_status()
    return reply.json()
