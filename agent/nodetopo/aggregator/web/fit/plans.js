// The plans that the page offers: making room for a pod, and draining a node. A plan changes nothing.

import { h } from "../shared/dom.js";
import { amountList, asOf, empty, nodeLink, note, podName, tag, toneOf } from "../shared/parts.js";
import { count, number } from "../shared/units.js";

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
      data && [content(data), data.notes.map((text) => h("p.footnote", text)), asOf(question)],
    ),
  );
}

function room({ fits, message, moves, largest }) {
  const move = ({ namespace, name, from, to }) =>
    h(
      "li",
      podName(namespace, name),
      from === to ? [" starts again on ", nodeLink(to)] : [" from ", nodeLink(from), " to ", nodeLink(to)],
    );
  return [
    h("h3", { class: toneOf(fits) }, message),
    moves.length > 0 && h("ol", moves.map(move)),
    largest &&
      h("p", "The largest such pod that fits now, on ", nodeLink(largest.node), ": ", amountList(largest.requested)),
  ];
}

function drain({ fits, items }) {
  const outcome = ({ fits, to, message }) =>
    fits
      ? ["to ", nodeLink(to)]
      : [tag(fits === null ? "Unknown" : "Would wait", toneOf(fits)), " ", h("span.message", message)];
  const line = (item) => h("li", podName(item.namespace, item.name), " ", outcome(item));
  return [h("h3", { class: toneOf(fits) }, drainHeadline(fits, items)), items.length > 0 && h("ol", items.map(line))];
}

function drainHeadline(fits, items) {
  if (fits && !items.length) return "No pod would be evicted.";
  if (fits) return `There is room for the ${count(items.length, "pod")} that would be evicted.`;
  const [waiting, unknown] = [false, null].map((verdict) => items.filter((item) => item.fits === verdict).length);
  const pods = count(items.length, "pod");
  if (!waiting) return `It is unknown whether ${number(unknown)} of ${pods} would fit.`;
  return `${number(waiting)} of ${pods} would be left waiting${unknown ? `; unknown for ${number(unknown)}` : ""}.`;
}
