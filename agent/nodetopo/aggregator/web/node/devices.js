// A node's devices, of device plugins and of DRA drivers alike: a cell for each while they are few, and their ids.

import { h } from "../shared/dom.js";
import { count, draResource } from "../shared/units.js";
import { deviceKey, held, holderName } from "./holders.js";

const MOST_DRAWN = 32;
const MOST_LISTED = 256;

/** A device with a `size` above 1 is a bundle of many ids, and its own id is made up. */
export function devicesOf({ devices = [], draDevices = [] }, owners) {
  const ofPlugin = ({ resource, id, zones, healthy, count: size = 1 }) => {
    const holder = owners.get(deviceKey(resource, id));
    const state = `${holder ? holderName(holder) : "free"}${healthy ? "" : ", unhealthy"}`;
    return { resource, id, size, zones: zones.map((zone) => `node-${zone}`), healthy, holder, state, free: !holder };
  };
  const ofDriver = ({ driver, pool, name, zone, free, claims = [], pods = [] }) => {
    const holder = owners.get(`${driver}/${pool}/${name}`);
    const takers = [...pods, ...claims.map((claim) => `claim ${claim}`)].join(", ");
    const state = free ? "free" : takers || "not available";
    return { resource: draResource(driver), id: name, size: 1, zones: [zone], healthy: true, holder, state, free };
  };
  return [...devices.filter((device) => device.count !== 0).map(ofPlugin), ...draDevices.map(ofDriver)];
}

/** Null where there are too many to draw. */
export function deviceCells(devices) {
  if (!devices.length || devices.length > MOST_DRAWN || devices.some((device) => device.size > 1)) return null;
  return h("span.devices", devices.map(cell));
}

export function deviceList(devices) {
  if (!devices.length) return null;
  const line = (device) =>
    h(
      "li",
      cell(device),
      h("code", device.size > 1 ? count(device.size, "id") : device.id),
      h("span.quiet", device.state),
    );
  const rest = devices.length > MOST_LISTED && h("li.quiet", `and ${count(devices.length - MOST_LISTED, "other")}`);
  return h(
    "details.device-ids",
    h("summary", "Ids and holders"),
    h("ul", devices.slice(0, MOST_LISTED).map(line), rest),
  );
}

function cell({ id, healthy, holder, state, free }) {
  const [selector, title] = [healthy ? "span.cell" : "span.cell.unhealthy", `${id}: ${state}`];
  if (holder && !free) return held(selector, holder, title);
  return h(`${selector}.${free ? "free" : "reserved"}`, { title });
}
