"""Namespaces, whose labels affinity terms and webhooks select by."""

from collections.abc import Mapping
from typing import ClassVar

from nodetopo.model.base.value import Value
from nodetopo.model.objects.meta import Meta

NAME_LABEL = "kubernetes.io/metadata.name"  # the API server sets it on every namespace


class Namespace(Value, frozen=True):
    namespace: ClassVar[str] = ""

    name: str
    labels: Mapping[str, str]
    terminating: bool = False


class _Meta(Meta, frozen=True, omit_defaults=True):
    labels: dict[str, str] = {}
    deletion_timestamp: str | None = None


class NamespaceJson(Value, frozen=True):
    metadata: _Meta


def to_namespace(wire: NamespaceJson) -> Namespace:
    meta = wire.metadata
    return Namespace(meta.name, meta.labels | {NAME_LABEL: meta.name}, meta.deletion_timestamp is not None)
