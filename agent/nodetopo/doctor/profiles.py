"""The topology-aware scheduler's settings, where a Deployment runs it from a ConfigMap."""

from collections.abc import Iterator
from typing import Any

import msgspec

from nodetopo.doctor.evidence import DEPLOYMENTS, Evidence
from nodetopo.doctor.objects import Controller
from nodetopo.kube.api import Kind
from nodetopo.model.base.errors import UnavailableError
from nodetopo.model.base.value import Value
from nodetopo.model.base.yaml_documents import read_documents
from nodetopo.model.objects.meta import Meta

_PLUGIN = "NodeResourceTopologyMatch"
_CONFIG_MAPS = Kind("v1", "configmaps")


class _Cache(Value, frozen=True):
    informer_mode: str = "Dedicated"
    resync_method: str = "Autodetect"


class _Arguments(Value, frozen=True):
    cache_resync_period_seconds: int = 0
    discard_reserved_nodes: bool = False
    cache: _Cache = _Cache()


class Profile(Value, frozen=True):
    name: str  # a pod's schedulerName
    deployment: Controller
    arguments: _Arguments
    own_kubeconfig: bool

    @property
    def caches(self) -> bool:
        """Whether it has the cache that goes by fingerprints."""
        return self.arguments.cache_resync_period_seconds > 0 and not self.arguments.discard_reserved_nodes

    @property
    def reserves(self) -> bool:
        return self.caches or self.arguments.discard_reserved_nodes


class _Plugin(Value, frozen=True):
    name: str
    args: dict[str, Any] | None = None


class _Point(Value, frozen=True):
    enabled: tuple[_Plugin, ...] | None = None


class _ProfileJson(Value, frozen=True):
    scheduler_name: str = "default-scheduler"
    plugins: dict[str, _Point | None] | None = None
    plugin_config: tuple[_Plugin, ...] | None = None


class _Configuration(Value, frozen=True):
    profiles: tuple[_ProfileJson, ...] = ()
    client_connection: dict[str, Any] | None = None


class _ConfigMap(Value, frozen=True):
    metadata: Meta
    data: dict[str, str] = {}


def find_profiles(evidence: Evidence) -> list[Profile]:
    """Those that enable the plugin."""
    profiles: list[Profile] = []
    for deployment in evidence.listed(DEPLOYMENTS, Controller):
        if not (deployment.pod.says("scheduler") and deployment.pod.says("--config")):
            continue
        for source in filter(None, (volume.config_map for volume in deployment.pod.volumes)):
            named = {"namespace": deployment.metadata.namespace, "field_selector": f"metadata.name={source.name}"}
            for config_map in evidence.listed(_CONFIG_MAPS, _ConfigMap, **named):
                profiles += (each for text in config_map.data.values() for each in _read(text, deployment))
    return profiles


def _read(text: str, deployment: Controller) -> Iterator[Profile]:
    if _PLUGIN not in text:
        return
    try:
        for document in read_documents(text.encode(), "its configuration"):
            configuration = msgspec.convert(document.data, _Configuration)
            own = bool((configuration.client_connection or {}).get("kubeconfig"))
            for profile in configuration.profiles:
                points = filter(None, (profile.plugins or {}).values())
                if any(plugin.name == _PLUGIN for point in points for plugin in point.enabled or ()):
                    given = next((each.args for each in profile.plugin_config or () if each.name == _PLUGIN), None)
                    yield Profile(profile.scheduler_name, deployment, msgspec.convert(given or {}, _Arguments), own)
    except ValueError as error:
        raise UnavailableError(f"cannot read the scheduler {deployment}: {error}") from None
