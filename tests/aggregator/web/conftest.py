import os

import pytest
from playwright.sync_api import expect

from tests.aggregator.web import chromium

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    """Not for the session: while Playwright runs, its event loop is in the way of any other test's."""
    if not chromium.program():
        (pytest.fail if os.environ.get("CI", "").lower() in ("true", "1") else pytest.skip)(chromium.MISSING)
    with chromium.launch() as launched:
        yield launched


@pytest.fixture
def page(browser):
    """A script error, or anything that the Content-Security-Policy blocks, fails the test."""
    faults = []
    with browser.new_context(viewport={"width": 1440, "height": 900}, ignore_https_errors=True) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda line: line.text.startswith("Failed to load resource") or faults.append(line.text))
        yield page
    assert not faults
