"""Keeps the autoscaler from removing a node whose pinned pods fit elsewhere only by totals."""

import contextlib
import logging
import time
from collections.abc import Callable, Mapping
from functools import partial

from nodetopo.extender import timing
from nodetopo.extender.strategies.toolkit import Toolkit
from nodetopo.model.base.errors import UnavailableError
from nodetopo.model.base.quantity import CPU
from nodetopo.model.objects.nodes import KEEPING_ANNOTATIONS, KEPT_FROM, Node
from nodetopo.model.placement.snapshot import ClusterSnapshot
from nodetopo.model.planning.scale_down import ScaleDown
from nodetopo.model.planning.search import OutOfTimeError

log = logging.getLogger(__name__)

_EMPTIEST = 50  # nodes that are judged in every round, as the autoscaler removes them first


class ScaleDownGuard:
    """For the event loop's thread only."""

    def __init__(self, kit: Toolkit) -> None:
        self._kit = kit
        self._judged_at: dict[str, float] = {}  # by node
        self._has_warned = False
        kit.metrics.kept_nodes.set_function(lambda: sum(bool(node.kept_from) for node in kit.cluster.nodes.values()))

    async def reconcile(self) -> None:
        kit = self._kit
        if not (kit.settings.autoscaler and kit.searches.is_due(ScaleDownGuard)):
            return
        snapshot = kit.cluster.snapshot()
        judge = partial(_verdicts, snapshot.with_objects(snapshot.catalog, {}), self._judged_at)
        verdicts = await kit.searches.review(ScaleDownGuard, judge)
        known = {name: at for name, at in self._judged_at.items() if name in snapshot}
        self._judged_at = known | dict.fromkeys(verdicts, time.monotonic())
        try:
            for name, keep in verdicts.items():
                if annotations := _changes(snapshot[name].node, kit.settings.autoscaler if keep else ""):
                    await kit.requests.patch_node(name, {"annotations": annotations})
                    log.info("%s the autoscaler from removing %s", "keeping" if keep else "no longer keeping", name)
        except UnavailableError as error:
            log.log(logging.DEBUG if self._has_warned else logging.WARNING, "cannot annotate a node: %s", error)
            self._has_warned = True


def _verdicts(snapshot: ClusterSnapshot, judged_at: Mapping[str, float], clock: Callable[[], float]) -> dict[str, bool]:
    """For as many nodes as the time allows. One without a report keeps what it has."""
    states = sorted(
        (state for state in snapshot if state.inventory),
        key=lambda state: (state.requested.get(CPU, 0) / (state.node.allocatable.get(CPU) or 1), state.node.name),
    )
    names, verdicts = [state.node.name for state in states], {}
    names[_EMPTIEST:] = sorted(names[_EMPTIEST:], key=lambda name: judged_at.get(name, 0))
    with contextlib.suppress(OutOfTimeError):
        for name, keep in ScaleDown(snapshot, clock, timing.SEARCH).verdicts(names):
            verdicts[name] = keep
    return verdicts


def _changes(node: Node, autoscaler: str) -> dict[str, str | None]:
    """An annotation that somebody else has set is left alone."""
    if node.kept_from in KEEPING_ANNOTATIONS and node.kept_from != autoscaler:
        return {KEPT_FROM: None, KEEPING_ANNOTATIONS[node.kept_from]: None}
    if autoscaler and autoscaler not in node.annotated_for:
        return {KEPT_FROM: autoscaler, KEEPING_ANNOTATIONS[autoscaler]: "true"}
    return {}
