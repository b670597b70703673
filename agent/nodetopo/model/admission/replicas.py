"""How many of a pod a kubelet is certain to admit, one after another."""

from contextlib import suppress

from nodetopo.model.admission.first_fit import fill
from nodetopo.model.admission.judging import runs_after
from nodetopo.model.admission.managers import Run
from nodetopo.model.admission.picks import Picks, Reach
from nodetopo.model.admission.pools import Pools
from nodetopo.model.admission.verdict import UnknownError

_MOST_RUNS = 512  # where picks multiply; past it, the count so far stands


def certain_replicas(first: Run, pools: Pools, most: int) -> int:
    """From 1 to `most`. `first` is a run on `pools`, where the pod is admitted whatever the kubelet picks."""
    if most <= 1 or not first.pools:
        return most
    admitted, runs_left, starts = 0, _MOST_RUNS, [(first, pools)]
    with suppress(UnknownError):
        while runs_left > 0:
            runs = []
            for run, before in starts:
                runs += [run, *runs_after(run, before, Reach.LATER_PODS)] if run.picks.made else [run]
            if any(run.rejection for run in runs):
                break
            admitted += 1
            if len(runs) > 1:
                runs_left -= len(runs)
                runs = list({run.pools.key(): run for run in runs}.values())
            if len(runs) == 1 and admitted < most:
                more, is_full = fill(runs[0], most - admitted)
                admitted += more
                if is_full:
                    break
            if admitted >= most:
                break
            starts = [(Run(first.rules, run.pools, Picks()), run.pools) for run in runs]
    return max(admitted, 1)
