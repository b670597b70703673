"""Our parsers give the right value or an InputError, whatever they are fed."""

import contextlib
import json
from fractions import Fraction
from math import ceil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nodetopo.model.base.cpuset import format_cpulist, parse_cpulist, parse_cpumap
from nodetopo.model.base.duration import parse_duration
from nodetopo.model.base.errors import InputError
from nodetopo.model.base.quantity import format_quantity, parse_amount, parse_milli
from nodetopo.model.base.yaml_documents import MAX_BYTES, read_documents
from nodetopo.model.kubelet.checkpoints import (
    DamagedCheckpointError,
    parse_cpu_checkpoint,
    parse_device_checkpoint,
    parse_memory_checkpoint,
)
from nodetopo.model.kubelet.free_memory import is_half_written
from nodetopo.model.topology.inventory import MemoryBlock
from nodetopo.model.usage.stats_summary import SummaryReader

seeded = settings(derandomize=True, deadline=None, database=None)

BLOCKS = [{"numaAffinity": [1, 0], "type": "memory", "size": 5}]
CPU = {
    "policyName": "static",
    "defaultCpuSet": "0",
    "entries": {"u": {"c": "1-2"}},
    "podEntries": {"u": {"cpuSet": "1-3"}},
}
MEMORY = {
    "policyName": "Static",
    "machineState": {"0": {"memoryMap": {"memory": {"reserved": 5}}}},
    "entries": {"u": {"c": BLOCKS}},
    "podEntries": {"u": {"memoryBlocks": BLOCKS}},
}
ENTRY = {"PodUID": "u", "ContainerName": "c", "ResourceName": "r", "DeviceIDs": {"0": ["a"], "1": ["a"], "-1": ["b"]}}
DEVICES = {"Data": {"PodDeviceEntries": [ENTRY]}}
SUMMARY = {"node": {}, "pods": [{"podRef": {"uid": "u"}, "containers": [{"name": "c", "cpu": {"usageNanoCores": 1}}]}]}
FILES = [
    (parse_cpu_checkpoint, CPU),
    (parse_cpu_checkpoint, {"data": json.dumps(CPU)}),
    (parse_memory_checkpoint, MEMORY),
    (parse_device_checkpoint, DEVICES),
    (lambda raw: SummaryReader(60).read(raw, 0), SUMMARY),
    (lambda raw: read_documents(raw, "file"), MEMORY),
]


@pytest.mark.parametrize(
    ("quantity", "milli"),
    [
        *[("1", 1000), ("+1", 1000), ("-1.5", -1500), (".5", 500), ("5.", 5000), ("100m", 100), ("0.1m", 1)],
        *[("1n", 1), ("1500u", 2), ("1k", 10**6), ("1M", 10**9), ("1E", 10**21), ("1e3", 10**6), ("1E-2", 10)],
        *[("1Ki", 1024_000), ("0.1Gi", 107374182400), ("1Ei", 2**60 * 1000), (2, 2000), (0.25, 250), (1e-05, 1)],
        *[("9Ei", (2**63 - 1) * 1000), ("1e999999999", (2**63 - 1) * 1000), ("1e-999999999", 1), ("0e99", 0)],
    ],
)
def test_quantities(quantity, milli):
    assert parse_milli(quantity) == milli


@pytest.mark.parametrize(
    "text", ["", ".", "m", "1K", "1 Gi", "1GB", "1e", "1e1.5", "0x10", "1_000", "\u0661", "nan", True]
)
def test_what_is_no_quantity(text):
    with pytest.raises(InputError, match="is not a quantity"):
        parse_milli(text)


@seeded
@given(st.from_regex(r"[0-9]{1,6}(\.[0-9]{1,12})?", fullmatch=True), st.sampled_from(["", "m", "k", "Mi", "e-4"]))
def test_quantities_are_exact(number, suffix):
    scale = {"": 1, "m": Fraction(1, 1000), "k": 1000, "Mi": 2**20, "e-4": Fraction(1, 10**4)}[suffix]
    assert parse_milli(number + suffix) == ceil(Fraction(number) * scale * 1000)


@seeded
@given(st.sampled_from(["cpu", "memory", "example.com/gpu"]), st.integers(0, 2**22), st.integers(0, 40))
def test_formatted_quantities_read_back(resource, number, shift):
    assert parse_amount(resource, format_quantity(resource, number << shift)) == number << shift


@seeded
@given(st.frozensets(st.integers(0, 300)))
def test_cpu_sets_read_back(cpus):
    assert parse_cpulist(format_cpulist(cpus) + "\n") == cpus
    mask = sum(1 << cpu for cpu in cpus).to_bytes(40).hex(",", 4)
    assert parse_cpumap(mask + "\n") == cpus


@pytest.mark.parametrize("text", ["3-1", "1,,2", "-1", "0-99999", "a", "1-2-3"])
def test_what_is_no_cpu_list(text):
    with pytest.raises(InputError, match="is not a CPU list"):
        parse_cpulist(text)


def test_durations():
    texts = ["0", "500ms", "1m30s", "1.5h", ".5s", "+2s", "250us"]
    assert [parse_duration(text) for text in texts] == pytest.approx([0, 0.5, 90, 5400, 0.5, 2, 0.00025])
    for text in ("", "60", "-1s", "1d", "s", "1 s", "9999999999h"):
        with pytest.raises(InputError, match="duration"):
            parse_duration(text)


