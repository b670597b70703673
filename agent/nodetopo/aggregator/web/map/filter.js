// The map's filter: parts of a node's name and label requirements, in any order.

// One requirement with the spaces that a selector allows inside it, or else one word.
const TERM = /[^\s,]+\s+(?:in|notin)\s*\([^)]*\)?|[^\s,=!<>]+\s*(?:[=!]?=|[<>])\s*[^\s,]*|[^\s,]+/g;
// No node's name has these characters, and every requirement but a bare key has one.
const OF_LABELS = /[=!(/<>]/;

/** A bare word is part of a name, unless a comma alone joins it to another term, as in a selector. */
export function parseFilter(text) {
  const [words, requirements] = [[], []];
  for (const { 0: term, index } of text.matchAll(TERM)) {
    const joined = text[index - 1] === "," || /^,\S/.test(text.slice(index + term.length));
    if (OF_LABELS.test(term) || joined) requirements.push(term);
    else words.push(term.toLowerCase());
  }
  return { words, selector: requirements.join(",") };
}
