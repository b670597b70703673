"""List and watch, against a scripted API server and on virtual time."""

import json
import logging

import pytest

from nodetopo.kube import watch as watching
from nodetopo.kube.api import PODS, RESOURCE_SLICES, TOPOLOGIES, ApiError
from nodetopo.kube.watch import Store, Watch
from nodetopo.model.base.value import Value
from nodetopo.model.objects.meta import Meta


class Thing(Value, frozen=True):
    metadata: Meta
    size: int = 0


def thing(uid, size=1, version=""):
    return {"metadata": {"uid": uid, "name": uid, "resourceVersion": version}, "size": size}


def page(version, *items, more=""):
    return json.dumps({"metadata": {"resourceVersion": version, "continue": more}, "items": items}).encode()


def event(kind, subject):
    return json.dumps({"type": kind, "object": subject}).encode() + b"\n"


def failure(code, **details):
    return event("ERROR", {"kind": "Status", "code": code, "message": "told", "details": details})


class Script:
    """The API server, the clock and the watch's events. A step is a list's body, an error, or a watch's list of
    pieces, errors and seconds that pass. The watch stops when no step is left."""

    def __init__(self, monkeypatch, *steps, kind=PODS, **options):
        self.steps, self.now, self.done = list(steps), 1000.0, False
        self.queries, self.waits, self.states, self.contents, self.silences = [], [], [], [], []
        self.store = Store(lambda: self.contents.append(self.store.items))
        monkeypatch.setattr(watching, "time", self)
        on_state = lambda: self.states.append(self.watch.state)  # noqa: E731
        self.watch = Watch(self, kind, Thing, lambda each: each.size, self.store, on_state=on_state, **options)
        monkeypatch.setattr(self.watch, "_stopped", self)
        monkeypatch.setattr(self.watch, "_woken", self)
        self.watch.run()
        assert not self.steps

    def request(self, _method, _path, query, **_):
        assert "watch" not in query
        step = self._next(query)
        assert isinstance(step, bytes)
        return step

    def stream(self, _path, query, *, silence):
        assert query["watch"] == "true"
        self.silences.append(silence)
        step = self._next(query)
        assert isinstance(step, list)
        return self._play(step)

    def monotonic(self):
        return self.now

    def is_set(self):
        return self.done

    def clear(self):
        """The script never ends a wait early, so there is nothing to clear."""

    def wait(self, seconds):
        if not self.done:
            self.waits.append(seconds)
            self.now += seconds

    def calls(self):
        return [f"watch {each['resourceVersion']}" if "watch" in each else "list" for each in self.queries]

    def _next(self, query):
        if not self.steps:
            self.done = True
            raise ApiError(0, "the script is over")
        self.queries.append(dict(query))
        if isinstance(step := self.steps.pop(0), ApiError):
            raise step
        return step

    def _play(self, pieces):
        for piece in pieces:
            if isinstance(piece, ApiError):
                raise piece
            if isinstance(piece, int):
                self.now += piece
            else:
                yield piece


@pytest.fixture
def play(monkeypatch):
    return lambda *steps, **options: Script(monkeypatch, *steps, **options)


def test_it_resumes_from_the_last_version_without_listing_again(play):
    added, changed = event("ADDED", thing("b", 2, "6")), event("MODIFIED", thing("a", 3, "7"))
    run = play(page("5", thing("a")), [added, changed], [event("DELETED", thing("b", 2, "8"))], [])
    assert run.calls() == ["list", "watch 5", "watch 7", "watch 8"]
    assert run.contents == [{"a": 1}, {"a": 1, "b": 2}, {"a": 3, "b": 2}, {"a": 3}]


@pytest.mark.parametrize("ending", [ApiError(410, "gone"), [failure(410)], ApiError(504, "too large"), [failure(504)]])
def test_an_expired_version_brings_a_new_list_that_drops_what_vanished(play, ending):
    run = play(page("5", thing("a"), thing("b")), ending, page("9", thing("b"), thing("c")), [], from_cache=True)
    assert run.calls() == ["list", "watch 5", "list", "watch 9"]
    assert run.contents == [{"a": 1, "b": 1}, {"b": 1, "c": 1}]
    assert run.queries[0]["resourceVersion"] == "0"
    assert "resourceVersion" not in run.queries[2]  # a cache might answer with older data than we had


def test_pages_reach_the_sink_only_as_a_whole_list(play):
    broken = page("9", thing("x"), more="t"), ApiError(500, "oops")
    whole = page("10", thing("b"), more="u"), page("10", thing("c"))
    run = play(page("5", thing("a")), [failure(410)], *broken, *whole, [], label_selector="a=b")
    assert run.contents == [{"a": 1}, {"b": 1, "c": 1}]
    assert [each.get("continue") for each in run.queries[2:6]] == [None, "t", None, "u"]
    assert all(each["limit"] == "500" for each in run.queries[2:6])
    assert all(each["labelSelector"] == "a=b" for each in run.queries)


def test_an_expired_continuation_falls_back_to_one_full_list(play):
    run = play(page("5", thing("stale"), more="t"), ApiError(410, "expired"), page("8", thing("a")), [])
    assert run.queries[2] == {}
    assert run.contents == [{"a": 1}]
    assert run.calls()[-1] == "watch 8"


