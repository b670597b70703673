"""The threads of a long-running command. A crashed one fails /healthz."""

import logging
import threading
from collections.abc import Callable

log = logging.getLogger(__name__)


class Workers:
    def __init__(self) -> None:
        self.crashes: tuple[str, ...] = ()

    def start(self, name: str, work: Callable[[], object]) -> None:
        def run() -> None:
            try:
                work()
            except Exception as error:
                log.exception("the %s thread crashed", name)
                self.crashes += (f"the {name} thread crashed: {error!r}",)

        threading.Thread(target=run, name=name, daemon=True).start()
