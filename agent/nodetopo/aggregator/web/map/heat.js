// What the map says of a node: a figure and a shade for each zone, and what is wrong with it.

import { amountOf, draDriver, duration } from "../shared/units.js";

export const SHADES = 5;

/**
 * One cell for each zone, or a single one for the node where the resource is not known by zone.
 * `value` is undefined where unknown; `whole` is 0 where there is none of the resource.
 */
export function cells(node, resource, measure) {
  if (draDriver(resource)) return draCells(node, draDriver(resource), measure);
  if (!node.zones.some((zone) => amountOf(zone.allocatable, resource))) {
    const value = measure === "free" ? (amountOf(node.free, resource) ?? 0) : amountOf(node.used, resource);
    return [{ place: "whole node", value, whole: amountOf(node.allocatable, resource) ?? 0 }];
  }
  return node.zones.map((zone) => ({
    zone: zone.name,
    value: measure === "free" ? freeIn(node, zone, resource) : amountOf(zone.used, resource),
    whole: amountOf(zone.allocatable, resource) ?? 0,
  }));
}

/** What no container holds of a zone, but no more than the node can give: pods that pin nothing take room too. */
export const freeIn = (node, zone, resource) =>
  Math.min(amountOf(zone.available, resource) ?? 0, amountOf(node.free, resource) ?? 0);

export const takesPods = (node) => node.ready && !node.cordoned;

/** A node's `{total, free}` by DRA driver: those of each zone, then those of no known zone. */
export const draCounts = (node) => [...node.zones.map((zone) => zone.dra ?? {}), node.draWithoutZone ?? {}];

export const draFree = (node, counts) => (takesPods(node) ? (counts?.free ?? 0) : 0);

function draCells(node, driver, measure) {
  const cell = (byDriver, where) => {
    const counts = amountOf(byDriver, driver);
    return { ...where, value: measure === "free" ? draFree(node, counts) : undefined, whole: counts?.total ?? 0 };
  };
  const zoned = node.zones.map((zone) => cell(zone.dra, { zone: zone.name }));
  const apart = cell(node.draWithoutZone, { place: "no known zone" });
  const found = [...(zoned.some((each) => each.whole) ? zoned : []), ...(apart.whole ? [apart] : [])];
  return found.length ? found : [cell({}, { place: "whole node" })];
}

/** The node's own figure, which its zones' may exceed together. */
export function measuredOn(node, resource, measure) {
  const zones = sum(cells(node, resource, measure).map((cell) => (cell.whole ? cell.value : undefined)));
  const most = measure === "free" ? amountOf(node.free, resource) : undefined;
  return zones === undefined || most === undefined ? zones : Math.min(zones, most);
}

export function strandedOn(node, resource) {
  if (!draDriver(resource)) return amountOf(node.stranded, resource);
  const free = cells(node, resource, "free").flatMap((cell) => (cell.zone ? cell.value : []));
  return free.length ? sum(free) - Math.max(...free) : undefined;
}

export const idleOn = (node) => sum(node.zones.map((zone) => zone.idleCpus));

/** "absent", "unknown", or "s0" for nothing up to "s5" for all. */
export function shade({ value, whole }) {
  if (!whole) return "absent";
  if (value === undefined) return "unknown";
  return `s${Math.min(Math.max(Math.ceil((value / whole) * SHADES), 0), SHADES)}`;
}

export function troubles(node) {
  return [
    !node.ready && "not ready",
    node.cordoned && "cordoned",
    node.agent && !node.agent.answers && "agent down",
    node.topology === "stale" && (node.staleFor ? `stale for ${duration(node.staleFor)}` : "stale"),
    node.topology === "missing" && "no topology",
    node.agent?.answers && node.agent.problems?.length > 0 && "agent not ready",
    node.misaligned?.length > 0 && "misaligned",
  ].filter(Boolean);
}

/** Undefined if no part is known. */
export function sum(values) {
  const known = values.filter((value) => value !== undefined && value !== null);
  return known.length ? known.reduce((a, b) => a + b) : undefined;
}
