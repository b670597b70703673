"""The answer about out-of-date DaemonSet pods: filtered, and gathered by node."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

import msgspec

from nodetopo.aggregator.questions import NODE_SELECTOR, Question, Route
from nodetopo.aggregator.rollouts.revisions import LaggingPod, not_current
from nodetopo.api.documents import DaemonPod, Outdated, OutdatedNode
from nodetopo.kube.api import DAEMONSETS, REVISIONS
from nodetopo.model.base.errors import InputError, UnavailableError, quoted


def list_outdated(asked: Question) -> Outdated:
    """The nodes that run an old revision of an OnDelete DaemonSet."""
    for kind in (DAEMONSETS, REVISIONS):  # an empty list would say that all is well
        if not (watched := asked.watches.watches[kind.plural].state).synced:
            raise UnavailableError(watched.problem or f"{kind.plural} are not listed yet")
    state, query, view = asked.state, asked.query, asked.state.view()
    groups = [*state.settings.node_groups, *state.groups.values()]
    group = query.get("group")
    if group and all(each.name != group for each in groups):
        known = ", ".join(sorted({each.name for each in groups})) or "none"
        raise InputError(f"there is no node group {quoted(group)}; known groups: {known}")
    names = view.selected(query.get("labelSelector", ""))
    outdated, unknown = defaultdict[str, list[DaemonPod]](list), defaultdict[str, list[DaemonPod]](list)
    for lagging in not_current(state.cluster.pods.values(), state.daemon_sets.values(), state.revisions.values()):
        if query.get("namespace", "") in ("", lagging.pod.namespace):
            (outdated if lagging.outdated else unknown)[lagging.pod.node].append(_daemon_pod(lagging))

    def by_node(found: Mapping[str, list[DaemonPod]]) -> Iterator[OutdatedNode]:
        for name in filter(found.get, names):
            member_of = sorted({each.name for each in groups if each.selector.matches(view.nodes[name].labels)})
            if not group or group in member_of:
                yield OutdatedNode(name, member_of, sorted(found[name], key=msgspec.structs.astuple))

    return Outdated(list(by_node(outdated)), list(by_node(unknown)), age=asked.watches.age())


_FILTERS = {"namespace": "only this namespace's DaemonSets", "group": "only the nodes of this node group"}
ROUTES = (Route("GET", "outdated", list_outdated, NODE_SELECTOR | _FILTERS),)


def _daemon_pod(lagging: LaggingPod) -> DaemonPod:
    pod, newest = lagging.pod, lagging.newest
    wants, number = (newest.hash, newest.number) if newest else ("", None)
    return DaemonPod(pod.namespace, pod.name, lagging.owner.name, lagging.hash, wants, number)
