// The plans that the page offers: making room for a pod, adding nodes, and draining a node. A plan changes nothing.

import { h } from "../shared/dom.js";
import { amountList, asOf, empty, nodeLink, note, podName, prose, tag, toneOf } from "../shared/parts.js";

export const roomPlan = (question) =>
  offer("room", question, room, h("p.offer", button("room", "Plan room"), purpose("Which pods would have to move?")));

export const drainPlan = (question) =>
  offer("drain", question, drain, h("p.offer", button("drain", "Plan a drain"), purpose("What would a drain do?")));

/** `like` is the node to copy unless another is typed. */
export const nodesPlan = (question, like) =>
  offer(
    "nodes",
    question,
    () => null,
    h(
      "form.offer",
      h("button.plan-nodes", "Plan nodes"),
      h(
        "label.quiet",
        "How many must be added like ",
        h("input", { name: "like", placeholder: like, autocomplete: "off", spellcheck: "false" }),
      ),
    ),
  );

/** Copies a plan's steps when their button is pressed. */
export function watchSteps(container) {
  container.addEventListener("click", async ({ target }) => {
    if (!target.matches(".copy-steps")) return;
    const steps = target.closest(".steps").querySelector("pre");
    getSelection().selectAllChildren(steps); // browsers keep the clipboard from a page that is served over plain HTTP
    const copied = await navigator.clipboard?.writeText(`${steps.textContent}\n`).then(
      () => true,
      () => false,
    );
    target.textContent = copied ? "Copied" : "Selected";
  });
}

const button = (kind, label) => h(`button.plan-${kind}`, { type: "button" }, label);
const purpose = (text) => h("span.quiet", `${text} Nothing is changed.`);

function offer(kind, question, content, controls) {
  const { data, failure, waiting } = question;
  return h(
    "div.plan",
    { "data-key": `plan ${kind}` },
    controls,
    h(
      "div",
      { "aria-live": "polite" },
      waiting && empty("Planning…"),
      failure && note(`Cannot plan: ${failure.message}`, "bad"),
      data && [
        h("h3", { class: toneOf(data.fits) }, prose(data.message)),
        content(data),
        data.steps?.length > 0 && steps(data.steps),
        data.notes.map((text) => h("p.footnote", prose(text))),
        asOf(question),
      ],
    ),
  );
}

const steps = (commands) =>
  h(
    "div.steps",
    h("p", h("b", "To carry it out"), h("button.copy-steps", { type: "button" }, "Copy")),
    h("pre", { tabindex: 0 }, commands.join("\n")),
  );

function room({ moves, largest, protected: inTheWay }) {
  const move = ({ namespace, name, from, to, message }) =>
    h(
      "li",
      podName(namespace, name),
      from === to ? [" to other zones of ", nodeLink(to)] : [" from ", nodeLink(from), " to ", nodeLink(to)],
      message && h("span.message", `, where ${message}`),
    );
  const kept = ({ namespace, name, node, message }) =>
    h("li", podName(namespace, name), " on ", nodeLink(node), " ", tag("Protected", "warn"), " ", prose(message));
  return [
    moves.length > 0 && h("ol", moves.map(move)),
    inTheWay.length > 0 && h("ul", inTheWay.map(kept)),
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
