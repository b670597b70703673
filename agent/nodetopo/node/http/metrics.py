"""The agent's series, rendered from its report at each scrape so that they leave with their pods."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from nodetopo import __version__
from nodetopo.model.topology.report import Report
from nodetopo.model.usage.amounts import ContainerUsage, PodUsage, Usage
from nodetopo.node.sources.checkpoints import FILES

_Rows = Iterable[tuple[Sequence[str], float | None]]

_SUPPLY = {
    "capacity": "All that {} has",
    "allocatable": "What the kubelet may give to pods from {}",
    "available": "What no pod holds of {}",
}
_USAGE = {
    "cpu": ("cpu_usage", "cores", "CPU in use"),
    "memory": ("memory_working_set", "bytes", "Memory working set"),
    "ephemeral_storage": ("ephemeral_storage", "bytes", "Ephemeral storage in use"),
}


class ReportCollector(Collector):
    def __init__(
        self,
        report: Callable[[], Report | None],
        fallbacks: Callable[[], Collection[str]],
        problems: Callable[[], Collection[str]],
    ) -> None:
        self._report, self._fallbacks, self._problems = report, fallbacks, problems

    def collect(self) -> Iterator[Metric]:
        yield _gauge("agent_ready", "1 if /readyz passes.", [], [([], not self._problems())])
        if not (report := self._report()):
            return
        fallbacks = self._fallbacks()
        fallback = _gauge(
            "agent_checkpoint_fallback",
            "1 while a checkpoint file is unusable, so that podresources has to do alone.",
            ["checkpoint"],
            [([name], name in fallbacks) for name in FILES],
        )
        for family in (fallback, *_agent(report), *_supplies(report), *_containers(report), *_usage(report)):
            family.samples = [each._replace(labels={"node": report.name, **each.labels}) for each in family.samples]
            yield family


def _gauge(name: str, summary: str, labels: Sequence[str], rows: _Rows) -> Metric:
    return _fill(GaugeMetricFamily(f"nodetopo_{name}", summary, labels=labels), rows)


def _counter(name: str, summary: str, labels: Sequence[str], rows: _Rows) -> Metric:
    return _fill(CounterMetricFamily(f"nodetopo_{name}", summary, labels=labels), rows)


def _fill(family: GaugeMetricFamily | CounterMetricFamily, rows: _Rows) -> Metric:
    # A pod and its replacement of the same name can overlap for a moment, and a series must not come twice.
    for labels, value in {tuple(labels): value for labels, value in rows if value is not None}.items():
        family.add_metric(labels, value)
    return family


def _agent(report: Report) -> Iterator[Metric]:
    policies = report.policies
    facts = {
        "version": __version__,
        "topology_manager_policy": policies.topology_manager_policy,
        "topology_manager_scope": policies.topology_manager_scope,
        "cpu_manager_policy": policies.cpu_manager_policy,
        "memory_manager_policy": policies.memory_manager_policy,
    }
    yield _gauge("agent_info", "The agent's version and the kubelet's policies.", [*facts], [([*facts.values()], 1)])
    yield _gauge("agent_last_scan_timestamp_seconds", "Time of the last good scan.", [], [([], report.scanned_at)])
    count = report.overwritten.count if report.overwritten else 0
    yield _counter("agent_overwrites", "Changes by others to the topology object that were undone.", [], [([], count)])


def _supplies(report: Report) -> Iterator[Metric]:
    for field, summary in _SUPPLY.items():
        yield _gauge(
            f"zone_{field}",
            f"{summary.format('the zone')}, in cores, bytes or devices.",
            ["zone", "resource"],
            (([zone.name, name], amount) for zone in report.zones for name, amount in getattr(zone, field).items()),
        )
        yield _gauge(
            f"node_wide_{field}",
            f"{summary.format('the node')}, for a resource that the kubelet does not pin.",
            ["resource"],
            (([name], amount) for name, amount in getattr(report.node_wide, field).items()),
        )


def _containers(report: Report) -> Iterator[Metric]:
    pod_level = {(each.namespace, each.pod) for each in report.containers if not each.container}
    # Sums must be right, so leave out what a pod-level allocation already contains.
    counted = [each for each in report.containers if not each.container or (each.namespace, each.pod) not in pod_level]
    yield _gauge(
        "container_pinned",
        "What the container holds in the zone, in cores, bytes or devices.",
        ["namespace", "pod", "container", "kind", "zone", "resource"],
        (
            ([each.namespace, each.pod, each.container, each.kind, zone, resource], amount)
            for each in counted
            for zone, amounts in each.zones.items()
            for resource, amount in amounts.items()
        ),
    )
    yield _gauge(
        "container_aligned",
        "1 if one zone is local to all that the container holds. Absent if that depends on an unknown zone.",
        ["namespace", "pod", "container"],
        (
            ([each.namespace, each.pod, each.container], each.aligned)
            for each in report.containers
            if (each.zones or each.dra_zones) and not each.alignment_unknown
        ),
    )
    yield _gauge(
        "container_dra_devices",
        "The driver's DRA devices that the container uses in the zone, which is empty where it is unknown.",
        ["namespace", "pod", "container", "driver", "zone"],
        Counter(
            (each.namespace, each.pod, each.container, device.partition("/")[0], zone or "")
            for each in report.containers
            for device, zone in each.dra_zones.items()
        ).items(),
    )


def _usage(report: Report) -> Iterator[Metric]:
    usage, zones = report.usage or Usage(0), report.zones
    sampled_at = usage.sampled_at or None
    yield _gauge("agent_last_usage_timestamp_seconds", "Time of the last good usage sample.", [], [([], sampled_at)])
    idle = (([zone.name], zone.idle_cpus) for zone in zones)
    yield _gauge("zone_idle_cpus", "Exclusive CPUs that are held but not used.", ["zone"], idle)
    for field in ("cpu", "memory"):
        name, unit, summary = _USAGE[field]
        rows = (([zone.name], getattr(zone.used, field)) for zone in zones if zone.used)
        yield _gauge(f"zone_{name}_{unit}", f"{summary}, of the containers pinned to the zone.", ["zone"], rows)
    yield from _usage_of("pod", ["namespace", "pod"], [([pod.namespace, pod.name], pod) for pod in usage.pods])
    containers = [([pod.namespace, pod.name, each.name], each) for pod in usage.pods for each in pod.containers]
    yield from _usage_of("container", ["namespace", "pod", "container"], containers)


def _usage_of(
    level: str, labels: list[str], samples: Sequence[tuple[list[str], PodUsage | ContainerUsage]]
) -> Iterator[Metric]:
    seconds = ((names, each.cpu_seconds) for names, each in samples)
    yield _counter(f"{level}_cpu_usage_seconds", f"CPU time that the {level} has used.", labels, seconds)
    for field, (name, unit, summary) in _USAGE.items():
        now = ((names, getattr(each.used, field)) for names, each in samples)
        yield _gauge(f"{level}_{name}_{unit}", f"{summary}, of the {level}.", labels, now)
        peak = ((names, getattr(each.peak, field)) for names, each in samples)
        yield _gauge(f"{level}_{name}_peak_{unit}", f"{summary}, of the {level}: the peak in the window.", labels, peak)
