"""Each node's `NodeState`, rebuilt when it is asked for and only if something about the node has changed."""

from collections.abc import Callable, Mapping

from msgspec.structs import astuple, replace

from nodetopo.cluster.accounts.ledger import Ledger
from nodetopo.cluster.accounts.pod_records import PodRecord
from nodetopo.cluster.dra import DraIndex
from nodetopo.model.scheduling.cluster_pod import ClusterPod
from nodetopo.model.scheduling.history import History, NodeReport
from nodetopo.model.scheduling.node_state import NodeState
from nodetopo.model.scheduling.pinning import can_be_pinned

_NO_AGENT = "no agent is known on the node"
_SCHEDULING_FIELDS = len(ClusterPod.__struct_fields__)


class NodeStates:
    """Not safe for threads: `ClusterState` calls it with its lock held."""

    def __init__(self, ledger: Ledger, dra: DraIndex, on_change: Callable[[str], None]) -> None:
        self.tick = 0  # counts the pod watch's events
        self._ledger, self._dra, self._on_change = ledger, dra, on_change
        self._unseen = ""
        self._blank = History()
        self._reserved_on: dict[str, str] = {}  # by UID
        # By node name:
        self._reports: dict[str, NodeReport] = {}  # the last good one, current or not
        self._problems: dict[str, str] = {}  # why the report is not current; empty if it is
        self._histories: dict[str, History] = {}
        self._reserved: dict[str, dict[str, PodRecord]] = {}
        self._states: dict[str, NodeState] = {}
        self._changed: set[str] = set()
        self._snapshot: Mapping[str, NodeState] | None = None

    def one(self, name: str) -> NodeState | None:
        if name in self._changed:
            self._changed.remove(name)
            self._rebuild(name)
        return self._states.get(name)

    def all(self) -> Mapping[str, NodeState]:
        if self._snapshot is None:
            while self._changed:
                self._rebuild(self._changed.pop())
            self._snapshot = self._states.copy()
        return self._snapshot

    def is_behind(self, name: str) -> bool:
        """Whether the watch has shown something that the node's report has not."""
        history, report = self._history(name), self._reports.get(name)
        return bool(report and (history.stays or report.asked < history.forgotten))

    def touch(self, name: str) -> None:
        self._snapshot = None
        if name in self._ledger.nodes:
            self._changed.add(name)
        else:
            self._changed.discard(name)
            for by_name in (self._states, self._reports, self._problems, self._histories):
                by_name.pop(name, None)
        self._on_change(name)

    def set_unseen(self, cause: str) -> None:
        """Say why pods may be missing from every node, or with an empty `cause` that none are."""
        if cause != self._unseen:
            self._unseen = cause
            self._touch_all()

    def forget(self) -> None:
        """After a list, which does not tell what came and went before it."""
        self.tick += 1
        self._blank, self._histories = History(forgotten=self.tick), {}
        self._touch_all()

    def set_report(self, name: str, report: NodeReport | None, problem: str) -> None:
        """Either a current report, or why there is none."""
        previous, history = self._reports.get(name), self._history(name)
        changed = problem != self._problems.get(name, _NO_AGENT)
        self._problems[name] = problem
        if report:
            pods = (pod for pod in self._pods(name) if not pod.finished)
            self._reports[name], self._histories[name] = report, history.since(report, previous, pods)
            changed |= (
                previous is None
                or previous.asked < history.forgotten
                or (previous.inventory, previous.accounted, history)
                != (report.inventory, report.accounted, self._histories[name])
            )
        if changed:
            self.touch(name)

    def lose_agent(self, name: str) -> None:
        if self._problems.pop(name, None) is not None:
            self._reports.pop(name, None)
            self._histories[name] = History(forgotten=self.tick)
            self.touch(name)

    def pod_changed(self, old: PodRecord | None, new: PodRecord | None, *, listing: bool) -> None:
        """Call it after the ledger has the change."""
        self.tick += 1
        pod = new or old
        assert pod
        if not new or new.node:
            self.unreserve(pod.uid)
        if listing or not pod.node:
            return
        if old and new and astuple(old)[:_SCHEDULING_FIELDS] == astuple(new)[:_SCHEDULING_FIELDS]:
            return
        if pod.node in self._ledger.nodes:
            self._note(pod.node, old if old and old.node else None, new)

    def reserve(self, pod: PodRecord, node: str) -> None:
        self.unreserve(pod.uid)
        self.tick += 1
        self._reserved_on[pod.uid] = node
        self._reserved.setdefault(node, {})[pod.uid] = placed = replace(pod, node=node)
        self._note(node, None, placed)

    def unreserve(self, uid: str) -> None:
        if node := self._reserved_on.pop(uid, None):
            del self._reserved[node][uid]
            if not self._reserved[node]:
                del self._reserved[node]
            self._histories[node] = self._history(node).without(uid)
            self.touch(node)

    def _note(self, name: str, old: PodRecord | None, new: PodRecord | None) -> None:
        if any(pod and can_be_pinned(pod.demand) for pod in (old, new)):
            known = name in self._problems  # else there is no agent whose report the history could complete
            self._histories[name] = (
                self._history(name).seen(old, new, self.tick) if known else History(forgotten=self.tick)
            )
        self.touch(name)

    def _history(self, name: str) -> History:
        return self._histories.get(name, self._blank)

    def _pods(self, name: str) -> tuple[PodRecord, ...]:
        return (*self._ledger.placed.get(name, {}).values(), *self._reserved.get(name, {}).values())

    def _touch_all(self) -> None:
        for name in self._ledger.nodes:
            self.touch(name)

    def _rebuild(self, name: str) -> None:
        problem = self._problems.get(name, _NO_AGENT)
        report = None if problem else self._reports[name]
        node, pods, history = self._ledger.nodes[name], self._pods(name), self._history(name)
        self._states[name] = NodeState(
            node, pods, report, problem, history, unseen=self._unseen, devices=self._dra.devices(name)
        )
