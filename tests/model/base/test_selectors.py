from random import Random

import msgspec
import pytest

from nodetopo.model.base.errors import InputError
from nodetopo.model.base.selectors import LabelSelector, parse_selector

LABELS = {"pool": "gpu", "example.com/cores": "16", "empty": "", "in": "in"}


@pytest.mark.parametrize(
    "text",
    [
        *(
            "",
            " ",
            "pool=gpu",
            "pool == gpu",
            "pool!=cpu",
            "absent!=x",
            "pool",
            "!absent",
            "! absent",
            "empty=",
            "empty",
        ),
        *("pool in (cpu, gpu)", "pool in(gpu)", "pool notin (cpu)", "absent notin (x)", "empty in ()", "in in (in)"),
        *("example.com/cores>15", "example.com/cores < 17", " pool = gpu , !absent "),
    ],
)
def test_matches(text):
    assert parse_selector(text).matches(LABELS)


@pytest.mark.parametrize(
    "text",
    [
        *("pool=cpu", "pool=", "absent=", "pool!=gpu", "absent", "!pool", "!empty", "pool in (cpu)", "absent in ()"),
        *("pool notin (a,gpu)", "example.com/cores>16", "example.com/cores<16", "pool>1", "absent<1", "pool,absent"),
    ],
)
def test_does_not_match(text):
    assert not parse_selector(text).matches(LABELS)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        *((text, "cannot read") for text in ("a=b,", ",", "=b", "a=b=c", "a b", "a in b", "a in (b", "!a=b", "a=b c")),
        *((text, "not a label key") for text in ("-a", "a/b/c", "A.com/b", "é=1", "a" * 64, "pool:gpu")),
        *((text, "not a label value") for text in ("a=b/c", "a in (b c)", "a='b'", "a=" + "b" * 64)),
        *((text, "one whole number") for text in ("a>", "a>1.5", "a<" + "9" * 19)),
    ],
)
def test_refuses(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_selector(text)


def test_an_object_needs_all_of_its_labels_and_expressions():
    expressions = [{"key": "zone", "operator": "NotIn", "values": ["a"]}, {"key": "spot", "operator": "DoesNotExist"}]
    selector = msgspec.convert({"matchLabels": {"pool": "gpu"}, "matchExpressions": expressions}, LabelSelector)
    assert selector.selector() == parse_selector("pool=gpu,zone!=a,!spot")
    assert LabelSelector().selector().matches({})


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ({"key": "a", "operator": "In"}, "at least one value"),
        ({"key": "a", "operator": "Exists", "values": ["b"]}, "takes no values"),
        ({"key": "a", "operator": "Equals", "values": ["b"]}, "Equals"),
        ({"key": "a", "operator": "Exists", "value": "b"}, "unknown field"),
    ],
)
def test_a_wrong_expression_is_refused(expression, cause):
    with pytest.raises(ValueError, match=cause):
        msgspec.convert({"matchExpressions": [expression]}, LabelSelector)


def test_any_text_gives_our_error_or_a_selector_that_prints_as_itself():
    random, read = Random(0), 0
    words = [
        "a",
        "b.c/d",
        "1",
        "=",
        "==",
        "!",
        "!=",
        ",",
        " ",
        " in ",
        " notin ",
        "(",
        ")",
        "(a,1)",
        "<",
        ">",
        "\0",
        "٣",
    ]
    for _ in range(20_000):
        try:
            selector = parse_selector("".join(random.choices(words, k=random.randrange(1, 7))))
        except InputError:
            continue
        read += 1
        assert parse_selector(str(selector)) == selector
        selector.matches({"a": "1", "1": "x"})
    assert read > 1000
