// Each container's place in the alphabet, which it keeps for as long as it and the page last.

const byNode = new Map();

/** A place for each key. One that has just been given up is not handed on at once. */
export function placesOn(node, keys) {
  const before = byNode.get(node) ?? new Map();
  const taken = new Set(before.values());
  let next = 0;
  const vacant = () => {
    while (taken.has(next)) next++;
    return next++;
  };
  const places = new Map(keys.map((key) => [key, before.get(key) ?? vacant()]));
  byNode.set(node, places);
  return keys.map((key) => places.get(key));
}

export const letterAt = (place) =>
  (place >= 26 ? letterAt(Math.floor(place / 26) - 1) : "") + String.fromCharCode(65 + (place % 26));
