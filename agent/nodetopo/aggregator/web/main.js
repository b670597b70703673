// Joins the sections to one another, to the address, and to the clock.

import { amend, change, view, watchAddress } from "./data/address.js";
import { Feed } from "./data/feed.js";
import { Refresher } from "./data/refresh.js";
import { watchFit } from "./fit/form.js";
import { watchSteps } from "./fit/plans.js";
import { drawStatus } from "./frame/status.js";
import { drawToken, watchToken } from "./frame/token.js";
import { drawTotals } from "./frame/totals.js";
import { namespaces } from "./lists/namespaces.js";
import { outdated } from "./lists/outdated.js";
import { pending, refreshPod, rejected, showPod, watchPods } from "./lists/pods.js";
import { markChosen, nodes, offerResources, showView, watchMap } from "./map/map.js";
import { loadNode, markNodeAge, node, revealNode, watchNode } from "./node/panel.js";
import { byId } from "./shared/dom.js";
import { updateAges } from "./shared/parts.js";

let arrived = false;

const cluster = new Feed(() => "cluster", drawCluster);
const refresher = new Refresher(async () => {
  await cluster.load();
  if (cluster.failure) return;
  const feeds = [nodes, pending, rejected, namespaces, outdated];
  await Promise.all([loadNode(), refreshPod(), ...feeds.map((feed) => feed.load())]);
  if (!arrived) await arrive();
});

/** The browser looked for the address's section while it was still hidden. */
async function arrive() {
  arrived = true;
  await Promise.all([node.data || loadNode(), showPod()]);
  if (scrollY === 0) byId(location.hash.slice(1) || (view.pod && "pod"))?.scrollIntoView();
}

function tick() {
  drawStatus(cluster, node, refresher);
  markNodeAge(Boolean(cluster.failure));
  updateAges();
}

function drawCluster() {
  tick();
  drawToken(cluster.failure);
  if (!cluster.data) return;
  drawTotals(cluster.data);
  offerResources(cluster.data);
}

function choose(name, how) {
  if (how === "first") amend({ node: name });
  else change({ node: name }, how === "keys" ? how : null);
  markChosen();
  loadNode();
  if (how === "click") revealNode();
}

watchToken(() => refresher.now());
watchMap(choose);
watchNode();
watchFit();
watchPods();
watchSteps(byId("main"));
watchAddress(() => {
  showView();
  showPod();
  loadNode();
  nodes.load();
});
byId("pause").addEventListener("click", () => {
  refresher.togglePause();
  tick();
});
byId("main").addEventListener("click", ({ target }) => {
  const control = target.closest("[data-state]");
  if (!control) return;
  change({ filter: "", state: control.dataset.state });
  showView();
  nodes.load();
});
byId("main").addEventListener("click", (event) => {
  const link = event.target.closest("[data-node]");
  if (!link) return;
  choose(link.dataset.node, "click");
  byId("node").focus({ preventScroll: true });
});
// The bar grows with an alarm and on a narrow screen, and must not cover what is scrolled to.
new ResizeObserver(([{ contentRect }]) =>
  document.documentElement.style.setProperty("--top-height", `${contentRect.height}px`),
).observe(byId("top"));
showView();
setInterval(tick, 1000);
refresher.now();
