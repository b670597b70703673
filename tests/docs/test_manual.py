"""The reference says what the program has. test_monitoring.py compares the metrics with those of real servers."""

import re

import pytest

from docs.generate.files import FILES
from tests.docs import manual
from tests.lab.cluster import ROOT

SOURCE = "".join(path.read_text() for path in (ROOT / "agent/nodetopo").rglob("*.py"))


@pytest.mark.parametrize("name", FILES)
def test_a_generated_file_is_current(name):
    assert (ROOT / name).read_text() == FILES[name](), "run `make docs`"


def test_every_finding_is_listed():
    table = manual.rows(manual.sections("reference/findings.md")["Findings"])
    rows = {name: row for row in table for name in manual.code(row[0])}
    assert set(re.findall(r'\b(?:Finding|Advice)\(\s*"(\w+)"', SOURCE)) == rows.keys()
    for reason, severity in re.findall(r'Finding\(\s*"(\w+)",\s*"(\w+)"', SOURCE):
        assert rows[reason][1].strip() == severity or f"It is a {severity} where" in rows[reason][2]


def test_every_label_and_annotation_is_listed():
    listed = set(re.findall(r"nodetopo\.io/[a-z0-9-]+", (ROOT / "docs/reference/labels.md").read_text()))
    assert set(re.findall(r'"(nodetopo\.io/[a-z0-9-]+)"', SOURCE)) <= listed
