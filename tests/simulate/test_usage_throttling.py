"""The budget for expressions that vary, on a clock of the test's."""

import pytest

from nodetopo.simulate.usage import throttling


class Clock:
    """It stands in for both the time module and the event that ends the rounds."""

    def __init__(self, ends_at):
        self.now, self.cpu, self.visits, self._ends_at = 0, 0, [], ends_at

    def monotonic(self):
        return self.now

    def thread_time(self):
        return self.cpu

    def wait(self, seconds):
        self.now += seconds
        return self.now >= self._ends_at

    def work(self, seconds):
        self.visits.append(self.now)
        self.now, self.cpu = self.now + seconds, self.cpu + seconds


def test_light_work_comes_round_every_second(monkeypatch):
    monkeypatch.setattr(throttling, "time", clock := Clock(ends_at=2.5))
    throttling.repeat_throttled(lambda: "ab", lambda _: clock.work(0.01), clock)
    assert clock.visits == pytest.approx([0, 0.04, 1, 1.04, 2, 2.04])


def test_work_that_keeps_growing_gets_a_quarter_of_the_time(monkeypatch):
    monkeypatch.setattr(throttling, "time", clock := Clock(ends_at=60))
    throttling.repeat_throttled(lambda: range(1000), lambda _: clock.work(0.001 + clock.now / 10_000), clock)
    assert clock.cpu / clock.now == pytest.approx(0.25) and len(clock.visits) > 3000
