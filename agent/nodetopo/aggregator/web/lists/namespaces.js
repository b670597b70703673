// Namespaces against their quotas: what they request, waste and may still have.

import { Feed } from "../data/feed.js";
import { byId, h, render } from "../shared/dom.js";
import { amount, empty, feedNote, Limit, meter, tag } from "../shared/parts.js";
import { amountOf, number, quantity } from "../shared/units.js";

const TIGHT = 0.9;
const FOOTNOTE =
  "Waste is what the measured pods request and do not use. Headroom is what new pods can still request, within the " +
  "quotas and the cluster’s free room. Quotas count pending pods too; the other figures do not.";

const figures = (resource, title) =>
  [
    ["requested", (each) => each.requested[resource] ?? 0],
    ["used", (each) => each.used[resource]],
    ["waste", (each) => waste(each.measured?.requested[resource] ?? 0, each.used[resource])],
    ["headroom", (each) => each.free[resource] ?? 0],
  ].map(([what, figure]) => ({ title: `${title} ${what}`, resource, figure }));

const BY_NAME = { title: "Namespace", figure: (each) => each.name };
const BY_QUOTA = { title: "Quotas", figure: (each) => Math.max(-1, ...bounds(each).map((bound) => bound.share ?? 0)) };
const NUMBERS = [
  { title: "Pods", resource: "pods", figure: (each) => each.pods.bound },
  ...figures("cpu", "CPU"),
  ...figures("memory", "Memory"),
];
const COLUMNS = [BY_NAME, ...NUMBERS, BY_QUOTA];

const list = byId("namespace-list");
const limit = new Limit(list, 10, drawNamespaces);
let order = { column: BY_QUOTA, ascending: false };

byId("namespace-filter").addEventListener("input", drawNamespaces);
list.addEventListener("click", ({ target }) => {
  const column = COLUMNS.find((each) => each.title === target.dataset.sort);
  if (!column) return;
  order = { column, ascending: column === order.column ? !order.ascending : column === BY_NAME };
  drawNamespaces();
});

export const namespaces = new Feed(() => "namespaces", drawNamespaces);

function drawNamespaces() {
  const word = byId("namespace-filter").value.trim().toLowerCase();
  const shown = sorted((namespaces.data?.items ?? []).filter((namespace) => namespace.name.includes(word)));
  const content = shown.length
    ? [table(shown.slice(0, limit.rows)), limit.footer(shown.length), h("p.footnote", FOOTNOTE)]
    : empty(word ? "No namespace matches the filter." : "No namespace has pods or quotas.");
  render(list, feedNote(namespaces, "the namespaces"), namespaces.data && content);
}

/** What is unknown comes last either way. Among equals, the one that requests more CPU comes first. */
function sorted(items) {
  const compare = (a, b) => ((a > b) - (a < b)) * (order.ascending ? 1 : -1);
  return items
    .map((namespace) => ({ namespace, figure: order.column.figure(namespace), cpus: namespace.requested.cpu ?? 0 }))
    .sort(
      (a, b) => (a.figure === undefined) - (b.figure === undefined) || compare(a.figure, b.figure) || b.cpus - a.cpus,
    )
    .map((each) => each.namespace);
}

const waste = (requested, used) => (used === undefined ? undefined : Math.max(requested - used, 0));

/** Each key of each quota. `used` is undefined until the quota controller has counted it. */
function bounds({ quotas }) {
  return quotas.flatMap((quota) =>
    Object.entries(quota.hard).map(([key, hard]) => {
      const used = amountOf(quota.used, key);
      // A limit of zero forbids a thing. It is no allowance that has run out, unless it is exceeded.
      return { quota, key, hard, used, share: used && (hard ? used / hard : 1) };
    }),
  );
}

function table(items) {
  const heading = (column) =>
    h(
      "th",
      {
        scope: "col",
        class: column.resource && "number",
        "aria-sort": column === order.column && (order.ascending ? "ascending" : "descending"),
      },
      h("button.sort", { type: "button", "data-sort": column.title }, column.title),
    );
  const parts = [h("thead", h("tr", COLUMNS.map(heading))), h("tbody", items.map(row))];
  return h("div.scroll", h("table", { "aria-label": "Namespaces" }, parts));
}

function row(namespace) {
  const limits = bounds(namespace);
  const unmeasured = namespace.pods.bound - (namespace.measured?.pods ?? 0);
  return h(
    "tr",
    { "data-key": namespace.name },
    h(
      "th",
      { scope: "row" },
      h("span.name", namespace.name),
      " ",
      namespace.pods.pending > 0 && tag(`${number(namespace.pods.pending)} pending`, "warn"),
      " ",
      unmeasured > 0 && tag(`${number(unmeasured)} not measured`),
    ),
    NUMBERS.map(({ title, resource, figure }) =>
      h("td.number", { "data-title": title }, amount(resource, figure(namespace))),
    ),
    h("td", limits.length ? h("div.quotas", limits.map(bound)) : h("span.quiet", "no quota")),
  );
}

function bound({ quota, key, hard, used, share }) {
  const figure = hard || used ? [amount(key, used), ` of ${quantity(key, hard)}`] : h("span.quiet", "none allowed");
  return [
    h("span.quiet", { title: `ResourceQuota ${quota.name}` }, key, quota.scoped && " (scoped)"),
    meter(hard, [share >= TIGHT ? "tight" : "requested", used]),
    h("span.number", { class: share >= TIGHT && "warn" }, figure),
  ];
}
