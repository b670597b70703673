// Joins the sections to one another, and to the clock.

import { change } from "./data/address.js";
import { Feed } from "./data/feed.js";
import { Refresher } from "./data/refresh.js";
import { watchFit } from "./fit/form.js";
import { drawStatus } from "./frame/status.js";
import { drawToken, watchToken } from "./frame/token.js";
import { drawTotals } from "./frame/totals.js";
import { namespaces } from "./lists/namespaces.js";
import { outdated } from "./lists/outdated.js";
import { pending, rejected } from "./lists/pods.js";
import { markChosen, nodes, offerResources, watchMap } from "./map/map.js";
import { node, nodePods, watchNode } from "./node/panel.js";
import { byId } from "./shared/dom.js";

const cluster = new Feed(() => "cluster", drawCluster);
const refresher = new Refresher(async () => {
  await cluster.load();
  if (cluster.failure) return;
  await Promise.all([nodes, node, nodePods, pending, rejected, namespaces, outdated].map((feed) => feed.load()));
});

function drawCluster() {
  drawStatus(cluster, refresher);
  drawToken(cluster.failure);
  if (!cluster.data) return;
  drawTotals(cluster.data);
  offerResources(cluster.data);
}

function choose(name) {
  change({ node: name });
  markChosen();
  node.load();
  nodePods.load();
}

watchToken(() => refresher.now());
watchMap(choose);
watchNode();
watchFit();
byId("pause").addEventListener("click", () => {
  refresher.togglePause();
  drawStatus(cluster, refresher);
});
byId("main").addEventListener("click", (event) => {
  const link = event.target.closest("[data-node]");
  if (!link) return;
  choose(link.dataset.node);
  byId("node").focus();
});
setInterval(() => drawStatus(cluster, refresher), 1000);
refresher.now();
