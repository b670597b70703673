"""Fixtures for tests that run the commands."""

import pytest

from tests.cli.canned import Canned


@pytest.fixture
def canned():
    with Canned() as server:
        yield server
