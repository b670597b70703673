"""Whether a node admits a set of pods in whatever order they reach its kubelet.

Each pod gets the first zone or device that serves, so a small pod may take what a large one needs.
"""

from collections.abc import Callable, Iterable, Sequence

from nodetopo.model.placement.held_room import admits
from nodetopo.model.placement.request import PodRequest
from nodetopo.model.placement.snapshot import ClusterSnapshot
from nodetopo.model.planning.backtracking import Load

_MOST_TRIALS = 15_000  # admissions, for all nodes together


class ArrivalOrders:
    def __init__(
        self, snapshot: ClusterSnapshot, requests: Sequence[PodRequest], check_time: Callable[[], None]
    ) -> None:
        """A load counts pods by their index in `requests`."""
        self._snapshot, self._requests, self._check_time = snapshot, requests, check_time
        self._claims = [request.claims(snapshot.catalog.dra) for request in requests]
        kinds = [(request.asks, claims or None) for request, claims in zip(requests, self._claims, strict=True)]
        self._alike = list(map(kinds.index, kinds))  # the first request that is the same to a node
        self._proven: dict[tuple[str, frozenset[tuple[int, int]]], bool] = {}
        self._trials_left = _MOST_TRIALS

    def takes_zones(self, index: int) -> bool:
        return not self._requests[index].asks.pins_nothing or bool(self._claims[index])

    def all_admit(self, node: str, load: Load) -> bool:
        """False also where there are too many orders to try."""
        pinned = Load(self._alike[index] for index in load.elements() if self.takes_zones(index))
        if len(pinned) < 2:
            return True
        key = node, frozenset(pinned.items())
        if key not in self._proven:
            self._proven[key] = self._tried(node, pinned)
        return self._proven[key]

    def _tried(self, node: str, load: Load) -> bool:
        """Orders merge once they leave the same pods waiting, the same amounts free and the same zones joined."""
        reached: Iterable[tuple[ClusterSnapshot, Load, frozenset[tuple[int, ...]]]] = [
            (self._snapshot, load, frozenset())
        ]
        for _ in range(load.total()):
            merged = {}
            for before, waiting, joined in reached:
                self._check_time()
                state = before[node]
                for index in waiting:
                    self._trials_left -= 1
                    verdict, claims = state.admission(self._requests[index].asks), self._claims[index]
                    has_devices = not claims or admits(state, self._requests[index], before.catalog.dra)
                    if not (verdict.admitted and has_devices) or self._trials_left < 0:
                        return False
                    after, rest = before.with_pod(self._requests[index], node), waiting - Load([index])
                    spans = joined.union(verdict.zones.values())
                    merged[frozenset(rest.items()), repr(after[node].possibilities.free()), spans] = after, rest, spans
            reached = merged.values()
        return True
