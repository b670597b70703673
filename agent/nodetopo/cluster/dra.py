"""DRA's slices, claims and taint rules, joined into each node's devices when they are asked for."""

import threading
from collections.abc import Callable, Mapping
from typing import TypeVar

from nodetopo.cluster.object_table import Table
from nodetopo.model.dra.claims import ClaimTemplate, DeviceClass, DraCatalog, ResourceClaim
from nodetopo.model.dra.node_devices import NO_DEVICES, NodeDevices, node_devices
from nodetopo.model.dra.slices import ResourceSlice, current_devices
from nodetopo.model.dra.taint_rules import TaintRule, with_taints

T = TypeVar("T")
_Key = tuple[str, str]  # namespace, name
_ROAMING = ""  # in place of a node's name, for slices that several nodes reach


class _ClaimTable(Table[ResourceClaim]):
    """The extender also puts in what it reads and writes itself, so the watch may bring an older version later."""

    def learn(self, uid: str, claim: ResourceClaim) -> None:
        """Only the watch adds claims: it may have shown this one's deletion already."""
        with self._lock:
            if uid in self.items:
                self._set(uid, claim)

    def _set(self, uid: str, item: ResourceClaim | None) -> None:
        known = self.items.get(uid)
        if self.listing or not (known and item and item.version < known.version):
            super()._set(uid, item)


class DraIndex:
    """The watches feed its tables. Its methods are for a caller who holds `lock`."""

    def __init__(self, lock: threading.Lock, on_change: Callable[[str], None]) -> None:
        self.slices = Table[ResourceSlice](lock, self._slice_changed)
        self.claims = _ClaimTable(lock, self._claim_changed)
        self.templates = Table[ClaimTemplate](lock, self._catalog_changed)
        self.classes = Table[DeviceClass](lock, self._catalog_changed)
        self.taint_rules = Table[TaintRule](lock, self._rule_changed)
        self._on_change = on_change
        self._claims: dict[_Key, ResourceClaim] = {}
        # By pool:
        self._pool_slices: dict[str, tuple[ResourceSlice, ...]] = {}
        self._pool_claims: dict[str, tuple[ResourceClaim, ...]] = {}
        # By node name:
        self._slices: dict[str, tuple[ResourceSlice, ...]] = {}
        self._found: dict[str, Mapping[str, int]] = {}
        self._devices: dict[str, NodeDevices] = {}
        self._problem = ""
        self._catalog: DraCatalog | None = None

    def devices(self, node: str) -> NodeDevices:
        if node not in self._devices and node in self._slices:
            slices = [with_taints(each, self.taint_rules.items.values()) for each in self._slices[node]]
            pools = {each.pool_id for each in slices}
            claims = {id(claim): claim for pool in pools for claim in self._pool_claims.get(pool, ())}
            self._devices[node] = node_devices(slices, claims.values()).with_zones(self._found.get(node, {}))
        return self._devices.get(node, NO_DEVICES)

    def all_devices(self) -> dict[str, NodeDevices]:
        """The devices of each node that has a slice."""
        return {node: self.devices(node) for node in self._slices if node != _ROAMING}

    def catalog(self) -> DraCatalog:
        if self._catalog is None:
            self._catalog = DraCatalog(
                {each.name: each for each in self.classes.items.values()},
                self._claims.copy(),
                {(each.namespace, each.name): each for each in self.templates.items.values()},
                tuple(current_devices(self._slices.get(_ROAMING, ()))),
                self._problem,
            )
        return self._catalog

    def set_problem(self, problem: str) -> None:
        """Say why slices, claims, templates, classes or taint rules may be missing."""
        if problem != self._problem:
            self._problem, self._catalog = problem, None

    def set_zones(self, node: str, found: Mapping[str, int]) -> None:
        """The zones that the node's agent has found, by device id."""
        if found != self._found.get(node, {}):
            self._found.pop(node, None)
            if found:
                self._found[node] = found
            self._touch(node)

    def _slice_changed(self, old: ResourceSlice | None, new: ResourceSlice | None) -> None:
        for each, change in ((old, _remove), (new, _add)):
            if each:
                change(self._slices, each.node, each)
                change(self._pool_slices, each.pool_id, each)
                self._touch(each.node)

    def _claim_changed(self, old: ResourceClaim | None, new: ResourceClaim | None) -> None:
        self._catalog = None
        if old and self._claims.get((old.namespace, old.name)) is old:
            del self._claims[old.namespace, old.name]
        if new:
            self._claims[new.namespace, new.name] = new
        for claim, change in ((old, _remove), (new, _add)):
            if claim and claim.allocation:
                for pool in {device.rpartition("/")[0] for device in claim.allocation.devices}:
                    change(self._pool_claims, pool, claim)
                    for each in self._pool_slices.get(pool, ()):
                        self._touch(each.node)

    def _rule_changed(self, old: TaintRule | None, new: TaintRule | None) -> None:
        for rule in filter(None, (old, new)):
            for node, slices in self._slices.items():
                if any(map(rule.reaches, slices)):
                    self._touch(node)

    def _catalog_changed(self, *_: object) -> None:
        self._catalog = None

    def _touch(self, node: str) -> None:
        if node == _ROAMING:
            self._catalog = None
        else:
            self._devices.pop(node, None)
            self._on_change(node)


def _add(index: dict[str, tuple[T, ...]], key: str, item: T) -> None:
    index[key] = (*index.get(key, ()), item)


def _remove(index: dict[str, tuple[T, ...]], key: str, item: T) -> None:
    if rest := tuple(each for each in index.pop(key) if each is not item):
        index[key] = rest
