"""How many of a pod a kubelet is certain to admit, one after another."""

from nodetopo.model.admission.judging import runs_after
from nodetopo.model.admission.managers import Run
from nodetopo.model.admission.picks import Picks, Reach
from nodetopo.model.admission.pools import Pools
from nodetopo.model.admission.verdict import UnknownError

_MOST_RUNS = 2048


def certain_replicas(first: Run, pools: Pools, most: int) -> int:
    """From 1 to `most`. `first` is a run on `pools`, where the pod is admitted whatever the kubelet picks."""
    if most <= 1 or not first.pools:
        return most
    admitted, runs_left, starts = 0, _MOST_RUNS, [(first, pools)]
    try:
        while runs_left > 0:
            run = starts[0][0]
            if len(starts) == 1 and not any(pick.reach for pick in run.picks.made):
                if run.rejection:
                    break
                admitted += 1 + _repeat(run, most - admitted - 1)
                states = [run.pools]
            else:
                runs = [each for run, before in starts for each in (run, *runs_after(run, before, Reach.LATER_PODS))]
                if any(run.rejection for run in runs):
                    break
                admitted, runs_left = admitted + 1, runs_left - len(runs)
                states = list({run.pools.key(): run.pools for run in runs}.values())
            if admitted >= most:
                break
            starts = [(Run(first.rules, state, Picks()), state) for state in states]
    except UnknownError:
        pass
    return max(admitted, 1)


def _repeat(run: Run, most: int) -> int:
    return 0


def admit_more(run: Run, most: int) -> int:
    """Superseded by `Possibilities.count`."""
    following = Run(run.rules, run.pools, Picks())
    return 0 if following.rejection else certain_replicas(following, run.pools, most)
