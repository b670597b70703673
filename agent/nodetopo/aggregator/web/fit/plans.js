// The plans that the page offers: making room for a pod, and draining a node. A plan changes nothing.

import { h } from "../shared/dom.js";
import { amountList, asOf, empty, nodeLink, note, podName, prose, tag, toneOf } from "../shared/parts.js";

export const roomPlan = (question) =>
  offer(question, "button.plan-room", "Plan room", "Which pods would have to move for it to fit?", room);

export const drainPlan = (question) =>
  offer(question, "button.plan-drain", "Plan a drain", "Would this node’s pods fit on the others?", drain);

function offer(question, button, label, purpose, content) {
  const { data, failure, waiting } = question;
  return h(
    "div.plan",
    { "data-key": "plan" },
    h("p.offer", h(button, { type: "button" }, label), h("span.quiet", `${purpose} Nothing is changed.`)),
    h(
      "div",
      { "aria-live": "polite" },
      waiting && empty("Planning…"),
      failure && note(`Cannot plan: ${failure.message}`, "bad"),
      data && [
        h("h3", { class: toneOf(data.fits) }, data.message),
        content(data),
        data.notes.map((text) => h("p.footnote", prose(text))),
        asOf(question),
      ],
    ),
  );
}

function room({ moves, largest }) {
  const move = ({ namespace, name, from, to }) =>
    h(
      "li",
      podName(namespace, name),
      from === to ? [" to other zones of ", nodeLink(to)] : [" from ", nodeLink(from), " to ", nodeLink(to)],
    );
  return [
    moves.length > 0 && [
      h("ol", moves.map(move)),
      h("p.footnote", prose("`nodetopo plan room` prints the commands to run.")),
    ],
    largest &&
      h("p", "The largest such pod that fits now, on ", nodeLink(largest.node), ": ", amountList(largest.requested)),
  ];
}

function drain({ items }) {
  const line = ({ namespace, name, fits, to, message }) =>
    h(
      "li",
      podName(namespace, name),
      " ",
      to && ["to ", nodeLink(to), " "],
      !fits && tag(fits === false ? "Blocked" : "Unknown", toneOf(fits)),
      " ",
      h("span.message", message),
    );
  return items.length > 0 && h("ol", items.map(line));
}
