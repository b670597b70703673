"""The extender's series. They hold counts only, so no name of a pod or node leaves through them."""

import itertools

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from nodetopo.model.objects.room_conditions import Strategy

_PREFIX = "nodetopo_extender_"
_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10)


class ExtenderMetrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.ready = self._gauge("ready", "1 if /readyz passes.")
        self.reservations = self._gauge("reservations", "Pods that wait for their turn on a node, or are being bound.")
        self.waiting = self._gauge("waiting_pods", "Refused pods that will be woken when there is room.")
        self.requests = Counter(
            f"{_PREFIX}requests", "The scheduler's calls, by HTTP status.", ("verb", "code"), registry=self.registry
        )
        self.durations = Histogram(
            f"{_PREFIX}request_duration_seconds",
            "How long the scheduler's calls took.",
            ("verb",),
            buckets=_BUCKETS,
            registry=self.registry,
        )
        self.unjudged = self._counter(
            "unjudged_nodes",
            "Nodes that were filtered without a verdict.",
            cause=("no_report", "unknown"),
            outcome=("passed", "refused"),
        )
        self.bindings = self._counter(
            "bindings", "Calls of bind, by how they ended.", result=("bound", "refused", "failed", "unknown")
        )
        self.rejections = self._counter("rejections", "Pods that it bound and that the kubelet then rejected.")
        self.closed_nodes = Gauge(
            f"{_PREFIX}closed_nodes",
            "Nodes that are closed to some pods, by their kubelet's fault: a rejection or a stall.",
            ("cause",),
            registry=self.registry,
        )
        self.evictions = self._counter(
            "evictions",
            "Pods that it chose to evict, by how that ended.",
            strategy=(Strategy.PREEMPTION, Strategy.POD_GROUP, Strategy.CONSOLIDATION),
            result=("evicted", "dry_run", "capped", "refused"),
        )
        self.reallocations = self._counter("reallocations", "Pods whose DRA claims it gave other devices.")
        self.held = self._gauge("held_pods", "Pods for which it holds room that it has made or is making.")
        self.waiting_groups = self._gauge("waiting_pod_groups", "Pod groups that lack members or room.")
        self.consolidations = self._counter("consolidations", "Plans that it began.", result=("completed", "stopped"))
        self.placeholders = self._gauge("placeholders", "Pods by which it asks the autoscaler for a node.")
        self.kept_nodes = self._gauge("kept_nodes", "Nodes that it keeps the autoscaler from removing.")
        self.searches = Histogram(
            f"{_PREFIX}search_duration_seconds",
            "How long the strategies' searches took.",
            ("strategy",),
            buckets=_BUCKETS,
            registry=self.registry,
        )
        self.wakes = self._counter("wakes", "Refused pods that were woken.")
        self.preemptions = self._counter(
            "preemptions", "Nodes whose victims the scheduler proposed.", result=("kept", "changed", "dropped")
        )

    def _gauge(self, name: str, summary: str) -> Gauge:
        return Gauge(_PREFIX + name, summary, registry=self.registry)

    def _counter(self, name: str, summary: str, **labels: tuple[str, ...]) -> Counter:
        """Each series exists from the start, so that its first increase shows in a rate."""
        summary += "".join(f" The {label} is one of: {', '.join(values)}." for label, values in labels.items())
        counter = Counter(_PREFIX + name, summary, tuple(labels), registry=self.registry)
        for values in itertools.product(*labels.values()) if labels else ():
            counter.labels(*values)
        return counter
