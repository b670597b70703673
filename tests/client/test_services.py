"""Finding an aggregator under any name, and what is said when the way to it is closed."""

import socket
from types import SimpleNamespace

from nodetopo.client import services
from tests.cli import installing
from tests.cli.running import run
from tests.lab.waiting import until

LABELS = {"app.kubernetes.io/name": "nodetopo", "app.kubernetes.io/component": "aggregator"}


def install(lab, server, namespace, name):
    lab.add({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}})
    metadata = {"name": name, "namespace": namespace, "labels": LABELS}
    spec = {"ports": [{"name": "http", "port": 8080}]}
    lab.add({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec})
    installing.expose(lab, server, namespace, name)


def test_one_found_by_its_labels_is_named_unless_an_administrator_vouches_for_it(lab):
    def top(*flags):
        return run("top", "--kubeconfig", lab.kubeconfig, *flags)

    lab.add({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n0"}})
    server = installing.start_aggregator(lab, "--usage-source=none", tls=True)
    install(lab, server, "platform", "numa-aggregator")
    lab.kubectl("create", "serviceaccount", "numa-viewer", "--namespace=platform")
    lab.kubectl(
        "create", "clusterrolebinding", "all", "--clusterrole=cluster-admin", "--serviceaccount=platform:numa-viewer"
    )
    until(lambda: "which was found by its labels" in top().err, "the Service to be found")
    assert top("--aggregator=platform/numa-aggregator").rows()[0]["NAME"] == "n0"

    lab.kubectl("create", "clusterrolebinding", "numa", "--clusterrole=view", "--serviceaccount=platform:aggregator")
    lab.kubectl("label", "clusterrolebinding", "numa", *(f"{key}={value}" for key, value in LABELS.items()))
    result = top()
    assert result.rows()[0]["NAME"] == "n0" and "API server" not in result.err and "Asked" not in result.err
    install(lab, server, "a-tenant", "bait")
    assert "Asked the aggregator platform/numa-aggregator, and not a-tenant/bait." in top().err


def test_a_proxy_that_times_out_is_told_from_a_silent_api_server(lab, monkeypatch):
    lab.add({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n0"}})
    monkeypatch.setattr(services, "_PROBE_SECONDS", 1)
    with socket.create_server((lab.ip, 0)) as silent:
        url = f"https://{lab.ip}:{silent.getsockname()[1]}"
        install(lab, SimpleNamespace(url=url), "walled", "numa")

        def timed_out(*words):
            result = run(*words, "--kubeconfig", lab.kubeconfig)
            return result if "its service proxy to walled/numa timed out" in result.out + result.err else None

        result = until(lambda: timed_out("top"), "the timeout")
        assert result.status == 0 and "kubectl port-forward -n walled service/numa 8080:http" in result.err
        assert "aggregator.port=10250" in timed_out("doctor").out
        status, _, err = run("top", "--kubeconfig", lab.write_kubeconfig("lost", server=url))
        assert (status, err) == (1, f"nodetopo top: the API server {url} did not answer in time\n")
