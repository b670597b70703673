"""The reference of the metrics and alerts. The series are read from the demo's real programs."""

import contextlib
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path

import yaml
from prometheus_client import Metric
from prometheus_client.parser import text_string_to_metric_families

from docs.generate.markdown import page, table
from nodetopo.aggregator import metrics
from nodetopo.extender.metrics import ExtenderMetrics
from nodetopo.kube.api import PODS, merge
from nodetopo.serving.options import ServerOptions
from nodetopo.simulate.demo import workloads
from nodetopo.simulate.demo.cluster import Demo
from tests.lab.waiting import until

_RULES = Path(__file__).resolve().parents[2] / "deploy/helm/nodetopo/files/rules.yaml"
_HEADINGS = ("Name", "Type", "Labels", "Meaning")


def reference() -> str:
    with contextlib.ExitStack() as cleanup:
        demo, ended = Demo(cleanup, ServerOptions(port=0)), threading.Event()
        demo.start(ended)
        cleanup.callback(ended.set)
        _add_troubled_pod(demo)
        aggregator = until(lambda: _complete_scrape(demo), "a sample of each of the aggregator's series")
        agent = list(demo.agents[workloads.MISALIGNED_NODE].registry.collect())
    extender = ExtenderMetrics()
    declared = {each._name: each._labelnames for each in vars(extender).values() if hasattr(each, "_labelnames")}
    rules = (rule for group in yaml.safe_load(_RULES.read_text())["groups"] for rule in group["rules"])
    alerts = ((f"`{rule['alert']}`", rule.get("for", "0s"), rule["annotations"]["summary"]) for rule in rules)
    return page(
        "Metrics and alerts",
        "Each program serves `/metrics`, which also has the usual `process_*` series. "
        "[Scrape metrics](../tasks/scrape-metrics.md) says how to collect them.",
        "## The agent's metrics",
        "Each series about the node also has the label `node`. A pod's series end with the pod.",
        table(_HEADINGS, _rows(agent, {each.name: getattr(each, "_labelnames", ()) for each in agent})),
        "## The aggregator's metrics",
        "Every replica has all of them, so take `max by (...)` before you add any up. Until `/readyz` passes there are "
        "no amounts.\n[Accounting](../concepts/accounting.md) defines them.",
        table(_HEADINGS, _rows(aggregator, {each.name: each.samples[0].labels for each in aggregator})),
        "## The extender's metrics",
        "They are served on `--probe-port` too, and name no pod or node. Only the leader's extender is called.",
        table(_HEADINGS, _rows(extender.registry.collect(), declared)),
        "## Alerts",
        table(("Alert", "After", "When"), alerts),
    )


def _add_troubled_pod(demo: Demo) -> None:
    """One of a DaemonSet's pods restarts and loses its revision, since the demo has no series of either."""
    pods = demo.aggregator.routes.state.cluster.pods.values()
    pod = next(each for each in pods if each.daemon_set and each.namespace == "nodetopo")
    status = {"containerStatuses": [{"name": "main", "restartCount": 9}]}
    patch = {"metadata": {"labels": {"controller-revision-hash": None}}, "status": status}
    merge(demo.api, PODS.path(pod.name, pod.namespace), patch)


def _complete_scrape(demo: Demo) -> list[Metric] | None:
    families = list(text_string_to_metric_families(b"".join(metrics.render(demo.aggregator.routes)).decode()))
    return families if all(each.samples for each in families) else None


def _rows(families: Iterable[Metric], labels: dict[str, Iterable[str]]) -> Iterator[tuple[str, ...]]:
    for family in sorted(families, key=lambda each: each.name):
        if family.name.startswith("nodetopo_"):
            names = ", ".join(f"`{each}`" for each in labels[family.name])
            yield f"`{family.name}{'_total' * (family.type == 'counter')}`", family.type, names, family.documentation
