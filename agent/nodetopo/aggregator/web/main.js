// Joins the sections to one another, and to the clock.

import { change } from "./address.js";
import { byId } from "./dom.js";
import { Feed } from "./feed.js";
import { watchFit } from "./fit.js";
import { markChosen, nodes, offerResources, watchMap } from "./map.js";
import { namespaces } from "./namespaces.js";
import { node, nodePods, watchNode } from "./node.js";
import { outdated } from "./outdated.js";
import { pending, rejected } from "./pods.js";
import { Refresher } from "./refresh.js";
import { drawStatus } from "./status.js";
import { drawToken, watchToken } from "./token.js";
import { drawTotals } from "./totals.js";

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
