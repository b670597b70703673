"""A topology object's zones as documents."""

from collections.abc import Mapping

from nodetopo.aggregator.answers.dra import ByDriver
from nodetopo.aggregator.usage.samples import Sample, ZoneSample
from nodetopo.api.documents import ZoneDocument
from nodetopo.cluster.topology import Topology
from nodetopo.model.base.quantity import CPU, Amounts, base_unit
from nodetopo.model.topology.report import BaseUnits, SupplyReport
from nodetopo.model.topology.snapshot import Supply

_NOT_SAMPLED = ZoneSample({}, None)
_NO_DRA: Mapping[str | None, ByDriver] = {}


def zone_documents(
    topology: Topology, sample: Sample | None = None, dra: Mapping[str | None, ByDriver] = _NO_DRA
) -> list[ZoneDocument]:
    documents = []
    for zone in topology.zones:
        usage = sample.zones.get(zone.name, _NOT_SAMPLED) if sample else _NOT_SAMPLED
        documents.append(
            ZoneDocument(zone.name, *_supply(zone.supply), usage.used, usage.idle_cpus, dra.get(zone.name, {}))
        )
    return documents


def node_wide_report(topology: Topology) -> SupplyReport | None:
    return SupplyReport(*_supply(topology.node_wide)) if topology.node_wide else None


def _supply(supply: Supply) -> tuple[BaseUnits, BaseUnits, BaseUnits]:
    return _in_cores(supply.capacity), _in_cores(supply.allocatable), _in_cores(supply.available)


def _in_cores(amounts: Amounts) -> BaseUnits:
    """The amounts with CPU in cores. They are sorted already, which makes this faster than `base_units`."""
    return {**amounts, CPU: base_unit(CPU, amounts[CPU])} if CPU in amounts else amounts
