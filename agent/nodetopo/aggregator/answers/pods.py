"""The answers about pods: filtered, sorted and paged."""

import heapq
from bisect import bisect_right
from collections.abc import Callable, Mapping
from typing import NamedTuple
from weakref import WeakKeyDictionary

from nodetopo.aggregator.accounts.sums import sums
from nodetopo.aggregator.answers.dra import held_by_pod
from nodetopo.aggregator.answers.pod_order import Place, place_in, placer, sample_of, token_for
from nodetopo.aggregator.questions import Question, Route
from nodetopo.aggregator.state import AggregatorState
from nodetopo.aggregator.usage.samples import NO_SAMPLE, used_units
from nodetopo.aggregator.view import View
from nodetopo.api import documents
from nodetopo.cluster.pod_records import PodRecord
from nodetopo.model.base.errors import InputError, quoted
from nodetopo.model.base.selectors import parse_selector
from nodetopo.model.placement.pinning import can_be_pinned

PARAMETERS = {
    "namespace": "only this namespace's pods",
    "node": "only this node's pods",
    "labelSelector": "only the pods with these labels, as in kubectl",
    "state": "`bound`, `pending`, `pinnable` (Guaranteed, or with devices), `rejected` (by a kubelet, in the last "
    "hour) or `restarting`. Without it, the list has the bound and the pending pods",
    "search": "words that must all occur in the pod's name, owner, resources, reason or message",
    "sortBy": "`name`, `node`, `restarts`, or an amount such as `used.cpu`. Numbers come greatest first",
    "limit": "the size of a page: 500 by default, and at most 5,000",
    "continue": "from the previous page. The following pages come from one snapshot, which is kept for 10 s",
}

_USUAL_LIMIT, _LARGEST_LIMIT = 500, 5000
_STATES: dict[str, Callable[[PodRecord], bool]] = {
    "bound": lambda pod: bool(pod.node) and not pod.finished,
    "pending": lambda pod: not (pod.node or pod.finished or pod.is_placeholder),
    "pinnable": lambda pod: not pod.finished and (can_be_pinned(pod.demand) or bool(pod.generated_claims)),
    "rejected": lambda pod: bool(pod.node and pod.refusal),
    "restarting": lambda pod: bool(pod.restarting) and not pod.finished,
}
_KEPT_SECONDS = 10
_MOST_WORDS = 20


class _Listing(NamedTuple):
    """The sorted pods of one query, so that its pages do not each go through all the cluster's."""

    query: Mapping[str, str]
    made_at: float
    place: Callable[[PodRecord], Place]
    pods: list[PodRecord]


_listings = WeakKeyDictionary[AggregatorState, _Listing]()


def list_pods(asked: Question) -> documents.PodPage:
    """A page of pods."""
    view, order = asked.state.view(), asked.query.get("sortBy") or "name"
    place, limit = placer(view, order), _limit(asked.query.get("limit"))
    query = {name: value for name, value in asked.query.items() if name not in ("limit", "continue")}
    listing = _listings.get(asked.state)
    expired = listing and view.now - listing.made_at > _KEPT_SECONDS
    token = asked.query.get("continue")
    if listing and (expired or (listing.query == query and not token)):  # no page may be older than the first
        del _listings[asked.state]
        listing = None
    if token:
        after = place_in(token, order)
        if not (listing and listing.query == query):
            pods = sorted(_chosen(asked.state, query), key=place)
            listing = _listings[asked.state] = _Listing(query, view.now, place, pods)
        place, pods = listing.place, listing.pods
        start = bisect_right(pods, after, key=place)
        page = pods[start : start + limit + 1]
    else:
        pods = _chosen(asked.state, query)
        page = heapq.nsmallest(limit + 1, pods, key=place)
    following = token_for(order, place(page[limit - 1])) if len(page) > limit else ""
    return documents.PodPage([_pod(view, pod) for pod in page[:limit]], len(pods), following, age=asked.watches.age())


ROUTES = (Route("GET", "pods", list_pods, PARAMETERS),)


def _chosen(known: AggregatorState, query: Mapping[str, str]) -> list[PodRecord]:
    state, selector = query.get("state"), parse_selector(query.get("labelSelector", ""))
    if state and state not in _STATES:
        raise InputError(f"state is {quoted(state)}, not one of {', '.join(_STATES)}")
    if state == "rejected":
        pods = known.rejected()
    else:
        pods = known.cluster.pods_on(query["node"]) if query.get("node") else known.cluster.pods.values()
    if namespace := query.get("namespace"):
        pods = [pod for pod in pods if pod.namespace == namespace]
    if node := query.get("node"):
        pods = [pod for pod in pods if pod.node == node]
    if selector.requirements:
        pods = [pod for pod in pods if selector.matches(pod.labels)]
    pods = list(filter(_STATES[state], pods)) if state else [pod for pod in pods if not pod.finished]
    if words := set(query.get("search", "").lower().split()):
        if len(words) > _MOST_WORDS:
            raise InputError(f"search has more than the limit of {_MOST_WORDS} words")
        return [pod for pod in pods if all(map(_searched_text(pod).__contains__, words))]
    return pods


def _searched_text(pod: PodRecord) -> str:
    why = f"{pod.refusal.reason} {pod.refusal.message}" if pod.refusal else ""
    return f"{pod.namespace}/{pod.name} {pod.owner} {' '.join(pod.demand.requested)} {why}".lower()


def _limit(text: str | None) -> int:
    if not text:
        return _USUAL_LIMIT
    if not (text.isdecimal() and len(text) < 20 and int(text)):
        raise InputError(f"limit is {quoted(text)}, not a positive whole number")
    return min(int(text), _LARGEST_LIMIT)


def _pod(view: View, pod: PodRecord) -> documents.PodDocument:
    sample, refusal = sample_of(view, pod), pod.refusal
    return documents.PodDocument(
        namespace=pod.namespace,
        name=pod.name,
        uid=pod.uid,
        node=pod.node,
        phase=pod.phase,
        qos=pod.demand.qos,
        owner=pod.owner,
        scheduler_name=pod.scheduler_name,
        requested=sums(pod.demand.requested),
        limits=sums(pod.demand.limits),
        used=used_units(sample.used()),
        peak=used_units(sample.peak()),
        cumulative=sample.cumulative(),
        usage_age=None if sample is NO_SAMPLE else view.age(view.samples[pod.node].taken_at),
        dra=held_by_pod(devices, pod.namespace, pod.name) if (devices := view.devices.get(pod.node)) else {},
        restarts=pod.restarts,
        restarting=pod.restarting,
        reason=refusal.reason if refusal else "",
        message=refusal.message if refusal else "",
        since=refusal.at if refusal else None,
        making_room=() if pod.node else pod.room_conditions,
    )
