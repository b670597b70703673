"""`Api` in memory. It stores, selects and notifies; it does not validate or default, and a list is one page."""

import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple
from urllib.parse import unquote

import msgspec

from nodetopo.kube.api import APPLY, JSON, MERGE, PODS, STRATEGIC_MERGE, ApiError, Kind, Query
from nodetopo.kube.times import timestamp
from nodetopo.model.base.errors import InputError
from nodetopo.model.base.selectors import parse_selector

Object = dict[str, Any]  # never changed once it is stored
_Filter = Callable[[Object], bool]

_HISTORY = 1000  # changes from which a watch can resume
_OF_PODS = (["binding"], ["eviction"])  # an eviction passes no disruption budget here


class _Target(NamedTuple):
    kind: Kind
    namespace: str
    name: str = ""
    subresource: str = ""


class _Change(NamedTuple):
    version: int
    kind: Kind
    before: Object | None
    after: Object | None


class MemoryApi:
    namespace = "default"

    def __init__(self, kinds: Iterable[Kind]) -> None:
        """It serves these kinds. Any other answers 404, as one whose CRD is not installed does."""
        self._objects: dict[Kind, dict[tuple[str, str], Object]] = {kind: {} for kind in kinds}
        self._lock = threading.Lock()
        self._version = 1
        self._history: deque[_Change] = deque(maxlen=_HISTORY)
        self._watches: list[_Watch] = []

    def request(
        self,
        method: str,
        path: str,
        query: Query | None = None,
        body: bytes | None = None,
        *,
        content_type: str = JSON,
        timeout: float = 30,
    ) -> bytes:
        if served := [{"name": kind.plural} for kind in self._objects if path == f"/apis/{kind.api_version}"]:
            return msgspec.json.encode({"resources": served})
        target = self._parse(path)
        try:
            sent = msgspec.json.decode(body or b"{}", type=Object)
        except ValueError as error:
            raise _refusal(400, f"the body is unreadable: {error}") from None
        with self._lock:
            if target.subresource == "binding":
                answer = self._bind(method, target, sent)
            elif target.subresource == "eviction":
                options = sent.get("deleteOptions", {})
                answer = self._get(target) if options.get("dryRun") else self._delete(target, options)
            elif method == "GET":
                answer = self._get(target) if target.name else self._list(target, query or {})
            elif method == "POST" and not target.name:
                answer = self._create(target, sent)
            elif method == "PATCH" and target.name and content_type in (APPLY, MERGE):
                answer = self._patch(target, sent, applied=content_type == APPLY)
            elif method == "PATCH" and target.subresource == "status" and content_type == STRATEGIC_MERGE:
                answer = self._patch(target, _with_merged_conditions(self._get(target), sent), applied=False)
            elif method == "DELETE" and target.name:
                answer = self._delete(target, sent)
            else:
                raise _refusal(405, f"{method} {path} as {content_type} is not supported")
        return msgspec.json.encode(answer)

    def stream(self, path: str, query: Query, *, silence: float) -> "_Watch":
        target = self._parse(path)
        watch = _Watch(target.kind, _filter(target, query), silence)
        with self._lock:
            since = int(query.get("resourceVersion") or 0)
            if not since:
                missed = [_Change(0, target.kind, None, each) for each in self._objects[target.kind].values()]
            elif since < self._version - len(self._history):
                raise _refusal(410, f"too old resource version: {since}")
            else:
                missed = [change for change in self._history if change.version > since]
            for change in missed:
                watch.offer(change)
            self._watches = [*(each for each in self._watches if not each.closed), watch]
        return watch

    def _parse(self, path: str) -> _Target:
        for kind in self._objects:
            root = kind.path().removesuffix(kind.plural)
            steps = [unquote(step) for step in path.removeprefix(root).split("/")]
            namespace, steps = (steps[1], steps[2:]) if steps[0] == "namespaces" and len(steps) > 2 else ("", steps)
            if steps[0] == kind.plural and steps[2:] in ([], ["status"], *(_OF_PODS if kind == PODS else ())):
                return _Target(kind, namespace, *steps[1:])
        raise _refusal(404, "the server could not find the requested resource")

    def _get(self, target: _Target) -> Object:
        if found := self._objects[target.kind].get((target.namespace, target.name)):
            return found
        raise _refusal(404, f'{target.kind.plural} "{target.name}" not found')

    def _list(self, target: _Target, query: Query) -> Object:
        wanted, stored = _filter(target, query), self._objects[target.kind]
        items = [stored[key] for key in sorted(stored) if wanted(stored[key])]
        return {"metadata": {"resourceVersion": str(self._version)}, "items": items}

    def _create(self, target: _Target, sent: Object) -> Object:
        metadata = sent.get("metadata", {})
        generated = metadata.get("generateName") and metadata["generateName"] + uuid.uuid4().hex[:5]
        target = target._replace(name=target.name or metadata.get("name") or generated or "")
        if not target.name:
            raise _refusal(422, "metadata.name is required")
        if (target.namespace, target.name) in self._objects[target.kind]:
            raise _refusal(409, f'{target.kind.plural} "{target.name}" already exists')
        given = {"name": target.name, "namespace": target.namespace or None, "uid": str(uuid.uuid4())}
        return self._store(
            target,
            None,
            _merged({"metadata": {"creationTimestamp": timestamp(time.time())}}, sent, {"metadata": given}),
        )

    def _patch(self, target: _Target, sent: Object, *, applied: bool) -> Object:
        if applied and not target.subresource and (target.namespace, target.name) not in self._objects[target.kind]:
            return self._create(target, sent)
        before = self._get(target)
        _check_preconditions(before, sent.get("metadata", {}))
        if target.subresource:
            marks = {key: value for key, value in sent.get("metadata", {}).items() if key in ("annotations", "labels")}
            sent = {"status": sent.get("status", {}), "metadata": marks if target.kind == PODS else {}}
        # An apply replaces each top-level field that it names, as if they had one manager.
        kept = {key: value for key, value in before.items() if not applied or key == "metadata" or key not in sent}
        after = _merged(kept, sent)
        return before if after == before else self._store(target, before, after)

    def _bind(self, method: str, target: _Target, binding: Object) -> Object:
        if method != "POST":
            raise _refusal(405, "a binding can only be created")
        pod, metadata = self._get(target), binding.get("metadata", {})
        _check_preconditions(pod, metadata)
        if not (node := _field(binding, "target.name")):
            raise _refusal(422, "target.name is required")
        if _field(pod, "metadata.deletionTimestamp"):
            raise _refusal(409, f"pod {target.name} is being deleted, cannot be assigned to a host")
        if assigned := _field(pod, "spec.nodeName"):
            raise _refusal(409, f'pod {target.name} is already assigned to node "{assigned}"')
        if _field(pod, "spec.schedulingGates") not in ("", "[]"):
            raise _refusal(409, f"pod {target.name} has non-empty .spec.schedulingGates")
        conditions = [each for each in pod.get("status", {}).get("conditions", ()) if each["type"] != "PodScheduled"]
        bound = {
            "metadata": {"annotations": metadata["annotations"]} if metadata.get("annotations") else {},
            "spec": {"nodeName": node},
            "status": {"conditions": [*conditions, {"type": "PodScheduled", "status": "True"}]},
        }
        self._store(target, pod, _merged(pod, bound))
        return {"kind": "Status", "status": "Success", "code": 201}

    def _delete(self, target: _Target, options: Object) -> Object:
        before = self._get(target)
        _check_preconditions(before, options.get("preconditions", {}))
        if target.kind == PODS and _field(before, "spec.nodeName") and options.get("gracePeriodSeconds") != 0:
            # The kubelet ends the pod, and then deletes it for good.
            after = _merged({"metadata": {"deletionTimestamp": timestamp(time.time())}}, before)
            return before if after == before else self._store(target, before, after)
        del self._objects[target.kind][target.namespace, target.name]
        self._announce(_Change(self._version + 1, target.kind, before, None))
        return before

    def _store(self, target: _Target, before: Object | None, after: Object) -> Object:
        after = self._objects[target.kind][target.namespace, target.name] = _at_version(after, self._version + 1)
        self._announce(_Change(self._version + 1, target.kind, before, after))
        return after

    def _announce(self, change: _Change) -> None:
        self._version = change.version
        self._history.append(change)
        for watch in self._watches:
            watch.offer(change)


