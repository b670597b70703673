"""DeviceTaintRules, by which an administrator takes devices out of service without their driver's help."""

from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from nodetopo.model.base.value import Value
from nodetopo.model.dra.slices import DeviceTaint, DraDevice, ResourceSlice
from nodetopo.model.objects.meta import Meta


class _DeviceSelector(Value, frozen=True):
    driver: str | None = None
    pool: str | None = None
    device: str | None = None
    # Until Kubernetes 1.34:
    device_class_name: str | None = None
    selectors: tuple[Any, ...] = ()


class TaintRule(Value, frozen=True):
    taint: DeviceTaint
    # The scheduler applies a rule without a selector to every device, though the API's documentation says to none.
    device_selector: _DeviceSelector = _DeviceSelector()

    def reaches(self, resource_slice: ResourceSlice) -> bool:
        """Whether the rule may keep claims off some of the slice's devices."""
        selector = self.device_selector
        in_pool = selector.pool in (None, resource_slice.pool) and selector.driver in (None, resource_slice.driver)
        return in_pool and self.taint.repels

    def applied_to(self, device: DraDevice) -> DraDevice:
        selector = self.device_selector
        if selector.device not in (None, device.name):
            return device
        if selector.device_class_name or selector.selectors:
            return replace(device, unmodelled="taints from a rule that picks them by class or by CEL")
        return replace(device, taints=(*device.taints, self.taint))


class TaintRuleJson(Value, frozen=True):
    metadata: Meta
    spec: TaintRule


def to_rule(wire: TaintRuleJson) -> TaintRule:
    return wire.spec


def with_taints(resource_slice: ResourceSlice, rules: Iterable[TaintRule]) -> ResourceSlice:
    """The slice as the scheduler sees it."""
    for rule in rules:
        if rule.reaches(resource_slice):
            resource_slice = replace(resource_slice, devices=tuple(map(rule.applied_to, resource_slice.devices)))
    return resource_slice
