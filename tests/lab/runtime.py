"""A container runtime that starts no process.

A container runs until it is stopped, using 250m CPU and 64Mi. One whose command is ["exit", CODE] ends at once with
that code, and one whose command is ["sleep", SECONDS] ends with 0 after that long.
"""

import threading
import time
import uuid
from pathlib import Path

from tests.lab.wire import cri as pb
from tests.lab.wire import serve, unary

CREATED, RUNNING, EXITED = range(3)
SANDBOX_STOPPED = 1


def _selected(item, where) -> bool:
    return (
        where.id in ("", item.id)
        and (not where.HasField("state") or where.state.state == item.state)
        and all(item.labels.get(k) == v for k, v in where.labels.items())
    )


class Runtime:
    """Serves the container runtime interface at `socket`, and gives every pod the address `pod_ip`."""

    def __init__(self, socket: Path, pod_ip: str) -> None:
        self.pod_ip = pod_ip
        self.ignores_stops = False  # so that deleted pods stay terminating
        self.sandboxes, self.containers, self.parent, self.command = {}, {}, {}, {}
        ready = pb.Status(
            status={"conditions": [{"type": t, "status": True} for t in ("RuntimeReady", "NetworkReady")]}
        )
        disk = {"timestamp": 1, "mountpoint": {"id": "/"}, "used": {"value": 1}, "inodes": {"value": 1}}
        self.server = serve(
            socket,
            {
                "runtime.v1.RuntimeService": {
                    "Version": unary(
                        lambda _: pb.Version(version="0.1.0", name="hollow", release="1.0.0", api="v1"), pb.Empty
                    ),
                    "Status": unary(lambda _: ready, pb.Empty),
                    "RuntimeConfig": unary(lambda _: pb.RuntimeConfig(linux={"driver": 1}), pb.Empty),
                    "UpdateRuntimeConfig": unary(lambda _: None, pb.Empty),
                    "UpdatePodSandboxResources": unary(lambda _: None, pb.Empty),
                    "ReopenContainerLog": unary(lambda _: None, pb.Empty),
                    "RunPodSandbox": unary(self.run_sandbox, pb.RunSandbox),
                    "StopPodSandbox": unary(self.stop_sandbox, pb.Id),
                    "RemovePodSandbox": unary(lambda r: self.sandboxes.pop(r.id, None) and None, pb.Id),
                    "PodSandboxStatus": unary(lambda r: pb.SandboxReply(status=self.sandboxes[r.id]), pb.Id),
                    "ListPodSandbox": unary(self.list_sandboxes, pb.ListSandboxes),
                    "CreateContainer": unary(self.create, pb.CreateContainer),
                    "StartContainer": unary(self.start, pb.Id),
                    "StopContainer": unary(lambda r: None if self.ignores_stops else self.end(r.id, 0), pb.Id),
                    "RemoveContainer": unary(lambda r: self.containers.pop(r.id, None) and None, pb.Id),
                    "ContainerStatus": unary(lambda r: pb.ContainerReply(status=self.containers[r.id]), pb.Id),
                    "ListContainers": unary(self.list_containers, pb.ListContainers),
                    "UpdateContainerResources": unary(self.update, pb.UpdateResources),
                    "ListContainerStats": unary(self.stats, pb.Empty),
                },
                "runtime.v1.ImageService": {
                    "ListImages": unary(lambda _: None, pb.Empty),
                    "ImageStatus": unary(
                        lambda r: pb.ImageReply(image={"id": r.image.image, "size": 1}), pb.ImageQuery
                    ),
                    "PullImage": unary(lambda r: pb.Id(id=r.image.image), pb.ImageQuery),
                    "ImageFsInfo": unary(lambda _: pb.Filesystems(images=[disk], containers=[disk]), pb.Empty),
                },
            },
        )

    def run_sandbox(self, request):
        config, name = request.config, uuid.uuid4().hex
        self.sandboxes[name] = pb.SandboxStatus(
            id=name,
            metadata=config.metadata,
            created_at=time.time_ns(),
            labels=config.labels,
            annotations=config.annotations,
            network={"ip": self.pod_ip},
            linux={"namespaces": {"options": config.linux.security.namespaces}},
        )
        return pb.Id(id=name)

    def stop_sandbox(self, request):
        if self.ignores_stops:
            return
        if request.id in self.sandboxes:
            self.sandboxes[request.id].state = SANDBOX_STOPPED

    def list_sandboxes(self, request):
        return pb.Sandboxes(
            items=[
                pb.Sandbox(
                    id=s.id,
                    metadata=s.metadata,
                    state=s.state,
                    created_at=s.created_at,
                    labels=s.labels,
                    annotations=s.annotations,
                )
                for s in list(self.sandboxes.values())
                if _selected(s, request.filter)
            ]
        )

    def create(self, request):
        config, name = request.config, uuid.uuid4().hex
        self.parent[name], self.command[name] = request.sandbox, list(config.command)
        self.containers[name] = pb.ContainerStatus(
            id=name,
            metadata=config.metadata,
            created_at=time.time_ns(),
            image=config.image,
            image_ref=config.image.image,
            labels=config.labels,
            annotations=config.annotations,
            resources={"linux": config.linux.linux},  # alone: the rest would be read as Windows resources
            # Never empty: the kubelet later deletes the glob log_path + "*".
            log_path=f"/var/log/hollow-{name}",
        )
        return pb.Id(id=name)

    def start(self, request):
        container = self.containers[request.id]
        container.state, container.started_at = RUNNING, time.time_ns()
        match self.command[request.id]:
            case ["exit", code]:
                self.end(request.id, int(code))
            case ["sleep", seconds]:
                timer = threading.Timer(float(seconds), self.end, (request.id, 0))
                timer.daemon = True
                timer.start()

    def end(self, name: str, code: int) -> None:
        container = self.containers.get(name)
        if container and container.state != EXITED:
            container.state, container.finished_at, container.exit_code = (EXITED, time.time_ns(), code)
            container.reason = "Error" if code else "Completed"

    def finish_pod(self, name: str) -> None:
        """Let each of the pod's containers exit with code 0."""
        for container in list(self.containers.values()):
            if container.labels["io.kubernetes.pod.name"] == name:
                self.end(container.id, 0)

    def update(self, request):
        if request.id in self.containers:
            self.containers[request.id].resources.linux += request.linux  # later fields win on decode

    def list_containers(self, request):
        return pb.Containers(
            items=[
                pb.Container(
                    id=c.id,
                    sandbox=self.parent[c.id],
                    metadata=c.metadata,
                    image=c.image,
                    image_ref=c.image_ref,
                    state=c.state,
                    created_at=c.created_at,
                    labels=c.labels,
                    annotations=c.annotations,
                )
                for c in list(self.containers.values())
                if _selected(c, request.filter) and request.filter.sandbox in ("", self.parent[c.id])
            ]
        )

    def stats(self, _):
        now = time.time_ns()
        return pb.StatsList(
            items=[
                pb.Stats(
                    attributes={"id": c.id, "metadata": c.metadata, "labels": c.labels},
                    cpu={
                        "timestamp": now,
                        "total_ns": {"value": (now - c.started_at) // 4},
                        "nano_cores": {"value": 250_000_000},
                    },
                    memory={"timestamp": now, "working_set": {"value": 64 << 20}},
                )
                for c in list(self.containers.values())
                if c.state == RUNNING
            ]
        )
