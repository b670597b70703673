"""Units, and text that stays text."""

import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from nodetopo.api.documents import Items
from nodetopo.cli.render.output import Screen
from nodetopo.model.base.quantity import parse_milli
from nodetopo.model.base.units import amount, duration, some
from tests.cli.canned import GI, node
from tests.cli.running import Terminal

HOSTILE = "[red]a\x1b[2J\x9b1m\x7f\u202e\nb{0}%s"


@pytest.mark.parametrize(
    ("resource", "value", "text"),
    [
        ("cpu", None, "-"),
        ("cpu", 0, "0"),
        ("cpu", 0.25, "250m"),
        ("cpu", 0.0002, "1m"),
        ("cpu", 0.9999, "1"),
        ("cpu", 34.11, "34.1"),
        ("cpu", 100, "100"),
        ("cpu", 320000, "320000"),
        ("cpu", -0.5, "-500m"),
        ("memory", 0, "0"),
        ("memory", GI - 1, "1Gi"),
        ("memory", 1000 << 20, "1000Mi"),
        ("hugepages-1Gi", 1536 * GI, "1.5Ti"),
        ("ephemeral-storage", 10 * GI, "10Gi"),
        ("example.com/gpu", 2000, "2000"),
        ("example.com/gpu", 0, "0"),
    ],
)
def test_amounts(resource, value, text):
    assert amount(resource, value) == text


@settings(derandomize=True)
@given(st.sampled_from(["cpu", "memory"]), st.integers(1, 2**62))
def test_an_amount_is_a_quantity_within_half_a_percent(resource, number):
    value = number / 1000 if resource == "cpu" else number
    assert parse_milli(amount(resource, value)) / 1000 == pytest.approx(value, rel=0.005)


def test_durations_and_lists():
    assert [duration(each) for each in (0.4, 119, 120, 7200, 200000)] == ["0s", "119s", "2m", "2h", "2d"]
    assert some("abc", 2) == "a, b, c"  # as short as "and 1 more"
    assert some("abcd", 2) == "a, b and 2 more"


def test_colour_is_for_a_terminal_without_no_color(canned):
    canned.answers["nodes"] = Items([node("a", topology="missing")])
    assert "\x1b[31mmissing\x1b[0m" in canned.run("top", columns=140, colour=True).out
    assert "\x1b" not in canned.run("top", columns=140).out
    assert "\x1b" not in canned.run("top", colour=True).out


def test_a_name_never_steers_the_terminal(canned):
    canned.answers["nodes"] = Items([node(HOSTILE)])
    table = canned.run("top", columns=200).out
    assert len(table.splitlines()) == 2 and r"[red]a\x1b[2J\x9b1m\x7f\u202e\nb{0}%s" in table
    for output, load in (("json", json.loads), ("yaml", yaml.safe_load)):
        text = canned.run("top", "-o", output).out
        assert text.replace("\n", "").isprintable()
        assert load(text)["items"][0]["name"] == HOSTILE


def test_a_paragraph_hangs_and_keeps_a_command_whole(monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    Screen(terminal := Terminal()).paragraph("First of all you should run `kubectl get pods -A` now.", "Do: ")
    assert terminal.getvalue() == "Do: First of all you should run\n    `kubectl get pods -A` now.\n"
