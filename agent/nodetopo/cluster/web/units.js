// Amounts and ages as people read them.

const formats = [0, 1, 2, 3].map((digits) => new Intl.NumberFormat("en", { maximumFractionDigits: digits }));
const BYTE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
const NAMES = new Map([["cpu", "CPU"], ["memory", "Memory"], ["ephemeral-storage", "Ephemeral storage"]]);

/** Undefined where absent, even for a resource that is named like a property of every object. */
export const amountOf = (amounts, resource) =>
  amounts && Object.hasOwn(amounts, resource) ? amounts[resource] : undefined;

export const resourceName = (resource) => NAMES.get(resource) ?? resource;

// A quota's keys have a prefix, as in limits.memory and gold.storageclass.storage.k8s.io/requests.storage.
const inBytes = (resource) => /^(.*\/(?=requests\.))?(requests\.|limits\.)?(memory|(ephemeral-)?storage|hugepages-.*)$/.test(resource);

/** Rounded, but so that nothing above zero reads as 0. */
export function number(value) {
  const size = Math.abs(value);
  if (size > 0 && size < 0.001) return "<0.001";
  return formats[size >= 1000 ? 0 : size >= 1 ? 1 : size >= 0.01 ? 2 : 3].format(value || 0);
}

export function quantity(resource, value) {
  if (value === undefined) return "unknown";
  if (!value || !inBytes(resource)) return number(value);
  const power = Math.min(Math.max(Math.floor(Math.log2(Math.abs(value)) / 10), 0), BYTE_UNITS.length - 1);
  const scaled = value / 1024 ** power;
  return `${formats[Math.abs(scaled) >= 100 ? 0 : Math.abs(scaled) >= 10 ? 1 : 2].format(scaled)}\u00a0${BYTE_UNITS[power]}`;
}

/** With its name, as in "4 CPUs" or "2 GiB memory". */
export const namedQuantity = (resource, value) =>
  resource === "cpu" ? count(value, "CPU") : `${quantity(resource, value)} ${resource}`;

export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

export function duration(seconds) {
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${Math.max(Math.floor(seconds / size), 0)}\u00a0${unit}`;
}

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
