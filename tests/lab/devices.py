"""Device plugins with no hardware."""

import threading
from pathlib import Path

import grpc

from tests.lab.wire import connect, serve, unary
from tests.lab.wire import cri as pb


class DevicePlugin:
    """Offers `devices` (id -> the NUMA nodes that it is attached to) as `resource`."""

    def __init__(self, directory: Path, resource: str, devices: dict[str, list[int]]) -> None:
        self.directory, self.resource, self.devices = directory, resource, devices
        self.socket = directory / (resource.replace("/", "_") + ".sock")
        self.unhealthy: set[str] = set()
        self.changed = threading.Event()
        self.on_allocate = lambda: None  # it may wait, or raise
        self.server = None

    def register(self) -> None:
        """Call again after a kubelet restart, which removes every plugin's socket."""
        if self.server:
            self.server.stop(0).wait()
        self.socket.unlink(missing_ok=True)
        self.server = serve(
            self.socket,
            {
                "v1beta1.DevicePlugin": {
                    "GetDevicePluginOptions": unary(lambda _: None, pb.Empty),
                    "Allocate": unary(self._allocate, pb.Allocation),
                    "ListAndWatch": grpc.unary_stream_rpc_method_handler(
                        self._watch, pb.Empty.FromString, pb.Devices.SerializeToString
                    ),
                }
            },
        )
        with connect(self.directory / "kubelet.sock") as channel:
            call = channel.unary_unary("/v1beta1.Registration/Register", pb.Register.SerializeToString)
            call(
                pb.Register(version="v1beta1", endpoint=self.socket.name, resource=self.resource),
                timeout=20,
                wait_for_ready=True,
            )

    def end(self) -> None:
        """As when the plugin is killed: its connections close, and its socket's file stays."""
        kept = self.directory.parent / "kept.sock"
        kept.hardlink_to(self.socket)
        self.server.stop(0).wait()
        kept.rename(self.socket)

    def fail(self, *ids: str) -> None:
        """Make these devices unhealthy, and all others healthy."""
        self.unhealthy = set(ids)
        self.changed.set()

    def _allocate(self, request):
        self.on_allocate()
        return pb.Allocation(containers=[{} for _ in request.containers])

    def _watch(self, _, context):
        self.changed.set()
        while context.is_active():
            if self.changed.wait(0.1):
                self.changed.clear()
                yield pb.Devices(
                    devices=[
                        pb.Device(
                            id=name,
                            health="Unhealthy" if name in self.unhealthy else "Healthy",
                            topology={"nodes": [{"id": n} for n in numas]} if numas else None,
                        )
                        for name, numas in self.devices.items()
                    ]
                )
