"""The orders of /api/v1/pods, and the tokens by which a page goes on from the last."""

import base64
from collections.abc import Callable

import msgspec

from nodetopo.aggregator.usage.samples import NO_SAMPLE, PodSample
from nodetopo.aggregator.view import View
from nodetopo.cluster.pod_records import PodRecord
from nodetopo.model.base.errors import InputError, quoted
from nodetopo.model.usage.amounts import MEASURED

_AMOUNTS = ("requested", "limits", "used", "peak", "cumulative")

# A page goes on after the last one's place in the order, so pods that come and go make it skip or repeat no others.
Place = tuple[float, str, str, str, str]


def sample_of(view: View, pod: PodRecord) -> PodSample:
    sample = view.samples.get(pod.node)
    return sample.pods.get(pod.uid, NO_SAMPLE) if sample else NO_SAMPLE


def token_for(order: str, place: Place) -> str:
    return base64.urlsafe_b64encode(msgspec.json.encode((order, place))).decode().rstrip("=")


def place_in(token: str, order: str) -> Place:
    try:
        sorted_by, place = msgspec.json.decode(base64.urlsafe_b64decode(f"{token}=="), type=tuple[str, Place])
    except ValueError:
        raise InputError("continue is not a token from an earlier page") from None
    if sorted_by != order:
        raise InputError(f"continue is from a list sorted by {quoted(sorted_by)}")
    return place


def placer(view: View, order: str) -> Callable[[PodRecord], Place]:
    """The sort key for a value of `sortBy`. Raises InputError."""
    if order == "name":
        return lambda pod: (0, "", pod.namespace, pod.name, pod.uid)
    if order == "node":
        return lambda pod: (0, pod.node, pod.namespace, pod.name, pod.uid)
    if order == "restarts":
        return lambda pod: (-pod.restarts, "", pod.namespace, pod.name, pod.uid)
    field, _, resource = order.partition(".")
    if field not in _AMOUNTS or not resource:
        raise InputError(
            f"sortBy is {quoted(order)}, not name, node, restarts, or one of {', '.join(_AMOUNTS)} "
            "with a resource, such as used.cpu"
        )
    amount = _amount(view, field, resource)
    return lambda pod: (-float(amount(pod)), "", pod.namespace, pod.name, pod.uid)


def _amount(view: View, field: str, resource: str) -> Callable[[PodRecord], float]:
    """How to read a pod's amount, in any unit. What is unknown is negative, and so comes last."""
    if field in ("requested", "limits"):
        return lambda pod: getattr(pod.demand, field).get(resource, 0)
    if field == "cumulative":
        return lambda pod: sample_of(view, pod).cumulative().get(resource, -1)
    if resource not in MEASURED:
        raise InputError(f"sortBy names {quoted(resource)}, but only {', '.join(MEASURED)} are measured")
    figures, index = PodSample.used if field == "used" else PodSample.peak, MEASURED.index(resource)
    return lambda pod: figures(sample_of(view, pod))[index]
