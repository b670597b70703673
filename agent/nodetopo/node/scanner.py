"""One look at the node: read everything, in the order that reconciling relies on, and build a snapshot."""

import logging
import math
import time
from collections.abc import Mapping

from msgspec.structs import replace

from nodetopo.model.base.value import Value
from nodetopo.model.kubelet.reconcile import Readings, Reconciled, reconcile
from nodetopo.model.kubelet.settling import Judgement, Settling
from nodetopo.model.kubelet.starting import has_listed_pods
from nodetopo.model.objects.nodes import Node
from nodetopo.model.objects.pods import Pod
from nodetopo.model.topology.hardware import Hardware
from nodetopo.model.topology.policies import Policies
from nodetopo.model.topology.snapshot import Snapshot, build_snapshot
from nodetopo.node.settings import AgentSettings, NodeSources
from nodetopo.node.sources.checkpoints import CheckpointReader, Fallback
from nodetopo.node.sources.podresources import Incarnation, PodResourcesClient

log = logging.getLogger(__name__)

_STARTING_SECONDS = 0.1
_HARDWARE_SECONDS = 600  # seldom, as the kubelet itself looks only when it starts


class Scan(Value, frozen=True):
    snapshot: Snapshot
    at: float  # Unix time
    judgement: Judgement
    warnings: tuple[str, ...]
    fallbacks: tuple[Fallback, ...]
    problems: tuple[str, ...]  # why the snapshot, though the best there is, cannot be relied on
    kubelet: Incarnation


class Scanner:
    def __init__(self, settings: AgentSettings, sources: NodeSources) -> None:
        self._settings, self._sources = settings, sources
        self._podresources = PodResourcesClient(sources.socket)
        self._checkpoints = CheckpointReader(sources.checkpoints())
        self._settling = Settling()
        self._policies: tuple[object, Policies] | None = None
        self._hardware: tuple[float, Hardware] | None = None
        self._started: Incarnation | None = None  # the last kubelet that was seen to have listed its pods
        self._reconciled: tuple[Readings, Reconciled] | None = None
        self._snapshot: Snapshot | None = None
        self._warned: set[str] = set()

    def scan(self, pods: tuple[Pod, ...] | None, node: Node | None, dra_zones: Mapping[str, int]) -> Scan:
        """`pods` is None without an API server. Raises UnavailableError or InputError after any failed read."""
        settings = self._settings
        incarnation = self._podresources.incarnation()
        policies, hardware = self._read_policies(incarnation), self._read_hardware()
        podresources = self._podresources.read()
        checkpoints, fallbacks = self._checkpoints.read()
        version = node.kubelet_version if node else ()
        readings = Readings(pods or (), hardware, policies, podresources, checkpoints, version, dra_zones)
        if not self._reconciled or self._reconciled[0] != readings:
            self._reconciled = readings, reconcile(readings, settings.options.namespace)
        found = self._reconciled[1]
        judgement = self._settling.judge(pods, found, time.monotonic())

        inventory = found.inventory
        in_use = {"cpu": inventory.allocatable_cpus, "memory": inventory.memory, "devices": inventory.devices}
        fallbacks = tuple(each for each in fallbacks if in_use[each.checkpoint])
        warnings = (*self._sources.config_warnings(), *found.warnings, *(each.message for each in fallbacks))
        problems = (*filter(None, [found.contradiction]), *(each.message for each in fallbacks if each.damaged))
        for warning in dict.fromkeys([*warnings, *problems]):
            if warning not in self._warned:
                log.warning("%s", warning)
        self._warned = {*warnings, *problems}
        if pods is not None and self._started != incarnation:
            if has_listed_pods(readings, time.time() - incarnation.since):
                self._started = incarnation
            else:
                problems += ("the kubelet has just started, and has not listed its pods yet",)
                judgement = replace(judgement, look_again=min(judgement.look_again or math.inf, _STARTING_SECONDS))
        snapshot = self._snapshot = build_snapshot(
            settings.node_name, inventory, pods or (), node, settings.options, judgement.unsettled, self._snapshot
        )
        return Scan(snapshot, time.time(), judgement, warnings, fallbacks, problems, incarnation)

    def close(self) -> None:
        self._podresources.close()

    def _read_policies(self, incarnation: Incarnation) -> Policies:
        """A kubelet reads its configuration when it starts, and so must we: an edited file is not yet in force."""
        if not self._policies or self._policies[0] != incarnation:
            self._podresources.close()
            self._hardware = None
            self._policies = incarnation, self._sources.policies()
        return self._policies[1]

    def _read_hardware(self) -> Hardware:
        if not self._hardware or time.monotonic() - self._hardware[0] > _HARDWARE_SECONDS:
            self._hardware = time.monotonic(), self._sources.hardware()
        return self._hardware[1]
