// A node's zones, each with its cores, memory and devices, and apart from them the devices of no known zone.

import { draFree, freeIn, sum, takesPods } from "../map/heat.js";
import { h } from "../shared/dom.js";
import { meter } from "../shared/parts.js";
import { amountOf, draResource, number, quantity, resourceName, resourcesIn } from "../shared/units.js";
import { deviceCells, deviceList, devicesOf } from "./devices.js";
import { held, holderName, ownersOf } from "./holders.js";

export function zones(node, holders) {
  const owners = ownersOf(holders);
  const devices = devicesOf(node, owners);
  // Either of the object and the agent's report may be missing.
  const published = new Map(node.zones.map((zone) => [zone.name, zone]));
  const ids = new Map((node.hardware?.zones ?? []).map(({ id }) => [`node-${id}`, id]));
  const boxes = [...new Set([...ids.keys(), ...published.keys()])].map((name) => {
    const zone = published.get(name) ?? {};
    const cores = (node.hardware?.cores ?? []).filter((core) => core.zone === ids.get(name));
    const here = devices.filter((device) => device.zones.includes(name));
    const resources = resourcesIn(zone.allocatable).filter((resource) => resource !== "cpu" || !cores.length);
    return box(
      name,
      cores.length > 0 && cpuSummary(node, zone),
      cores.length > 0 && coreMap(cores, node.allocatableCpus ?? [], owners),
      resources.map((resource) => supplyRow(resource, supplyOf(node, zone, resource), here)),
      draRows(node, zone.dra, here),
    );
  });
  const loose = devices.filter((device) => !device.zones.some((zone) => published.has(zone)));
  const apart = [...looseRows(node, loose), ...draRows(node, node.draWithoutZone, loose)];
  if (apart.length) boxes.push(box("No known zone", null, apart));
  return [boxes.length > 0 && h("div.zone-list", boxes), node.hardware && legend(node)];
}

const box = (name, summary, ...content) =>
  h("section.zone-box", { "data-key": name, "aria-label": name }, h("header", h("h3", name), summary), content);

const supplyOf = (node, zone, resource) => ({
  whole: amountOf(zone.allocatable, resource),
  unheld: amountOf(zone.available, resource),
  free: freeIn(node, zone, resource),
  used: amountOf(zone.used, resource),
});

const draRows = (node, byDriver, devices) =>
  Object.entries(byDriver ?? {}).map(([driver, counts]) =>
    supplyRow(draResource(driver), { whole: counts.total, unheld: counts.free, free: draFree(node, counts) }, devices),
  );

/** For device plugins' devices, which the object leaves out when they tell no zone. */
function looseRows(node, devices) {
  const offered = devices.filter((device) => amountOf(node.allocatable, device.resource) !== undefined);
  return [...Map.groupBy(offered, (device) => device.resource)].map(([resource, ofResource]) => {
    const whole = sum(ofResource.map((device) => device.size));
    const unheld = sum(ofResource.map((device) => (device.free && device.healthy ? device.size : 0)));
    return supplyRow(resource, { whole, unheld, free: Math.min(unheld, amountOf(node.free, resource)) }, ofResource);
  });
}

/** Says why less is free than the cells or the bar show. */
const shortfall = (resource, { unheld, free }) =>
  free < unheld && h("p.footnote.whole", `${quantity(resource, unheld)} not held, but the node has less to give.`);

function cpuSummary(node, zone) {
  const supply = supplyOf(node, zone, "cpu");
  if (!supply.whole) return null;
  const idle = zone.idleCpus === undefined ? "idle unknown" : [h("b", number(zone.idleCpus)), " idle"];
  return [
    h(
      "p.quiet",
      h("span.item", h("b", number(supply.free)), ` of ${number(supply.whole)} CPUs free`),
      supply.unheld < supply.whole && h("span.item", idle),
    ),
    takesPods(node) && shortfall("cpu", supply),
  ];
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

function supplyRow(resource, { whole, unheld, free, used }, devicesHere) {
  const devices = devicesHere.filter((device) => device.resource === resource);
  return h(
    "div.supply",
    { "data-key": resource },
    h("span.name", resourceName(resource)),
    h("span.quiet", h("b", quantity(resource, free)), ` of ${quantity(resource, whole)} free`),
    deviceCells(devices) ?? meter(whole, ["requested", whole - unheld], ["used", used]),
    deviceList(devices),
  );
}

function legend(node) {
  const key = (kind, text) => h("span", h("i.cell", { class: kind }), text);
  if (!node.allocatableCpus?.length) return h("div.legend", key("shared", "shared: this kubelet pins no CPUs"));
  return h(
    "div.legend",
    key("free", "not held"),
    key("held hue0", "held"),
    key("reserved", "reserved"),
    h("span", "A column is one core. Idle is held, but not in use."),
  );
}
