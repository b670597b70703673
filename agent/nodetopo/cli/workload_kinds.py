"""Resolves the KIND of KIND/NAME to an API resource. It accepts the same spellings as kubectl."""

from collections.abc import Iterator

import msgspec

from nodetopo.kube.api import PODS, Kind
from nodetopo.kube.client import Client
from nodetopo.model.base.value import Value

_DISCOVERY = ", ".join(
    f"application/json;g=apidiscovery.k8s.io;v={version};as=APIGroupDiscoveryList" for version in ("v2", "v2beta1")
)
_BUILT_IN = {
    PODS: ("pod", "po"),
    Kind("v1", "replicationcontrollers"): ("replicationcontroller", "rc"),
    Kind("v1", "podtemplates"): ("podtemplate",),
    Kind("apps/v1", "deployments"): ("deployment", "deploy"),
    Kind("apps/v1", "statefulsets"): ("statefulset", "sts"),
    Kind("apps/v1", "daemonsets"): ("daemonset", "ds"),
    Kind("apps/v1", "replicasets"): ("replicaset", "rs"),
    Kind("batch/v1", "jobs"): ("job",),
    Kind("batch/v1", "cronjobs"): ("cronjob", "cj"),
}


class _Resource(Value, frozen=True):
    resource: str
    scope: str = ""
    singular_resource: str = ""
    short_names: tuple[str, ...] = ()


class _Version(Value, frozen=True):
    version: str
    resources: tuple[_Resource, ...] = ()


class _GroupName(Value, frozen=True):
    name: str = ""


class _Group(Value, frozen=True):
    metadata: _GroupName
    versions: tuple[_Version, ...] = ()  # the preferred one first


class _Discovery(Value, frozen=True):
    items: tuple[_Group, ...] = ()


def built_in_kind(word: str) -> Kind | None:
    return next((kind for kind, names in _BUILT_IN.items() if word.lower() in _spellings(kind, names)), None)


def served_kind(api: Client, word: str) -> tuple[Kind, bool] | None:
    """The kind that API discovery lists under that name, and whether it is namespaced."""
    served = msgspec.json.decode(api.request("GET", "/apis", headers={"Accept": _DISCOVERY}), type=_Discovery)
    for group in served.items:
        for version in group.versions:
            for each in version.resources:
                kind = Kind(f"{group.metadata.name}/{version.version}", each.resource)
                if word.lower() in _spellings(kind, (each.singular_resource, *each.short_names)):
                    return kind, each.scope != "Cluster"
    return None


def _spellings(kind: Kind, names: tuple[str, ...]) -> Iterator[str]:
    """Such as deploy, deployments.apps and deployment.v1.apps."""
    group, _, version = kind.api_version.rpartition("/")
    for name in (kind.plural, *names):
        yield from (name, f"{name}.{group}", f"{name}.{version}.{group}")
