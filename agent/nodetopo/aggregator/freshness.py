"""Whether a published fingerprint describes the pods that the API server places on the node."""

from collections.abc import Collection, Iterator

from nodetopo.cluster.topology import Topology
from nodetopo.model.base.quantity import is_extended
from nodetopo.model.base.value import Value
from nodetopo.model.objects.pods import PENDING, Pod
from nodetopo.model.topology.currency import Difference
from nodetopo.model.topology.fingerprint import fingerprint, method_covers


class Match(Value, frozen=True):
    fingerprint: str
    pods: list[Pod]


def match(topology: Topology, pods: Collection[Pod]) -> Match | None:
    """The pods that the fingerprint stands for, if they are a fair set of these."""
    for covered in _fair_sets(topology, pods):
        if fingerprint([(pod.namespace, pod.name) for pod in covered]) == topology.fingerprint:
            return Match(topology.fingerprint, covered)
    return None


def describes(topology: Topology, pods: Collection[Pod]) -> bool:
    """Whether the object is current for these pods. One without a fingerprint cannot be shown to be wrong."""
    return not topology.fingerprint or match(topology, pods) is not None


def difference(topology: Topology, pods: Collection[Pod], published: Collection[str]) -> Difference:
    """How the `published` pods differ from the fair set that is nearest to them."""
    has = set(published)
    fair = ({f"{pod.namespace}/{pod.name}" for pod in covered} for covered in _fair_sets(topology, pods))
    wants = min(fair, key=lambda names: len(names ^ has))
    return Difference(missing=sorted(wants - has), extra=sorted(has - wants))


def _fair_sets(topology: Topology, pods: Collection[Pod]) -> Iterator[list[Pod]]:
    """Each set of pods that a publisher which is up to date may cover.

    nodetopo's agent covers finished pods if the scheduler's informer does. Other publishers cover what the kubelet
    lists, which has finished pods or not by its version. A pod that is admitted but still Pending may be in or out.
    """
    with_finished = {"dedicated": (True,), "shared": (False,)}.get(topology.informer, (False, True))
    for relevant in _by_method(topology, pods):
        for finished in with_finished:
            covered = [pod for pod in relevant if finished or not pod.finished]
            yield covered
            started = [pod for pod in covered if pod.phase != PENDING or not pod.acknowledged]
            if len(started) < len(covered):
                yield started


def _by_method(topology: Topology, pods: Collection[Pod]) -> Iterator[Collection[Pod]]:
    if topology.method != "with-exclusive-resources":
        yield pods
        return
    yield [pod for pod in pods if method_covers(pod, "with-exclusive-resources")]
    if not topology.informer:  # resource-topology-exporter goes by what is pinned, and memory often is not
        yield [pod for pod in pods if _pins_cpus_or_devices(pod)]


def _pins_cpus_or_devices(pod: Pod) -> bool:
    return any(
        pod.demand.exclusive_cpus(container) or any(map(is_extended, container.requests))
        for container in pod.demand.containers
        if container.kind != "init"
    )
