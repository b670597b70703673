// The table of a node's resources over all of its zones.

import { draCounts, measuredOn, strandedOn, sum } from "../map/heat.js";
import { h } from "../shared/dom.js";
import { amount, table } from "../shared/parts.js";
import { amountOf, draDriver, draResources, hasUsage, resourceName, resourcesIn } from "../shared/units.js";

const HEADINGS = ["Resource", ">Allocatable", ">Requested", ">Used", ">Free", ">Largest block", ">Stranded"];

export function resourceTable(node) {
  const rows = [
    ...resourcesIn(node.allocatable).map((resource) => ordinaryRow(node, resource)),
    ...draResources(...draCounts(node)).map((resource) => draRow(node, resource)),
  ];
  return [
    table("Node totals", HEADINGS, rows, "totals"),
    h("p.footnote", "The largest block is the most that one zone can still give. What is free beyond it is stranded."),
  ];
}

function ordinaryRow(node, resource) {
  const of = (field) => amountOf(node[field], resource);
  // A resource that the kubelet does not pin has no blocks, whereas without an object nobody knows.
  const unpinned = node.topology !== "missing" && of("largestBlock") === undefined;
  const figures = [of("allocatable"), of("requested") ?? 0, hasUsage(resource) ? of("used") : null, of("free") ?? 0];
  return unpinned
    ? row(resource, figures, h("td.number.quiet", { colspan: 2 }, "not pinned"))
    : row(resource, [...figures, of("largestBlock"), of("stranded")]);
}

function draRow(node, resource) {
  const counts = draCounts(node).map((byDriver) => amountOf(byDriver, draDriver(resource)));
  const [total, unheld] = ["total", "free"].map((field) => sum(counts.map((each) => each?.[field])));
  const [free, stranded] = [measuredOn(node, resource, "free"), strandedOn(node, resource)];
  const blocks = counts.at(-1)?.free ? [undefined, undefined] : [free - (stranded ?? 0), stranded ?? 0];
  return row(resource, [total, total - unheld, null, free, ...blocks]);
}

/** A figure that is null does not apply, and one that is undefined is unknown. */
const row = (resource, figures, last) =>
  h(
    "tr",
    { "data-key": resource },
    h("th", { scope: "row" }, resourceName(resource)),
    figures.map((value) => h("td.number", value === null ? h("span.quiet", "–") : amount(resource, value))),
    last,
  );
