// The chosen node: its state, its zones, who holds what, and its totals.

import { view } from "../data/address.js";
import { withQuery } from "../data/api.js";
import { Feed } from "../data/feed.js";
import { troubles } from "../map/heat.js";
import { byId, h, render } from "../shared/dom.js";
import { amount, empty, feedNote, note, table, tag } from "../shared/parts.js";
import { amountOf, count, duration, resourceName, resourcesIn, timeSince } from "../shared/units.js";
import { holdersOf, holderTable, watchHolders } from "./holders.js";
import { zones } from "./zones.js";

const MOST_NAMED = 5;

export const node = new Feed(() => (view.node ? `nodes/${encodeURIComponent(view.node)}` : null), drawNode);
export const nodePods = new Feed(() => (view.node ? withQuery("pods", { node: view.node }) : null), drawNode);

export function watchNode() {
  watchHolders(byId("node"));
  drawNode();
}

function drawNode() {
  const detail = node.data;
  if (!view.node) render(byId("node"), empty("No node is chosen."));
  else if (!detail) render(byId("node"), h("header", h("h2.name", view.node)), feedNote(node, "this node"));
  else render(byId("node"), heading(detail), feedNote(node, "this node"), warnings(detail), body(detail));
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
    h("span.tags", flags.length ? flags : tag("current", "good")),
    h(
      "p.quiet.whole",
      [...policies, count(detail.pods, "pod")].map((text) => h("span.item", text)),
    ),
  );
}

function warnings({ agent, differing, hardware }) {
  const named = (pods) =>
    pods.slice(0, MOST_NAMED).join(", ") + (pods.length > MOST_NAMED ? ` and ${pods.length - MOST_NAMED} more` : "");
  const texts = [
    ...(agent?.problems ?? []),
    ...(agent?.warnings ?? []),
    hardware &&
      agent &&
      !agent.answers &&
      `The cores and containers are from the agent’s last report, ${duration(agent.age)} ago.`,
    agent?.overwritten &&
      `${agent.overwritten.manager} overwrote this node’s topology object ${timeSince(agent.overwritten.at)} ago.`,
    differing?.missing.length > 0 && `On the node, but not in its fingerprint: ${named(differing.missing)}`,
    differing?.extra.length > 0 && `In the fingerprint, but not on the node: ${named(differing.extra)}`,
  ];
  return texts.filter(Boolean).map((text) => note(text, "warn"));
}

function body(detail) {
  const holders = holdersOf(detail);
  const pods = (nodePods.data?.items ?? []).filter((pod) => pod.node === detail.name);
  return h(
    "div.detail",
    { "data-key": detail.name },
    zones(detail, holders),
    !detail.hardware && empty("Cores and containers are unknown: no agent has reported on this node."),
    detail.hardware && holderTable(holders, pods),
    totals(detail),
    labels(detail.labels),
  );
}

function totals(detail) {
  const rows = resourcesIn(detail.allocatable).map((resource) => {
    const of = (field) => amountOf(detail[field], resource);
    const cells = [of("allocatable"), of("requested") ?? 0, of("used")].map((value) => amount(resource, value));
    // A resource that the kubelet does not pin has no blocks, whereas without an object nobody knows.
    const unpinned = detail.topology !== "missing" && of("largestBlock") === undefined;
    const blocks = unpinned
      ? h("td.number.quiet", { colspan: 2 }, "not pinned")
      : [of("largestBlock"), of("stranded")].map((value) => h("td.number", amount(resource, value)));
    return h(
      "tr",
      { "data-key": resource },
      h("th", { scope: "row" }, resourceName(resource)),
      cells.map((cell) => h("td.number", cell)),
      blocks,
    );
  });
  return [
    table("Node totals", ["Resource", ">Allocatable", ">Requested", ">Used", ">Largest block", ">Stranded"], rows),
    h("p.footnote", "The largest block is the most that one zone can still give. What is free beyond it is stranded."),
  ];
}

function labels(all) {
  const entries = Object.entries(all);
  const items = entries.map(([key, value]) => h("li", h("code", `${key}=${value}`)));
  return entries.length > 0 && h("details", h("summary", count(entries.length, "label")), h("ul.labels", items));
}
