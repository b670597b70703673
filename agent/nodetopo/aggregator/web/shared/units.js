// Amounts and ages as people read them.

const formats = (roundingMode) =>
  [0, 1, 2, 3].map((digits) => new Intl.NumberFormat("en", { maximumFractionDigits: digits, roundingMode }));
const [NEAREST, DOWN] = ["halfExpand", "trunc"].map(formats);
const DRA = "dra:"; // no resource's name has a colon
const PREFIXES = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const NAMES = new Map([
  ["cpu", "CPU"],
  ["memory", "Memory"],
  ["ephemeral-storage", "Ephemeral storage"],
]);

/** Undefined where absent, even for a resource that is named like a property of every object. */
export const amountOf = (amounts, resource) =>
  amounts && Object.hasOwn(amounts, resource) ? amounts[resource] : undefined;

export const hasUsage = (resource) => NAMES.has(resource);

/** The page treats a DRA driver's devices as one more resource. */
export const draResource = (driver) => DRA + driver;
export const draDriver = (resource) => (resource.startsWith(DRA) ? resource.slice(DRA.length) : undefined);
export const draResources = (...byDriver) =>
  [...new Set(byDriver.flatMap((each) => Object.keys(each ?? {})))].sort().map(draResource);

export const resourceName = (resource) =>
  draDriver(resource) ? `${draDriver(resource)} (DRA)` : (NAMES.get(resource) ?? resource);

// A quota's keys have a prefix, as in limits.memory and gold.storageclass.storage.k8s.io/requests.storage.
const inBytes = (resource) =>
  /^(.*\/(?=requests\.))?(requests\.|limits\.)?(memory|(ephemeral-)?storage|hugepages-.*)$/.test(resource);

/**
 * One rule for every figure: two decimals below 10, one below 1,000, and millicores below 0.1.
 * It never rounds up to a whole number: 15.99 free CPUs are not room for 16.
 */
export function number(value) {
  const exact = Number(value.toFixed(9)) || 0; // without the noise of sums
  const size = Math.abs(exact);
  if (size > 0 && size < 0.001) return "<0.001";
  const decimals = size >= 1000 ? 0 : size >= 10 ? 1 : size >= 0.1 ? 2 : 3;
  const nearest = NEAREST[decimals].format(exact);
  return nearest.includes(".") ? nearest : DOWN[decimals].format(exact);
}

export const quantity = (resource, value) => written(resource, value, (prefix) => `\u00a0${prefix}B`);

/** For a narrow cell, as in 46.5Gi. */
export const shortQuantity = (resource, value) => written(resource, value, (prefix) => prefix);

function written(resource, value, unit) {
  if (value === undefined) return "unknown";
  if (!value || !inBytes(resource)) return number(value);
  const power = Math.min(Math.max(Math.floor(Math.log2(Math.abs(value)) / 10), 0), PREFIXES.length - 1);
  return number(value / 1024 ** power) + unit(PREFIXES[power]);
}

/** With its name, as in "4 CPUs" or "2 GiB memory". */
export const namedQuantity = (resource, value) =>
  resource === "cpu"
    ? count(value, "CPU")
    : `${quantity(resource, value)} ${draDriver(resource) ? resourceName(resource) : resource}`;

export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

export function duration(seconds) {
  const [size, unit] = [
    [86400, "d"],
    [3600, "h"],
    [60, "min"],
  ].find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${Math.max(Math.floor(seconds / size), 0)}\u00a0${unit}`;
}

export const timeSince = (unixTime) => duration(Date.now() / 1000 - unixTime);

/** The resources that any of the amounts has some of: CPU, memory, devices, and then the other kinds of bytes. */
export function resourcesIn(...amounts) {
  const names = new Set(amounts.flatMap((each) => Object.keys(each ?? {}).filter((name) => each[name])));
  names.delete("pods");
  const rank = (name) => (name === "cpu" ? 0 : name === "memory" ? 1 : !inBytes(name) ? 2 : NAMES.has(name) ? 4 : 3);
  return [...names].sort((a, b) => rank(a) - rank(b) || (a < b ? -1 : 1));
}

/** As the kernel writes a set of CPUs: 0-3,8. */
export function cpuList(cpus) {
  const runs = [];
  for (const cpu of cpus.toSorted((a, b) => a - b)) {
    if (runs.at(-1)?.[1] === cpu - 1) runs.at(-1)[1] = cpu;
    else runs.push([cpu, cpu]);
  }
  return runs.map(([first, last]) => (first === last ? first : `${first}-${last}`)).join(",");
}
