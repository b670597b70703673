"""A plan's moves as shell commands, which can be pasted as they are."""

import shlex
from collections.abc import Collection, Iterable, Iterator, Sequence

from nodetopo.model.placement.cluster_pod import ClusterPod
from nodetopo.model.placement.snapshot import ClusterSnapshot
from nodetopo.model.planning.drain_obstacles import drain_flags
from nodetopo.model.planning.protection import owners_of
from nodetopo.model.planning.steering import SteeredMove

_LABEL = "nodetopo.io/move"
_LONGEST_LABEL = 63


def drain_command(nodes: Iterable[str], flags: Iterable[str]) -> str:
    return _kubectl("drain", *nodes, *flags)


def move_commands(
    moves: Sequence[SteeredMove], snapshot: ClusterSnapshot, drained: Collection[str] = ()
) -> Iterator[str]:
    """`kubectl drain` with a selector evicts one pod, keeps to its budget and waits until it has gone.

    The `drained` nodes stay cordoned, as does every node that was so before.
    """
    cordoned = set[str]()

    def cordon_only(wanted: Collection[str]) -> Iterator[str]:
        wanted = {name for name in (*wanted, *drained) if not snapshot[name].node.cordoned}
        for verb, names in (("cordon", wanted - cordoned), ("uncordon", cordoned - wanted)):
            if names:
                yield _kubectl(verb, *sorted(names))
        cordoned.clear()
        cordoned.update(wanted)

    for pod, _, cordons, *_ in moves:
        yield from cordon_only({*cordons, pod.node})
        label = f"{_LABEL}={pod.uid[:_LONGEST_LABEL]}"
        yield _kubectl("label", "pod", "-n", pod.namespace, pod.name, label, "--overwrite")
        yield drain_command([pod.node], [f"--pod-selector={label}", *drain_flags([pod])])
        yield from cordon_only(cordons)
        yield from _wait_for_replacement(pod, snapshot)
    yield from cordon_only(())


def _wait_for_replacement(pod: ClusterPod, snapshot: ClusterSnapshot) -> Iterator[str]:
    """The new pod's name is not known, so this waits until the owner has as many Ready pods as it has now."""
    owners = owners_of(pod, snapshot.catalog)
    if not (pod.ready and owners and owners.get(pod.controller_name, pod.namespace)):
        return
    siblings = snapshot.index.by_namespace[pod.namespace]
    owner = pod.controller, pod.controller_name
    ready = sum(
        each.ready and not each.terminating for each in siblings if (each.controller, each.controller_name) == owner
    )
    count = f"--for=jsonpath={{.status.{'ready' if pod.controller == 'Job' else 'readyReplicas'}}}={ready}"
    yield _kubectl(
        "wait", "-n", pod.namespace, f"{pod.controller.lower()}/{pod.controller_name}", count, "--timeout=1h"
    )


def _kubectl(*words: str) -> str:
    return shlex.join(["kubectl", *words])
