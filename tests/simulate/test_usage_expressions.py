"""KWOK's usage objects: their CEL, and their precedence."""

import time

import msgspec
import pytest

from nodetopo.kube.times import timestamp
from nodetopo.model.base.errors import InputError
from nodetopo.simulate.usage.expressions import Expression, Scope
from nodetopo.simulate.usage.rules import UsageJson, UsageRules
from nodetopo.simulate.usage.values import to_struct

NANO = 10**9


@pytest.fixture
def scope():
    container = {"name": "app", "resources": {"requests": {"cpu": "1500m"}}, "env": [{"name": "LOAD", "value": "3"}]}
    pod = {
        "metadata": {"name": "p", "creationTimestamp": timestamp(time.time() - 120), "labels": {"startTime": ""}},
        "spec": {"containers": [container], "priority": 7},
    }
    node = {"metadata": {"creationTimestamp": "2020-01-01T00:00:00Z"}, "status": {"allocatable": {"memory": "16Ti"}}}
    return Scope(to_struct(node), to_struct(pod), to_struct(container), {})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 + 2 * 3 - -1", 8),
        ("(1.0 + 0.5) / 2.0", 0.75),
        ("3u", 3),
        ("!(1 < 2) || pod.spec.priority == 7", 1),
        ("duration('2s')", 2 * NANO),
        ("Quantity('1500000n')", 0.0015),
        ("'1Ki'.Quantity() + Quantity('1') - -Quantity('2')", 1027),
        ("Quantity('1') * 0.3", 0.3),
        ("Quantity('1') / 3", 0.333),
        ("Quantity('1m') * 0.9", 0),
        ("Quantity('2') * 2u", 4),
        ("Quantity('1Gi') > Quantity('1G') && Quantity('1') == Quantity('1000m')", 1),
        ("container.resources.requests['cpu'] * 2", 3),
        ("container.resources.requests.memory + container.resources.limits['cpu']", 0),
        ("'cpu' in container.resources.requests && !('memory' in container.resources.requests)", 1),
        ("node.status.allocatable['memory'] / 1024", 16 << 30),
        ("'a' in pod.metadata.annotations ? 1 : 2", 2),
        ("has(pod.metadata.annotations) || has(pod.metadata.labels.absent)", 0),
        ("has(pod.metadata.labels.startTime) && pod.metadata.labels.startTime == ''", 1),
        ("pod.spec.priorityClassName == '' && size(pod.spec.initContainers) == 0", 1),
        ("pod.spec.containers.exists(c, has(c.resources.limits))", 0),
        ("int(container.env.filter(e, e.name == 'LOAD')[0].value)", 3),
        ("pod.metadata.name.startsWith('p') ? {'app': 5}[container.name] : 0", 5),
        ("UnixSecond(node.metadata.creationTimestamp)", 1577836800),
        ("Now().UnixSecond() > node.metadata.creationTimestamp.UnixSecond()", 1),
        ("Rand() >= 0.0 && Rand() < 1.0", 1),
        ("int(SinceSecond(pod) / 60.0)", 2),
    ],
)
def test_values(scope, text, expected):
    assert Expression(text).evaluate(scope) == round(expected * NANO)


def test_kwoks_ramp(scope):
    assert 2 << 20 <= Expression('Quantity("1Mi") * (pod.SinceSecond() / 60.0)').evaluate(scope) / NANO < 3 << 20


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1 +", "syntax error at line 1"),
        ("true ? 1 : Quantiti('1')", "no function Quantiti"),
        ("(" * 2000 + "1" + ")" * 2000, "nested too deeply"),
        ("1" + " " * 10_000, "longer than"),
        ("pods.spec", "pods"),
        ("pod.spec.nothing", "nothing"),
        ("Quantity('lots')", "'lots' is not a quantity"),
        ("Quantity('1') / 0", "zero"),
        ("Quantity('1') * Quantity('1')", "overload"),
        ("Quantity('1') + 1", "overload"),
        ("1.0 / 0.0", "infinity"),
        ("'1'", "not a number"),
        ("null", "not a number"),
    ],
    ids=lambda value: value[:30],
)
def test_failures_name_their_cause(scope, text, cause):
    with pytest.raises(InputError, match=cause):
        Expression(text).evaluate(scope)


def usage(name, *entries, namespace="", **selector):
    spec = {"usages": entries, "selector": selector}
    return msgspec.convert({"metadata": {"name": name, "namespace": namespace}, "spec": spec}, UsageJson)


def entry(cpu, *containers):
    return {"containers": containers, "usage": {"cpu": cpu if isinstance(cpu, dict) else {"value": cpu}}}


@pytest.mark.parametrize(
    ("container", "cores"),
    [
        ("a/own/named", 1),
        ("a/own/other", None),  # a pod's own object is final
        ("b/own/other", 8),
        ("a/x/named", 3),  # an entry that names the container beats an earlier one that names none
        ("a/x/other", 2),
        ("a/y/other", 8),  # both halves of a selector must pass
        ("b/x/side", 6),
        ("b/x/other", 8),  # an object without an applicable entry is passed over
        ("b/x/bare", None),  # entries never merge
    ],
)
def test_precedence(scope, container, cores):
    rules = UsageRules(
        [
            usage(
                "z", entry(2), entry(3, "named"), entry(4, "named"), entry(5), matchNamespaces=["a"], matchNames=["x"]
            ),
            usage("y", entry(6, "side"), {"containers": ["bare"]}),
            usage("x", entry({"value": 8, "expression": "9"})),
            usage("own", entry(1, "named"), namespace="a"),
        ]
    )
    rate = rules.rates(*container.split("/")).get("cpu")
    assert (rate and rate.evaluate(scope) / NANO) == cores


def test_a_bad_expression_is_reported_once_and_counts_as_zero(scope, caplog):
    objects = [
        usage("unparsable", entry({"expression": "1 +"}, "a")),
        usage("p", entry({"expression": "pod.nothing"}), namespace="n"),
        usage("negative", entry({"expression": "-1"})),
    ]
    rules = None
    for _ in range(3):
        rules = UsageRules(objects, rules)
        for key in (("m", "p", "a"), ("n", "p", "a"), ("m", "p", "b")):
            assert rules.rates(*key)["cpu"].evaluate(scope) == 0
    assert [message.partition(" counts as zero")[0] for message in caplog.messages] == [
        "ClusterResourceUsage unparsable: usages[0].usage.cpu",
        "ResourceUsage n/p: usages[0].usage.cpu",
    ]


def test_an_expression_is_compiled_once_however_many_objects_have_it(monkeypatch):
    compiled, original = [], Expression.__init__
    monkeypatch.setattr(Expression, "__init__", lambda self, text: compiled.append(text) or original(self, text))
    UsageRules([usage(f"p{n}", entry({"expression": "40 + 2"}), namespace="n") for n in range(5)])
    assert compiled == ["40 + 2"]
