"""Starts the demo's parts in order, and takes them down again."""

import contextlib
import tempfile
import threading
import time
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from pathlib import Path

import yaml
from msgspec.structs import replace

from nodetopo.aggregator.process import Aggregator
from nodetopo.aggregator.settings import AggregatorSettings
from nodetopo.api.documents import Cluster, NodeDetail
from nodetopo.cluster.pod_records import PodRecord
from nodetopo.cluster.settings import ClusterSettings
from nodetopo.extender.process import Extender
from nodetopo.kube import api
from nodetopo.kube.memory import MemoryApi
from nodetopo.model.admission import listed
from nodetopo.model.base.errors import UnavailableError
from nodetopo.model.base.yaml_documents import read_documents
from nodetopo.model.objects.pods import RUNNING
from nodetopo.model.placement.scoring import UnknownVerdictPolicy
from nodetopo.node.agent import Agent
from nodetopo.node.settings import AgentSettings, NodeSources
from nodetopo.serving.options import ServerOptions, listen
from nodetopo.simulate.demo import workloads
from nodetopo.simulate.demo.control_plane import ControlPlane
from nodetopo.simulate.demo.scheduler import Scheduler
from nodetopo.simulate.demo.state_directory import StateDirectory
from nodetopo.simulate.demo.workloads import STALE_NODE, UNNOTICED
from nodetopo.simulate.kubelet import KubeletState
from nodetopo.simulate.scenario import Scenario, read_scenario
from nodetopo.simulate.server import NodeServer
from nodetopo.simulate.simulator import Simulator

_KINDS = [kind for kind in vars(api).values() if isinstance(kind, api.Kind)]
_USAGE_SECONDS = 3
_GRACE_SECONDS = 1  # short, so that the stale node is stale before the first table
_PATIENCE_SECONDS = 60
_LONGEST_TEMP = 60  # a socket's path may have about 100 bytes


