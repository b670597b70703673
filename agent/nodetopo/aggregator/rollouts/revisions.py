"""The pods of OnDelete DaemonSets that nothing will replace until someone deletes them."""

from collections.abc import Iterable, Iterator

import msgspec

from nodetopo.cluster.pod_records import PodRecord
from nodetopo.model.base.value import Value
from nodetopo.model.objects.meta import Meta, OwnerReference
from nodetopo.model.objects.pods import RUNNING

_HASH = "controller-revision-hash"
_GENERATION = "pod-template-generation"


class DaemonSet(Value, frozen=True):
    uid: str
    name: str
    on_delete: bool
    template_generation: str


class Revision(Value, frozen=True):
    owner: str  # its controller's UID
    number: int
    hash: str


class LaggingPod(Value, frozen=True):
    """A DaemonSet's pod that is not known to be of the newest revision."""

    pod: PodRecord
    owner: DaemonSet
    hash: str  # empty if the pod has none
    newest: Revision | None

    @property
    def outdated(self) -> bool:
        """Without both hashes it is unknown."""
        return bool(self.hash and self.newest and self.newest.hash)


class _Annotations(Value, frozen=True):
    generation: str = msgspec.field(default="", name="deprecated.daemonset.template.generation")


class _DaemonSetMeta(Meta, frozen=True):
    annotations: _Annotations = _Annotations()


class _Strategy(Value, frozen=True):
    type: str = ""


class _Spec(Value, frozen=True):
    update_strategy: _Strategy = _Strategy()


class DaemonSetJson(Value, frozen=True):
    metadata: _DaemonSetMeta
    spec: _Spec = _Spec()


class _RevisionMeta(Meta, frozen=True):
    labels: dict[str, str] = {}
    owner_references: tuple[OwnerReference, ...] = ()


class RevisionJson(Value, frozen=True):
    metadata: _RevisionMeta
    revision: int = 0


def to_daemon_set(daemon_set: DaemonSetJson) -> DaemonSet:
    meta = daemon_set.metadata
    return DaemonSet(
        meta.uid, meta.name, daemon_set.spec.update_strategy.type == "OnDelete", meta.annotations.generation
    )


def to_revision(revision: RevisionJson) -> Revision:
    meta = revision.metadata
    owner = next((each.uid for each in meta.owner_references if each.controller), "")
    return Revision(owner, revision.revision, meta.labels.get(_HASH, ""))


def not_current(
    pods: Iterable[PodRecord], daemon_sets: Iterable[DaemonSet], revisions: Iterable[Revision]
) -> Iterator[LaggingPod]:
    """The running pods of OnDelete DaemonSets that are out of date, or whose revision is unknown."""
    owners = {each.uid: each for each in daemon_sets if each.on_delete}
    newest = {each.owner: each for each in sorted(revisions, key=lambda each: (each.number, each.hash))}
    for pod in pods if owners else ():
        owner = owners.get(pod.daemon_set)
        if not owner or pod.phase != RUNNING or pod.terminating:
            continue
        labels, revision = pod.labels, newest.get(owner.uid)
        has, wants = labels.get(_HASH, ""), revision.hash if revision else ""
        # The DaemonSet controller takes either as proof.
        if has and wants and (has == wants or labels.get(_GENERATION, "-") == owner.template_generation):
            continue
        yield LaggingPod(pod, owner, has, revision)
