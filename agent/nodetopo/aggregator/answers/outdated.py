"""The answer about out-of-date DaemonSet pods: filtered, and gathered by node."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

import msgspec

from nodetopo.aggregator.questions import Question, Route
from nodetopo.api.documents import DaemonPod, Outdated, OutdatedNode
from nodetopo.cluster.rollouts.node_groups import NodeGroup
from nodetopo.cluster.rollouts.revisions import LaggingPod, not_current
from nodetopo.cluster.view import View
from nodetopo.kube.api import DAEMONSETS, REVISIONS
from nodetopo.model.base.errors import InputError, UnavailableError, quoted


def outdated_answer(
    view: View, pods: Iterable[LaggingPod], groups: Sequence[NodeGroup], query: Mapping[str, str], age: float
) -> Outdated:
    group = query.get("group")
    if group and all(each.name != group for each in groups):
        known = ", ".join(sorted({each.name for each in groups})) or "none"
        raise InputError(f"there is no node group {quoted(group)}; known groups: {known}")
    names = view.selected(query.get("labelSelector", ""))
    outdated, unknown = defaultdict[str, list[DaemonPod]](list), defaultdict[str, list[DaemonPod]](list)
    for lagging in pods:
        if query.get("namespace", "") in ("", lagging.pod.namespace):
            (outdated if lagging.outdated else unknown)[lagging.pod.node].append(_daemon_pod(lagging))

    def by_node(found: Mapping[str, list[DaemonPod]]) -> Iterator[OutdatedNode]:
        for name in filter(found.get, names):
            member_of = sorted({each.name for each in groups if each.selector.matches(view.nodes[name].labels)})
            if not group or group in member_of:
                yield OutdatedNode(name, member_of, sorted(found[name], key=msgspec.structs.astuple))

    return Outdated(list(by_node(outdated)), list(by_node(unknown)), age=age)


def _daemon_pod(lagging: LaggingPod) -> DaemonPod:
    pod, newest = lagging.pod, lagging.newest
    wants, number = (newest.hash, newest.number) if newest else ("", None)
    return DaemonPod(pod.namespace, pod.name, lagging.owner.name, lagging.hash, wants, number)


def list_outdated(asked: Question) -> Outdated:
    state = asked.state
    for kind in (DAEMONSETS, REVISIONS):  # an empty list would say that all is well
        if not (watched := asked.watches.watches[kind.plural].state).synced:
            raise UnavailableError(watched.problem or f"{kind.plural} are not listed yet")
    groups = [*state.settings.node_groups, *state.groups.values()]
    pods = not_current(state.pods.values(), state.daemon_sets.values(), state.revisions.values())
    return outdated_answer(state.view(), pods, groups, asked.query, asked.watches.age())


ROUTES = (Route("GET", "outdated", list_outdated, ("labelSelector", "namespace", "group")),)
