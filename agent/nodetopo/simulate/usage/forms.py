"""A reading in the kubelet's two forms: /stats/summary and /metrics/resource."""

from collections.abc import Iterator
from dataclasses import dataclass

import msgspec
from prometheus_client import generate_latest
from prometheus_client.metrics_core import CounterMetricFamily, GaugeMetricFamily, Metric

from nodetopo.kube.times import timestamp
from nodetopo.model.base.quantity import CPU, MEMORY, STORAGE
from nodetopo.simulate.usage.meter import Level, MeterReading, PodReading
from nodetopo.simulate.usage.values import NANO


def summary(node: str, started_at: float, reading: MeterReading) -> bytes:
    now = timestamp(reading.at)

    def stats(level: Level, started_at: float, disk: str) -> dict[str, object]:
        cpu = {"usageNanoCores": level.current.get(CPU, 0), "usageCoreNanoSeconds": level.cumulative.get(CPU, 0)}
        memory = level.current.get(MEMORY, 0) // NANO
        return {
            "startTime": timestamp(started_at),
            "cpu": {"time": now, **cpu},
            "memory": {"time": now, "usageBytes": memory, "workingSetBytes": memory},
            **({disk: {"time": now, "usedBytes": level.current[STORAGE] // NANO}} if STORAGE in level.current else {}),
        }

    def pod(each: PodReading) -> dict[str, object]:
        ref = each.ref
        return {
            "podRef": {"name": ref.name, "namespace": ref.namespace, "uid": ref.uid},
            "containers": [
                {"name": name, **stats(level, ref.started_at, "rootfs")} for name, level in each.containers.items()
            ],
            **stats(each.level, ref.started_at, STORAGE),
        }

    whole = {"nodeName": node, **stats(reading.node, started_at, "fs")}
    return msgspec.json.encode({"node": whole, "pods": [pod(each) for each in reading.pods.values()]})


def resource_metrics(reading: MeterReading) -> bytes:
    return generate_latest(_Collector(reading))


@dataclass(frozen=True)
class _Collector:
    reading: MeterReading

    def collect(self) -> Iterator[Metric]:
        pods = self.reading.pods.values()
        labels = ["container", "namespace", "pod"]
        containers = [
            ([name, pod.ref.namespace, pod.ref.name], level) for pod in pods for name, level in pod.containers.items()
        ]
        yield from self._usage("container", labels, containers)
        yield from self._usage("pod", labels[1:], [([pod.ref.namespace, pod.ref.name], pod.level) for pod in pods])
        yield from self._usage("node", [], [([], self.reading.node)])
        started = GaugeMetricFamily("container_start_time_seconds", "When it started, in Unix time.", labels=labels)
        for pod in pods:
            for name in pod.containers:
                started.add_metric([name, pod.ref.namespace, pod.ref.name], pod.ref.started_at)
        yield started
        for name in ("resource_scrape_error", "scrape_error"):
            yield GaugeMetricFamily(name, "Whether reading the usage failed, which a simulated node's cannot.", 0)

    def _usage(self, subject: str, labels: list[str], rows: list[tuple[list[str], Level]]) -> Iterator[Metric]:
        cpu = CounterMetricFamily(f"{subject}_cpu_usage_seconds", "Core-seconds used so far.", labels=labels)
        memory = GaugeMetricFamily(f"{subject}_memory_working_set_bytes", "Memory in use.", labels=labels)
        for values, level in rows:
            cpu.add_metric(values, level.cumulative.get(CPU, 0) / NANO, timestamp=self.reading.at)
            memory.add_metric(values, level.current.get(MEMORY, 0) // NANO, timestamp=self.reading.at)
        yield from (cpu, memory)
