"""The `serve` fixture: an aggregator in the test's own process."""

import contextlib

import pytest
import requests

from nodetopo.aggregator.process import Aggregator
from nodetopo.aggregator.settings import AggregatorSettings
from nodetopo.serving.options import ServerOptions
from tests.lab.waiting import until


class Served:
    """An aggregator in this process, on loopback."""

    def __init__(self, aggregator, options):
        self.aggregator, self.port = aggregator, aggregator.port
        self.url = f"{'https' if options.certificate else 'http'}://127.0.0.1:{self.port}"
        self.http = requests.Session()
        self.http.trust_env, self.http.verify = False, str(options.certificate or "") or True

    def ask(self, path, method="GET", **more):
        return self.http.request(method, self.url + path, timeout=20, **more)

    def get(self, route, **query):
        reply = self.ask(f"/api/v1/{route}", params=query)
        reply.raise_for_status()
        return reply.json()

    def until(self, route, check, seconds=20):
        """The first answer that passes `check`."""
        last = []

        def passes():
            last[:] = [self.get(route)]
            return check(last[0])

        try:
            until(passes, route, seconds, every=0.02)
        except TimeoutError as error:
            raise AssertionError(f"{route} still answers {last}") from error
        return last[0]


@pytest.fixture
def serve():
    def start(api, options=None, *, wait=True, **settings):
        options = options or ServerOptions(port=0)
        aggregator = Aggregator(api, AggregatorSettings(**settings), options)
        aggregator.start()
        cleanup.callback(aggregator.stop)
        served = Served(aggregator, options)
        if wait:
            until(lambda: served.ask("/readyz").ok, "the first sync", 20, every=0.01)
        return served

    with contextlib.ExitStack() as cleanup:
        yield start
