"""Two programs that write one object."""

import time
from collections.abc import Iterator

from nodetopo.doctor.evidence import Evidence
from nodetopo.doctor.findings import Finding, by_remark
from nodetopo.doctor.objects import ProgramSpec
from nodetopo.kube.times import unix_time
from nodetopo.model.base.units import counted, duration

_RIVALS = r"nfd-topology-updater|resource-topology-exporter"
# Other publishers write every minute or so. One that has been silent for longer was stopped, as after a migration.
_RECENT_SECONDS = 600


def publishers(evidence: Evidence) -> Iterator[Finding]:
    undone = [*_undone(evidence)]
    signs = [*undone, *(evidence.optional(lambda: [*_managers(evidence)]) or ())]
    signs += evidence.optional(lambda: [*_rival_pods(evidence)]) or ()
    if signs:
        names = sorted(dict(signs))
        yield Finding(
            "TwoPublishers",
            "error",
            f"Two programs write the topology object of {counted(len(names), 'node')}. Each undoes the other's "
            "writes, and the scheduler sees whichever came last.",
            "Keep one publisher on each node: delete the other's DaemonSet, or give the two different node "
            "selectors (Helm: agent.nodeSelector). This finding lasts for "
            f"{duration(_RECENT_SECONDS)} after the other's last write.",
            names,
            by_remark(signs),
        )
    elif not all(evidence.agent(node) for node in evidence.published):
        evidence.daemon_sets()  # the agents' silence proves nothing, so say if this source was closed too


def _undone(evidence: Evidence) -> Iterator[tuple[str, str]]:
    """Writes that an agent has undone. It does so at once, so its own count is often the only trace."""
    for node in evidence.published:
        agent = evidence.agent(node)
        if agent and (overwrite := agent.overwritten) and time.time() - overwrite.at < _RECENT_SECONDS:
            yield (
                node.name,
                f"the agent has undone {counted(overwrite.count, 'write')}, the last by {overwrite.manager}",
            )


def _managers(evidence: Evidence) -> Iterator[tuple[str, str]]:
    """Objects with several recent writers. One of labels or annotations alone, such as kubectl, is none."""
    for name, topology in evidence.objects.items():
        writers = [each for each in topology.metadata.managed_fields if each.publishes]
        if len({each.manager for each in writers if time.time() - (unix_time(each.time) or 0) < _RECENT_SECONDS}) > 1:
            yield name, f"its fields were written by {' and '.join(sorted({each.manager for each in writers}))}"


def _rival_pods(evidence: Evidence) -> Iterator[tuple[str, str]]:
    ours = {name for name, pod in evidence.agent_pods.items() if pod.started_at and _publishes(pod.spec)}
    ours |= {node.name for node in evidence.nodes if node.agent and node.agent.answers} - evidence.agent_pods.keys()
    ours &= {node.name for node in evidence.nodes}
    for daemon_set in evidence.daemon_sets():
        if daemon_set.pod.says(_RIVALS) and _publishes(daemon_set.pod) and not daemon_set.pod.says("nodetopo"):
            for pod in evidence.pods_of(daemon_set):
                if pod.started_at and pod.spec.node_name in ours:
                    yield pod.spec.node_name, f"the DaemonSet {daemon_set} runs beside the agent"


def _publishes(pod: ProgramSpec) -> bool:
    return not pod.says(r"-no-publish(?![= ]false)")
