"""Installing with Helm or kustomize as a user would, and looking at what an install allows."""

import base64
import json
import shutil
import subprocess

import requests
import yaml

from tests.lab import programs
from tests.lab.api import TOPOLOGIES, Api
from tests.lab.cluster import ROOT

CHART = ROOT / "deploy/helm/nodetopo"
CRD = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/noderesourcetopologies.topology.node.k8s.io"


def helm(*args, lab=None, values=None):
    """Raises RuntimeError with Helm's message."""
    command = [programs.path("helm"), *args, *(["--values=-"] if values else [])]
    command += [f"--kubeconfig={lab.kubeconfig}"] if lab else []
    home = {"HOME": str(lab.dir) if lab else "/nonexistent"}
    done = subprocess.run(command, input=json.dumps(values), env=home, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return done.stdout


def by_name(text):
    """The objects of a YAML stream, by KIND/NAME."""
    return {f"{each['kind']}/{each['metadata']['name']}": each for each in yaml.safe_load_all(text) if each}


def render(*flags, release="nodetopo", namespace="nodetopo", **values):
    return by_name(helm("template", release, CHART, f"--namespace={namespace}", *flags, values=values))


def kustomize(directory):
    return by_name(subprocess.check_output([programs.path("kubectl"), "kustomize", directory], text=True))


def copy_manifests(directory, *components):
    """A copy of the plain manifests, with these components uncommented."""
    shutil.copytree(ROOT / "deploy", directory / "deploy")
    for name in ("daemonset.yaml", "kustomization.yaml"):
        shutil.copy(ROOT / name, directory)
    for line in ("components:", *(f"  - deploy/{name}" for name in components)) if components else ():
        edit(directory / "kustomization.yaml", f"# {line}", line)
    return directory


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def workload(lab, name, namespace="nodetopo"):
    kind = "daemonsets" if "-agent" in name else "deployments"
    return lab.get(f"/apis/apps/v1/namespaces/{namespace}/{kind}/{name}")


def add_certificates(node, namespace, *secrets):
    """Create the Secrets, all with one certificate, and return its file."""
    cert, key = node.dir / "ours.crt", node.dir / "ours.key"
    request = ["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=nodetopo"]
    names = f"subjectAltName=DNS:nodetopo-agent,IP:{node.ip}"
    subprocess.run([*request, "-addext", names, "-out", cert, "-keyout", key], check=True, capture_output=True)
    files = {"tls.crt": cert, "tls.key": key, "ca.crt": cert}
    data = {name: base64.b64encode(path.read_bytes()).decode() for name, path in files.items()}
    for name in secrets:
        node.cluster.create(f"/api/v1/namespaces/{namespace}/secrets", {"metadata": {"name": name}, "data": data})
    return cert


def refusal(lab, token, method, path, body=None):
    """Why the API server would refuse the request; empty if it would not."""
    headers = {"Content-Type": "application/merge-patch+json"} if method == "PATCH" else None
    try:
        Api(lab.url, lab.cert, token).request(method, f"{path}?dryRun=All", body, headers)
    except requests.HTTPError as error:
        return str(error)
    return ""


def role_holder(lab, name, role):
    """The kubeconfig of a user who has only a client certificate, as with kubeadm, and at most this ClusterRole."""
    cert, key = lab.dir / f"{name}.crt", lab.dir / f"{name}.key"
    request = ["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", f"/CN={name}"]
    signing = ["-CA", lab.cert, "-CAkey", lab.key, "-out", cert, "-keyout", key]
    subprocess.run([*request, *signing], check=True, capture_output=True)
    if role:
        lab.kubectl("create", "clusterrolebinding", name, f"--clusterrole={role}", f"--user={name}")
    path = lab.write_kubeconfig(name)
    config = json.loads(path.read_text())
    config["users"][0]["user"] = {"client-certificate": str(cert), "client-key": str(key)}
    path.write_text(json.dumps(config))
    return path


def token_of(server):
    return (server.account / "token").read_text()


def topology(name):
    kind = {"apiVersion": "topology.node.k8s.io/v1alpha2", "kind": "NodeResourceTopology"}
    return {**kind, "metadata": {"name": name}, "zones": []}


def becomes_confined(lab, agent):
    def refused():
        return "may write only the object" in refusal(lab, token_of(agent), "POST", TOPOLOGIES, topology("other"))

    agent.until(refused, "the admission policy to hold")


def sees_usage(aggregator, node):
    """Of a pod that pins two CPUs."""

    def used():
        return aggregator.get(f"/api/v1/nodes/{node.name}").json()["zones"][0]["idleCpus"] == 1.75

    aggregator.until(used, "the agent's report to reach the aggregator")
