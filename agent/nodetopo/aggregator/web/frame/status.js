// Whether what the page shows can be trusted: the mark in the top bar, and the alarm beneath it.

import { byId, h, render } from "../shared/dom.js";
import { duration } from "../shared/units.js";
import { needsToken } from "./token.js";

const GRACE_SECONDS = 15;
const PATIENCE_SECONDS = 3;
const FAILURES = new Map([
  [0, ["Unreachable", "bad", "The aggregator cannot be reached"]],
  [503, ["Not synced", "warn", "The aggregator is not ready"]],
]);

/** `feed` is of the cluster's totals. It and the chosen node's are quick at any size, so a wait for either tells. */
export function drawStatus(feed, nodeFeed, refresher) {
  const { word, tone, alarm } = condition(feed, nodeFeed, refresher);
  const age =
    feed.data && (tone === "good" ? `updated ${duration(feed.age)} ago` : `data is ${duration(feed.age)} old`);
  byId("status").className = `status ${tone}`;
  render(byId("status"), h("b", word), age && h("span", age));
  // The alarm has no ticking figure in it, as a screen reader says it again at each change.
  render(byId("alarm"), alarm && h("p.note", { class: tone }, alarm));
  render(byId("pause"), refresher.paused ? "Resume" : "Pause");
  byId("main").classList.toggle("old", Boolean(alarm));
  for (const id of ["main", "sections", "pause"]) byId(id).hidden = !feed.data;
  byId("simulated").hidden = !feed.data?.simulated;
  document.title = alarm ? `${word} · nodetopo` : "nodetopo";
}

function condition({ data, failure: own, age, waited }, nodeFeed, refresher) {
  const failure = own ?? (nodeFeed.failure?.status === 0 ? nodeFeed.failure : null);
  if (needsToken(failure)) {
    return {
      word: "Signed out",
      tone: "warn",
      alarm: data && "The aggregator asks for a token, at the top of the page.",
    };
  }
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
  const overdue = !refresher.paused && age - (data.age ?? 0) > refresher.seconds + GRACE_SECONDS;
  if (overdue || Math.max(waited, nodeFeed.waited) > PATIENCE_SECONDS) {
    return {
      word: "Waiting",
      tone: "warn",
      alarm: "The page is waiting for the aggregator, and shows the last data that it read.",
    };
  }
  return refresher.paused ? { word: "Paused", tone: "" } : { word: "Live", tone: "good" };
}
