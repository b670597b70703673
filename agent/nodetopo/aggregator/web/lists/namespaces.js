// Namespaces against their quotas, the tightest first.

import { Feed } from "../data/feed.js";
import { byId, h, render } from "../shared/dom.js";
import { amount, empty, feedNote, Limit, meter, table, tag } from "../shared/parts.js";
import { amountOf, number, quantity } from "../shared/units.js";

const TIGHT = 0.9;
const HEADINGS = ["Namespace", ">Pods", ">CPU requested", ">Used", ">Memory requested", ">Used", "Quotas"];

const list = byId("namespace-list");
const limit = new Limit(list, 10, drawNamespaces);
byId("namespace-filter").addEventListener("input", drawNamespaces);

export const namespaces = new Feed(() => "namespaces", drawNamespaces);

function drawNamespaces() {
  const word = byId("namespace-filter").value.trim().toLowerCase();
  const shown = (namespaces.data?.items ?? [])
    .filter((namespace) => namespace.name.includes(word))
    .map((namespace) => ({ namespace, bounds: bounds(namespace) }))
    .sort((a, b) => tightness(b) - tightness(a) || cpus(b) - cpus(a));
  const content = shown.length
    ? [table("Namespaces", HEADINGS, shown.slice(0, limit.rows).map(row)), limit.footer(shown.length)]
    : empty(word ? "No namespace matches the filter." : "No namespace has pods or quotas.");
  render(list, feedNote(namespaces, "the namespaces"), namespaces.data && content);
}

const tightness = ({ bounds }) => Math.max(-1, ...bounds.map((bound) => bound.share ?? 0));
const cpus = ({ namespace }) => namespace.requested.cpu ?? 0;

/** Each key of each quota. `used` is undefined until the quota controller has counted it. */
function bounds({ quotas }) {
  return quotas.flatMap((quota) =>
    Object.entries(quota.hard).map(([key, hard]) => {
      const used = amountOf(quota.used, key);
      return { quota, key, hard, used, share: used === undefined ? undefined : hard ? used / hard : 1 };
    }),
  );
}

function row({ namespace, bounds }) {
  const figures = ["cpu", "memory"].flatMap((resource) => [
    amount(resource, namespace.requested[resource] ?? 0),
    amount(resource, namespace.used[resource]),
  ]);
  return h(
    "tr",
    { "data-key": namespace.name },
    h(
      "th",
      { scope: "row" },
      h("span.name", namespace.name),
      " ",
      namespace.pods.pending > 0 && tag(`${number(namespace.pods.pending)} pending`, "warn"),
    ),
    [number(namespace.pods.bound), ...figures].map((figure) => h("td.number", figure)),
    h("td", bounds.length ? h("div.quotas", bounds.map(bound)) : h("span.quiet", "no quota")),
  );
}

function bound({ quota, key, hard, used, share }) {
  return [
    h("span.quiet", { title: `ResourceQuota ${quota.name}` }, key, quota.scoped && " (scoped)"),
    meter(hard, [share >= TIGHT ? "tight" : "requested", used]),
    h("span.number", { class: share >= TIGHT && "warn" }, amount(key, used), ` of ${quantity(key, hard)}`),
  ];
}
