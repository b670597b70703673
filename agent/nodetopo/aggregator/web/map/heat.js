// What the map says of a node: a figure and a shade for each zone, and what is wrong with it.

import { amountOf, duration } from "../shared/units.js";

export const SHADES = 5;

/**
 * One cell for each zone, or a single one for the node where the resource is not known by zone.
 * `value` is undefined where unknown; `whole` is 0 where there is none of the resource.
 */
export function cells(node, resource, measure) {
  if (!node.zones.some((zone) => amountOf(zone.allocatable, resource))) {
    const value = measure === "free" ? (amountOf(node.free, resource) ?? 0) : amountOf(node.used, resource);
    return [{ zone: null, value, whole: amountOf(node.allocatable, resource) ?? 0 }];
  }
  return node.zones.map((zone) => ({
    zone: zone.name,
    value: amountOf(measure === "free" ? zone.available : zone.used, resource),
    whole: amountOf(zone.allocatable, resource) ?? 0,
  }));
}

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
  ].filter(Boolean);
}

export const strandedOn = (node, resource) => amountOf(node.stranded, resource);
export const idleOn = (node) => sum(node.zones.map((zone) => zone.idleCpus));

/** Undefined if no part is known. */
export function sum(values) {
  const known = values.filter((value) => value !== undefined && value !== null);
  return known.length ? known.reduce((a, b) => a + b) : undefined;
}
