"""Pods and workloads, with the fields that tell which program they run and how it is doing."""

import re
from collections.abc import Sequence

from nodetopo.model.base.selectors import LabelSelector
from nodetopo.model.base.value import Value
from nodetopo.model.objects.meta import Meta


class _Meta(Meta, frozen=True):
    labels: dict[str, str] = {}
    deletion_timestamp: str | None = None


class _Port(Value, frozen=True):
    container_port: int
    name: str = ""


class _Container(Value, frozen=True):
    image: str = ""
    command: tuple[str, ...] = ()
    args: tuple[str, ...] = ()
    ports: tuple[_Port, ...] = ()


class _Volume(Value, frozen=True):
    config_map: Meta | None = None


class ProgramSpec(Value, frozen=True):
    node_name: str = ""
    service_account_name: str = "default"
    scheduler_name: str = "default-scheduler"
    containers: tuple[_Container, ...] = ()
    volumes: tuple[_Volume, ...] = ()

    def words(self) -> Sequence[str]:
        """Its images and command lines."""
        return [word for each in self.containers for word in (each.image, *each.command, *each.args)]

    def says(self, pattern: str) -> bool:
        return re.search(pattern, " ".join(self.words())) is not None


class _State(Value, frozen=True):
    reason: str = ""
    started_at: str | None = None


class _ContainerStatus(Value, frozen=True):
    ready: bool = False
    state: dict[str, _State] = {}


class _Status(Value, frozen=True):
    phase: str = ""
    container_statuses: tuple[_ContainerStatus, ...] = ()


class PodObject(Value, frozen=True):
    metadata: _Meta
    spec: ProgramSpec = ProgramSpec()
    status: _Status = _Status()

    @property
    def ready(self) -> bool:
        return bool(statuses := self.status.container_statuses) and all(each.ready for each in statuses)

    @property
    def started_at(self) -> str:
        """Of its first container that runs; empty if none does."""
        running = (each.state["running"] for each in self.status.container_statuses if "running" in each.state)
        return min((each.started_at or "" for each in running), default="")

    @property
    def trouble(self) -> str:
        """Why it does not run, as kubectl would show it."""
        reasons = (state.reason for each in self.status.container_statuses for state in each.state.values())
        return "" if self.started_at else next(filter(None, reasons), self.status.phase or "Pending")


class _Template(Value, frozen=True):
    spec: ProgramSpec = ProgramSpec()


class _WorkloadSpec(Value, frozen=True):
    selector: LabelSelector
    template: _Template = _Template()


class Controller(Value, frozen=True):
    """A Deployment or a DaemonSet."""

    metadata: _Meta
    spec: _WorkloadSpec

    @property
    def pod(self) -> ProgramSpec:
        return self.spec.template.spec

    def __str__(self) -> str:
        return f"{self.metadata.namespace}/{self.metadata.name}"
