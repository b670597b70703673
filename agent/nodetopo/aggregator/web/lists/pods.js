// The pods behind the pending demand, and those that a kubelet turned away, and fit's answer for the one that is chosen.

import { change, view } from "../data/address.js";
import { withQuery } from "../data/api.js";
import { Feed } from "../data/feed.js";
import { AnswerBox } from "../fit/box.js";
import { byId, h, render } from "../shared/dom.js";
import { amountList, empty, feedNote, Limit, nodeLink, podName, table, tag } from "../shared/parts.js";
import { timeSince } from "../shared/units.js";

const LARGEST_PAGE = 5000;

export const pending = podList("pending", "Pending", "No pod is waiting for a node.");
export const rejected = podList("rejected", "Rejected", "No kubelet has rejected a pod in the last hour.");

const box = new AnswerBox(byId("pod-answer"));
let answered = "";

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

function podList(state, title, ifNone) {
  const list = byId(`${state}-list`);
  const limit = new Limit(list, 8, () => feed.load(), LARGEST_PAGE);
  const feed = new Feed(
    () => withQuery("pods", { state, limit: limit.rows }),
    () => render(list, feedNote(feed, `the ${state} pods`), feed.data && content(feed.data)),
    { subject: () => state },
  );
  const content = ({ items, total }) =>
    total
      ? [table(`${title} pods`, [title, "Requests", ">Since", "Why"], items.map(row)), limit.footer(total)]
      : empty(ifNone);
  return feed;
}

function row(pod) {
  const why = [
    pod.reason && tag(pod.reason, pod.node && "bad"),
    pod.node && [" on ", nodeLink(pod.node)],
    " ",
    h("span.message", pod.message),
    (pod.makingRoom ?? []).map((each) => h("div.making-room", tag(each.strategy), " ", h("span.message", each.message))),
  ];
  return h(
    "tr",
    { "data-key": pod.uid },
    h(
      "th",
      { scope: "row" },
      h(
        "button.link",
        { type: "button", "data-pod": `${pod.namespace}/${pod.name}` },
        podName(pod.namespace, pod.name),
      ),
    ),
    h("td", amountList(pod.requested)),
    h("td.number", pod.since ? timeSince(pod.since) : h("span.unknown", "unknown")),
    h("td", pod.reason || pod.message || pod.makingRoom ? why : h("span.quiet", "The scheduler has given no reason.")),
  );
}
