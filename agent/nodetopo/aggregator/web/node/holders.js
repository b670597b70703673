// The containers that hold a node's CPUs, memory and devices. Each has a letter, so that colour is never the only cue.

import { sum } from "../map/heat.js";
import { h } from "../shared/dom.js";
import { amount, amountList, empty, podName, table, tag } from "../shared/parts.js";
import { amountOf, cpuList, draResource } from "../shared/units.js";
import { letterAt, placesOn } from "./letters.js";

const HUES = 6;

let pointedAt; // a holder's letter
const fades = (letter) => pointedAt !== undefined && letter !== pointedAt;

export function holdersOf({ name, containers, devices = [] }) {
  if (!containers) return [];
  const sizes = new Map(devices.map((device) => [deviceKey(device.resource, device.id), device.count]));
  // Pods that the API server does not know all have one name, so what they hold tells them apart.
  const keys = containers.map((each) => `${holderName(each)} ${each.uid || [each.cpus, Object.values(each.devices)]}`);
  return placesOn(name, keys)
    .map((place, index) => ({
      ...containers[index],
      place,
      letter: letterAt(place),
      hue: `hue${place % HUES}`,
      amounts: holdings(containers[index], sizes),
    }))
    .sort((a, b) => a.place - b.place);
}

/** A thing that `holder` holds. Pointing at one, or at the holder's row, picks out all the others. */
export const held = (selector, holder, title) =>
  h(
    selector,
    { class: `held ${holder.hue}${fades(holder.letter) ? " faded" : ""}`, "data-holder": holder.letter, title },
    holder.letter,
  );

export const holderName = ({ namespace, pod, container }) => [namespace, pod, container].filter(Boolean).join("/");
export const deviceKey = (resource, id) => `${resource} ${id}`;

/** The holder of each CPU by its number, each device by its `deviceKey`, and each DRA device by driver/pool/name. */
export function ownersOf(holders) {
  // Later entries win: a container over its pod's allocation, and over an init container.
  const precedence = (holder) => (!holder.container ? 0 : holder.kind === "init" ? 1 : 2);
  const things = (holder) => [
    ...holder.cpus,
    ...Object.entries(holder.devices).flatMap(([resource, ids]) => ids.map((id) => deviceKey(resource, id))),
    ...draDevices(holder),
  ];
  return new Map(
    holders
      .toSorted((a, b) => precedence(a) - precedence(b))
      .flatMap((holder) => things(holder).map((thing) => [thing, holder])),
  );
}

export function holderTable(holders, pods) {
  if (!holders.length) return empty("No container holds CPUs, memory or devices of its own.");
  const used = new Map(pods.map((pod) => [`${pod.namespace}/${pod.name}`, amountOf(pod.used, "cpu")]));
  const rows = holders.map((holder) =>
    h(
      "tr",
      { "data-key": holder.letter, "data-holder": holder.letter },
      h(
        "th",
        { scope: "row" },
        h("div.holder", held("span.cell", holder), h("span", podName(holder.namespace, holder.pod), " ", role(holder))),
      ),
      h("td", amountList(holder.amounts), holder.cpus.length > 0 && h("p.footnote", `CPUs ${cpuList(holder.cpus)}`)),
      h("td.zone", whereabouts(holder)),
      h("td.number", amount("cpu", used.get(`${holder.namespace}/${holder.pod}`))),
    ),
  );
  return table("Containers", ["Container", "Holds", "Zone", ">Pod’s CPU\u00a0use"], rows, "holders");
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

const draDevices = ({ claims }) => [...new Set(claims.flatMap((claim) => claim.devices))];

const role = ({ container, kind }) =>
  h("span.quiet", !container ? "(whole pod)" : kind === "app" ? container : `${container} (${kind})`);

function whereabouts({ aligned, alignmentUnknown, zones, draZones = {} }) {
  const ofDevices = [...new Set(Object.values(draZones))].map((zone) => zone ?? "no known zone").sort();
  return [
    !aligned && h("p", alignmentUnknown ? tag("alignment unknown") : tag("straddles", "warn")),
    Object.keys(zones).map((zone) => h("span.item", zone)),
    ofDevices.length > 0 &&
      h(
        "p.footnote",
        "DRA in ",
        ofDevices.map((zone) => h("span.item", zone)),
      ),
  ];
}

function holdings(container, sizes) {
  const amounts = new Map([["cpu", container.cpus.length]]);
  const add = (resource, more) => amounts.set(resource, (amounts.get(resource) ?? 0) + more);
  for (const { resource, size } of container.memory) add(resource, size);
  for (const [resource, ids] of Object.entries(container.devices))
    add(resource, sum(ids.map((id) => sizes.get(deviceKey(resource, id)) ?? 1)) ?? 0);
  for (const device of draDevices(container)) add(draResource(device.split("/")[0]), 1);
  return Object.fromEntries(amounts);
}
