// A node on the map: a card with figures while there are few, and a bare tile when there are many.

import { h } from "../shared/dom.js";
import { amountOf, count, quantity, resourceName, shortQuantity } from "../shared/units.js";
import { cells, SHADES, shade, sum, troubles } from "./heat.js";
import { KEPT_ENDING } from "./names.js";

const SIZES = [
  [15, "cards roomy"],
  [100, "cards"],
  [600, "large"],
  [2000, "medium"],
  [Infinity, "small"],
];

export const sizeFor = (nodes) => SIZES.find(([most]) => nodes <= most)[1];

/** `rank` is the figure that the map is ordered by, in words. Without a `shortName` the tile is bare. */
export function tile({ node, rank }, shortName, { resource, measure }) {
  const [zones, flags] = [cells(node, resource, measure), troubles(node)];
  const figure = rank ?? inAll(node, zones, resource, measure);
  const label = [`${node.name}: ${zones.map((cell) => say(cell, resource, measure)).join(", ")}`, figure, ...flags];
  const attributes = {
    role: "option",
    "data-key": node.name,
    "aria-label": label.filter(Boolean).join(" · "),
    class: [flags.length > 0 && "troubled", zones.some((cell) => shade(cell) === "unknown") && "unsure"]
      .filter(Boolean)
      .join(" "),
  };
  if (!shortName) return h("div", { ...attributes, style: `--zones:${stripes(zones)}` });
  return h(
    "div",
    attributes,
    title(shortName),
    h("span.remark", flags[0] ?? count(node.pods, "pod")),
    h(
      "span.zones",
      { class: zones.length > 4 && "many" },
      zones.map((cell) => zone(cell, resource)),
    ),
    figure && h("span.figure", figure),
  );
}

/** Only where the zones' figures add up to more than the node can give. */
function inAll(node, zones, resource, measure) {
  const most = measure === "free" ? amountOf(node.free, resource) : undefined;
  return sum(zones.map((cell) => cell.value)) > most && `${quantity(resource, most)} free in all`;
}

export function legend({ resource, measure }) {
  const swatch = (kind) => h("i", { class: kind });
  const shades = Array.from({ length: SHADES + 1 }, (_, step) => swatch(`s${step}`));
  return [
    h(
      "span",
      `${resourceName(resource)} ${measure === "used" ? "used by pods pinned there" : "free"}: none`,
      h("span.ramp", shades),
      "all",
    ),
    h("span", swatch("unknown"), "unknown"),
    h("span", swatch("absent"), "has none"),
    h("span", swatch("problem"), "problem"),
  ];
}

function say({ zone, place, value, whole }, resource, measure) {
  const amounts =
    value === undefined ? "unknown" : `${quantity(resource, value)} of ${quantity(resource, whole)} ${measure}`;
  return `${zone ?? place} ${whole ? amounts : "has none"}`;
}

// Names tend to differ at their end, so that part is the last to be cut off.
const title = (name) => h("span.title", h("span", name.slice(0, -KEPT_ENDING)), name.slice(-KEPT_ENDING));

function zone(cell, resource) {
  const figure = !cell.whole ? "–" : cell.value === undefined ? "?" : shortQuantity(resource, cell.value);
  const whole =
    cell.whole > 0 && h("small", `of ${shortQuantity(resource, cell.whole)}`, cell.place && `, ${cell.place}`);
  return h(
    "span",
    { class: shade(cell) },
    h(
      "b",
      figure.split(/(?=[A-Z])/).map((part) => [part, h("wbr")]),
    ),
    whole,
  );
}

// One element a node, whatever its zones, keeps thousands quick to lay out.
function stripes(cells) {
  const end = (index) => `${Math.round(((index + 1) / cells.length) * 100)}%`;
  return cells.map((cell, index) => `var(--${shade(cell)}) 0 ${end(index)}`).join(",");
}
