// Whether what the page shows can be trusted: the mark in the top bar, and the alarm beneath it.

import { byId, h, render } from "../shared/dom.js";
import { duration } from "../shared/units.js";
import { needsToken } from "./token.js";

const GRACE_SECONDS = 15;
const FAILURES = new Map([
  [0, ["Unreachable", "bad", "The aggregator cannot be reached"]],
  [503, ["Not synced", "warn", "The aggregator is not ready"]],
]);

export function drawStatus(feed, refresher) {
  const { word, tone, alarm } = condition(feed, refresher);
  const age =
    feed.data && (tone === "good" ? `updated ${duration(feed.age)} ago` : `data is ${duration(feed.age)} old`);
  byId("status").className = `status ${tone}`;
  render(byId("status"), h("b", word), age && h("span", age));
  // The alarm has no ticking figure in it, as a screen reader says it again at each change.
  render(byId("alarm"), alarm && h("p.note", { class: tone }, alarm));
  render(byId("pause"), refresher.paused ? "Resume" : "Pause");
  byId("main").classList.toggle("old", Boolean(alarm) || needsToken(feed.failure));
  for (const id of ["main", "sections", "pause"]) byId(id).hidden = !feed.data;
  byId("simulated").hidden = !feed.data?.simulated;
  document.title = alarm ? `${word} · nodetopo` : "nodetopo";
}

function condition({ data, failure, age }, refresher) {
  if (needsToken(failure)) return { word: "Signed out", tone: "warn" };
  if (failure) {
    const [word, tone, lead] = FAILURES.get(failure.status) ?? ["Failing", "bad", "The aggregator fails to answer"];
    const kept = data ? " The page shows the last data that it read." : "";
    return { word, tone, alarm: `${lead}: ${failure.message}.${kept}` };
  }
  if (!data) return { word: "Loading", tone: "" };
  if (data.age > GRACE_SECONDS) {
    return {
      word: "Old data",
      tone: "warn",
      alarm: "The aggregator has lost its watch on the API server, so recent changes are missing.",
    };
  }
  if (refresher.paused) return { word: "Paused", tone: "" };
  if (age - (data.age ?? 0) > refresher.seconds + GRACE_SECONDS) {
    return {
      word: "Old data",
      tone: "warn",
      alarm: "The page is waiting for the aggregator, and shows the last data that it read.",
    };
  }
  return { word: "Live", tone: "good" };
}
