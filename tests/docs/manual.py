"""The reference tables of docs/, as data."""

import re

from tests.lab.cluster import ROOT


def sections(page):
    """Text by heading."""
    parts = re.split(r"^#+ (.+)\n", (ROOT / "docs" / page).read_text(), flags=re.MULTILINE)
    return {heading.strip("`"): text for heading, text in zip(parts[1::2], parts[2::2], strict=True)}


def rows(text):
    """The cells of each table row that begins with code."""
    return [re.split(r"(?<!\\)\|", line)[1:-1] for line in text.splitlines() if line.startswith("| `")]


def code(text):
    return re.findall(r"`([^`]+)`", text)


def metrics(heading):
    """Labels by name."""
    listed = rows(sections("reference/metrics.md")[heading])
    return {name: set(code(labels)) for names, _, labels, _ in listed for name in code(names)}
