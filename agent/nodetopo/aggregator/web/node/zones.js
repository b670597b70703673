// A node's zones, each with its cores, memory and devices.

import { h } from "../shared/dom.js";
import { meter } from "../shared/parts.js";
import { amountOf, number, quantity, resourceName, resourcesIn } from "../shared/units.js";
import { byPrecedence, held, holderName } from "./holders.js";

const MOST_DEVICES_DRAWN = 32; // some plugins offer a thousand

export function zones(detail, holders) {
  const owners = new Map();
  for (const holder of byPrecedence(holders)) {
    for (const cpu of holder.cpus) owners.set(cpu, holder);
    for (const [resource, ids] of Object.entries(holder.devices))
      ids.forEach((id) => owners.set(`${resource} ${id}`, holder));
  }
  // Either of the object and the agent's report may be missing.
  const supplies = new Map(detail.zones.map((zone) => [zone.name, zone]));
  const ids = new Map((detail.hardware?.zones ?? []).map(({ id }) => [`node-${id}`, id]));
  const names = [...new Set([...ids.keys(), ...supplies.keys()])];
  return [
    names.length > 0 &&
      h(
        "div.zone-list",
        names.map((name) => zone(name, ids.get(name), supplies.get(name), detail, owners)),
      ),
    detail.hardware && legend(detail),
  ];
}

function zone(name, id, supply, detail, owners) {
  const cores = (detail.hardware?.cores ?? []).filter((core) => core.zone === id);
  const devices = (detail.devices ?? []).filter((device) => device.zones.includes(id));
  const resources = resourcesIn(supply?.allocatable).filter((resource) => resource !== "cpu" || !cores.length);
  return h(
    "section.zone-box",
    { "data-key": name, "aria-label": name },
    h("header", h("h3", name), cores.length > 0 && cpuSummary(supply)),
    cores.length > 0 && coreMap(cores, detail.allocatableCpus ?? [], owners),
    resources.map((resource) =>
      supplyRow(
        resource,
        supply,
        devices.filter((device) => device.resource === resource),
        owners,
      ),
    ),
  );
}

function cpuSummary(supply) {
  const allocatable = amountOf(supply?.allocatable, "cpu");
  if (!allocatable) return null;
  const holdsSome = supply.available.cpu < allocatable;
  const idle = supply.idleCpus === undefined ? "idle unknown" : [h("b", number(supply.idleCpus)), " idle"];
  return h(
    "p.quiet",
    h("span.item", h("b", number(supply.available.cpu)), ` of ${number(allocatable)} CPUs free`),
    holdsSome && h("span.item", idle),
  );
}

/** A column for each core, and in it a cell for each hardware thread. */
function coreMap(cores, allocatableCpus, owners) {
  const allocatable = new Set(allocatableCpus);
  const state = (cpu) => (!allocatable.size ? "shared" : allocatable.has(cpu) ? "free" : "reserved");
  const cell = (cpu) =>
    owners.has(cpu)
      ? held("span.cell", owners.get(cpu), `CPU ${cpu}: ${holderName(owners.get(cpu))}`)
      : h("span.cell", { class: state(cpu), title: `CPU ${cpu}: ${state(cpu)}` }, cpu);
  const cpus = cores.flatMap((core) => core.cpus);
  const label = `${cpus.length} CPUs on ${cores.length} cores, ${cpus.filter((cpu) => owners.has(cpu)).length} held by containers`;
  return h(
    "div.cores",
    { role: "img", "aria-label": label },
    cores.map((core) => h("span.core", core.cpus.map(cell))),
  );
}

function supplyRow(resource, supply, devices, owners) {
  const [allocatable, available] = [supply.allocatable, supply.available].map((amounts) => amountOf(amounts, resource));
  const drawn = devices.length > 0 && devices.length <= MOST_DEVICES_DRAWN;
  return h(
    "div.supply",
    { "data-key": resource },
    h("span.name", resourceName(resource)),
    h("span.quiet", h("b", quantity(resource, available)), ` of ${quantity(resource, allocatable)} free`),
    drawn
      ? h(
          "span.devices",
          devices.map((device) => deviceCell(device, owners.get(`${resource} ${device.id}`))),
        )
      : meter(allocatable, ["requested", allocatable - available], ["used", amountOf(supply.used, resource)]),
  );
}

function deviceCell({ id, healthy }, holder) {
  const title = `${id}: ${holder ? holderName(holder) : "free"}${healthy ? "" : ", unhealthy"}`;
  const selector = healthy ? "span.cell" : "span.cell.unhealthy";
  return holder ? held(selector, holder, title) : h(`${selector}.free`, { title });
}

function legend(detail) {
  const key = (kind, text) => h("span", h("i.cell", { class: kind }), text);
  if (!detail.allocatableCpus?.length) return h("div.legend", key("shared", "shared: this kubelet pins no CPUs"));
  return h(
    "div.legend",
    key("free", "free"),
    key("held hue0", "held"),
    key("reserved", "reserved"),
    h("span", "A column is one core. Idle is held, but not in use."),
  );
}
