"""An agent's report, checked like any other input and reduced to what the aggregator keeps of 5,000 of them."""

import sys
from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from nodetopo.model.base.errors import InputError, quoted
from nodetopo.model.base.value import Value
from nodetopo.model.placement.history import NodeReport
from nodetopo.model.topology.inventory import Holding, Inventory
from nodetopo.model.topology.report import Overwrite, Report

T = TypeVar("T")

_MOST_REMARKS, _LONGEST_REMARK = 10, 500
_MOST_ZONES = 1024  # as in Linux


class CachedReport(Value, frozen=True):
    read_at: float  # on the monotonic clock
    asked: int  # the pod watch's tick
    inventory: Inventory
    accounted: tuple[str, ...] | None
    namespace: str
    problems: tuple[str, ...]
    warnings: tuple[str, ...]
    overwritten: Overwrite | None
    fingerprint: str
    fingerprint_pods: str  # one a line, which takes a third of the memory
    forbidden: tuple[str, ...] = ()  # the remarks that come from a missing permission
    ending: tuple[str, ...] = ()


class AgentStatus(Value, frozen=True):
    """How reading one node's agent goes."""

    found: bool = True  # there is an address to try
    failure: str = ""  # of the last attempt
    report: CachedReport | None = None  # the last good one, until it expires
    silent: bool = False  # a request to it is overdue

    def current(self) -> tuple[NodeReport | None, str]:
        """The report if a pod can be judged by it, or else why not."""
        report = self.report
        if self.failure or self.silent or not report:
            return None, "the node's agent does not answer"
        if report.problems:
            return None, "the node's agent is not ready"
        if report.namespace:
            return None, f"the node's agent covers only the namespace {report.namespace}"
        if report.accounted is None:
            return None, "the node's agent does not say which pods its report accounts for"
        return NodeReport(report.inventory, report.accounted, report.asked, report.ending), ""


_decode = msgspec.json.Decoder(Report).decode


def decode_report(
    body: bytes, node: str, now: float, asked: int, known_uid: Callable[[str], str]
) -> tuple[Report, CachedReport]:
    """The report, and the part that is kept. `known_uid` gives the copy of a UID in memory. Raises InputError."""
    try:
        report = _decode(body)
    except (ValueError, RecursionError) as error:
        raise InputError(f"its answer is not a report: {str(error)[:_LONGEST_REMARK]}") from None
    if report.name != node:
        raise InputError(f"its report is of the node {quoted(report.name)}")
    hardware = replace(report.hardware, cores=_shared(report.hardware.cores))
    zone_ids = {zone.id for zone in hardware.zones}
    named = {core.zone for core in hardware.cores} | {each.zone for each in report.memory}
    if not (named <= zone_ids and all(0 <= zone < _MOST_ZONES for zone in zone_ids)):
        raise InputError("its report does not agree with itself about the node's zones")
    policies, cpus = _shared(report.policies), _shared(report.allocatable_cpus)
    inventory = report.inventory()
    holdings = tuple(_with_shared_names(each, known_uid) for each in inventory.holdings)
    cached = CachedReport(
        read_at=now,
        asked=asked,
        inventory=replace(inventory, hardware=hardware, policies=policies, allocatable_cpus=cpus, holdings=holdings),
        accounted=None if report.accounted_pods is None else tuple(map(known_uid, report.accounted_pods)),
        namespace=report.namespace[:_LONGEST_REMARK],
        problems=_remarks(report.problems),
        warnings=_remarks(report.warnings),
        forbidden=_remarks(report.forbidden),
        ending=report.ending_pods,
        overwritten=report.overwritten,
        fingerprint=report.fingerprint.value if report.fingerprint else "",
        fingerprint_pods="\n".join(report.fingerprint.pods) if report.fingerprint else "",
    )
    return report, cached


def _with_shared_names(holding: Holding, known_uid: Callable[[str], str]) -> Holding:
    namespace, container = sys.intern(holding.namespace), sys.intern(holding.container)
    return replace(holding, namespace=namespace, uid=known_uid(holding.uid), container=container)


def _shared(value: T) -> T:
    """The one copy of a value that machines of the same make have in common."""
    copies: list[T] = _copies(msgspec.msgpack.encode(value))
    if not copies:
        copies.append(value)
    return copies[0]


@lru_cache(maxsize=256)
def _copies(_encoded: bytes) -> list[Any]:
    return []


def _remarks(remarks: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(remark[:_LONGEST_REMARK] for remark in remarks[:_MOST_REMARKS])
