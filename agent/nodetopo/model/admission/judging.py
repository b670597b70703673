"""The verdict on one inventory. It must hold for every choice that the kubelet is free to make."""

from collections.abc import Iterator

from msgspec.structs import replace

from nodetopo.model.admission.managers import Rules, Run
from nodetopo.model.admission.picks import Picks, Reach, Subject
from nodetopo.model.admission.pools import Pools
from nodetopo.model.admission.verdict import UnknownError, Verdict, Zones

_EFFORT = 4096  # runs times zones squared, which is about what a run costs


def runs_after(first: Run, pools: Pools, reach: Reach) -> Iterator[Run]:
    """The other runs on `pools` that differ in a pick of at least that reach. Raises UnknownError past a bound."""
    run, runs_left = first, _EFFORT // max(pools.every_zone.bit_count(), 1) ** 2
    while picks := run.picks.next(reach):
        if not runs_left:
            raise UnknownError(run.picks.made[0].subject.too_many)
        run, runs_left = Run(first.rules, pools, picks), runs_left - 1
        yield run


def every_run(rules: Rules, pools: Pools, reach: Reach) -> Iterator[Run]:
    yield (first := Run(rules, pools, Picks()))
    yield from runs_after(first, pools, reach)


def verdict_of(run: Run) -> Verdict:
    """The verdict of this run alone."""
    return run.rejection() if run.rejection else admission(run.rules, run.pools, run.zones())


def admission(rules: Rules, pools: Pools, zones: Zones) -> Verdict:
    """A yes, with its caveat."""
    if rules.asks.pod.cpus and not pools.cpus:
        return Verdict(True, "", "it gets no exclusive CPUs, because the node's cpuManagerPolicy is none", "", zones)
    for name, spanned in zones.items():
        if len(spanned) > 1:
            return Verdict(True, "", f"container {name} would span zones", "", zones)
    return Verdict(True, "", "", "", zones)


def agreed(first: Run, pools: Pools) -> Verdict:
    """What `first` and every other run on `pools` have in common. Raises UnknownError."""
    verdict = verdict_of(first)
    if not first.picks.made:
        return verdict
    varying = _untried(first)
    for run in runs_after(first, pools, Reach.THIS_POD):
        other = verdict_of(run)
        if other.admitted != verdict.admitted:
            return doubted(run.picks.departure().doubt, verdict, other)
        differs = (other.reason, other.zones) != (verdict.reason, verdict.zones)
        varying = varying or (run.picks.departure() if differs else _untried(run))
    if not varying:
        return verdict
    lacks_cpus = first.rules.asks.pod.cpus and not first.pools.cpus  # the more serious caveat
    return replace(verdict, cause=verdict.cause if first.rejection or lacks_cpus else varying.caveat, exact=False)


def doubted(cause: str, one: Verdict, other: Verdict) -> Verdict:
    """An unknown verdict, for two runs of which one admits the pod and the other rejects it."""
    rejection = other if one.admitted else one
    return Verdict(None, "", cause, lambda: f"with some, {rejection.message}")


def _untried(run: Run) -> Subject | None:
    """A pick whose alternatives are not tried, because they can change only the zones of an admitted pod."""
    untried = (each.subject for each in run.picks.made if each.reach < Reach.THIS_POD and each.subject.caveat)
    return None if run.rejection else next(untried, None)
