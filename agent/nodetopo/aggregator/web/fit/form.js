// The form that asks whether a manifest would fit.

import { byId } from "../shared/dom.js";
import { AnswerBox } from "./box.js";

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

const [form, manifest, answer] = ["fit-form", "manifest", "fit-answer"].map(byId);
const box = new AnswerBox(
  answer,
  "The answer says which nodes would admit the pod, on which zones, and why the others would not.",
);
let asked = null;

export function watchFit() {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    asked = question();
    box.ask(asked.query, asked.body);
    markIfEdited();
  });
  form.addEventListener("input", () => {
    if (box.fit.failure) box.clear();
    markIfEdited();
  });
  markIfEdited(); // a browser may restore the text
  manifest.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  });
  byId("fit-example").addEventListener("click", () => {
    manifest.value = EXAMPLE;
    manifest.focus();
    form.requestSubmit();
  });
  answer.addEventListener("click", ({ target }) => target.dataset.line && selectLine(Number(target.dataset.line)));
}

const question = () => ({
  body: manifest.value,
  query: { labelSelector: byId("fit-selector").value.trim(), together: byId("fit-together").checked },
});

function markIfEdited() {
  const edited = box.fit.asked && JSON.stringify(asked) !== JSON.stringify(question());
  answer.classList.toggle("overtaken", edited);
  byId("fit-edited").hidden = !edited;
  byId("fit-example").hidden = manifest.value.trim() !== ""; // it would replace what has been typed
}

function selectLine(number) {
  const lines = manifest.value.split("\n");
  const before = lines.slice(0, Math.min(number, lines.length) - 1);
  const start = before.reduce((length, line) => length + line.length + 1, 0);
  manifest.focus();
  manifest.setSelectionRange(start, start + lines[before.length].length);
  const lineHeight = Number.parseFloat(getComputedStyle(manifest).lineHeight);
  manifest.scrollTo(0, before.length * lineHeight - manifest.clientHeight / 2);
}
