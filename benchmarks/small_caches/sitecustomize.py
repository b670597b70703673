"""On the PYTHONPATH of the soak's programs, this shrinks their caches, so that they fill in a minute, not in days."""

import functools
import os
import sys

_lru_cache = functools.lru_cache


def _small_cache(maxsize=128, typed=False):
    ours = sys._getframe(1).f_globals["__name__"].startswith("nodetopo.")
    if ours and isinstance(maxsize, int):
        maxsize = min(maxsize, int(os.environ["SOAK_CACHE_SIZE"]))
    return _lru_cache(maxsize, typed)


functools.lru_cache = _small_cache
