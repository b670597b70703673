"""The part of a pod's spec that says where it may run, as bytes that replicas share."""

from functools import lru_cache

import msgspec

from nodetopo.model.base.value import Value
from nodetopo.model.objects.pod_json import ABSENT, RawContainer, RawSpec
from nodetopo.model.objects.pod_spec import CLAIMED_VOLUMES

_VERBATIM = (
    "nodeSelector",
    "affinity",
    "tolerations",
    "os",
    "topologySpreadConstraints",
    "schedulingGates",
    "resourceClaims",
)


class _Container(RawContainer, frozen=True):
    ports: msgspec.Raw = ABSENT


class _Volume(Value, frozen=True):
    persistent_volume_claim: msgspec.Raw = ABSENT
    ephemeral: msgspec.Raw = ABSENT


class SchedulingSpec(RawSpec, frozen=True):
    init_containers: tuple[_Container, ...] = ()
    containers: tuple[_Container, ...] = ()
    volumes: tuple[_Volume, ...] = ()
    host_network: bool = False
    runtime_class_name: str = ""
    scheduler_name: str = ""
    priority: int = 0
    preemption_policy: str = ""
    # Those of `_VERBATIM`:
    node_selector: msgspec.Raw = ABSENT
    affinity: msgspec.Raw = ABSENT
    tolerations: msgspec.Raw = ABSENT
    os: msgspec.Raw = ABSENT
    topology_spread_constraints: msgspec.Raw = ABSENT
    scheduling_gates: msgspec.Raw = ABSENT
    resource_claims: msgspec.Raw = ABSENT


def encode_spec(spec: SchedulingSpec) -> bytes:
    """A `PodSpec` as JSON. It runs for every pod event, so it only gathers the cache key."""
    containers = tuple([(each.name, bytes(each.ports)) for each in spec.init_containers + spec.containers])
    claims_volumes = False
    for volume in spec.volumes:  # their names differ from replica to replica
        claims_volumes |= volume.persistent_volume_claim is not ABSENT or volume.ephemeral is not ABSENT
    return _encoded(
        containers,
        len(spec.init_containers),
        claims_volumes,
        spec.host_network,
        spec.runtime_class_name,
        spec.scheduler_name,
        bytes(spec.node_selector),
        bytes(spec.affinity),
        bytes(spec.tolerations),
        bytes(spec.os),
        bytes(spec.topology_spread_constraints),
        bytes(spec.scheduling_gates),
        bytes(spec.resource_claims),
    )


@lru_cache(maxsize=4096)
def _encoded(
    containers: tuple[tuple[str, bytes], ...],
    init_count: int,
    claims_volumes: bool,
    host_network: bool,
    runtime_class: str,
    scheduler: str,
    *verbatim: bytes,
) -> bytes:
    listed = [{"name": name} | _present({"ports": ports}) for name, ports in containers]
    optional = {
        "initContainers": listed[:init_count],
        "volumes": [{CLAIMED_VOLUMES[0]: {}}] * claims_volumes,
        "hostNetwork": host_network,
        "runtimeClassName": runtime_class,
        "schedulerName": scheduler,
    }
    given = {name: value for name, value in optional.items() if value}
    spec = {"containers": listed[init_count:], **given, **_present(dict(zip(_VERBATIM, verbatim, strict=True)))}
    return msgspec.json.encode(spec)


def _present(fields: dict[str, bytes]) -> dict[str, msgspec.Raw]:
    return {name: msgspec.Raw(value) for name, value in fields.items() if value != b"null"}
