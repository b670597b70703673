// The pods that wait for a node and those that a kubelet rejected, by owner, and fit's answer for the chosen one.

import { change, view } from "../data/address.js";
import { withQuery } from "../data/api.js";
import { Feed } from "../data/feed.js";
import { AnswerBox } from "../fit/box.js";
import { byId, h, render } from "../shared/dom.js";
import { amountList, empty, feedNote, Limit, nodeLink, podName, table, tag } from "../shared/parts.js";
import { count, number, timeSince } from "../shared/units.js";

const LARGEST_PAGE = 5000;
const MOST_NAMED = 20; // of one owner's pods
const TYPING_MILLISECONDS = 150;

const search = () => byId("pod-filter").value.trim();

export const pending = podList("pending", "Pending", "No pod is waiting for a node.");
export const rejected = podList("rejected", "Rejected", "No kubelet has rejected a pod in the last hour.");

const box = new AnswerBox(byId("pod-answer"));
let answered = "";
let typing;

export function watchPods() {
  byId("waiting").addEventListener("click", async ({ target }) => {
    const link = target.closest("[data-pod]");
    if (!link) return;
    change({ pod: link.dataset.pod });
    answered = ""; // a second click asks again
    const shown = showPod();
    byId("pod").focus({ preventScroll: true });
    await shown;
    if (document.activeElement === byId("pod")) byId("pod").scrollIntoView({ block: "nearest" });
  });
  byId("pod-filter").addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(() => Promise.all([pending.load(), rejected.load()]), TYPING_MILLISECONDS);
  });
}

/** Asks about the pod that `view` names, unless its answer is there. */
export async function showPod() {
  byId("pod").hidden = !view.pod;
  if (view.pod === answered) return;
  answered = view.pod;
  const [namespace, pod] = view.pod.split("/");
  render(byId("pod-title"), pod && ["Where would ", podName(namespace, pod), " fit?"]);
  if (pod) await box.ask({ namespace, pod }, "");
  else box.clear();
}

/** Keeps the chosen pod's answer current. */
export const refreshPod = () => box.fit.repeat();

function podList(state, title, ifNone) {
  const list = byId(`${state}-list`);
  const draw = () => render(list, feedNote(feed, `the ${state} pods`), feed.data && content(feed.data));
  const limit = new Limit(list, 8, draw);
  const feed = new Feed(() => withQuery("pods", { state, search: search(), limit: LARGEST_PAGE }), draw);
  const content = ({ items, total }) => {
    if (!total) return empty(search() ? `No ${state} pod matches the filter.` : ifNone);
    const groups = byOwner(items);
    const left = `Only the first ${number(items.length)} of ${count(total, "pod")} are listed. Use the filter.`;
    return [
      table(`${title} pods`, [title, "Requests", ">Since", "Why"], groups.slice(0, limit.rows).map(row)),
      limit.footer(groups.length),
      total > items.length && h("p.footnote", left),
    ];
  };
  return feed;
}

/** An owner's pods share a row if they ask for the same and wait for the same reason. The oldest stands for them. */
function byOwner(pods) {
  const key = (pod) => (pod.owner ? JSON.stringify([pod.namespace, pod.owner, pod.reason, pod.requested]) : pod.uid);
  const since = (pod) => pod.since ?? Number.MAX_VALUE;
  return [...Map.groupBy(pods, key)].map(([key, alike]) => [key, alike.sort((a, b) => since(a) - since(b))]);
}

const podLink = ({ namespace, name }, text = podName(namespace, name)) =>
  h("button.link", { type: "button", "data-pod": `${namespace}/${name}` }, text);

function names(pods) {
  const [first] = pods;
  if (pods.length === 1) return [podLink(first), first.owner && h("p.footnote", first.owner)];
  const rest = pods.length > MOST_NAMED && h("li.quiet", `and ${count(pods.length - MOST_NAMED, "other")}`);
  const each = pods.slice(0, MOST_NAMED).map((pod) => h("li", { "data-key": pod.uid }, podLink(pod, pod.name)));
  return [
    podLink(first, podName(first.namespace, first.owner)),
    h("details", h("summary", count(pods.length, "pod")), h("ul", each, rest)),
  ];
}

function row([key, pods]) {
  const [pod] = pods;
  const otherNodes = new Set(pods.map((each) => each.node)).size - 1;
  const why = [
    pod.reason && tag(pod.reason, pod.node && "bad"),
    pod.node && [" on ", nodeLink(pod.node), otherNodes > 0 && ` and ${count(otherNodes, "other node")}`],
    " ",
    h("span.message", pod.message),
    (pod.makingRoom ?? []).map((each) =>
      h("div.making-room", tag(each.strategy), " ", h("span.message", each.message)),
    ),
  ];
  return h(
    "tr",
    { "data-key": key },
    h("th", { scope: "row" }, names(pods)),
    h("td", amountList(pod.requested)),
    h("td.number", pod.since ? timeSince(pod.since) : h("span.unknown", "unknown")),
    h("td", pod.reason || pod.message || pod.makingRoom ? why : h("span.quiet", "The scheduler has given no reason.")),
  );
}
