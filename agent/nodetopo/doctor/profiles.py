"""The settings of schedulers that know the zones, where a Deployment runs them from a ConfigMap."""

from collections.abc import Iterator
from typing import Any

import msgspec

from nodetopo.doctor.evidence import Evidence
from nodetopo.doctor.objects import Controller
from nodetopo.kube.api import CONFIG_MAPS, DEPLOYMENTS
from nodetopo.model.base.errors import UnavailableError
from nodetopo.model.base.value import Value
from nodetopo.model.base.yaml_documents import read_documents
from nodetopo.model.objects.meta import Meta

_PLUGIN = "NodeResourceTopologyMatch"


class _Cache(Value, frozen=True):
    informer_mode: str = "Dedicated"
    resync_method: str = "Autodetect"


class _Arguments(Value, frozen=True):
    cache_resync_period_seconds: int = 0
    discard_reserved_nodes: bool = False
    cache: _Cache = _Cache()


class _Extender(Value, frozen=True):
    url_prefix: str = ""
    filter_verb: str = ""
    bind_verb: str = ""
    ignorable: bool = False


class Profile(Value, frozen=True):
    """A scheduler's profile that checks zones, with scheduler-plugins' plugin, with nodetopo's extender, or both."""

    name: str  # a pod's schedulerName
    deployment: Controller
    plugin: _Arguments | None
    extender: _Extender | None
    own_kubeconfig: bool

    @property
    def cache(self) -> _Cache | None:
        """The plugin's cache that goes by fingerprints, if it is on."""
        plugin = self.plugin
        on = plugin and plugin.cache_resync_period_seconds > 0 and not plugin.discard_reserved_nodes
        return plugin.cache if plugin and on else None

    @property
    def reserves(self) -> bool:
        return bool(self.extender or self.cache or (self.plugin and self.plugin.discard_reserved_nodes))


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
    profiles: tuple[_ProfileJson, ...] | None = None
    extenders: tuple[_Extender, ...] | None = None
    client_connection: dict[str, Any] | None = None


class _ConfigMap(Value, frozen=True):
    metadata: Meta
    data: dict[str, str] = {}


def find_profiles(evidence: Evidence) -> list[Profile]:
    profiles: list[Profile] = []
    for deployment in evidence.listed(DEPLOYMENTS, Controller):
        if not (deployment.pod.says("scheduler") and deployment.pod.says("--config")):
            continue
        for source in filter(None, (volume.config_map for volume in deployment.pod.volumes)):
            named = {"namespace": deployment.metadata.namespace, "field_selector": f"metadata.name={source.name}"}
            for config_map in evidence.listed(CONFIG_MAPS, _ConfigMap, **named):
                profiles += (each for text in config_map.data.values() for each in _read(text, deployment))
    return profiles


def _read(text: str, deployment: Controller) -> Iterator[Profile]:
    if _PLUGIN not in text and "urlPrefix" not in text:
        return
    try:
        for document in read_documents(text.encode(), "its configuration"):
            configuration = msgspec.convert(document.data, _Configuration)
            own = bool((configuration.client_connection or {}).get("kubeconfig"))
            extender = next((each for each in configuration.extenders or () if _is_ours(each, deployment)), None)
            for profile in configuration.profiles or [_ProfileJson()]:
                if (plugin := _plugin_arguments(profile)) or extender:
                    yield Profile(profile.scheduler_name, deployment, plugin, extender, own)
    except ValueError as error:
        raise UnavailableError(f"cannot read the scheduler {deployment}: {error}") from None


def _is_ours(extender: _Extender, deployment: Controller) -> bool:
    """Whether an extender is nodetopo's: it runs in the scheduler's pod, or its Service has our name."""
    on_loopback = any(f"//{host}" in extender.url_prefix for host in ("127.0.0.1", "localhost", "[::1]"))
    return (on_loopback and deployment.runs_extender) or "nodetopo" in extender.url_prefix


def _plugin_arguments(profile: _ProfileJson) -> _Arguments | None:
    points = filter(None, (profile.plugins or {}).values())
    if not any(plugin.name == _PLUGIN for point in points for plugin in point.enabled or ()):
        return None
    given = next((each.args for each in profile.plugin_config or () if each.name == _PLUGIN), None)
    return msgspec.convert(given or {}, _Arguments)
