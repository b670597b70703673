"""For how long each topology object has differed from its node's pods."""

from collections.abc import Collection

from nodetopo.aggregator import freshness
from nodetopo.cluster.topology import Topology
from nodetopo.model.objects.pods import Pod


class Staleness:
    """Since when each node's fingerprint has differed, on the monotonic clock. Not safe for threads."""

    def __init__(self, grace: float) -> None:
        self.matches: dict[str, freshness.Match] = {}  # the last time that each fingerprint was right
        self.differs_since: dict[str, float] = {}
        self._grace = grace

    def stale_since(self, now: float) -> dict[str, float]:
        return {name: since for name, since in self.differs_since.items() if now - since >= self._grace}

    def compare(self, name: str, topology: Topology | None, pods: Collection[Pod], now: float) -> None:
        if not (topology and topology.fingerprint):  # nothing can show it to be wrong
            self.matches.pop(name, None)
            self.differs_since.pop(name, None)
        elif match := freshness.match(topology, pods):
            self.matches[name] = match
            self.differs_since.pop(name, None)
        else:
            self.differs_since.setdefault(name, now)
