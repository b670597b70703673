// Fit's answer, node by node. It says all that `nodetopo fit -o wide` does.

import { h } from "../shared/dom.js";
import { amountList, nodeLink, note, podName, prose, tag, toneOf } from "../shared/parts.js";
import { count, number } from "../shared/units.js";

const FEW_NODES = 16; // up to which every node gets its line at once
const NODES_A_GROUP = 10;
const MOST_GROUPS = 12;

/**
 * `unfolded` has the keys of the lists whose `data-unfold` button has been pressed.
 * `plans.room` goes with the first workload that is refused, and `plans.nodes` with the first that lacks room.
 */
export function fitAnswer(answer, unfolded, plans) {
  const workloads = [answer, ...answer.others];
  const tried = workloads.filter((each) => each.items.length > 0);
  const refused = tried.find((each) => !each.fits);
  const short =
    tried.find((each) => !each.fits || each.replicas.fit < each.replicas.wanted) ??
    (answer.together?.fits === false && tried[0]);
  const offers = (each) => [each === refused && plans.room(), each === short && plans.nodes(each.groups[0].nodes[0])];
  return [
    answer.passedOver.map((each) => note(prose(each.message), "warn")),
    answer.together && together(answer.together),
    workloads.map((each, index) => workload(each, index, unfolded, offers(each))),
  ];
}

const title = ({ kind, namespace, name, role }) => [
  kind,
  " ",
  podName(namespace, name || "<unnamed>"),
  role && `, role ${role}`,
];

function together({ fits, message, items }) {
  const line = (item) =>
    h(
      "li",
      title(item),
      `: ${number(item.placed)} of ${count(item.wanted, "replica")}`,
      h(
        "p.node-links",
        Object.entries(item.nodes).map(([name, replicas]) => h("span", nodeLink(name), ` × ${number(replicas)}`)),
      ),
    );
  return h("div.together", h("h3", { class: toneOf(fits) }, message), h("ul", items.map(line)));
}

function workload(answer, index, unfolded, offers) {
  const { qos, requested, notes, unchecked, groups, items } = answer;
  const members = Map.groupBy(items, (item) => JSON.stringify([item.fits, item.reason, item.cause]));
  const folded = (key, list, most, noun) => {
    const shown = items.length <= FEW_NODES || unfolded.has(key) ? list : list.slice(0, most);
    const more = `Show ${count(list.length - shown.length, `more ${noun}`)}`;
    return [shown, shown.length < list.length && h("button.link", { type: "button", "data-unfold": key }, more)];
  };
  const [shownGroups, moreGroups] = folded(`${index}`, groups, MOST_GROUPS, "answer");
  return h(
    "div.workload",
    h("div", headline(answer), h("p.quiet", h("span.item", title(answer)), h("span.item", qos), amountList(requested))),
    notes.map((text) => note(text, "warn")),
    offers,
    shownGroups.map((each, place) => {
      const nodes = members.get(JSON.stringify([each.fits, each.reason, each.message])) ?? [];
      return group(each, ...folded(`${index} ${place}`, nodes, NODES_A_GROUP, "node"));
    }),
    moreGroups,
    unchecked.length > 0 &&
      note(prose(`Not checked: ${unchecked.join("; ")}. \`nodetopo fit\` checks that with a dry run.`), "warn"),
  );
}

function headline({ kind, fits, replicas, items }) {
  if (!items.length) return h("h3.bad", "There is no node to try.");
  const [fitting, unknown] = [true, null].map((verdict) => items.filter((item) => item.fits === verdict).length);
  const nodes = `${count(items.length, "node")}${unknown ? `; unknown on ${number(unknown)}` : ""}`;
  const running = `${number(replicas.running)} of the ${count(replicas.wanted, "replica")} that it wants`;
  if (!fitting) {
    const none = `${unknown ? "Not known to fit on any" : "Fits on none"} of ${nodes}.`;
    return h("h3", { class: toneOf(fits) }, replicas.running ? `It runs ${running}. One more: ${none}` : none);
  }
  if (fits === false) {
    return h("h3.bad", `It waits for its pod group. Alone it would fit on ${number(fitting)} of ${nodes}.`);
  }
  const short = replicas.fit < replicas.wanted;
  const bound = unknown || replicas.atLeast ? "at least " : short ? "only " : "";
  const wanted = kind === "Pod" ? "" : `; it wants ${number(replicas.wanted)}`;
  const room = replicas.running
    ? `It runs ${running}, and there is room for ${bound}${number(replicas.fit - replicas.running)} more.`
    : `There is room for ${bound}${count(replicas.fit, "replica")}${wanted}.`;
  return h(short ? "h3.warn" : "h3.good", `Fits on ${number(fitting)} of ${nodes}. ${room}`);
}

function devicesOf({ deviceZones, replicas }) {
  const first = replicas === 1 ? "" : "the first one's ";
  return deviceZones.length ? `; ${first}devices in ${deviceZones.join(" or ")}` : "";
}

function group({ fits, reason, message, count: size }, shown, more) {
  const figures = (item) =>
    fits
      ? [h("span.replicas", count(item.replicas, "replica")), h("span.message", zonesOf(item) + devicesOf(item))]
      : h("span.message.shortage", item.detail);
  const bare = !fits && shown.every((item) => !item.detail);
  return h(
    "div.verdict",
    h("b", count(size, "node")),
    h("p", tag(reason || (fits ? "Fits" : "Unknown"), toneOf(fits)), " ", message),
    h(
      bare ? "ul.node-links" : "ul.node-lines",
      shown.map((item) => h("li", { "data-key": item.name }, nodeLink(item.name), !bare && figures(item))),
    ),
    more,
  );
}

/** Where the replicas go, and where the first one's containers go if that is not one place. */
function zonesOf({ containers, zones, replicas, zoneReplicas }) {
  if (!zones.length) return "not tied to a zone";
  const each = Object.entries(containers).map(([name, where]) => [name, where.join("+")]);
  const apart = new Set(each.map(([, where]) => where)).size > 1;
  const first = apart ? each.map(([name, where]) => `${name} in ${where}`).join(", ") : `in ${zones.join("+")}`;
  const counts = Object.entries(zoneReplicas).map(([where, size]) => `${number(size)} in ${where}`);
  if (replicas === 1 || (counts.length === 1 && !apart)) return first;
  if (!counts.length) return `the first ${apart ? "with " : ""}${first}; no policy chooses their zones`;
  return apart ? `${counts.join(", ")}; the first with ${first}` : counts.join(", ");
}
