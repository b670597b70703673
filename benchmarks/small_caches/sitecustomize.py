"""On the PYTHONPATH of the soak's programs, this shrinks their caches, so that they fill in a minute, not in days."""

import functools
import os
import sys

_SIZE = int(os.environ["SOAK_CACHE_SIZE"])
_lru_cache = functools.lru_cache


def _small_cache(maxsize=128, typed=False):
    ours = sys._getframe(1).f_globals["__name__"].startswith("nodetopo.")
    if ours and isinstance(maxsize, int):
        maxsize = min(maxsize, _SIZE)
    return _lru_cache(maxsize, typed)


functools.lru_cache = _small_cache

if "aggregator" in sys.orig_argv:  # these keep their own bounds, and the agent does not load them
    from nodetopo.aggregator.accounts import pod_failures
    from nodetopo.model.placement import pinning

    pinning._MOST_DEMANDS = min(pinning._MOST_DEMANDS, _SIZE)
    pod_failures._MOST_REJECTED = min(pod_failures._MOST_REJECTED, _SIZE)
