"""Each node's last good sample, and the running totals of the pool and of each namespace."""

from nodetopo.aggregator.usage.samples import NO_SAMPLE, NO_USE, Figures, Sample, UsedSum
from nodetopo.model.base.value import Value


class PoolUsage(Value, frozen=True):
    used: Figures
    nodes: int
    oldest: float | None  # on the monotonic clock


class UsageTotals:
    """The sums of all samples. Not safe for threads. Its dicts change, but the values in them never do."""

    def __init__(self) -> None:
        self.samples: dict[str, Sample] = {}
        self.namespaces: dict[str, UsedSum] = {}
        self.measured: dict[str, UsedSum] = {}  # by namespace, the requests of the pods that have a sample
        self._pooled: dict[str, float] = {}  # when each sample of the pool was taken
        self._pool = NO_USE

    def pool(self) -> PoolUsage:
        return PoolUsage(self._pool.figures(), len(self._pooled), min(self._pooled.values(), default=None))

    def set(self, node: str, sample: Sample | None, *, pooled: bool) -> None:
        old = self.samples.pop(node, None)
        if old and self._pooled.pop(node, None) is not None:
            self._pool = self._pool.plus(old.used, -1)
        if sample:
            self.samples[node] = sample
            if pooled:
                self._pooled[node], self._pool = sample.taken_at, self._pool.plus(sample.used, 1)
        if old is not sample:
            self._count(sample, old, 1)
            self._count(old, sample, -1)

    def _count(self, sample: Sample | None, other: Sample | None, sign: int) -> None:
        """Add or remove a sample that replaces `other`, or is replaced by it. Requests that both have are left."""
        others = other.pods if other else {}
        for uid, pod in sample.pods.items() if sample else ():
            _add(self.namespaces, pod.namespace, pod.used(), sign)
            if others.get(uid, NO_SAMPLE).requested != pod.requested:
                _add(self.measured, pod.namespace, pod.requested, sign)


def _add(sums: dict[str, UsedSum], namespace: str, figures: Figures, sign: int) -> None:
    total = sums[namespace] = sums.get(namespace, NO_USE).plus(figures, sign)
    if sign < 0 and total == NO_USE:
        del sums[namespace]
