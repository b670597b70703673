// The box that asks whether a manifest would fit, and the answer.

import { request, withQuery } from "../data/api.js";
import { byId, h, render } from "../shared/dom.js";
import { amountList, empty, nodeLink, note, podName, tag } from "../shared/parts.js";
import { count, number } from "../shared/units.js";

const MOST_GROUPS = 50;
const EXAMPLE = `apiVersion: v1
kind: Pod
metadata: {name: example}
spec:
  containers:
    - name: app
      image: registry.k8s.io/pause:3.10
      resources:
        limits: {cpu: 16, memory: 8Gi}
  tolerations:
    - {key: nodetopo.io/simulated, operator: Exists}
`;

const [form, manifest, answerBox] = ["fit-form", "manifest", "fit-answer"].map(byId);
let asking = null;

export function watchFit() {
  render(
    answerBox,
    empty("The answer says which nodes would admit the pod, on which zones, and why the others would not."),
  );
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    ask();
  });
  form.addEventListener("input", markIfEdited);
  markIfEdited(); // a browser may restore the text
  manifest.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  });
  byId("fit-example").addEventListener("click", () => {
    manifest.value = EXAMPLE;
    manifest.focus();
    markIfEdited();
    form.requestSubmit();
  });
}

const question = () => ({ body: manifest.value, labelSelector: byId("fit-selector").value.trim() });

async function ask() {
  asking?.controller.abort();
  const { body, labelSelector, controller } = (asking = { ...question(), controller: new AbortController() });
  render(answerBox, empty("Checking…"));
  let content;
  try {
    const answer = await request(withQuery("fit", { labelSelector }), { body, signal: controller.signal });
    const time = new Date(Date.now() - (answer.age ?? 0) * 1000).toLocaleTimeString();
    const when = h(
      "p.footnote",
      `As the cluster was at ${time}.`,
      h("b.edited.warn", " You have edited the question since."),
    );
    content = [[answer, ...answer.others].map(workload), when];
  } catch (failure) {
    content = note(failure.status === 400 ? failure.message : `Cannot check: ${failure.message}`, "bad");
  }
  if (controller.signal.aborted) return;
  render(answerBox, content);
  markIfEdited();
}

function markIfEdited() {
  const { body, labelSelector } = question();
  answerBox.classList.toggle(
    "overtaken",
    asking !== null && (asking.body !== body || asking.labelSelector !== labelSelector),
  );
  byId("fit-example").hidden = body.trim() !== ""; // it would replace what has been typed
}

function headline({ kind, fits, replicas, items }) {
  const nodes = count(items.length, "node");
  if (fits === null) return h("h3.warn", "Unknown whether it fits");
  if (!fits) return h("h3.bad", items.length ? `Fits none of ${nodes}` : "There is no node to check");
  return h(
    replicas.fit < replicas.wanted ? "h3.warn" : "h3.good",
    `Fits on ${number(items.filter((item) => item.fits).length)} of ${nodes}`,
    `: room for ${count(replicas.fit, "replica")}`,
    kind !== "Pod" && `, ${number(replicas.wanted)} wanted`,
  );
}

function workload(answer) {
  const { kind, namespace, name, qos, requested, notes, unchecked, groups, items } = answer;
  const zonesOf = new Map(items.map((item) => [item.name, item.zones]));
  return h(
    "div.workload",
    h(
      "div",
      headline(answer),
      h("p.quiet", h("span.item", kind, " ", podName(namespace, name)), h("span.item", qos), amountList(requested)),
    ),
    notes.map((text) => note(text, "warn")),
    groups.slice(0, MOST_GROUPS).map((each) => group(each, zonesOf)),
    groups.length > MOST_GROUPS && empty(`${count(groups.length - MOST_GROUPS, "smaller group")} left out.`),
    unchecked.length > 0 && h("p.footnote", `Not checked: ${unchecked.join("; ")}.`),
  );
}

function group({ fits, reason, message, detail, count: size, nodes }, zonesOf) {
  const verdict = fits ? tag("Fits", "good") : fits === null ? tag("Unknown", "warn") : tag(reason, "bad");
  const link = (name) =>
    h("span", nodeLink(name), zonesOf.get(name)?.length > 0 && h("span.quiet", ` on ${zonesOf.get(name).join(", ")}`));
  return h(
    "div.verdict",
    h("b", count(size, "node")),
    h("p", verdict, " ", message),
    detail && h("p.message", size > 1 && `On ${nodes[0]}: `, detail),
    h(
      "p.node-links",
      nodes.map(link),
      size > nodes.length && h("span.quiet", `and ${number(size - nodes.length)} more`),
    ),
  );
}
