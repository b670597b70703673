"""What every API object has, as the API server sends it."""

from nodetopo.model.base.value import Value


class OwnerReference(Value, frozen=True):
    kind: str = ""
    name: str = ""
    uid: str = ""
    controller: bool = False


class Meta(Value, frozen=True):
    """Subclass it to name further fields: each one costs time for every object."""

    uid: str = ""
    name: str = ""
    namespace: str = ""
    resource_version: str = ""


class Named(Value, frozen=True):
    """An object of which only the name matters."""

    metadata: Meta


def name_of(named: Named) -> str:
    return named.metadata.name
