"""The usage rules in force: the cluster's objects by name, and then those of the files in their order."""

import threading
from collections.abc import Callable, Sequence
from functools import partial

from nodetopo.kube.api import CLUSTER_RESOURCE_USAGES, RESOURCE_USAGES, Api, ApiError
from nodetopo.kube.watch import Store, Watch
from nodetopo.serving.workers import Workers
from nodetopo.simulate.usage.rules import UsageJson, UsageRules

_LOOK_FOR_CRD_SECONDS = 5


class RuleSources:
    def __init__(self, api: Api, from_files: Sequence[UsageJson], on_change: Callable[[], None]) -> None:
        self._api, self._from_files, self._on_change = api, from_files, on_change
        self._rules = UsageRules(from_files)
        self._outdated = False
        self._stopped = threading.Event()
        self._stores = [Store[UsageJson](self._changed) for _ in range(2)]
        self._watches = [
            Watch(api, kind, UsageJson, lambda usage: usage, store)
            for kind, store in zip((RESOURCE_USAGES, CLUSTER_RESOURCE_USAGES), self._stores, strict=True)
        ]

    def start(self, workers: Workers) -> None:
        for watch in self._watches:
            workers.start(watch.kind.plural, partial(self._follow, watch))

    def stop(self) -> None:
        self._stopped.set()
        for watch in self._watches:
            watch.stop()

    def rules(self) -> UsageRules:
        """The rules in force now. Only one thread at a time may ask."""
        if self._outdated:
            self._outdated = False
            watched = [usage for store in self._stores for usage in store.items.values()]
            watched.sort(key=lambda usage: usage.metadata.name)
            self._rules = UsageRules([*watched, *self._from_files], self._rules)
        return self._rules

    def _changed(self) -> None:
        if not self._outdated:
            self._outdated = True
            self._on_change()

    def _follow(self, watch: Watch[UsageJson, UsageJson]) -> None:
        """Most clusters have no KWOK, which is nothing to warn about."""
        while not self._installed(watch) and not self._stopped.wait(_LOOK_FOR_CRD_SECONDS):
            pass
        watch.run()

    def _installed(self, watch: Watch[UsageJson, UsageJson]) -> bool:
        try:
            self._api.request("GET", watch.kind.path(), {"limit": "1"})
        except ApiError as error:
            return error.status == 403  # which the watch reports
        return True
