"""Each node's `NodeState`, rebuilt when it is asked for and only if something about the node has changed."""

from collections.abc import Callable, Collection

from msgspec.structs import astuple, replace

from nodetopo.cluster.dra import DraIndex
from nodetopo.cluster.pod_records import PodRecord
from nodetopo.model.base.selectors import Selector
from nodetopo.model.objects.nodes import Node
from nodetopo.model.placement.cluster_pod import ClusterPod
from nodetopo.model.placement.history import History, NodeReport
from nodetopo.model.placement.node_state import NodeState
from nodetopo.model.placement.pinning import can_be_pinned
from nodetopo.model.placement.snapshot import ClusterSnapshot

_NO_AGENT = "no agent is known on the node"
_SCHEDULING_FIELDS = len(ClusterPod.__struct_fields__)


class NodeStates:
    """Not safe for threads: `ClusterState` calls it with its lock held."""

    def __init__(self, selector: Selector, dra: DraIndex, on_change: Callable[[str], None]) -> None:
        self.tick = 0  # counts the pod watch's events
        self._selector, self._dra, self._on_change = selector, dra, on_change
        self._watch_problem = ""
        self._blank = History()
        self._assumed_on: dict[str, str] = {}  # by UID, the node of each pod in `_pods` that is not bound yet
        # By node name:
        self.selected: dict[str, Node] = {}  # the nodes that match the selector
        self._outside: dict[str, Node] = {}  # the others
        self._pods: dict[str, dict[str, PodRecord]] = {}  # by UID too, whether or not there is such a Node
        self._reports: dict[str, NodeReport] = {}  # the last good one, current or not
        self._problems: dict[str, str] = {}  # why the report is not current; empty if it is
        self._histories: dict[str, History] = {}
        self._states: dict[str, NodeState] = {}
        self._outside_states: dict[str, NodeState] = {}
        self._changed: set[str] = set()
        self._snapshot: ClusterSnapshot | None = None

    def one(self, name: str) -> NodeState | None:
        if name in self._changed:
            self._changed.remove(name)
            self._rebuild(name)
        return self._states.get(name)

    def snapshot(self) -> ClusterSnapshot:
        if self._snapshot is None:
            while self._changed:
                self._rebuild(self._changed.pop())
            self._snapshot = ClusterSnapshot(self._states.copy(), outside=self._outside_states.copy())
        return self._snapshot

    def pods_of(self, name: str) -> Collection[PodRecord]:
        return self._pods.get(name, {}).values()

    def is_behind(self, name: str) -> bool:
        """Whether the watch has shown something that the node's report has not."""
        history, report = self._history(name), self._reports.get(name)
        return bool(report and (history.lifetimes or report.asked < history.forgotten))

    def set_node(self, name: str, node: Node | None) -> None:
        for by_name in (self.selected, self._outside, self._outside_states):
            by_name.pop(name, None)
        if node:
            (self.selected if self._selector.matches(node.labels) else self._outside)[name] = node
        if name not in self.selected:
            for known in (self._states, self._reports, self._problems, self._histories):
                known.pop(name, None)
        self.touch(name)

    def touch(self, name: str) -> None:
        self._snapshot = None
        if name in self.selected or name in self._outside:
            self._changed.add(name)
        else:
            self._changed.discard(name)
        self._on_change(name)

    def set_watch_problem(self, cause: str) -> None:
        """Say why pods may be missing from every node, or with an empty `cause` that none are."""
        if cause != self._watch_problem:
            self._watch_problem = cause
            self._touch_all()

    def forget_history(self) -> None:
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
            pods = (pod for pod in self.pods_of(name) if not pod.finished)
            self._reports[name], self._histories[name] = report, history.since(report, previous, pods)
            changed |= (
                previous is None
                or previous.asked < history.forgotten
                or (previous.inventory, previous.accounted, previous.ending, history)
                != (report.inventory, report.accounted, report.ending, self._histories[name])
            )
        if changed:
            self.touch(name)

    def lose_agent(self, name: str) -> None:
        if self._problems.pop(name, None) is not None:
            self._reports.pop(name, None)
            self._histories[name] = History(forgotten=self.tick)
            self.touch(name)

    def pod_changed(self, old: PodRecord | None, new: PodRecord | None, *, listing: bool) -> None:
        self.tick += 1
        pod = new or old
        assert pod
        if not new or new.node:
            self.forget_assumed(pod.uid)
        if old and old.node and not (new and new.node == old.node):
            self._remove(old.node, old.uid)
        if new and new.node:
            self._pods.setdefault(new.node, {})[new.uid] = new
        if listing or not pod.node:
            return
        if old and new and astuple(old)[:_SCHEDULING_FIELDS] == astuple(new)[:_SCHEDULING_FIELDS]:
            return
        if pod.node in self.selected:
            self._note(pod.node, old if old and old.node else None, new)
        else:
            self.touch(pod.node)

    def assume(self, pod: PodRecord, node: str) -> None:
        """The pod is on its way to the kubelet, so it joins the node's history as a bound pod would."""
        self.forget_assumed(pod.uid)
        self.tick += 1
        self._assumed_on[pod.uid] = node
        self._pods.setdefault(node, {})[pod.uid] = placed = replace(pod, node=node)
        self._note(node, None, placed)

    def forget_assumed(self, uid: str) -> None:
        if node := self._assumed_on.pop(uid, None):
            self._remove(node, uid)
            if node in self.selected:
                self._histories[node] = self._history(node).without(uid)
            self.touch(node)

    def _remove(self, node: str, uid: str) -> None:
        del self._pods[node][uid]
        if not self._pods[node]:
            del self._pods[node]

    def _note(self, name: str, old: PodRecord | None, new: PodRecord | None) -> None:
        if any(pod and can_be_pinned(pod.demand) for pod in (old, new)):
            known = name in self._problems  # else there is no agent whose report the history could complete
            self._histories[name] = (
                self._history(name).seen(old, new, self.tick) if known else History(forgotten=self.tick)
            )
        self.touch(name)

    def _history(self, name: str) -> History:
        return self._histories.get(name, self._blank)

    def _touch_all(self) -> None:
        for name in (*self.selected, *self._outside):
            self.touch(name)

    def _rebuild(self, name: str) -> None:
        if name in self._outside:
            self._outside_states[name] = NodeState(self._outside[name], self.pods_of(name))
            return
        problem = self._problems.get(name, _NO_AGENT)
        report = None if problem else self._reports[name]
        node, pods, history = self.selected[name], self.pods_of(name), self._history(name)
        self._states[name] = NodeState(
            node,
            pods,
            report,
            problem,
            history,
            watch_problem=self._watch_problem,
            devices=self._dra.devices(name),
            earlier=self._states.get(name),
        )
