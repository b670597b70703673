"""A NodeResourceTopology object of any publisher, reduced to what is merged with the accounts."""

import re
import sys

from nodetopo.kube.times import unix_time
from nodetopo.model.base.quantity import Amounts, greatest, parse_amount, total
from nodetopo.model.base.value import Value
from nodetopo.model.topology import nrt
from nodetopo.model.topology.snapshot import Supply

_LEGACY_POLICY = re.compile(r"(SingleNUMANode|Restricted|BestEffort|None)(?:(Pod|Container)Level)?")
_POLICIES = {"SingleNUMANode": "single-numa-node", "BestEffort": "best-effort"}


class PublishedZone(Value, frozen=True):
    name: str
    supply: Supply  # with its resources sorted by name


class Topology(Value, frozen=True):
    uid: str
    name: str
    zones: tuple[PublishedZone, ...]
    available: Amounts  # over all zones
    largest: Amounts  # in any one zone
    node_wide: Supply | None
    policy: str
    scope: str
    fingerprint: str
    method: str
    informer: str  # only nodetopo's agent tells it
    agent_ready: bool  # false while its agent says that it cannot vouch for the zones
    publishers: tuple[str, ...]
    written_at: float  # Unix time; 0 if unknown
    agent_certificate: str = ""  # the SHA-256 of the certificate that the agent has made itself


def to_topology(topology: nrt.TopologyJson) -> Topology:
    meta = topology.metadata
    attributes = {each.name: each.value for each in topology.attributes}
    repeated = set(attributes.get(nrt.NODE_WIDE, "").split(","))
    # A zone with nothing in it at all only fills a gap in the ids.
    zones = [zone for zone in topology.zones if zone.type == "Node" and (zone.resources or zone.costs)]
    zones.sort(key=lambda zone: (len(zone.name), zone.name))
    supplies = [_supply([each for each in zone.resources if each.name not in repeated]) for zone in zones]
    node_wide = _supply([each for zone in zones for each in zone.resources if each.name in repeated])
    publishers = [each for each in meta.managed_fields if each.publishes]
    policy, scope = _legacy_policy(topology.topology_policies)
    return Topology(
        uid=meta.uid,
        name=sys.intern(meta.name),
        zones=tuple(PublishedZone(sys.intern(zone.name), supply) for zone, supply in zip(zones, supplies, strict=True)),
        available=total(supply.available for supply in supplies),
        largest=greatest(supply.available for supply in supplies),
        node_wide=node_wide if node_wide.capacity else None,
        policy=sys.intern(attributes.get(nrt.POLICY, policy)),
        scope=sys.intern(attributes.get(nrt.SCOPE, scope)),
        fingerprint=attributes.get(nrt.FINGERPRINT) or meta.annotations.get(nrt.FINGERPRINT_ANNOTATION, ""),
        method=sys.intern(attributes.get(nrt.FINGERPRINT_METHOD, "all")),
        informer=sys.intern(attributes.get(nrt.FINGERPRINT_INFORMER, "")),
        agent_ready=attributes.get(nrt.AGENT_READY) != "false",
        publishers=tuple(sorted({sys.intern(each.manager) for each in publishers})),
        written_at=max((unix_time(each.time) or 0 for each in publishers), default=0),
        agent_certificate=meta.certificate,
    )


def blocks(topology: Topology, room: Amounts) -> tuple[Amounts, Amounts]:
    """The largest block of each resource that one zone can still give, and what is free beyond it.

    The node's own `room` bounds both. It knows of the pods that pin nothing, and counts a device once where the zones
    that it is attached to count it each.
    """
    largest, stranded = {}, {}
    for resource, available in topology.available.items():
        free = max(min(available, room.get(resource, available)), 0)
        largest[resource] = max(min(topology.largest[resource], free), 0)
        stranded[resource] = free - largest[resource]
    return largest, stranded


def _supply(resources: list[nrt.ZoneResource]) -> Supply:
    named = sorted({sys.intern(each.name): each for each in resources}.items())
    return Supply(
        {name: parse_amount(name, each.capacity) for name, each in named},
        {name: parse_amount(name, each.allocatable) for name, each in named},
        {name: parse_amount(name, each.available) for name, each in named},
    )


def _legacy_policy(policies: tuple[str, ...]) -> tuple[str, str]:
    match = _LEGACY_POLICY.fullmatch(policies[0]) if policies else None
    if not match:
        return "", ""
    return _POLICIES.get(match[1], match[1].lower()), (match[2] or "container").lower()
