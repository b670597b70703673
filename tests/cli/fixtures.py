"""Fixtures for tests that run the commands."""

import functools

import pytest

from nodetopo.kube import client
from tests.cli.canned import Canned


@pytest.fixture
def quick_kubeconfigs(monkeypatch):
    """Reading one starts a child process, and these tests run a command hundreds of times."""
    monkeypatch.setattr(client, "load_credentials", functools.cache(client.load_credentials))


@pytest.fixture
def canned():
    with Canned() as server:
        yield server
