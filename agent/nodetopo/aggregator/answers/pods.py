"""The answers about pods: filtered, sorted and paged."""

import base64
import heapq
import math
from collections.abc import Callable, Mapping, Sequence

import msgspec

from nodetopo.aggregator.questions import Question, Route
from nodetopo.api import documents
from nodetopo.cluster.accounts.pod_records import PodRecord
from nodetopo.cluster.accounts.sums import sums
from nodetopo.cluster.usage.samples import NO_SAMPLE, PodSample, used_units
from nodetopo.cluster.view import View
from nodetopo.model.base.errors import InputError, quoted
from nodetopo.model.base.selectors import parse_selector
from nodetopo.model.usage.amounts import MEASURED

PARAMETERS = ("namespace", "node", "labelSelector", "state", "sortBy", "limit", "continue")

_USUAL_LIMIT, _LARGEST_LIMIT = 500, 5000
_STATES: dict[str, Callable[[PodRecord], bool]] = {
    "bound": lambda pod: bool(pod.node) and not pod.finished,
    "pending": lambda pod: not pod.node and not pod.finished,
    "rejected": lambda pod: bool(pod.node and pod.refusal),
    "restarting": lambda pod: bool(pod.restarting) and not pod.finished,
}
_AMOUNTS = ("requested", "limits", "used", "peak", "cumulative")

# A page goes on after the last one's place in the order, so pods that come and go make it skip or repeat no others.
_Place = tuple[float, str, str, str, str]


def pod_page(view: View, pods: Sequence[PodRecord], query: Mapping[str, str], age: float) -> documents.PodPage:
    order = query.get("sortBy") or "name"
    place, limit, after = _order(view, order), _limit(query.get("limit")), _after(query.get("continue"), order)
    chosen = _filter(pods, query)
    placed = ((here, pod) for pod in chosen if (here := place(pod)) > after)
    page = heapq.nsmallest(limit + 1, placed, key=lambda pair: pair[0])
    token = msgspec.json.encode((order, page[limit - 1][0])) if len(page) > limit else b""
    items = [_pod(view, pod) for _, pod in page[:limit]]
    return documents.PodPage(items, len(chosen), base64.urlsafe_b64encode(token).decode().rstrip("="), age=age)


def _filter(pods: Sequence[PodRecord], query: Mapping[str, str]) -> list[PodRecord]:
    state, selector = query.get("state"), parse_selector(query.get("labelSelector", ""))
    if state and state not in _STATES:
        raise InputError(f"state is {quoted(state)}, not one of {', '.join(_STATES)}")
    if namespace := query.get("namespace"):
        pods = [pod for pod in pods if pod.namespace == namespace]
    if node := query.get("node"):
        pods = [pod for pod in pods if pod.node == node]
    if selector.requirements:
        pods = [pod for pod in pods if selector.matches(pod.labels)]
    return list(filter(_STATES[state], pods)) if state else [pod for pod in pods if not pod.finished]


def _order(view: View, order: str) -> Callable[[PodRecord], _Place]:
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
    """In any unit. What is unknown is negative, and so comes last."""
    if field in ("requested", "limits"):
        return lambda pod: getattr(pod.demand, field).get(resource, 0)
    if field == "cumulative":
        return lambda pod: _sample(view, pod).cumulative().get(resource, -1)
    if resource not in MEASURED:
        raise InputError(f"sortBy names {quoted(resource)}, but only {', '.join(MEASURED)} are measured")
    figures, index = PodSample.used if field == "used" else PodSample.peak, MEASURED.index(resource)
    return lambda pod: figures(_sample(view, pod))[index]


def _limit(text: str | None) -> int:
    if not text:
        return _USUAL_LIMIT
    if not (text.isdecimal() and len(text) < 20 and int(text)):
        raise InputError(f"limit is {quoted(text)}, not a positive whole number")
    return min(int(text), _LARGEST_LIMIT)


def _after(token: str | None, order: str) -> _Place:
    if not token:
        return -math.inf, "", "", "", ""
    try:
        sorted_by, place = msgspec.json.decode(base64.urlsafe_b64decode(f"{token}=="), type=tuple[str, _Place])
    except ValueError:
        raise InputError("continue is not a token from an earlier page") from None
    if sorted_by != order:
        raise InputError(f"continue is from a list sorted by {quoted(sorted_by)}")
    return place


def _pod(view: View, pod: PodRecord) -> documents.PodDocument:
    sample, refusal = _sample(view, pod), pod.refusal
    return documents.PodDocument(
        namespace=pod.namespace,
        name=pod.name,
        uid=pod.uid,
        node=pod.node,
        phase=pod.phase,
        qos=pod.demand.qos,
        requested=sums(pod.demand.requested),
        limits=sums(pod.demand.limits),
        used=used_units(sample.used()),
        peak=used_units(sample.peak()),
        cumulative=sample.cumulative(),
        usage_age=None if sample is NO_SAMPLE else view.age(view.samples[pod.node].taken_at),
        restarts=pod.restarts,
        restarting=pod.restarting,
        reason=refusal.reason if refusal else "",
        message=refusal.message if refusal else "",
        since=refusal.at if refusal else None,
    )


def _sample(view: View, pod: PodRecord) -> PodSample:
    sample = view.samples.get(pod.node)
    return sample.pods.get(pod.uid, NO_SAMPLE) if sample else NO_SAMPLE


def list_pods(asked: Question) -> documents.PodPage:
    state, query = asked.state, asked.query
    if query.get("state") == "rejected":
        pods = state.rejected()
    else:
        pods = state.pods_on(query["node"]) if query.get("node") else state.pods.values()
    return pod_page(state.view(), pods, query, asked.watches.age())


ROUTES = (Route("GET", "pods", list_pods, PARAMETERS),)
