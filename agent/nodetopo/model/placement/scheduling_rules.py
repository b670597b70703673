"""The part of a pod's spec that says where it may run. Replicas share one instance."""

import msgspec
from msgspec.structs import replace

from nodetopo.model.base.value import Value
from nodetopo.model.objects.pod_affinity import REQUIRED, AffinityTerm, PodFilter
from nodetopo.model.objects.pod_spec import ContainerJson, PodSpec, Port, ResourcesJson, host_ports
from nodetopo.model.objects.pod_volumes import Disk, PodVolume

_AFFECTING_OTHERS = (b'"hostPort"', b'"podAntiAffinity"', b'"volumes"')


class _Term(AffinityTerm, frozen=True, forbid_unknown_fields=False):
    """A running pod's term counts even if a newer API server has added a field to it."""


class _Terms(Value, frozen=True):
    required: tuple[_Term, ...] = msgspec.field(default=(), name=REQUIRED)


class _Affinity(Value, frozen=True):
    pod_anti_affinity: _Terms = _Terms()


class _AffectingOthers(Value, frozen=True):
    containers: tuple[ContainerJson, ...] = ()
    affinity: _Affinity = _Affinity()
    volumes: tuple[PodVolume, ...] = ()


class SchedulingRules:
    """There may be 150,000 pods, so only the rules that affect other pods are decoded at once."""

    __slots__ = ("_spec", "anti_affinity", "claim_templates", "disks", "encoded", "host_ports")

    def __init__(self, encoded: bytes) -> None:
        """`encoded` is a PodSpec in JSON, with one container that has all the pod's host ports."""
        self.encoded = encoded
        self.host_ports: tuple[Port, ...] = ()
        self.anti_affinity: tuple[PodFilter, ...] = ()
        self.disks: tuple[Disk, ...] = ()
        self.claim_templates: tuple[PodVolume, ...] = ()  # the volumes whose claim is created for each pod
        self._spec: PodSpec | None = None
        if any(field in encoded for field in _AFFECTING_OTHERS):
            try:
                read = msgspec.json.decode(encoded, type=_AffectingOthers)
            except ValueError:  # the scheduler also ignores a term with a selector that it cannot parse
                return
            self.host_ports = host_ports(read.containers, ())
            self.anti_affinity = tuple(term.filter({}) for term in read.affinity.pod_anti_affinity.required)
            self.disks = tuple(disk for each in read.volumes if (disk := each.disk))
            self.claim_templates = tuple(each for each in read.volumes if each.ephemeral)

    @classmethod
    def of(cls, spec: PodSpec) -> "SchedulingRules":
        ports = host_ports(spec.containers, spec.init_containers, host_network=spec.host_network)
        nameless = replace(
            spec,
            containers=(ContainerJson("", ports=ports),),
            init_containers=(),
            resources=ResourcesJson(),
            volumes=tuple(each for each in spec.volumes if not each.persistent_volume_claim),
        )
        return cls(msgspec.json.encode(nameless))

    @property
    def spec(self) -> PodSpec | None:
        """The spec without its containers' names and resources, and without named claims. None if not understood."""
        if self._spec is None:
            try:
                self._spec = msgspec.json.decode(self.encoded, type=PodSpec)
            except ValueError:  # a newer API server's
                return None
        return self._spec

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SchedulingRules) and self.encoded == other.encoded

    def __hash__(self) -> int:
        return hash(self.encoded)


NO_RULES = SchedulingRules(b'{"containers":[]}')