def test_bookmarks_and_unknown_events_move_the_version_and_nothing_else(play):
    bookmark = event("BOOKMARK", {"metadata": {"resourceVersion": "20"}})
    run = play(page("5"), [bookmark], [event("NOVEL", thing("a", 1, "21"))], [])
    assert run.queries[1]["allowWatchBookmarks"] == "true"
    assert run.calls() == ["list", "watch 5", "watch 20", "watch 21"]
    assert run.contents == []


def test_watches_end_at_scattered_times_and_on_silence(play):
    run = play(page("5"), *[[75]] * 20)
    timeouts = {int(each["timeoutSeconds"]) for each in run.queries[1:]}
    assert len(timeouts) > 5
    assert 300 <= min(timeouts) <= max(timeouts) <= 600
    assert 60 < run.silences[0] < 120
    assert run.waits == []
    assert not any(state.problem for state in run.states)


@pytest.mark.parametrize("step", [ApiError(0, "refused"), ApiError(429, "slow down"), [failure(500)], []])
def test_failures_and_empty_watches_back_off_and_keep_the_version(play, step):
    run = play(page("5"), *[step] * 9, [60], step, longest_delay=8)
    assert set(run.calls()[1:]) == {"watch 5"}
    for wait, base in zip(run.waits, [0.25, 0.5, 1, 2, 4, 8, 8, 8, 8, 0.25], strict=True):
        assert base / 2 <= wait <= base * 1.5
    assert len(set(run.waits[5:9])) == 4


@pytest.mark.parametrize("step", [ApiError(429, "slow down", retry_after=20), [failure(503, retryAfterSeconds=20)]])
def test_retry_after_is_honoured(play, step):
    assert 20 <= play(page("5"), step).waits[0] <= 25


def test_lines_are_whole_however_they_are_cut_and_a_truncated_one_comes_again(play):
    long = event("ADDED", thing("a", 1, "6") | {"padding": "x" * 3_000_000})
    cut = event("ADDED", thing("b", 22, "7"))
    pieces = [long[start : start + 65536] for start in range(0, len(long), 65536)]
    run = play(page("5"), [*pieces, cut[:-1]], [cut[:9], ApiError(0, "reset")], [bytes([each]) for each in cut], [])
    assert run.calls() == ["list", "watch 5", "watch 6", "watch 6", "watch 7"]
    assert run.contents == [{"a": 1}, {"a": 1, "b": 22}]
    assert run.watch.decoder.skipped == 0


@pytest.mark.parametrize("pieces", [[b"<html>\n"], [b"x" * (1 << 20)] * 33])
def test_a_line_that_is_no_event_may_have_hidden_one_so_it_lists_again(play, pieces):
    assert play(page("5"), pieces, page("6"), []).calls() == ["list", "watch 5", "list", "watch 6"]


def test_a_malformed_object_is_skipped_and_counted(play, caplog):
    listed = page("5", thing("a"), thing("bad", "large"), {"size": 1}, {"metadata": {}}, thing("b"))
    run = play(listed, [event("MODIFIED", thing("a", "large", "6")), event("ADDED", thing("c", 1, "7"))], [])
    assert run.contents == [{"a": 1, "b": 1}, {"b": 1}, {"b": 1, "c": 1}]
    assert run.watch.decoder.skipped == 4
    assert "skipped pods bad: Expected `int`, got `str`" in caplog.text


def test_an_unreadable_list_is_a_failure_and_not_an_empty_cluster(play):
    run = play(page("5", thing("a")), [failure(410)], b"{}", b'{"metadata": {}, "items": [{"me')
    assert run.contents == [{"a": 1}]
    assert "unreadable" in run.states[-1].problem


def test_the_state_tells_of_the_first_sync_and_of_an_outage_from_its_start(play):
    forbidden, refused = ApiError(403, "forbidden"), ApiError(0, "refused")
    run = play(forbidden, page("5"), [100], refused, refused, [failure(500)], [failure(500)], [100], refused)
    assert (run.states[0].synced, run.states[0].status) == (False, 403)
    assert all(state.synced for state in run.states[1:])
    starts = [state.broken_since for state in run.states[1:] if state.problem]
    assert len(set(starts[:-1])) == 1
    assert starts[0] == pytest.approx(1100 + run.waits[0])
    assert starts[-1] > starts[0] + 100


@pytest.mark.parametrize(("often_absent", "warnings"), [(False, 1), (True, 0)])
@pytest.mark.parametrize(
    ("kind", "cause"),
    [(TOPOLOGIES, "the CRD is not installed"), (RESOURCE_SLICES, "the API server does not serve resource.k8s.io/v1")],
)
def test_a_kind_may_come_late(play, caplog, kind, cause, often_absent, warnings):
    run = play(*[ApiError(404, "not found")] * 3, page("5", thing("a")), [], kind=kind, often_absent=often_absent)
    assert run.states[0].problem == f"cannot watch {kind.plural}: {cause}"
    assert run.contents == [{"a": 1}]
    assert sum(record.levelno == logging.WARNING for record in caplog.records) == warnings


def test_a_store_wakes_its_owner_only_for_a_change(play):
    same, unknown = event("MODIFIED", thing("a", 1, "6")), event("DELETED", thing("z", 1, "7"))
    assert play(page("5", thing("a")), [same, unknown, failure(410)], page("8", thing("a"))).contents == [{"a": 1}]