def test_checkpoints_of_each_release():
    for content in (CPU, {"policyName": "static", "defaultCpuSet": "", "data": json.dumps(CPU)}):
        assert parse_cpu_checkpoint(json.dumps(content).encode()).entries == {"u": {"c": (1, 2), "": (1, 2, 3)}}
    memory = parse_memory_checkpoint(json.dumps(MEMORY).encode())
    assert memory.entries["u"]["c"] == (MemoryBlock("memory", 5, (0, 1)),)
    assert not is_half_written(memory)
    assert is_half_written(parse_memory_checkpoint(json.dumps({**MEMORY, "entries": {}, "podEntries": {}}).encode()))
    devices = parse_device_checkpoint(json.dumps(DEVICES).encode())
    assert (devices.entries, devices.zones) == ({"u": {"c": {"r": ("a", "b")}}}, {"r": {"a": (0, 1)}})
    assert parse_device_checkpoint(b'{"Data": {"PodDeviceEntries": null}}').entries == {}
    with pytest.raises(InputError, match="unknown format"):
        parse_cpu_checkpoint(json.dumps({**CPU, "entries": {"container-id": "1-2"}}).encode())
    with pytest.raises(DamagedCheckpointError):
        parse_cpu_checkpoint(json.dumps(CPU).encode()[:-1])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_documents_in_any_encoding(encoding):
    text = "---\r\na: \u00e9\r\nat: 2026-01-01\r\n1: 1:30\r\n---\r\n# nothing\r\n---\r\n[1]\r\n"
    documents = read_documents(text.encode(encoding), "file")
    assert [each.data for each in documents] == [{"a": "\u00e9", "at": "2026-01-01", "1": "1:30"}, [1]]


def test_on_request_the_last_of_a_repeated_key_counts_with_a_warning():
    [document] = read_documents(b"a:\n  b: 1\n  b: 2\n", "file", last_key_wins=True)
    assert document.data == {"a": {"b": 2}}
    assert document.warnings == ["file:3: the key 'b' appears twice; the last one counts"]


def test_a_stream_of_json_values():
    raw = b'{\n\t"a": "\\ud83d\\ude00\\/"\n}\n{"b": true}'
    first, second = read_documents(raw, "file")
    assert (first.data, second.data) == ({"a": "\U0001f600/"}, {"b": True})
    assert str(second.error(("b",), "wrong")) == "file:4: b: wrong"


@pytest.mark.parametrize(
    ("raw", "message"),
    [
        (b"a: 1\nb:\n\tc: 2", "file:3: indented with a tab"),
        ("a:\xa01\nb: 2".encode(), "file:1: a no-break space"),
        ("a:\n\xa0\xa0b: 2".encode(), "file:2: a no-break space"),
        (b"a: 1\na: 2", "file:2: the key 'a' appears twice"),
        (b"a: 1\nb: {{ .Values.b }}", "file:2: .*unrendered template"),
        (b"a: 1\nb: \xe9\n", "file:2: not UTF-8"),
        (b"a: 1\nb: \x01\n", "file:2: not text"),
        (b"[" * 100, "nested deeper"),
        (b"[" * 100_000, "nested deeper|nesting depth"),  # the scanner reads ahead, and may meet its own limit first
        (b"a: &a " + b"x" * 10_000 + b"\nb: [" + b"*a," * 150 + b"]", "file:2: larger than .* with aliases expanded"),
        (b"\xef\xbb\xbfa: 1\n\xe9: 2", "file:2: not UTF-8"),
        (b"a: &a " + b"[" * 40 + b"]" * 40 + b"\nb: " + b"[" * 40 + b"*a" + b"]" * 40, "file:2: nested deeper"),
        (b"a: &a [*a]", "its own parent"),
        (b"a: &a 1\nb: [" + b"*a," * 201 + b"]", "aliases"),
        (b"a0: &a0 [1]\n" + b"".join(b"a%d: &a%d [*a%d, *a%d]\n" % (n + 1, n + 1, n, n) for n in range(40)), "values"),
        (b" " * (MAX_BYTES + 1), "larger than"),
        (b"a: !!python/name:os.system", "file:1: not valid YAML"),
        (b"```yaml\na: 1\n```", "file:1: .*Markdown fence"),
        (b"a:\n  *: [b]", "file:2: .*in quotes"),
    ],
    ids=range(19),
)
def test_wrong_documents_name_the_line_and_the_cause(raw, message):
    with pytest.raises(InputError, match=message):
        read_documents(raw, "file")


@pytest.mark.parametrize("parse", [parse_milli, parse_cpulist, parse_cpumap, parse_duration])
@settings(seeded, max_examples=300)
@given(st.text() | st.text("0123456789+-.,eEKMGimsuh f\n\u0661\u00b2"))
def test_fuzzed_text(parse, text):
    try:
        assert isinstance(parse(text), int | float | frozenset)
    except InputError as error:
        assert str(error).isprintable()


@pytest.mark.parametrize(("parse", "sample"), FILES)
@settings(seeded, max_examples=300)
@given(st.data())
def test_fuzzed_files(parse, sample, data):
    raw = json.dumps(sample).encode()
    start = data.draw(st.integers(0, len(raw)))
    tokens = [b"null", b"[]", b"{}", b'"', b"-1", b"1e999", b"9" * 5000, b"\\ud800", b"[" * 5000, b"!!int ", b"<<: "]
    patch = data.draw(st.binary(max_size=4) | st.sampled_from(tokens))
    with contextlib.suppress(InputError):
        assert parse(raw[:start] + patch + raw[start + data.draw(st.integers(0, 12)) :]) is not None
