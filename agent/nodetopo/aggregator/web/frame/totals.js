// The cluster's counts, each resource's totals with the pending demand, and what the aggregator cannot see.

import { byId, h, render } from "../shared/dom.js";
import { amount, meter, note, tag } from "../shared/parts.js";
import {
  amountOf,
  count,
  draDriver,
  draResources,
  duration,
  hasUsage,
  number,
  quantity,
  resourceName,
  resourcesIn,
} from "../shared/units.js";

const OLD_SAMPLE_SECONDS = 120;

export function drawTotals(cluster) {
  const resources = [...resourcesIn(cluster.allocatable, cluster.pending), ...draResources(cluster.dra)];
  render(
    byId("totals"),
    counts(cluster),
    resources.length > 0 &&
      h(
        "div.card.resources",
        resources.map((resource) => (draDriver(resource) ? draTotal : total)(cluster, resource)),
      ),
    caveats(cluster).map((text) => note(text, "warn")),
  );
}

function counts({ nodes, pods, topology, usage }) {
  const fact = (figure, words, ...tags) => h("li", h("b", number(figure)), " ", h("span", words), tags);
  const flag = (figure, words) => figure > 0 && tag(`${number(figure)} ${words}`, "warn");
  const finder = (figure, words, state = words) =>
    figure > 0 && h("button.link", { type: "button", "data-state": state, title: "Show them" }, flag(figure, words));
  const [unready, unpublished] = [nodes.total - nodes.ready, finder(topology.missing, "missing", "no topology")];
  return h(
    "ul.counts",
    fact(
      nodes.ready,
      `of ${count(nodes.total, "node")} ready`,
      finder(unready, "not ready"),
      finder(nodes.cordoned, "cordoned"),
    ),
    fact(pods.bound, pods.bound === 1 ? "pod" : "pods", flag(pods.pending, "pending")),
    fact(topology.current, "with current topology", finder(topology.stale, "stale"), unpublished),
    fact(usage.nodes, "with usage", usage.age > OLD_SAMPLE_SECONDS && tag(`up to ${duration(usage.age)} old`, "warn")),
  );
}

function total(cluster, resource) {
  const of = (field) => amountOf(cluster[field], resource);
  const [allocatable, requested, free, pending] = ["allocatable", "requested", "free", "pending"].map(
    (field) => of(field) ?? 0,
  );
  const partly = of("used") !== undefined && cluster.usage.nodes < cluster.nodes.ready;
  return card(resource, free, meter(allocatable, ["requested", requested], ["used", of("used")]), [
    row("allocatable", "Allocatable", amount(resource, allocatable)),
    row("requested", "Requested", amount(resource, requested)),
    hasUsage(resource) &&
      row("used", "Used", [
        partly && h("abbr", { title: "At least: some nodes have no sample" }, "≥\u00a0"),
        amount(resource, of("used")),
      ]),
    row(pending > 0 ? "pending some" : "pending", "Pending", amount(resource, pending)),
  ]);
}

function draTotal(cluster, resource) {
  const { total: devices, free } = amountOf(cluster.dra, draDriver(resource));
  return card(resource, free, meter(devices, ["requested", devices - free]), [
    row("allocatable", "Devices", amount(resource, devices)),
    row("requested", "Not free", amount(resource, devices - free)),
  ]);
}

const row = (kind, label, value) => h("div", { class: kind }, h("dt", label), h("dd", value));

const card = (resource, free, bar, rows) =>
  h(
    "div.resource",
    { "data-key": resource },
    h("h2", resourceName(resource)),
    h("p", h("b", quantity(resource, free)), h("span.quiet", " free")),
    bar,
    h("dl", rows),
  );

function caveats({ missing, orphans, skipped }) {
  const named = orphans.slice(0, 5).join(", ") + (orphans.length > 5 ? ", …" : "");
  return [
    ...missing.map((gap) => `Without ${gap.resource}: ${gap.message}`),
    orphans.length > 0 && `${count(orphans.length, "topology object")} without a node: ${named}`,
    skipped > 0 && `${count(skipped, "malformed object")} left out of these figures.`,
  ].filter(Boolean);
}