class _Watch:
    def __init__(self, kind: Kind, wanted: _Filter, silence: float) -> None:
        self.closed = False
        self._kind, self._wanted, self._silence = kind, wanted, silence
        self._lines: SimpleQueue[bytes] = SimpleQueue()

    def offer(self, change: _Change) -> None:
        """An object that enters or leaves the selection is added or deleted, as far as this watch can tell."""
        if self.closed or change.kind != self._kind:
            return
        before, after = (each if each and self._wanted(each) else None for each in (change.before, change.after))
        if after:
            self._send("MODIFIED" if before else "ADDED", after)
        elif before:
            self._send("DELETED", _at_version(before, change.version))

    def __iter__(self) -> Iterator[bytes]:
        try:
            while line := self._lines.get(timeout=self._silence):
                yield line
        except Empty:
            return
        finally:
            self.closed = True

    def close(self) -> None:
        self.closed = True
        self._lines.put(b"")

    def _send(self, event: str, subject: Object) -> None:
        self._lines.put(msgspec.json.encode({"type": event, "object": subject}) + b"\n")


def _filter(target: _Target, query: Query) -> _Filter:
    try:
        labels = parse_selector(query.get("labelSelector", ""))
    except InputError as error:
        raise _refusal(400, str(error)) from None
    fields = [("metadata.namespace", target.namespace, True)] if target.namespace else []
    for term in filter(None, query.get("fieldSelector", "").split(",")):
        path, operator, value = term.replace("==", "=").partition("=")
        if not operator:
            raise _refusal(400, f"the field selector {term!r} has no operator")
        fields.append((path.removesuffix("!"), value, not path.endswith("!")))

    def wanted(candidate: Object) -> bool:
        return all((_field(candidate, path) == value) == equal for path, value, equal in fields) and labels.matches(
            candidate["metadata"].get("labels", {})
        )

    return wanted


