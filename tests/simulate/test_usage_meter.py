"""Cumulative usage, and the two forms that show it."""

import json
from types import SimpleNamespace
from unittest import mock

from hypothesis import given, settings
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families

from nodetopo.model.base.quantity import total
from nodetopo.model.usage.amounts import Used
from nodetopo.model.usage.stats_summary import SummaryReader
from nodetopo.simulate.usage import forms, meter
from nodetopo.simulate.usage.meter import Meter, PodRef

NANO = 10**9
FIRST, RECREATED, OTHER = PodRef("1", "a", "p", 100), PodRef("2", "a", "p", 200), PodRef("3", "b", 'q"\n', 300)


class Clock(SimpleNamespace):
    now = 0

    def monotonic_ns(self):
        return self.now

    def time(self):
        return 1000 + self.now / NANO


AMOUNTS = st.dictionaries(st.sampled_from(["cpu", "memory"]), st.integers(0, 10**12))
RATES = st.dictionaries(st.sampled_from([FIRST, RECREATED]), st.fixed_dictionaries({"x": AMOUNTS, "y": AMOUNTS}))
STEPS = st.lists(st.tuples(RATES, st.lists(st.integers(0, 10 * NANO), max_size=3)), max_size=6)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(STEPS)
def test_totals_agree_never_fall_and_do_not_depend_on_reading(steps):
    with mock.patch.object(meter, "time", Clock()) as clock:
        watched, unwatched, before = Meter(), Meter(), {}
        for rates, waits in steps:
            watched.set(rates)
            unwatched.set(rates)
            for wait in waits:
                clock.now += wait
                watched.set(rates)
                reading = watched.read()
                assert all(reading.node.cumulative[resource] >= amount for resource, amount in before.items())
                before = reading.node.cumulative
                assert reading.node.current == total(each for pod in rates.values() for each in pod.values())
                for pod in reading.pods.values():
                    assert pod.level.cumulative == total(each.cumulative for each in pod.containers.values())
        assert watched.read() == unwatched.read()


def test_each_resource_is_integrated_and_goes_with_its_pod():
    with mock.patch.object(meter, "time", Clock()) as clock:
        gauge = Meter()
        for ref, cores, seconds in ((FIRST, 2, 10), (FIRST, 0.5, 4), (RECREATED, 1, 3)):
            gauge.set({ref: {"app": {"cpu": int(cores * NANO), "memory": 100 * NANO}}})
            clock.now += seconds * NANO
        reading = gauge.read()
    assert {uid: pod.level.cumulative for uid, pod in reading.pods.items()} == {
        "2": {"cpu": 3 * NANO, "memory": 300 * NANO}
    }
    assert reading.node.cumulative == {"cpu": 25 * NANO, "memory": 1700 * NANO}


def test_both_forms_show_the_same_reading():
    with mock.patch.object(meter, "time", Clock()) as clock:
        gauge = Meter()
        app = {"cpu": NANO // 4, "memory": 64 * NANO, "ephemeral-storage": 9 * NANO}
        gauge.set({FIRST: {"app": app, "side": {"cpu": NANO}}, OTHER: {"app": {"memory": NANO}}})
        clock.now += 8 * NANO
        reading = gauge.read()

    raw = forms.summary("n", 0, reading)
    assert json.loads(raw)["pods"][0]["containers"][0]["startTime"] == "1970-01-01T00:01:40Z"
    usage = SummaryReader(60).read(raw, 0)
    assert usage.node == Used(1.25, 65)
    assert [(pod.used, pod.cpu_seconds) for pod in usage.pods] == [(Used(1.25, 64, 9), 10), (Used(0, 1), 0)]

    families = text_string_to_metric_families(forms.resource_metrics(reading).decode())
    samples = {(each.name, *each.labels.values()): each[2:4] for family in families for each in family.samples}
    assert samples["container_cpu_usage_seconds_total", "app", "a", "p"] == (2, 1008)
    assert samples["pod_cpu_usage_seconds_total", "a", "p"] == samples["node_cpu_usage_seconds_total",] == (10, 1008)
    assert samples["pod_memory_working_set_bytes", "b", OTHER.name] == (1, 1008)
    assert samples["node_memory_working_set_bytes",] == (65, 1008)
    assert samples["container_start_time_seconds", "side", "a", "p"] == (100, None)
