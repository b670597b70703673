"""The tables of the kinds in a `Catalog`."""

import threading
from functools import partial
from typing import Any

from nodetopo.cluster.object_table import Table
from nodetopo.model.catalog.catalog import CATALOG_KINDS, Catalog
from nodetopo.model.catalog.object_set import ObjectSet
from nodetopo.model.dra.claims import DraCatalog


class CatalogTables:
    """The watches feed `tables`. The methods are for a caller who holds `lock`."""

    def __init__(self, lock: threading.Lock) -> None:
        # All by the catalog's field:
        self.tables = {field: Table[Any](lock, partial(self._changed, field)) for field in CATALOG_KINDS}
        self._problems = {field: f"{kind.plural} are not watched" for field, kind in CATALOG_KINDS.items()}
        self._sets: dict[str, ObjectSet[Any]] = {}  # of the kinds that have not changed since they were last asked for
        self._catalog: Catalog | None = None

    def catalog(self, dra: DraCatalog) -> Catalog:
        """The same value for as long as nothing changes, and in it the same set for each kind that has not."""
        if self._catalog is None or self._catalog.dra is not dra:
            for field in self.tables.keys() - self._sets.keys():
                self._sets[field] = ObjectSet(self.tables[field].items.values(), self._problems[field])
            self._catalog = Catalog(dra, **self._sets)
        return self._catalog

    def set_problem(self, field: str, problem: str) -> None:
        """Say why objects of that kind may be missing, or with an empty `problem` that none are."""
        if problem != self._problems[field]:
            self._problems[field] = problem
            self._changed(field)

    def _changed(self, field: str, *_: object) -> None:
        self._sets.pop(field, None)
        self._catalog = None
