"""What a pod's annotations and volumes say about evicting it."""

from collections.abc import Iterable
from functools import lru_cache

import msgspec

from nodetopo.model.base.value import Value

EVICTABLE = "nodetopo.io/evictable"


class EvictionAnnotations(Value, frozen=True):
    """Ours, and those by which a pod forbids Cluster Autoscaler, Karpenter and the descheduler to evict it."""

    ours: str | None = msgspec.field(default=None, name=EVICTABLE)
    safe_to_evict: str | None = msgspec.field(default=None, name="cluster-autoscaler.kubernetes.io/safe-to-evict")
    do_not_disrupt: str | None = msgspec.field(default=None, name="karpenter.sh/do-not-disrupt")
    do_not_evict: str | None = msgspec.field(default=None, name="karpenter.sh/do-not-evict")
    prefer_no_eviction: str | None = msgspec.field(
        default=None, name="descheduler.alpha.kubernetes.io/prefer-no-eviction"
    )

    def forbidding(self) -> str:
        """The name of an annotation that forbids eviction, if any. A value that is not understood forbids it."""
        permissive = {"ours": "true", "safe_to_evict": "true", "do_not_disrupt": "false", "do_not_evict": "false"}
        for field in msgspec.structs.fields(EvictionAnnotations):
            value = getattr(self, field.name)
            if value is not None and value.lower() != permissive.get(field.name):
                return field.encode_name
        return ""


class Safeguards(Value, frozen=True):
    """Pods share the instances that are equal."""

    forbidden_by: str = ""  # an annotation's name
    allowed: bool = False  # its annotation lets it be moved, whatever its owner, priority and storage
    has_empty_dir: bool = False  # in memory too
    local_storage: str = ""  # the kind of a volume whose data a replacement elsewhere would not have


@lru_cache(maxsize=256)
def _shared(values: tuple[str | None, ...], volumes: tuple[str, ...]) -> Safeguards:
    annotations = EvictionAnnotations(*values)
    local = next((kind for kind in volumes if kind != "Memory"), "")
    allowed = (annotations.ours or "").lower() == "true"
    return Safeguards(annotations.forbidding(), allowed, "emptyDir" in volumes or "Memory" in volumes, local)


def safeguards(annotations: EvictionAnnotations, volumes: Iterable[str]) -> Safeguards:
    """`volumes` has "emptyDir", "Memory", "hostPath" or "ephemeral" for each such volume of the pod."""
    return _shared(msgspec.structs.astuple(annotations)[: len(EvictionAnnotations.__struct_fields__)], tuple(volumes))
