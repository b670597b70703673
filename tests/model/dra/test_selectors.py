"""CEL on devices. test_against_scheduler.py tries such selectors on the real scheduler."""

import pytest

from nodetopo.model.dra.selectors import Selectors
from tests.model.dra.building import DRIVER, device, resource_slice

OWN = f'device.attributes["{DRIVER}"]'
MEMORY = f'device.capacity["{DRIVER}"].memory'
DEVICES = resource_slice(
    [
        device(
            "a",
            {"model": "A100", "cuda": {"version": "8.0.0"}, "other.io/fast": True},
            capacity={"memory": {"value": "40Gi"}},
        ),
        device(
            "b",
            {"model": "H100", "cuda": {"version": "9.0.0-rc.2"}, "index": 1},
            capacity={"memory": {"value": "81920Mi"}},
        ),
    ]
).devices


def matches(expression, devices=DEVICES):
    selectors = Selectors()
    return [selectors.match((expression,), each) for each in devices]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        (f'device.driver == "{DRIVER}"', [True, True]),
        (f'{OWN}.model == "A100"', [True, False]),
        (f"{OWN}['model'] in ['H100', 'B200']", [False, True]),
        (f'{OWN}.model.lowerAscii().matches("^h1.*$")', [False, True]),
        (f"has({OWN}.index) && {OWN}.index > 0", [False, True]),
        ('"fast" in device.attributes["other.io"]', [True, False]),
        ('"other.io" in device.attributes', [True, False]),
        ('device.attributes["other.io"].?fast.orValue(false)', [True, False]),
        (f'{OWN}.model != ".?x.orValue("', [True, True]),
        (f'{MEMORY}.compareTo(quantity("80Gi")) >= 0', [False, True]),
        (f'{MEMORY} == quantity("80Gi")', [False, True]),
        (f'{MEMORY}.isLessThan(quantity("50G"))', [True, False]),
        (f'{OWN}.cuda.isGreaterThan(semver("9.0.0-rc.1")) && {OWN}.cuda.isLessThan(semver("9.0.0"))', [False, True]),
        (f"{OWN}.cuda.major() == 8", [True, False]),
        (f'cel.bind(gpu, {OWN}, gpu.model.startsWith("A") || gpu.index == 2)', [True, False]),
        (f"size({OWN}) == 3", [False, True]),
        (f'{OWN}.exists(name, name == "index")', [False, True]),
    ],
)
def test_a_selector_tells_devices_apart(expression, expected):
    assert matches(expression) == expected
    assert matches(expression, DEVICES[::-1]) == expected[::-1]


DOUBLING = "".join(f"cel.bind(s{n + 1}, s{n} + s{n}, " for n in range(40))


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        (f"{OWN}.index == 1", "fails on a device"),
        (f"{OWN}.model", "not true or false"),
        (f"{OWN}.model ==", "syntax"),
        ("(" * 3000 + "true" + ")" * 3000, "syntax"),
        (f'{OWN}.model.indexOf("1") == 1', "calls indexOf"),
        ("true" + " " * 20_000, "longer than"),
        (f'cel.bind(s0, "x", {DOUBLING}s40 == ""{")" * 41}', "fails on a device"),
    ],
)
def test_what_cannot_be_evaluated_says_why(expression, cause):
    assert cause in matches(expression)[0]


def test_devices_that_differ_only_in_what_is_not_read_cost_one_evaluation():
    many = resource_slice([device(f"d{n}", {"model": "A100", "uuid": f"GPU-{n}"}) for n in range(100)]).devices
    selectors, expressions = Selectors(), (f'cel.bind(gpu, {OWN}, "model" in gpu && gpu.model == "A100")',)
    selectors.match(expressions, many[0])
    selectors.steps_left = 0
    assert {selectors.match(expressions, each) for each in many} == {True}
    assert selectors.match(("1 == 1",), many[0]) == "its selectors take too long to evaluate"
