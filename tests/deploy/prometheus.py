"""A real Prometheus with the files of deploy/monitoring."""

import base64
import json
import re

import requests
import yaml

from tests.lab import programs
from tests.lab.cluster import ROOT
from tests.lab.processes import Server, free_port
from tests.lab.waiting import until

MONITORING = ROOT / "deploy/monitoring"
RULES = yaml.safe_load((MONITORING / "rules.yaml").read_text())["groups"][0]["rules"]
SCRAPE_CONFIG = (MONITORING / "scrape-config.yaml").read_text()
DASHBOARD = json.loads((MONITORING / "dashboard.json").read_text())


class Prometheus:
    """The shipped rules hold an alert back for minutes, so each is also loaded with no `for`."""

    def __init__(self, lab, config=SCRAPE_CONFIG):
        kubeconfig = lab.write_kubeconfig("prometheus", lab.service_account_token("monitoring", "prometheus-k8s"))
        directory = lab.dir / f"prometheus-{(port := free_port())}"
        directory.mkdir()
        # Changed as text, so that it is Prometheus that reads the file's anchors.
        config = config.replace("- role: pod", f"- role: pod\n          kubeconfig_file: {kubeconfig}")
        account = ("prometheus-k8s", "--namespace=monitoring", "--audience=nodetopo")
        (directory / "token").write_text(lab.kubectl("create", "token", *account))
        config = config.replace("/var/run/secrets/nodetopo/token", f"{directory}/token")
        config = config.replace("  - rules.yaml", "  - rules.yaml\n  - at-once.yaml")
        config += "global: {scrape_interval: 500ms, evaluation_interval: 500ms}\n"
        at_once = [{**rule, "for": "0s", "labels": {"held": "no"}} for rule in RULES]
        (directory / "prometheus.yml").write_text(config)
        (directory / "rules.yaml").symlink_to(MONITORING / "rules.yaml")
        (directory / "at-once.yaml").write_text(json.dumps({"groups": [{"name": "at-once", "rules": at_once}]}))
        command = [
            programs.path("prometheus"),
            f"--config.file={directory}/prometheus.yml",
            f"--web.listen-address=127.0.0.1:{port}",
        ]
        http = requests.Session()
        http.trust_env = False
        self.server = lab.adopt(Server("prometheus", command, lab.dir, f"http://127.0.0.1:{port}", http))

    def ask(self, path, **query):
        reply = self.server.http.get(f"{self.server.url}/api/v1/{path}", params=query, timeout=30)
        assert reply.status_code not in (400, 422), reply.text
        reply.raise_for_status()
        return reply.json()["data"]

    def query(self, expression):
        """Labels and value."""
        return [(each["metric"], float(each["value"][1])) for each in self.ask("query", query=expression)["result"]]

    def alerts(self, *, held):
        """By name: the firing ones, or with `held` those of the shipped rules, which may be pending."""
        alerts = self.ask("alerts")["alerts"]
        chosen = [each for each in alerts if held == ("held" not in each["labels"])]
        return {each["labels"]["alertname"]: each for each in chosen if held or each["state"] == "firing"}


def from_monitor(lab, monitor, server):
    """The scrape configuration that the operator makes of a monitor's endpoint, with `server` as its one target."""
    (endpoint,) = monitor["spec"].get("endpoints") or monitor["spec"]["podMetricsEndpoints"]
    reference, namespace = endpoint["authorization"]["credentials"], monitor["metadata"]["namespace"]
    secret = f"/api/v1/namespaces/{namespace}/secrets/{reference['name']}"
    token = until(lambda: lab.get(secret).get("data", {}).get(reference["key"]), "the token in the Secret")
    return {
        "job_name": monitor["metadata"]["name"],
        "scheme": endpoint["scheme"],
        "tls_config": {"insecure_skip_verify": endpoint["tlsConfig"]["insecureSkipVerify"]},
        "authorization": {"credentials": base64.b64decode(token).decode()},
        "static_configs": [{"targets": [server.url.partition("//")[2]]}],
    }


def grant(lab):
    """The shipped permissions, for the service account that they name."""
    lab.apply("daemonset.yaml")
    add_account(lab)
    lab.apply("deploy/monitoring/rbac.yaml")


def add_account(lab):
    lab.add({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "monitoring"}})
    lab.kubectl("create", "serviceaccount", "prometheus-k8s", "-n", "monitoring")


def panel_queries(node):
    """By panel title, with Grafana's variables filled in."""
    return [
        (panel["title"], target["expr"].replace("$node", node).replace("$__rate_interval", "1m"))
        for panel in DASHBOARD["panels"]
        for target in panel.get("targets", ())
    ]


def series_in(expression):
    return set(re.findall(r"\bnodetopo_\w+|\bup\b", expression))
