"""Whether the pod's DRA devices can be in the zones of its CPUs. The extender's bind then picks such devices."""

from typing import Self

from nodetopo.model.admission import listed
from nodetopo.model.dra.alignment import Alignment, align, device_zones
from nodetopo.model.dra.judging import ClaimAsks, unshared
from nodetopo.model.dra.node_problem import NodeProblem
from nodetopo.model.objects.pods import ALIGN_DEVICES, PREFERRED
from nodetopo.model.placement.checks.check import Check, Question
from nodetopo.model.placement.claimed_devices import after, alignment, landing, must_align
from nodetopo.model.placement.cluster_pod import ClusterPod
from nodetopo.model.placement.node_state import NodeState
from nodetopo.model.placement.verdict import NodeVerdict
from nodetopo.model.topology.hardware import zone_name

REASON = "DeviceAlignment"

_MOST_REPLICAS = 256
_UNSETTLED = NodeVerdict(
    None, cause="the zone of its CPUs depends on pods that are starting or ending", doubt="history"
)


class DeviceAlignment(Check):
    made_by_scheduler = False

    def __init__(self, question: Question, claims: ClaimAsks) -> None:
        self._request, self._claims, self._dra = question.request, claims, question.snapshot.catalog.dra
        self._last: tuple[NodeState | None, Alignment] = None, Alignment(())

    @classmethod
    def prepare(cls, question: Question) -> Self | None:
        return cls(question, claims) if (claims := question.request.claims(question.snapshot.catalog.dra)) else None

    def verdict(self, state: NodeState) -> NodeVerdict | None:
        if not self._applies(state):
            return None
        if not state.admission(self._request.asks).exact and state.has_departures and self.device_zones(state):
            return _UNSETTLED
        if not (found := self.alignment(state)).avoidable:
            return None
        if not found.is_certain:
            return NodeVerdict(None, cause="it depends on which devices the pods before it get", doubt="model")
        cause = f"{found.avoidable} cannot get its devices in the zone of the pod's CPUs"
        detail = (
            f"they would be in {self._where(state)}; with the annotation {ALIGN_DEVICES}: {PREFERRED}, any would do"
        )
        return NodeVerdict(False, REASON, cause, detail)

    def room(self, state: NodeState, most: int) -> int:
        if not self._applies(state):
            return most
        if self.verdict(state):
            return 0
        request, most = self._request, min(most, _MOST_REPLICAS)
        if most == 1 or not request.is_new:
            return most
        if len(landing(request, state).zones) == 1 and (count := self._by_landings(state, most)) is not None:
            return count
        for count in range(1, most):
            state = after(state, request, self._dra, f"replica-{count}")
            if not state.admission(request.asks).admitted or self.verdict(state):
                return count
        return most

    def caveat(self, state: NodeState, admitted: NodeVerdict) -> str:
        if not (admitted.zones and self.alignment(state).far):
            return ""
        return f"its CPUs would be in {self._where(state)}, which has too few free devices for its claims"

    def is_hindered_by(self, pod: ClusterPod, state: NodeState) -> bool:
        return state.devices.is_used_by(pod)

    def alignment(self, state: NodeState) -> Alignment:
        if self._last[0] is not state:
            self._last = state, alignment(self._request, self._claims, state)
        return self._last[1]

    def device_zones(self, state: NodeState) -> list[int]:
        return device_zones(state.devices, self.alignment(state).wants, self._claims.allocated)

    def _applies(self, state: NodeState) -> bool:
        asks = self._request.asks
        return not asks.pins_nothing and must_align(self._request, state) and bool(state.admission(asks).zones)

    def _where(self, state: NodeState) -> str:
        zones = {zone for each in state.admission(self._request.asks).zones.values() for zone in each}
        return listed([zone_name(zone) for zone in sorted(zones)])

    def _by_landings(self, state: NodeState, most: int) -> int | None:
        """The count for a pod with one pinned container, from its replicas' zones. None if that cannot tell."""
        asks, lands = self._request.asks, landing(self._request, state)
        wants = self._claims.wants(state.node, state.devices)
        if (
            self._claims.allocated
            or wants != unshared(wants)
            or any(options[1:] for want in wants for options in want.requests)
        ):
            return None
        most = state.replicas(asks, most)
        if not (landings := state.landings(asks, most)):
            return None
        idle, (container,) = state.devices.keeping(lambda _: False), lands.zones
        by_zones = {
            zones: align(state.node, idle, wants, (), lands._replace(zones={container: zones})) for zones, _ in landings
        }
        if any(each.far for each in by_zones.values()):
            return None
        turns = [by_zones[zones].wants for zones, times in landings for _ in range(times)][:most]
        return NodeProblem(state.node, state.devices, *(each.wants for each in by_zones.values())).rounds(turns)
