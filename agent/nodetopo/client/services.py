"""Finding the aggregator's Service, whatever its name and namespace, and the way to it through the API server."""

import contextlib
import enum
from collections.abc import Callable, Iterator
from functools import partial
from http import HTTPStatus
from typing import NamedTuple

from nodetopo.api.names import AGGREGATOR_LABELS
from nodetopo.client.authorization import may_not_view
from nodetopo.client.remote import Remote
from nodetopo.kube.api import SERVICES, Kind, RefusedError, TimedOutError
from nodetopo.kube.client import Client
from nodetopo.kube.decoding import Wire
from nodetopo.kube.tokens import Account, viewer_beside
from nodetopo.kube.watch import list_objects
from nodetopo.model.base.units import some
from nodetopo.model.base.value import Value
from nodetopo.model.objects.meta import Meta, Named

_CLUSTER_ROLE_BINDINGS = Kind("rbac.authorization.k8s.io/v1", "clusterrolebindings")
_PROBE_SECONDS = 5
_MOST_TRIED = 3


class Service(NamedTuple):
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def viewer(self) -> Account:
        """The service account whose tokens it accepts."""
        return viewer_beside(self.namespace, self.name, "aggregator")


USUAL_SERVICE = Service("nodetopo", "nodetopo-aggregator")


class Obstacle(enum.IntEnum):
    """Why no aggregator is asked. Of several, the greatest tells most."""

    NOT_INSTALLED = enum.auto()
    FORBIDDEN = enum.auto()
    NO_TOKEN = enum.auto()
    DOWN = enum.auto()
    PROXY_TIMEOUT = enum.auto()


LACK_OF_RIGHTS = (Obstacle.FORBIDDEN, Obstacle.NO_TOKEN)


class Absence(NamedTuple):
    obstacle: Obstacle
    cause: str  # a clause, to follow "because"


class _RoleBinding(Value, frozen=True):
    metadata: Meta
    subjects: tuple[Meta, ...] = ()


def find_aggregator(api: Client, authorization: Callable[[Service], str]) -> Remote | Absence:
    """The first aggregator that answers, or why none does. Raises ApiError where the API server itself is at fault."""
    absences = []
    for service, doubt in _candidates(api):
        reached = reach(api, service, authorization)
        if isinstance(reached, Remote):
            reached.remark = doubt and f"Asked {reached.name}, {doubt}. Choose with --aggregator NAMESPACE/SERVICE."
        if isinstance(reached, Remote) or reached.obstacle is Obstacle.PROXY_TIMEOUT:
            return reached
        absences.append(reached)
    return max(reversed(absences), key=lambda absence: absence.obstacle)


def reach(api: Client, service: Service, authorization: Callable[[Service], str]) -> Remote | Absence:
    """The aggregator behind a Service, over HTTP or HTTPS. Raises ApiError where the API server is at fault."""
    refusals = []
    for scheme in ("https", "http"):  # in this order, as the probe of one with TLS answers both
        prefix = f"{SERVICES.path(f'{scheme}:{service.name}:http', service.namespace)}/proxy"
        try:
            api.request("GET", f"{prefix}/healthz", timeout=_PROBE_SECONDS)
        except TimedOutError:
            _require_an_answer(api)
            return _timed_out(service)
        except RefusedError as error:
            if error.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.TOO_MANY_REQUESTS):
                raise
            if error.status == HTTPStatus.GATEWAY_TIMEOUT:
                return _timed_out(service)
            if error.status == HTTPStatus.NOT_FOUND:
                return Absence(Obstacle.NOT_INSTALLED, "no aggregator is installed")
            refusals.append(error)
        else:
            return Remote(
                f"the aggregator {service}", api, prefix, partial(authorization, service), tls=scheme == "https"
            )
    if failure := next((error for error in reversed(refusals) if error.status != HTTPStatus.FORBIDDEN), None):
        return Absence(Obstacle.DOWN, f"the aggregator {service} does not answer: {failure}")
    return Absence(Obstacle.FORBIDDEN, may_not_view(service.viewer))


def viewers(api: Client) -> Iterator[Account]:
    """The viewer accounts of the aggregators that may be installed, the likeliest first."""
    return (service.viewer for service, _ in _candidates(api))


def _candidates(api: Client) -> Iterator[tuple[Service, str]]:
    """Each Service, and what makes it a doubtful choice. The usual name needs no list."""
    yield USUAL_SERVICE, ""
    if not (services := _labelled_services(api) - {USUAL_SERVICE}):
        return
    # Any tenant can put the labels on a Service, but only an administrator on a ClusterRoleBinding.
    bindings = _labelled(api, _CLUSTER_ROLE_BINDINGS, _RoleBinding) or ()
    vouched = {subject.namespace for binding in bindings for subject in binding.subjects}
    ranked = sorted(services, key=lambda each: (each.namespace not in vouched, each.namespace != api.namespace, each))
    for service in ranked[:_MOST_TRIED]:
        trusted, others = service.namespace in vouched, [str(each) for each in ranked if each != service]
        doubt = f"and not {some(others, 3)}" if others else "" if trusted else "which was found by its labels"
        yield service, doubt


def _labelled_services(api: Client) -> set[Service]:
    """The aggregators' Services in every namespace, or for a user who may not list those, in the context's."""
    if (listed := _labelled(api, SERVICES, Named)) is None:
        listed = _labelled(api, SERVICES, Named, api.namespace)
    return {Service(each.metadata.namespace, each.metadata.name) for each in listed or ()}


def _labelled(api: Client, kind: Kind, wire: type[Wire], namespace: str = "") -> list[Wire] | None:
    with contextlib.suppress(RefusedError):
        return list_objects(api, kind, wire, namespace=namespace, label_selector=AGGREGATOR_LABELS)
    return None


def _require_an_answer(api: Client) -> None:
    """Tells a silent API server from a silent proxy. A refusal is an answer too."""
    with contextlib.suppress(RefusedError):
        api.request("GET", "/version", timeout=_PROBE_SECONDS)


def _timed_out(service: Service) -> Absence:
    return Absence(
        Obstacle.PROXY_TIMEOUT,
        f"the API server answers, but its service proxy to {service} timed out: a firewall keeps the control plane "
        f"from the pod's port, or the aggregator hangs. To go round the proxy, run `kubectl port-forward -n "
        f"{service.namespace} service/{service.name} 8080:http` and pass `--aggregator https://127.0.0.1:8080`",
    )
