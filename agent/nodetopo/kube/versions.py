"""Finds which version of a kind the API server serves."""

from dataclasses import replace

import msgspec

from nodetopo.kube.api import Api, ApiError, Kind
from nodetopo.model.base.value import Value


class _Resource(Value, frozen=True):
    name: str


class _ResourceList(Value, frozen=True):
    resources: tuple[_Resource, ...] = ()


def as_served(api: Api, kind: Kind) -> Kind:
    """The kind at the newest of its versions that the server has. Raises ApiError, with 404 where it has none.

    A list could not tell: the server answers 403 for a kind that it lacks, if the caller has no rights to it.
    """
    for version in (kind.api_version, *kind.older_versions):
        try:
            served = msgspec.json.decode(api.request("GET", f"/apis/{version}"), type=_ResourceList)
        except ValueError as error:
            raise ApiError(0, f"the list of the kinds of {version} is unreadable: {error}") from None
        except ApiError as error:
            if error.status != 404:
                raise
            continue
        if any(each.name == kind.plural for each in served.resources):
            return replace(kind, api_version=version, older_versions=())
    raise ApiError(404, f"the API server does not serve {kind.plural}")