def _field(source: Any, path: str) -> str:
    for step in path.split("."):
        source = source.get(step, "") if isinstance(source, dict) else ""
    return str(source)


def _merged(base: Object, *patches: Object) -> Object:
    """A JSON merge patch, which leaves `base` as it was."""
    result = dict(base)
    for patch in patches:
        for key, value in patch.items():
            if value is None:
                result.pop(key, None)
            elif isinstance(value, dict):
                result[key] = _merged(result[key] if isinstance(result.get(key), dict) else {}, value)
            else:
                result[key] = value
    return result


def _with_merged_conditions(stored: Object, patch: Object) -> Object:
    """A strategic merge patch of a status, as a JSON merge patch."""
    if not (sent := patch.get("status", {}).get("conditions")):
        return patch
    by_type = {each["type"]: each for each in (*stored.get("status", {}).get("conditions", ()), *sent)}
    fields = {name: value for name, value in patch["status"].items() if not name.startswith("$")}
    return patch | {"status": fields | {"conditions": [each for each in by_type.values() if "$patch" not in each]}}


def _at_version(subject: Object, version: int) -> Object:
    return _merged(subject, {"metadata": {"resourceVersion": str(version)}})


def _check_preconditions(stored: Object, expected: Object) -> None:
    for key in ("uid", "resourceVersion"):
        if expected.get(key) not in (None, "", stored["metadata"][key]):
            raise _refusal(409, f"the {key} of {stored['metadata']['name']} is not {expected[key]}")


def _refusal(status: int, message: str) -> ApiError:
    return ApiError(status, f"{message} ({status})")
