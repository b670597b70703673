"""Every link of the manual leads somewhere, and what it tells users to type is of this version."""

import re

import pytest

from nodetopo import __version__
from tests.lab.cluster import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


def prose(page):
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text())


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"(?m)^#+ (.+)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_to_a_file_and_a_heading(page):
    def leads_somewhere(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors(target))

    links = re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page))
    assert [link for link in links if not leads_somewhere(link)] == []


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    listed = {ROOT / "docs" / link for link in re.findall(r"\]\((.+?)\)", index.read_text())}
    assert listed == set(ROOT.glob("docs/**/*.md")) - {index}


def test_the_manual_and_the_changelog_have_the_packages_version():
    assert {tag for page in PAGES for tag in re.findall(r"nodetopo:(\d[\d.]*\d)", page.read_text())} == {__version__}
    assert re.search(r"(?m)^## (.+)", (ROOT / "CHANGELOG.md").read_text())[1] == __version__
