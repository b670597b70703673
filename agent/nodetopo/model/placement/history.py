"""What the pod watch has seen on one node that its agent's report may not show yet.

Times are ticks: numbers that grow with each event of the watch, and so follow the API server's order of writes.
"""

from collections.abc import Collection, Iterable, Mapping

from msgspec.structs import replace

from nodetopo.model.base.value import Value
from nodetopo.model.objects.pods import Pod
from nodetopo.model.placement.pinning import is_pinned_on
from nodetopo.model.topology.inventory import Inventory

_MOST_ENDED = 32


class NodeReport(Value, frozen=True):
    """What a node's agent says of it."""

    inventory: Inventory
    accounted: Collection[str] = ()  # UIDs of the pods whose holdings are all in it
    asked: int = 0  # the tick at which it was asked for
    ending: Collection[str] = ()  # UIDs of the pods that the kubelet no longer lists, so that it may free their zones

    def holders(self) -> set[str]:
        """The kubelet's UIDs of the pods that hold something."""
        return {holding.uid for holding in self.inventory.holdings}

    def accounts_for(self, pod: Pod) -> bool:
        return pod.uid in self.accounted


class PodLifetime(Value, frozen=True):
    """One pod's time on the node. The kubelet met it after `bound`, and before `acknowledged` and `ended`."""

    pod: Pod
    bound: int = 0
    acknowledged: int | None = None
    ended: int | None = None  # it may have let go of its holdings at any time before
    reported: bool = False  # an earlier report accounted for it
    overtaken: bool = False  # other pods came or went while it was on its way, so it may have been rejected before that


class History(Value, frozen=True):
    # By UID. A pod has none if the report accounts for it, or nothing was seen of it.
    lifetimes: Mapping[str, PodLifetime] = {}
    forgotten: int = 0  # events up to this tick may be missing, so a report that was asked for earlier is of no use

    def lifetime(self, pod: Pod) -> PodLifetime:
        return self.lifetimes.get(pod.uid) or PodLifetime(pod, acknowledged=0 if pod.acknowledged else None)

    def seen(self, old: Pod | None, new: Pod | None, tick: int) -> "History":
        """The history after an event of a pod. None stands for a pod that is not on the node."""
        pod = new or old
        if pod is None or (old and old.finished):
            return self
        mirror = pod.kubelet_uid != pod.uid  # which comes after its static pod, and can go without it
        if mirror and new is None:
            return History(forgotten=tick)
        lifetime = self.lifetime(old) if old else PodLifetime(pod, bound=0 if mirror else tick)
        acknowledged = tick if lifetime.acknowledged is None and pod.acknowledged else lifetime.acknowledged
        ended = tick if new is None or new.finished else None
        if old and (acknowledged, ended) == (lifetime.acknowledged, None):
            return self
        lifetimes = {**self.lifetimes, pod.uid: replace(lifetime, pod=pod, acknowledged=acknowledged, ended=ended)}
        if sum(each.ended is not None for each in lifetimes.values()) > _MOST_ENDED:
            return History(forgotten=tick)
        return History(lifetimes, self.forgotten)

    def without(self, uid: str) -> "History":
        """The history without a pod that never came."""
        return History({key: lifetime for key, lifetime in self.lifetimes.items() if key != uid}, self.forgotten)

    def since(self, report: NodeReport, previous: NodeReport | None, pods: Iterable[Pod]) -> "History":
        """What still matters once there is a new report. `pods` are the node's unfinished ones."""
        holders, kept, unreported = report.holders(), {}, []
        lacking = (pod for pod in pods if not report.accounts_for(pod))
        live = [self.lifetime(pod) for pod in lacking if is_pinned_on(report.inventory, pod.demand)]
        if previous is None or previous.holders() != holders:
            live = [replace(lifetime, overtaken=True) for lifetime in live]
        for lifetime in (*live, *(each for each in self.lifetimes.values() if each.ended is not None)):
            pod = lifetime.pod
            reported = lifetime.reported or report.accounts_for(pod) or bool(previous and previous.accounts_for(pod))
            if lifetime.ended is None or pod.kubelet_uid in holders:
                kept[pod.uid] = replace(lifetime, reported=reported)
            elif not reported:
                unreported.append(lifetime)
        # A pod that came and went unreported decides where those landed that came while it was there.
        horizon = min([report.asked, *(lifetime.bound for lifetime in kept.values() if not lifetime.reported)])
        for lifetime in sorted(unreported, key=lambda each: -(each.ended or 0)):
            if (lifetime.ended or 0) > horizon:
                kept[lifetime.pod.uid] = lifetime
                horizon = min(horizon, lifetime.bound)
        return History(kept, self.forgotten)
