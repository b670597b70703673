"""Evaluates each running container's usage, on a clock of its own: reading usage never changes it."""

import threading
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from typing import Any, NamedTuple

import msgspec
from celpy import celtypes

from nodetopo.kube.api import Api
from nodetopo.model.base.quantity import STORAGE, Amounts, is_memory
from nodetopo.serving.workers import Workers
from nodetopo.simulate.kubelet import KubeletState
from nodetopo.simulate.objects import SeenPod
from nodetopo.simulate.scenario import Scenario
from nodetopo.simulate.usage import forms
from nodetopo.simulate.usage.expressions import Functions, Scope
from nodetopo.simulate.usage.meter import Level, Meter, MeterReading, PodRef
from nodetopo.simulate.usage.rules import Rate, UsageRules
from nodetopo.simulate.usage.sources import RuleSources
from nodetopo.simulate.usage.throttling import repeat_throttled
from nodetopo.simulate.usage.values import NANO, Struct, to_struct
from nodetopo.simulate.work_queue import WorkQueue


class _Sample(NamedTuple):
    """One pod's usage, and what it was worked out from."""

    inputs: tuple[bytes, bytes, dict[str, Mapping[str, Rate]]]
    amounts: dict[str, Amounts]
    varies: bool


class Sampler:
    def __init__(self, api: Api, scenario: Scenario, state_of: Callable[[str], KubeletState | None]) -> None:
        self._state_of = state_of
        self._meters = {name: Meter() for name in scenario.machines}
        self._samples: dict[str, dict[PodRef, _Sample]] = {}
        self._sampling, self._stopped = threading.Lock(), threading.Event()
        self._queue = WorkQueue()
        self._sources = RuleSources(api, scenario.usages, self._look_everywhere)

    def start(self, workers: Workers) -> None:
        self._sources.start(workers)
        workers.start("usage", partial(self._queue.work, partial(self._sample, due=False)))
        workers.start(
            "varying usage", partial(repeat_throttled, self._varying, partial(self._sample, due=True), self._stopped)
        )

    def stop(self) -> None:
        self._stopped.set()
        self._sources.stop()
        self._queue.stop(patience=0)

    def look_again(self, name: str) -> None:
        self._queue.add(name)

    def pods(self, name: str) -> int:
        """How many of the node's pods have been sampled."""
        return len(self._meters[name].read().pods)

    def summary(self, name: str) -> bytes:
        meter = self._meters[name]
        return forms.summary(name, meter.started_at, meter.read())

    def resource_metrics(self, name: str) -> bytes:
        return forms.resource_metrics(self._meters[name].read())

    def _look_everywhere(self) -> None:
        for name in self._meters:
            self._queue.add(name)

    def _varying(self) -> list[str]:
        with self._sampling:
            return [name for name, pods in self._samples.items() if any(each.varies for each in pods.values())]

    def _sample(self, name: str, *, due: bool) -> None:
        """The pods whose inputs have changed, and if `due` also those whose usage varies."""
        with self._sampling:
            state, rules = self._state_of(name), self._sources.rules()
            samples = self._samples[name] = dict(self._sample_pods(state, rules, due=due)) if state else {}
            self._meters[name].set({ref: sample.amounts for ref, sample in samples.items()})

    def _sample_pods(self, state: KubeletState, rules: UsageRules, *, due: bool) -> Iterator[tuple[PodRef, _Sample]]:
        name = state.seen.node.name
        earlier, functions = self._samples.get(name, {}), self._functions(cache(self._meters[name].read))
        node = to_struct(msgspec.json.decode(state.seen.raw))
        for seen, life in state.running():
            pod = seen.pod
            ref = PodRef(pod.uid, pod.namespace, pod.name, life.started_at)
            containers = (each.name for each in pod.demand.containers if each.kind != "init")
            rates = {each: rules.rates(pod.namespace, pod.name, each) for each in containers}
            inputs, sample = (state.seen.raw, seen.raw, rates), earlier.get(ref)
            if not sample or sample.inputs != inputs or (sample.varies and due):
                varies = any(rate.varies for each in rates.values() for rate in each.values())
                sample = _Sample(inputs, _evaluate(rates, node, seen, functions), varies)
            yield ref, sample

    def _functions(self, previous: Callable[[], MeterReading]) -> Functions:
        """They see the previous sample, so an expression may refer to its own result."""

        def level(owner: Struct, container: str) -> Level:
            if "containers" not in owner["spec"]:
                return previous().node
            pod = previous().pods.get(owner["metadata"]["uid"])
            return Level() if not pod else pod.containers.get(container, Level()) if container else pod.level

        def usage(owner: Struct, resource: str, container: str = "") -> celtypes.DoubleType:
            return celtypes.DoubleType(level(owner, container).current.get(resource, 0) / NANO)

        def cumulative(owner: Struct, resource: str, container: str = "") -> celtypes.DoubleType:
            return celtypes.DoubleType(level(owner, container).cumulative.get(resource, 0) / NANO)

        def started(node: Any) -> celtypes.DoubleType:
            state = self._state_of(str(node if isinstance(node, str) else node["metadata"]["name"]))
            return celtypes.DoubleType(state.started_containers if state else 0)

        return {
            "Usage": usage,
            "CumulativeUsage": cumulative,
            "StartedContainersTotal": started,
            "startedContainersTotal": started,
        }


def _evaluate(
    rates: Mapping[str, Mapping[str, Rate]], node: Struct, seen: SeenPod, functions: Functions
) -> dict[str, Amounts]:
    if not any(rates.values()):
        return {name: {} for name in rates}
    pod = to_struct(seen.json())
    specs = {str(each["name"]): each for each in (*pod["spec"]["initContainers"], *pod["spec"]["containers"])}
    amounts: dict[str, Amounts] = {}
    for name, by_resource in rates.items():
        scope = Scope(node, pod, specs[name], functions)
        amounts[name] = {resource: _whole(resource, rate.evaluate(scope)) for resource, rate in by_resource.items()}
    return amounts


def _whole(resource: str, nano: int) -> int:
    """Bytes are whole before they are summed, so that the sums agree with what is shown."""
    return nano - nano % NANO if is_memory(resource) or resource == STORAGE else nano
