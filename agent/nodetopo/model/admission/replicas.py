"""How many of a pod a kubelet is certain to admit, one after another."""

from contextlib import suppress
from typing import NamedTuple

from nodetopo.model.admission.first_fit import Filling, fill
from nodetopo.model.admission.judging import admission, agreed, runs_after
from nodetopo.model.admission.managers import Rules, Run
from nodetopo.model.admission.merge_cost import too_slow
from nodetopo.model.admission.picks import Picks, Reach
from nodetopo.model.admission.pools import Pools
from nodetopo.model.admission.verdict import Landings, UnknownError, Verdict, Zones

_MOST_RUNS = 512  # where picks multiply; past it, the count so far stands


class Replicas(NamedTuple):
    """The verdict on one pod, and how many such pods are certain to be admitted one after another."""

    verdict: Verdict
    admitted: int
    landings: Landings = ()  # one possibility. It is empty where the topology manager does not choose the zones


def count_replicas(rules: Rules, pools: Pools, most: int) -> Replicas:
    """Count up to `most`. Raises UnknownError."""
    if not pools:
        return Replicas(admission(rules, pools, {}), most)
    wanted = max(most, 1)
    filling = fill(rules, pools, wanted) if most > 1 or rules.policy != "none" else Filling(0, None, pools)
    first = None
    if filling.zones is None:
        verdict = agreed(first := Run(rules, pools, Picks()), pools)
    else:
        verdict = admission(rules, pools, filling.zones)
    if not verdict.admitted:
        return Replicas(verdict, 0)
    if slow := too_slow(rules, pools):
        return Replicas(slow, 0)
    admitted, landings = filling.admitted, filling.landings
    if filling.pools is not None and most > 1:
        more, later = _one_by_one(rules, filling.pools, most - admitted, None if admitted else first)
        admitted, landings = admitted + more, landings + later
    landings = () if rules.policy == "none" else landings or ((_all_of(verdict.zones), 1),)
    return Replicas(verdict, min(max(admitted, 1), most), landings)


def _one_by_one(rules: Rules, pools: Pools, most: int, first: Run | None) -> tuple[int, Landings]:
    """Follows every pick, until one leads to a rejection. `first` is a run on `pools` that has been made already."""
    admitted, runs_left, states = 0, _MOST_RUNS, [pools]
    landings: list[tuple[tuple[int, ...], int]] = []
    with suppress(UnknownError):
        while admitted < most and runs_left > 0:
            runs, reach = [], Reach.LATER_PODS if admitted + 1 < most else Reach.THIS_POD
            for state in states:
                run, first = first or Run(rules, state, Picks()), None
                runs += [run, *runs_after(run, state, reach)] if run.picks.made else [run]
            if any(run.rejection for run in runs):
                break
            admitted, states = admitted + 1, [run.pools for run in runs]
            landings.append((_all_of(runs[0].zones()), 1))
            if len(states) > 1:
                runs_left -= len(states)
                states = list({state.key(): state for state in states}.values())
            if len(states) == 1 and admitted < most:
                filling = fill(rules, states[0], most - admitted)
                admitted += filling.admitted
                landings += filling.landings
                if filling.pools is None:
                    break
                states = [filling.pools]
    return admitted, tuple(landings)


def _all_of(zones: Zones) -> tuple[int, ...]:
    return tuple(sorted({zone for each in zones.values() for zone in each}))
