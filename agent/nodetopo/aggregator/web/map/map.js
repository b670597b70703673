// The map of nodes: which are shown, in what order, and which is chosen.

import { change, view } from "../data/address.js";
import { withQuery } from "../data/api.js";
import { Feed } from "../data/feed.js";
import { byId, h, render } from "../shared/dom.js";
import { empty, feedNote } from "../shared/parts.js";
import { count, number, quantity, resourceName, resourcesIn } from "../shared/units.js";
import { cells, idleOn, strandedOn, sum, troubles } from "./heat.js";
import { watchGridKeys } from "./keys.js";
import { legend, sizeFor, tile } from "./tiles.js";

const TYPING_MILLISECONDS = 150;

const measured = (entry) => sum(entry.cells.map((cell) => (cell.whole ? cell.value : undefined)));
// The greatest rank comes first, and an unknown one last.
const RANKS = new Map([
  ["most", measured],
  ["least", (entry) => -measured(entry)],
  ["stranded", (entry) => strandedOn(entry.node, view.resource)],
  ["idle", (entry) => idleOn(entry.node)],
  ["trouble", (entry) => entry.troubles.length],
]);

const map = byId("map");
let choose;
let typing;

// No node's name has these characters, and every label selector but a bare key has one.
const selector = () => (/[=!(/]/.test(view.filter) ? view.filter.trim() : "");

export const nodes = new Feed(() => withQuery("nodes", { labelSelector: selector() }), drawMap);

export function watchMap(onChoose) {
  choose = onChoose;
  if (view.measure !== "used") view.measure = "free";
  if (!RANKS.has(view.order)) view.order = "name";
  byId("filter").value = view.filter;
  byId("order").value = view.order;
  byId("measure").querySelector(`[value=${view.measure}]`).checked = true;
  byId("map-controls").addEventListener("input", ({ target }) => {
    if (target.id === "filter") {
      clearTimeout(typing);
      typing = setTimeout(applyFilter, TYPING_MILLISECONDS);
    } else {
      change({ [target.name || target.id]: target.value });
      drawMap();
    }
  });
  const optionAt = (event) => event.target.closest("[role=option]");
  map.addEventListener("click", (event) => optionAt(event) && choose(optionAt(event).dataset.key));
  map.addEventListener("pointerover", (event) => optionAt(event) && readOut(optionAt(event)));
  map.addEventListener("pointerleave", () => readOut(byId("chosen")));
  map.addEventListener("keydown", (event) => event.key === "Enter" && byId("node").focus());
  watchGridKeys(
    map,
    () => byId("chosen"),
    (option) => choose(option.dataset.key),
  );
}

export function offerResources(cluster) {
  const resources = new Set([...resourcesIn(cluster.allocatable), view.resource]);
  render(
    byId("resource"),
    [...resources].map((name) => h("option", { value: name, "data-key": name }, resourceName(name))),
  );
  if (byId("resource").value !== view.resource) byId("resource").value = view.resource;
}

export function markChosen() {
  for (const name of ["aria-selected", "id"]) byId("chosen")?.removeAttribute(name);
  map.removeAttribute("aria-activedescendant");
  const option = [...map.children].find((each) => each.dataset.key === view.node);
  if (option) {
    option.id = "chosen";
    option.setAttribute("aria-selected", "true");
    map.setAttribute("aria-activedescendant", option.id);
  }
  readOut(option);
}

function applyFilter() {
  const before = selector();
  change({ filter: byId("filter").value });
  if (selector() === before) drawMap();
  else nodes.load();
}

function drawMap() {
  const shown = entries();
  const size = sizeFor(shown.length);
  byId("nodes").dataset.measure = view.measure;
  map.className = size;
  render(
    map,
    shown.map((entry) => tile(entry, size, view)),
  );
  render(byId("map-legend"), legend(view));
  render(byId("map-summary"), nodes.data && summary(shown.map((entry) => entry.node)));
  const none =
    nodes.data && !shown.length && empty(view.filter ? "No node matches the filter." : "There are no nodes.");
  render(byId("map-note"), feedNote(nodes, "the nodes"), none);
  if (!view.node && shown.length) choose(shown[0].node.name);
  else markChosen();
}

function entries() {
  const words = selector() ? [] : view.filter.toLowerCase().split(/\s+/);
  const shown = (nodes.data?.items ?? [])
    .filter((node) => words.every((word) => node.name.toLowerCase().includes(word)))
    .map((node) => ({ node, cells: cells(node, view.resource, view.measure), troubles: troubles(node) }));
  const rank = RANKS.get(view.order);
  if (!rank) return shown;
  for (const entry of shown) entry.rank = Number.isFinite(rank(entry)) ? rank(entry) : -Number.MAX_VALUE;
  return shown.sort((a, b) => b.rank - a.rank);
}

function summary(shown) {
  const stranded = sum(shown.map((node) => strandedOn(node, view.resource)));
  const idle = view.resource === "cpu" ? sum(shown.map(idleOn)) : undefined;
  return [
    h("span.item", count(shown.length, "node")),
    stranded !== undefined &&
      h("span.item", h("b", quantity(view.resource, stranded)), view.resource === "cpu" && " CPUs", " stranded"),
    idle !== undefined && h("span.item", h("b", number(idle)), " held but idle"),
  ];
}

function readOut(option) {
  render(byId("map-readout"), option?.getAttribute("aria-label"));
}
