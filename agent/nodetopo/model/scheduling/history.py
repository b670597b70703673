"""What the pod watch has seen on one node that its agent's report may not show yet.

Times are ticks: numbers that grow with each event of the watch, and so follow the API server's order of writes.
"""

from collections.abc import Collection, Iterable, Mapping

from msgspec.structs import replace

from nodetopo.model.base.value import Value
from nodetopo.model.objects.pods import Pod
from nodetopo.model.scheduling.pinning import is_pinned_on
from nodetopo.model.topology.inventory import Inventory

_MOST_ENDED = 32


class NodeReport(Value, frozen=True):
    """What a node's agent says of it."""

    inventory: Inventory
    accounted: Collection[str] | None = None  # UIDs of the pods whose holdings are all in it; a released agent has none
    asked: int = 0  # the tick at which it was asked for

    def holders(self) -> set[str]:
        """The kubelet's UIDs of the pods that hold something."""
        return {holding.uid for holding in self.inventory.holdings}

    def accounts_for(self, pod: Pod) -> bool:
        if self.accounted is None:
            return any(holding.uid == pod.kubelet_uid for holding in self.inventory.holdings)
        return pod.uid in self.accounted


class Stay(Value, frozen=True):
    """One pod's time on the node. The kubelet met it after `bound`, and before `acknowledged` and `ended`."""

    pod: Pod
    bound: int = 0
    acknowledged: int | None = None
    ended: int | None = None  # it may have let go of its holdings at any time before
    reported: bool = False  # an earlier report accounted for it
    overtaken: bool = False  # other pods came or went while it was on its way, so it may have been rejected before that


class History(Value, frozen=True):
    stays: Mapping[str, Stay] = {}  # by UID. A pod has none if the report accounts for it, or nothing was seen of it
    forgotten: int = 0  # events up to this tick may be missing, so a report that was asked for earlier is of no use

    def stay(self, pod: Pod) -> Stay:
        return self.stays.get(pod.uid) or Stay(pod, acknowledged=0 if pod.acknowledged else None)

    def seen(self, old: Pod | None, new: Pod | None, tick: int) -> "History":
        """The history after an event of a pod. None stands for a pod that is not on the node."""
        pod = new or old
        if pod is None or (old and old.finished):
            return self
        mirror = pod.kubelet_uid != pod.uid  # which comes after its static pod, and can go without it
        if mirror and new is None:
            return History(forgotten=tick)
        stay = self.stay(old) if old else Stay(pod, bound=0 if mirror else tick)
        acknowledged = tick if stay.acknowledged is None and pod.acknowledged else stay.acknowledged
        ended = tick if new is None or new.finished else None
        if old and (acknowledged, ended) == (stay.acknowledged, None):
            return self
        stays = {**self.stays, pod.uid: replace(stay, pod=pod, acknowledged=acknowledged, ended=ended)}
        if sum(each.ended is not None for each in stays.values()) > _MOST_ENDED:
            return History(forgotten=tick)
        return History(stays, self.forgotten)

    def without(self, uid: str) -> "History":
        """The history without a pod that never came."""
        return History({key: stay for key, stay in self.stays.items() if key != uid}, self.forgotten)

    def since(self, report: NodeReport, previous: NodeReport | None, pods: Iterable[Pod]) -> "History":
        """What still matters once there is a new report. `pods` are the node's unfinished ones."""
        holders, kept, unreported = report.holders(), {}, []
        lacking = (pod for pod in pods if not report.accounts_for(pod))
        live = [self.stay(pod) for pod in lacking if is_pinned_on(report.inventory, pod.demand)]
        if previous is None or previous.holders() != holders:
            live = [replace(stay, overtaken=True) for stay in live]
        for stay in (*live, *(each for each in self.stays.values() if each.ended is not None)):
            pod = stay.pod
            reported = stay.reported or report.accounts_for(pod) or bool(previous and previous.accounts_for(pod))
            if stay.ended is None or pod.kubelet_uid in holders:
                kept[pod.uid] = replace(stay, reported=reported)
            elif not reported:
                unreported.append(stay)
        # A pod that came and went unreported decides where those landed that came while it was there.
        horizon = min([report.asked, *(stay.bound for stay in kept.values() if not stay.reported)])
        for stay in sorted(unreported, key=lambda each: -(each.ended or 0)):
            if (stay.ended or 0) > horizon:
                kept[stay.pod.uid] = stay
                horizon = min(horizon, stay.bound)
        return History(kept, self.forgotten)
