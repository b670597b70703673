// The chosen node: its state, its zones, who holds what, its totals, and the plan for draining it.

import { view } from "../data/address.js";
import { withQuery } from "../data/api.js";
import { Feed } from "../data/feed.js";
import { Question } from "../data/question.js";
import { drainPlan } from "../fit/plans.js";
import { troubles } from "../map/heat.js";
import { hidesChosen, nodes, whenDrawn } from "../map/map.js";
import { byId, h, render } from "../shared/dom.js";
import { empty, feedNote, note, tag } from "../shared/parts.js";
import { count, duration } from "../shared/units.js";
import { holdersOf, holderTable, watchHolders } from "./holders.js";
import { resourceTable } from "./resources.js";
import { warnings } from "./warnings.js";
import { zones } from "./zones.js";

const KEPT = { kept: 50 };
const PATIENCE_SECONDS = 1;
const OLD_SECONDS = 45; // more than the longest rest between two refreshes

const panel = byId("node");
const drain = new Question(drawNode);
let drained; // the node that the plan is of
let unreachable = false;

export const node = new Feed(() => (view.node ? `nodes/${encodeURIComponent(view.node)}` : null), drawNode, KEPT);
const pods = new Feed(() => (view.node ? withQuery("pods", { node: view.node }) : null), drawNode, KEPT);

export const loadNode = () => Promise.all([node.load(), pods.load()]);

export function watchNode() {
  watchHolders(panel);
  whenDrawn(() => byId("node-hidden") && render(byId("node-hidden"), hiddenNote()));
  panel.addEventListener("click", ({ target }) => {
    if (!target.matches(".plan-drain")) return;
    drained = view.node;
    drain.ask(withQuery("plan/drain", { nodes: drained }));
  });
  drawNode();
}

/** Scrolls to the panel, unless its top is in sight beside the map. */
export function revealNode() {
  const { top, left } = panel.getBoundingClientRect();
  const beside = left > byId("nodes").getBoundingClientRect().left;
  if (!beside || top < 0 || top > innerHeight / 2) panel.scrollIntoView();
}

/** For each second. The panel is not asked for again while the cluster's totals cannot be read. */
export function markNodeAge(clusterFails) {
  unreachable = clusterFails;
  if (byId("node-age")) render(byId("node-age"), ageNote());
}

/** The last answer about the node, or else what the map knows of it, and the feed that it is from. */
function lastKnown() {
  if (node.data || node.failure?.status === 404) return [node.data, node];
  return [nodes.data?.items.find((each) => each.name === view.node), nodes];
}

function drawNode() {
  const [known] = lastKnown();
  if (drained !== view.node) drain.forget();
  if (!view.node) render(panel, empty("No node is chosen."));
  else if (!known) render(panel, h("header", h("h2.name", view.node)), feedNote(node, "this node"));
  else {
    const notes = [h("div", { id: "node-hidden" }, hiddenNote()), h("div", { id: "node-age" }, ageNote())];
    render(panel, heading(known), notes, warnings(known), body(known));
  }
}

function hiddenNote() {
  const clear = h("button.link", { type: "button", "data-state": "" }, "Show all nodes");
  return hidesChosen() && note(["The filter hides this node on the map. ", clear]);
}

function ageNote() {
  const [known, source] = lastKnown();
  if (!known) return null;
  const waiting = node.waited > PATIENCE_SECONDS;
  if (!(node.failure || waiting || unreachable || source.age > OLD_SECONDS)) return null;
  const cause = node.failure ? `Cannot read this node: ${node.failure.message}. ` : waiting && "No answer yet. ";
  return note([cause, `This is ${known.name} as it was ${duration(source.age)} ago.`], cause && "warn");
}

function heading(detail) {
  const flags = troubles(detail).map((text) => tag(text, "warn"));
  const policies = [
    detail.topologyManagerPolicy && `Topology ${detail.topologyManagerPolicy}`,
    detail.topologyManagerScope && `${detail.topologyManagerScope} scope`,
    detail.cpuManagerPolicy && `CPU ${detail.cpuManagerPolicy}`,
    detail.memoryManagerPolicy && `memory ${detail.memoryManagerPolicy}`,
  ].filter(Boolean);
  return h(
    "header",
    h("h2.name", detail.name),
    h("span.tags", flags.length ? flags : node.data && !node.failure && tag("current", "good")),
    h(
      "p.quiet.whole",
      [...policies, count(detail.pods, "pod")].map((text) => h("span.item", text)),
    ),
  );
}

function body(detail) {
  const holders = holdersOf(detail);
  const why = node.data ? "unknown: no agent has reported on this node" : "not read yet";
  return h(
    "div.detail",
    { "data-key": detail.name },
    zones(detail, holders),
    detail.hardware ? holderTable(holders, pods.data?.items ?? []) : empty(`Cores and containers are ${why}.`),
    resourceTable(detail),
    drainPlan(drain),
    labels(detail.labels ?? {}),
  );
}

function labels(all) {
  const entries = Object.entries(all);
  const items = entries.map(([key, value]) => h("li", h("code", `${key}=${value}`)));
  return entries.length > 0 && h("details", h("summary", count(entries.length, "label")), h("ul.labels", items));
}
