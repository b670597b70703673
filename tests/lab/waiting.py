"""Waiting for a condition instead of for a time."""

import time
from collections.abc import Callable
from typing import TypeVar

import requests

T = TypeVar("T")


def until(check: Callable[[], T | None], what: str, seconds: float = 60, every: float = 0.05) -> T:
    """The first true result of `check`. A failed request or a missing key means "not yet"."""
    deadline = time.monotonic() + seconds
    while True:
        error = None
        try:
            if result := check():
                return result
        except (requests.RequestException, KeyError, IndexError) as caught:
            error = caught
        if time.monotonic() >= deadline:
            raise TimeoutError(f"waited {seconds:g} s for {what}") from error
        time.sleep(every)
