"""The kubelet's files, its socket and the API server never change at one instant. This decides how long to wait."""

from collections.abc import Collection, Hashable, Iterable
from typing import Generic, TypeVar

from nodetopo.model.base.value import Value
from nodetopo.model.kubelet.holdings import PodName
from nodetopo.model.kubelet.reconcile import Reconciled
from nodetopo.model.objects.pods import PENDING, Pod
from nodetopo.model.topology.snapshot import Unsettled

K = TypeVar("K", bound=Hashable)

# All in seconds.
_STEP = 1.0  # a contradiction is assumed to be a change that the kubelet has not finished
_EVENT = 0.1  # a pod that only the kubelet lists is assumed to have a watch event in flight
_GRACE = 3.0  # a starting pod, or one that only the kubelet lists, stays in the fingerprint
_SUSPICION = (2, 4, 8, 16, 32)  # a disagreement this old suggests that the pod watch has gone silent


class Judgement(Value, frozen=True):
    unsettled: Unsettled
    publishable: bool = True
    look_again: float | None = None  # in this many seconds, even if no event comes
    watch_lags: bool = False


class Settling:
    def __init__(self) -> None:
        self._pending, self._contradictions, self._disputed = _Ages[str](), _Ages[str](), _Ages[str]()
        self._unwatched = _Ages[PodName]()
        self._holding_back = _Ages[bool]()
        self._judged_at = 0.0

    def judge(self, pods: Collection[Pod] | None, found: Reconciled, now: float) -> Judgement:
        """Without an API server `pods` is None, and every pod stays unwatched."""
        holders = found.holders
        contradictions = self._contradictions.update([*holders.vanished, *["memory"] * found.half_written], now)
        unwatched = self._unwatched.update(holders.unwatched if pods is not None else (), now)
        pending = self._pending.update((pod.uid for pod in pods or () if pod.phase == PENDING), now)
        disagreements = [*unwatched.values(), *self._disputed.update(holders.disputed, now).values()]
        elapsed, self._judged_at = now - self._judged_at, now

        in_flight = [age for age in contradictions.values() if age < _STEP]
        in_flight += [age for age in unwatched.values() if age < _EVENT]
        # Under steady churn something is always in flight, and the object must not freeze for that.
        held_back = self._holding_back.update([True] if in_flight else [], now).get(True, _STEP)
        # No event marks the kubelet's catching up with a deletion, so look again at growing intervals.
        waits = [max(age, 0.01) for age in (*in_flight, *unwatched.values()) if age < _GRACE]
        waits += [_GRACE - age for age in (*pending.values(), *unwatched.values()) if age < _GRACE]
        waits += [limit - age for age in disagreements for limit in _SUSPICION if age < limit]
        return Judgement(
            Unsettled(
                missing=holders.missing,
                starting=frozenset(uid for uid, age in pending.items() if age < _GRACE),
                unwatched=frozenset(name for name in holders.unwatched if unwatched.get(name, 0) < _GRACE),
                obscured=holders.obscured,
                unlisted=holders.unlisted,
            ),
            publishable=held_back >= _STEP,
            look_again=min(waits, default=None),
            watch_lags=any(age - elapsed < limit <= age for age in disagreements for limit in _SUSPICION),
        )


class _Ages(Generic[K]):
    """For how long each thing has been there without a break."""

    def __init__(self) -> None:
        self._since: dict[K, float] = {}

    def update(self, present: Iterable[K], now: float) -> dict[K, float]:
        self._since = {key: self._since.get(key, now) for key in present}
        return {key: now - since for key, since in self._since.items()}
