// Amounts and ages as people read them.

const formats = [0, 1, 2, 3].map((digits) => new Intl.NumberFormat("en", { maximumFractionDigits: digits }));
const PREFIXES = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const NAMES = new Map([
  ["cpu", "CPU"],
  ["memory", "Memory"],
  ["ephemeral-storage", "Ephemeral storage"],
]);

/** Undefined where absent, even for a resource that is named like a property of every object. */
export const amountOf = (amounts, resource) =>
  amounts && Object.hasOwn(amounts, resource) ? amounts[resource] : undefined;

export const resourceName = (resource) => NAMES.get(resource) ?? resource;

// A quota's keys have a prefix, as in limits.memory and gold.storageclass.storage.k8s.io/requests.storage.
const inBytes = (resource) =>
  /^(.*\/(?=requests\.))?(requests\.|limits\.)?(memory|(ephemeral-)?storage|hugepages-.*)$/.test(resource);

/** Rounded, but never up to a whole number: 15.99 free CPUs are not room for 16. */
export function number(value) {
  const size = Math.abs(value);
  if (size > 0 && size < 0.001) return "<0.001";
  let decimals = size >= 1000 ? 0 : size >= 1 ? 1 : size >= 0.01 ? 2 : 3;
  const roundsUp = () => size % 1 > 0 && Number(size.toFixed(decimals)) === Math.ceil(size);
  while (decimals > 0 && decimals < 3 && roundsUp()) decimals++;
  return formats[decimals].format(value || 0);
}

export const quantity = (resource, value) => written(resource, value, 3, (prefix) => `\u00a0${prefix}B`);

/** For a narrow cell, as in 46Gi. */
export const shortQuantity = (resource, value) => written(resource, value, 2, (prefix) => prefix);

function written(resource, value, digits, unit) {
  if (value === undefined) return "unknown";
  if (!value || !inBytes(resource)) return number(value);
  const power = Math.min(Math.max(Math.floor(Math.log2(Math.abs(value)) / 10), 0), PREFIXES.length - 1);
  const scaled = value / 1024 ** power;
  const decimals = Math.max(digits - String(Math.trunc(Math.abs(scaled))).length, 0);
  return formats[decimals].format(scaled) + unit(PREFIXES[power]);
}

/** With its name, as in "4 CPUs" or "2 GiB memory". */
export const namedQuantity = (resource, value) =>
  resource === "cpu" ? count(value, "CPU") : `${quantity(resource, value)} ${resource}`;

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
