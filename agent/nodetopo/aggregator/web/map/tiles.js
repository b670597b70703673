// A node on the map: a card with figures while there are few, and a bare tile when there are many.

import { h } from "../shared/dom.js";
import { count, quantity, resourceName, shortQuantity } from "../shared/units.js";
import { SHADES, shade } from "./heat.js";

const SIZES = [
  [12, "cards roomy"],
  [100, "cards"],
  [600, "large"],
  [2000, "medium"],
  [Infinity, "small"],
];
const LONG_NAME = 20;
const KEPT_ENDING = 6;

export const sizeFor = (nodes) => SIZES.find(([most]) => nodes <= most)[1];

export function tile({ node, cells, troubles }, size, { resource, measure }) {
  const attributes = {
    role: "option",
    "data-key": node.name,
    "aria-label": [`${node.name}: ${cells.map((cell) => say(cell, resource, measure)).join(", ")}`, ...troubles].join(
      " · ",
    ),
    class: [troubles.length > 0 && "troubled", cells.some((cell) => shade(cell) === "unknown") && "unsure"]
      .filter(Boolean)
      .join(" "),
  };
  if (!size.startsWith("cards")) return h("div", { ...attributes, style: `--zones:${stripes(cells)}` });
  return h(
    "div",
    attributes,
    title(node.name),
    h("span.remark", troubles[0] ?? count(node.pods, "pod")),
    h(
      "span.zones",
      { class: cells.length > 4 && "many" },
      cells.map((cell) => zone(cell, resource)),
    ),
  );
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

function say({ zone, value, whole }, resource, measure) {
  const amounts =
    value === undefined ? "unknown" : `${quantity(resource, value)} of ${quantity(resource, whole)} ${measure}`;
  return `${zone ?? "whole node"} ${whole ? amounts : "has none"}`;
}

// Long names tend to differ at the end of their first label, so that part is the last to be cut off.
function title(name) {
  const host = name.length > LONG_NAME ? name.replace(/\.[a-z].*/, "") : name;
  return h("span.title", h("span", host.slice(0, -KEPT_ENDING)), host.slice(-KEPT_ENDING));
}

function zone(cell, resource) {
  const figure = !cell.whole ? "–" : cell.value === undefined ? "?" : shortQuantity(resource, cell.value);
  const whole =
    cell.whole > 0 &&
    h("small", `of ${shortQuantity(resource, cell.whole)}`, cell.zone === null && " on the whole node");
  return h("span", { class: shade(cell) }, h("b", figure), whole);
}

// One element a node, whatever its zones, keeps thousands quick to lay out.
function stripes(cells) {
  const end = (index) => `${Math.round(((index + 1) / cells.length) * 100)}%`;
  return cells.map((cell, index) => `var(--${shade(cell)}) 0 ${end(index)}`).join(",");
}
