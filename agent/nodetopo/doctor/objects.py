"""Pods and workloads, with the fields that tell which program they run and how it is doing."""

import re

from nodetopo.kube.reviews import User
from nodetopo.model.base.selectors import LabelSelector
from nodetopo.model.base.value import Value
from nodetopo.model.objects.meta import Meta


class _Meta(Meta, frozen=True):
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    deletion_timestamp: str | None = None


class _Port(Value, frozen=True):
    container_port: int
    name: str = ""


class _Container(Value, frozen=True):
    image: str = ""
    command: tuple[str, ...] = ()
    args: tuple[str, ...] = ()
    ports: tuple[_Port, ...] = ()

    @property
    def words(self) -> tuple[str, ...]:
        return (self.image, *self.command, *self.args)


class _Volume(Value, frozen=True):
    config_map: Meta | None = None


class ProgramSpec(Value, frozen=True):
    node_name: str = ""
    service_account_name: str = "default"
    scheduler_name: str = "default-scheduler"
    containers: tuple[_Container, ...] = ()
    init_containers: tuple[_Container, ...] = ()
    volumes: tuple[_Volume, ...] = ()

    def says(self, pattern: str) -> bool:
        """Whether its images or command lines match."""
        return re.search(pattern, " ".join(word for each in self.containers for word in each.words)) is not None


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
        """When the first of its running containers started; empty if none runs."""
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

    @property
    def account(self) -> User:
        """The user as whom its pods talk to the API server."""
        namespace = self.metadata.namespace
        return User(
            f"system:serviceaccount:{namespace}:{self.pod.service_account_name}",
            groups=("system:serviceaccounts", f"system:serviceaccounts:{namespace}", "system:authenticated"),
        )

    @property
    def runs_extender(self) -> bool:
        """Whether its pods run `nodetopo extender`. A mirrored image may have any name, so our label serves too."""
        ours = self.metadata.labels.get("app.kubernetes.io/name") == "nodetopo"
        containers = (each.words for each in (*self.pod.containers, *self.pod.init_containers))
        return any("extender" in words and (ours or "nodetopo" in " ".join(words)) for words in containers)

    def __str__(self) -> str:
        return f"{self.metadata.namespace}/{self.metadata.name}"
