// The map of nodes: its controls, which nodes are shown, and which is chosen.

import { change, view } from "../data/address.js";
import { withQuery } from "../data/api.js";
import { Feed } from "../data/feed.js";
import { byId, h, render } from "../shared/dom.js";
import { empty, feedNote } from "../shared/parts.js";
import { count, draResources, hasUsage, number, quantity, resourceName, resourcesIn } from "../shared/units.js";
import { parseFilter } from "./filter.js";
import { idleOn, strandedOn, sum, troubles } from "./heat.js";
import { watchGridKeys } from "./keys.js";
import { shortNames } from "./names.js";
import { ORDERS, ordered } from "./orders.js";
import { legend, sizeFor, tile } from "./tiles.js";

const TYPING_MILLISECONDS = 150;

const map = byId("map");
let choose;
let typing;
let clusterResources = [];
let onDrawn = () => {};

const selector = () => parseFilter(view.filter).selector;

export const nodes = new Feed(() => withQuery("nodes", { labelSelector: selector() }), drawMap, { kept: 3 });

/** `onChoose(name, how)` is told of a "click" or of "keys", or that the page has taken the "first" node. */
export function watchMap(onChoose) {
  choose = onChoose;
  byId("map-controls").addEventListener("input", ({ target }) => {
    if (target.id === "filter") {
      clearTimeout(typing);
      typing = setTimeout(applyFilter, TYPING_MILLISECONDS);
    } else {
      const name = target.name || target.id;
      change({ [name]: target.value }, name);
      drawMap();
    }
  });
  const optionAt = (event) => event.target.closest("[role=option]");
  map.addEventListener("click", (event) => optionAt(event) && choose(optionAt(event).dataset.key, "click"));
  map.addEventListener("pointerover", (event) => optionAt(event) && readOut(optionAt(event)));
  map.addEventListener("pointerleave", () => readOut(byId("chosen")));
  map.addEventListener("keydown", (event) => event.key === "Enter" && byId("node").focus());
  watchGridKeys(
    map,
    () => byId("chosen"),
    (option) => choose(option.dataset.key, "keys"),
  );
}

/** Sets the controls and the map to what `view` says. */
export function showView() {
  clearTimeout(typing);
  if (view.measure !== "used") view.measure = "free";
  if (!ORDERS.has(view.order)) view.order = "name";
  byId("filter").value = view.filter;
  byId("order").value = view.order;
  byId("state").value = view.state;
  view.state = byId("state").value; // an address may name none of the choices
  byId("state").value = view.state;
  drawMap();
}

/** Whether the filters keep the chosen node off the map. `whenDrawn` tells when that may have changed. */
export const hidesChosen = () => Boolean(nodes.data && (view.filter.trim() || view.state) && !byId("chosen"));

export function whenDrawn(listener) {
  onDrawn = listener;
}

export function offerResources(cluster) {
  clusterResources = [...resourcesIn(cluster.allocatable), ...draResources(cluster.dra)];
  drawResources();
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
  onDrawn();
}

function drawResources() {
  render(
    byId("resource"),
    [...new Set([...clusterResources, view.resource])].map((name) =>
      h("option", { value: name, "data-key": name }, resourceName(name)),
    ),
  );
  if (byId("resource").value !== view.resource) byId("resource").value = view.resource;
}

function applyFilter() {
  const before = selector();
  change({ filter: byId("filter").value }, "filter");
  if (selector() === before) drawMap();
  else nodes.load();
}

function drawMap() {
  const { words } = parseFilter(view.filter);
  const all = nodes.data?.items ?? [];
  const matching = all.filter((node) => words.every((word) => node.name.includes(word)) && isInState(node));
  drawMeasure();
  const shown = ordered(matching, view);
  const size = sizeFor(shown.length);
  const names = size.startsWith("cards") ? shortNames(all.map((node) => node.name)) : null;
  byId("nodes").dataset.measure = view.measure;
  map.className = size;
  render(
    map,
    shown.map((entry) => tile(entry, names?.get(entry.node.name), view)),
  );
  drawResources();
  render(byId("map-legend"), legend(view));
  render(byId("map-summary"), nodes.data && summary(matching));
  render(byId("map-note"), feedNote(nodes, "the nodes"), nodes.data && !shown.length && empty(nothingMatches(words)));
  if (!view.node && shown.length) choose(shown[0].node.name, "first");
  else markChosen();
}

const isInState = (node) =>
  !view.state || troubles(node).some((trouble) => view.state === "problem" || trouble.startsWith(view.state));

function drawMeasure() {
  const used = byId("measure").querySelector("[value=used]");
  used.disabled = !hasUsage(view.resource);
  used.parentElement.title = used.disabled ? "The kubelet measures only CPU, memory and ephemeral storage." : "";
  if (used.disabled) view.measure = "free";
  byId("measure").querySelector(`[value=${view.measure}]`).checked = true;
}

function nothingMatches(words) {
  const wanted = [
    words.length > 0 && `${words.join(" and ")} in its name`,
    selector() && `the labels ${selector()}`,
    view.state && `the state “${byId("state").selectedOptions[0].text}”`,
  ];
  return wanted.some(Boolean) ? `No node has ${wanted.filter(Boolean).join(" and ")}.` : "There are no nodes.";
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
