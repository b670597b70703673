// Pieces that several sections draw.

import { h } from "./dom.js";
import { amountOf, duration, namedQuantity, number, quantity, resourcesIn } from "./units.js";

export const tag = (text, tone) => h("span.tag", { class: tone }, text);
export const note = (text, tone) => h("p.note", { class: tone }, text);
export const empty = (text) => h("p.empty", text);
export const nodeLink = (name) => h("button.link", { type: "button", "data-node": name, "data-key": name }, name);
export const podName = (namespace, name) => h("span.name", h("span.quiet", namespace, "/"), h("wbr"), name);

export const toneOf = (fits) => (fits ? "good" : fits === null ? "warn" : "bad");

/** The aggregator's own sentences put commands between backticks. */
export const prose = (text) => text.split("`").map((part, index) => (index % 2 ? h("code", part) : part));

/** When the cluster was as an answer says. A screen reader is spared the age, which changes each second. */
export const asOf = ({ asOf: time }, ...more) =>
  h(
    "p.footnote",
    `As the cluster was at ${time.toLocaleTimeString()}`,
    h("span", { "data-since": time.getTime(), "aria-hidden": "true" }, ago(time.getTime())),
    ". ",
    more,
  );

export function updateAges() {
  for (const each of document.querySelectorAll("[data-since]")) each.textContent = ago(Number(each.dataset.since));
}

const ago = (milliseconds) => `, ${duration((Date.now() - milliseconds) / 1000)} ago`;

export const amount = (resource, value) =>
  value === undefined
    ? h("span.unknown", "unknown")
    : h("span", { class: !value && "quiet" }, quantity(resource, value));

export const amountList = (amounts) =>
  resourcesIn(amounts).map((resource) => h("span.item", namedQuantity(resource, amountOf(amounts, resource))));

/** A bar. Each part is a class and an amount; they overlay one another from the left. Its figures stand beside it. */
export function meter(whole, ...parts) {
  const width = (value) => `width:${(whole > 0 ? Math.min(value / whole, 1) * 100 : 100).toFixed(1)}%`;
  const bars = parts.map(([kind, value]) => value > 0 && h("i", { class: kind, style: width(value) }));
  return h("span.meter", { "aria-hidden": "true" }, bars);
}

/** A heading that starts with ">" is that of a column of numbers. */
export function table(label, headings, rows, kind) {
  const cells = headings.map((text) =>
    h("th", { scope: "col", class: text[0] === ">" && "number" }, text.replace(/^>/, "")),
  );
  return h(
    "div.scroll",
    { "data-key": label },
    h("table", { "aria-label": label, class: kind }, h("thead", h("tr", cells)), h("tbody", rows)),
  );
}

/** What stands above, or in place of, a feed's data when there is none or it could not be refreshed. */
export function feedNote(feed, what) {
  if (!feed.failure) return !feed.data && empty("Loading…");
  const kept = feed.data ? ` What follows is ${duration(feed.age)} old.` : "";
  return note(`Cannot read ${what}: ${feed.failure.message}.${kept}`, "warn");
}

/** How many rows of a long list to draw. It listens within `container` for its own button. */
export class Limit {
  constructor(container, rows, onRaise) {
    this.rows = rows;
    container.addEventListener("click", (event) => {
      if (!event.target.closest(".more button")) return;
      this.rows = this.rows * 5;
      onRaise();
    });
  }

  footer(total) {
    const button = h("button.link", { type: "button" }, "Show more");
    return total > this.rows && h("p.more", { "data-key": "more" }, `${number(this.rows)} of ${number(total)}`, button);
  }
}
