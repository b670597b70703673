"""The answer about the cluster as a whole."""

import msgspec

from nodetopo import __version__
from nodetopo.aggregator.accounts.sums import added, sums
from nodetopo.aggregator.answers import dra
from nodetopo.aggregator.questions import SUMMARIES, Question, Route
from nodetopo.aggregator.usage.samples import used_units
from nodetopo.api import documents
from nodetopo.model.base.quantity import total
from nodetopo.model.objects.gaps import Gap


def get_cluster(asked: Question) -> documents.Cluster:
    """The cluster's totals."""
    summary, watches = asked.state.summary(), asked.watches
    totals, usage = summary.totals, summary.usage
    view = asked.state.view() if asked.state.cluster.dra.slices.items else None  # dearer than the summary
    return documents.Cluster(
        age=watches.age(),
        nodes=documents.NodeCounts(summary.nodes, totals.ready, totals.cordoned),
        pods=documents.PodCounts(totals.pooled.pods + totals.outside.pods, totals.pending.pods),
        allocatable=sums(totals.allocatable),
        requested=sums(totals.pooled.requested),
        limits=sums(totals.pooled.limits),
        estimated=sums(added(totals.pooled.requested, totals.guess)),
        free=sums(dict.fromkeys(totals.allocatable, 0) | dict(totals.free)),
        pending=sums(total([totals.pending.requested, *dra.pending_devices(asked).values()])),
        used=used_units(usage.used),
        outside_pool=sums(totals.outside.requested),
        usage=documents.Coverage(usage.nodes, None if usage.oldest is None else summary.age(usage.oldest)),
        topology=summary.topology,
        orphans=summary.orphans,
        missing=watches.gaps()
        + _one_for_each_reason(summary.kubelet_failures)
        + (dra.device_gaps(asked, view) if view else []),
        skipped=watches.skipped(),
        simulated=asked.state.settings.simulated,
        version=__version__,
        dra=dra.pool_counts(view, dra.countable_devices(asked, view)) if view else {},
    )


ROUTES = (Route("GET", "cluster", get_cluster, queue=SUMMARIES),)


def _one_for_each_reason(failures: list[Gap]) -> list[Gap]:
    alike = [
        [each for each in failures if each.reason == reason] for reason in sorted({each.reason for each in failures})
    ]
    return [
        msgspec.structs.replace(each[0], message=f"{each[0].message} (nodes affected: {len(each)})") for each in alike
    ]
