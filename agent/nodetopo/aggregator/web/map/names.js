// The part of each node's name that tells it from the others, for a card that is too narrow for all of it.

const LONG_NAME = 16;
const KEPT_START = 6; // what a card shows however long the name is
export const KEPT_ENDING = 6;

/** A map from each name to its short form. */
export function shortNames(names) {
  const hosts = withoutDomains(names);
  const long = names.filter((name) => hosts.get(name).length > LONG_NAME);
  for (const alike of Map.groupBy(long, (name) => hosts.get(name).slice(0, KEPT_START)).values()) {
    if (new Set(alike.map((name) => hosts.get(name).slice(-KEPT_ENDING))).size === alike.length) continue;
    const middles = differingParts(alike.map((name) => hosts.get(name)));
    for (const [index, name] of alike.entries()) hosts.set(name, middles[index]);
  }
  return hosts;
}

/** Each long name, up to the first dot after which no other name begins alike. An address in a name stays whole. */
function withoutDomains(names) {
  const starts = (name) => [...[...name.matchAll(/\.[a-z]/g)].map(({ index }) => name.slice(0, index)), name];
  const uses = Map.groupBy(names.flatMap(starts), (start) => start);
  const shortest = (name) => starts(name).find((start) => uses.get(start).length === 1) ?? name;
  return new Map(names.map((name) => [name, name.length > LONG_NAME ? shortest(name) : name]));
}

/** The names without the words that all begin with, and those that all end with. */
function differingParts(names) {
  const split = names.map((name) => name.split(/(?<=[.-])/));
  const most = Math.min(...split.map((words) => words.length)) - 1;
  const shared = (limit, place) => {
    let size = 0;
    while (size < limit && split.every((words) => words.at(place(size)) === split[0].at(place(size)))) size++;
    return size;
  };
  const head = shared(most, (size) => size);
  const tail = shared(most - head, (size) => -1 - size);
  const middle = (words) => words.slice(head, words.length - tail).join("");
  return split.map((words) => `${head ? "…" : ""}${middle(words).replace(/[.-]$/, "")}${tail ? "…" : ""}`);
}
