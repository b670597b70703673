// The containers that hold a node's CPUs, memory and devices. Each has a letter, so that colour is never the only cue.

import { h } from "../shared/dom.js";
import { amount, amountList, empty, podName, table, tag } from "../shared/parts.js";
import { amountOf, cpuList } from "../shared/units.js";

const HUES = 6;

let pointedAt; // a holder's letter
const fades = (letter) => pointedAt !== undefined && letter !== pointedAt;

export function holdersOf(detail) {
  return (detail.containers ?? []).map((container, index) => ({
    ...container,
    letter: letter(index),
    hue: `hue${index % HUES}`,
  }));
}

/** A thing that `holder` holds. Pointing at one, or at the holder's row, picks out all the others. */
export const held = (selector, holder, title) =>
  h(
    selector,
    { class: `held ${holder.hue}${fades(holder.letter) ? " faded" : ""}`, "data-holder": holder.letter, title },
    holder.letter,
  );

export const holderName = ({ namespace, pod, container }) => [namespace, pod, container].filter(Boolean).join("/");

/** Later entries win a shared CPU or device: a container over its pod's allocation, and over an init container. */
export function byPrecedence(holders) {
  const precedence = (holder) => (!holder.container ? 0 : holder.kind === "init" ? 1 : 2);
  return holders.toSorted((a, b) => precedence(a) - precedence(b));
}

export function holderTable(holders, pods) {
  if (!holders.length) return empty("No container holds CPUs, memory or devices of its own.");
  const used = new Map(pods.map((pod) => [`${pod.namespace}/${pod.name}`, amountOf(pod.used, "cpu")]));
  const rows = holders.map((holder) =>
    h(
      "tr",
      { "data-key": holderName(holder), "data-holder": holder.letter },
      h(
        "th",
        { scope: "row" },
        h("div.holder", held("span.cell", holder), h("span", podName(holder.namespace, holder.pod), " ", role(holder))),
      ),
      h("td", amountList(holdings(holder)), holder.cpus.length > 0 && h("p.footnote", `CPUs ${cpuList(holder.cpus)}`)),
      h(
        "td.zone",
        !holder.aligned && h("p", tag("straddles", "warn")),
        Object.keys(holder.zones).map((zone) => h("span.item", zone)),
      ),
      h("td.number", amount("cpu", used.get(`${holder.namespace}/${holder.pod}`))),
    ),
  );
  return table("Containers", ["Container", "Holds", "Zone", ">Pod’s CPU\u00a0use"], rows);
}

export function watchHolders(panel) {
  const pickOut = (letter) => {
    pointedAt = letter;
    for (const cell of panel.querySelectorAll(".held[data-holder]"))
      cell.classList.toggle("faded", fades(cell.dataset.holder));
  };
  panel.addEventListener("pointerover", (event) => pickOut(event.target.closest("[data-holder]")?.dataset.holder));
  panel.addEventListener("pointerleave", () => pickOut());
}

const letter = (index) =>
  (index >= 26 ? letter(Math.floor(index / 26) - 1) : "") + String.fromCharCode(65 + (index % 26));

const role = ({ container, kind }) =>
  h("span.quiet", !container ? "(whole pod)" : kind === "app" ? container : `${container} (${kind})`);

function holdings({ cpus, memory, devices, claims }) {
  const amounts = new Map([
    ["cpu", cpus.length],
    ["DRA claim", claims.length],
  ]);
  for (const { resource, size } of memory) amounts.set(resource, (amounts.get(resource) ?? 0) + size);
  for (const [resource, ids] of Object.entries(devices)) amounts.set(resource, ids.length);
  return Object.fromEntries(amounts);
}