class Demo:
    def __init__(self, cleanup: contextlib.ExitStack, options: ServerOptions) -> None:
        """Everything that it starts or writes is undone by `cleanup`."""
        self._cleanup, self.api = cleanup, MemoryApi(_KINDS)
        scenario = read_scenario(read_documents((files(__package__) / "cluster.yaml").read_bytes(), "the demo"))
        self._machines = {name: replace(machine, tainted=False) for name, machine in scenario.machines.items()}
        self._control_plane = ControlPlane(self.api, self._machines)
        self._simulator = Simulator(self.api, Scenario(self._machines, scenario.usages), self._show_to_agent)
        self.story: list[str] = []  # what the extender has done
        self.agents: dict[str, Agent] = {}
        self._kubelets: dict[str, StateDirectory] = {}
        listener = cleanup.enter_context(listen(ServerOptions(port=0)))
        self._reports = NodeServer(listener, self._simulator, lambda name: self.agents[name].report())
        settings = AggregatorSettings(
            agent_url=self._reports.agent_url,
            usage_interval=_USAGE_SECONDS,
            topology_grace=_GRACE_SECONDS,
            simulated=True,
        )
        self.aggregator = Aggregator(self.api, settings, options)
        parent = None if len(tempfile.gettempdir().encode()) <= _LONGEST_TEMP else "/tmp"
        self._directory = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="nodetopo-", dir=parent)))

    def start(self, ended: threading.Event) -> None:
        """Start all parts, and wait until the sights are there. Raises KeyboardInterrupt if `ended` comes first."""
        wait = partial(self._wait, ended)
        self._start_kubelets(ended)
        wait(self._usage_is_sampled, "the simulated kubelets")
        for name in self._machines:
            self._start_agent(name)
        wait(lambda: not any(agent.problems() for agent in self.agents.values()), "the agents")

        self._kubelets[STALE_NODE].refuses = True
        self._control_plane.add_pod(UNNOTICED, UNNOTICED.name, STALE_NODE)
        wait(lambda: bool(self.agents[STALE_NODE].problems()), "an agent to fall behind")
        self._control_plane.update_quotas()
        self._simulator.workers.start("reports", self._reports.run)
        self._cleanup.callback(self.aggregator.stop)
        self.aggregator.start()
        settings = ClusterSettings(agent_url=self._reports.agent_url)
        extender = Extender(self.api, settings, UnknownVerdictPolicy(), ServerOptions(port=0))
        self._cleanup.callback(extender.stop)
        extender.start()
        wait(self._is_aggregated, "the aggregator")
        snapshot = self.aggregator.routes.state.cluster.snapshot
        self._make_room(extender, ended)
        self._simulator.workers.start("churn", partial(self._control_plane.churn, snapshot, ended))

    def write_manifest(self, workload: workloads.DemoWorkload) -> Path:
        """A file for `nodetopo fit`, which lasts as long as the demo."""
        path = self._directory / f"{workload.name}.yaml"
        path.write_text(yaml.safe_dump(workload.pod(), sort_keys=False))
        return path

    def check(self) -> None:
        """Raises UnavailableError if a thread has crashed."""
        for workers in (self._simulator.workers, *(agent.workers for agent in self.agents.values())):
            if workers.crashes:
                raise UnavailableError(workers.crashes[0])

    def _make_room(self, extender: Extender, ended: threading.Event) -> None:
        """Have the extender place a group and preempt for a pod, and leave a second group waiting."""
        cluster = self.aggregator.routes.state.cluster
        scheduler = Scheduler(self.api, extender.port, cluster.snapshot)
        self._wait(ended, lambda: not extender.cluster.unready(), "the extender")
        self._simulator.workers.start("scheduler", partial(scheduler.run, ended))

        def pods_of(workload: workloads.DemoWorkload) -> list[PodRecord]:
            return [pod for pod in cluster.pods.values() if pod.labels.get("app") == workload.name]

        def place(workload: workloads.DemoWorkload) -> str:
            count = len(scheduler.submit(workload))
            self._wait(ended, lambda: sum(pod.phase == RUNNING for pod in pods_of(workload)) == count, workload.name)
            return listed(sorted({pod.node for pod in pods_of(workload)}))

        group, urgent = workloads.GROUP, workloads.URGENT
        self.story.append(f"It bound the {group.members} pods of the group {group.name} together, to {place(group)}.")
        before = [pod for pod in cluster.pods.values() if pod.namespace == urgent.namespace]
        node = place(urgent)
        victims = listed([pod.name for pod in before if not cluster.pod(pod.uid)])
        self.story.append(f"It preempted {victims} for {urgent.name}, as {node} had room for it, but in no zone.")
        scheduler.submit(workloads.WAITING_GROUP)

    def _start_kubelets(self, ended: threading.Event) -> None:
        for name in self._machines:
            self._kubelets[name] = StateDirectory(self._directory / name)
            self._cleanup.callback(self._kubelets[name].close)
        self._control_plane.populate()
        self._cleanup.callback(self._simulator.stop)
        self._simulator.start(ended)

    def _start_agent(self, name: str) -> None:
        kubelet, idle = self._kubelets[name], self._machines[name].inventory
        summary = partial(self._simulator.usage.summary, name)
        sources = NodeSources(kubelet.socket, kubelet.path, lambda: idle.hardware, lambda: idle.policies, summary)
        agent = self.agents[name] = Agent(AgentSettings(name, usage_interval=_USAGE_SECONDS), sources, self.api)
        self._cleanup.callback(agent.stop)
        agent.start()

    def _show_to_agent(self, state: KubeletState) -> None:
        self._kubelets[state.seen.node.name].update(state)

    def _usage_is_sampled(self) -> bool:
        return not self._simulator.problems() and all(map(self._simulator.usage.pods, self._machines))

    def _is_aggregated(self) -> bool:
        routes = self.aggregator.routes
        if routes.unready():
            return False
        cluster, stale = routes.get("/api/v1/cluster"), routes.get(f"/api/v1/nodes/{STALE_NODE}")
        assert isinstance(cluster, Cluster) and isinstance(stale, NodeDetail)
        return cluster.usage.nodes == len(self._machines) and stale.topology == "stale"

    def _wait(self, ended: threading.Event, done: Callable[[], bool], what: str) -> None:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not done():
            self.check()
            if ended.wait(0.02):
                raise KeyboardInterrupt
            if time.monotonic() > deadline:
                raise UnavailableError(f"waited {_PATIENCE_SECONDS} s for {what}; -v 2 shows the log")
