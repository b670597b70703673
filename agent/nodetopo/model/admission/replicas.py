"""How many of a pod a kubelet is certain to admit, one after another."""

from contextlib import suppress

from nodetopo.model.admission.first_fit import Filling, fill
from nodetopo.model.admission.judging import admission, agreed, runs_after
from nodetopo.model.admission.managers import Rules, Run
from nodetopo.model.admission.merge_cost import too_slow
from nodetopo.model.admission.picks import Picks, Reach
from nodetopo.model.admission.pools import Pools
from nodetopo.model.admission.verdict import UnknownError, Verdict

_MOST_RUNS = 512  # where picks multiply; past it, the count so far stands


def verdict_and_replicas(rules: Rules, pools: Pools, most: int) -> tuple[Verdict, int]:
    """The verdict on the first pod, and how many are certain, up to `most`. Raises UnknownError."""
    if not pools:
        return admission(rules, pools, {}), most
    wanted = max(most, 1)
    filling = fill(rules, pools, wanted) if most > 1 or rules.policy != "none" else Filling(0, None, pools)
    first = None
    if filling.zones is None:
        verdict = agreed(first := Run(rules, pools, Picks()), pools)
    else:
        verdict = admission(rules, pools, filling.zones)
    if not verdict.admitted:
        return verdict, 0
    if slow := too_slow(rules, pools):
        return slow, 0
    admitted = filling.admitted
    if filling.pools is not None and most > 1:
        admitted += _one_by_one(rules, filling.pools, most - admitted, None if admitted else first)
    return verdict, min(max(admitted, 1), most)


def _one_by_one(rules: Rules, pools: Pools, most: int, first: Run | None) -> int:
    """Follows every pick, until one leads to a rejection. `first` is a run on `pools` that has been made already."""
    admitted, runs_left, states = 0, _MOST_RUNS, [pools]
    with suppress(UnknownError):
        while admitted < most and runs_left > 0:
            runs, reach = [], Reach.LATER_PODS if admitted + 1 < most else Reach.THIS_POD
            for state in states:
                run, first = first or Run(rules, state, Picks()), None
                runs += [run, *runs_after(run, state, reach)] if run.picks.made else [run]
            if any(run.rejection for run in runs):
                break
            admitted, states = admitted + 1, [run.pools for run in runs]
            if len(states) > 1:
                runs_left -= len(states)
                states = list({state.key(): state for state in states}.values())
            if len(states) == 1 and admitted < most:
                filling = fill(rules, states[0], most - admitted)
                admitted += filling.admitted
                if filling.pools is None:
                    break
                states = [filling.pools]
    return admitted
