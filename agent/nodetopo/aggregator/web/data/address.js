// The page's choices, kept in its address so that a view can be reloaded, passed on, and gone back to.

const DEFAULTS = { node: "", resource: "cpu", measure: "free", filter: "", state: "", order: "name", pod: "" };
// Browsers refuse a page that rewrites its address as fast as a held key repeats.
const REWRITE_MILLISECONDS = 200;

let rewriting = null;
let gesture = null;

export const view = read();

/** Calls `show` when Back, Forward or a link has changed `view`. */
export function watchAddress(show) {
  addEventListener("click", flush, { capture: true }); // before a link copies the address
  addEventListener("popstate", () => {
    clearTimeout(rewriting);
    rewriting = gesture = null;
    Object.assign(view, read());
    show();
  });
}

/** A step that Back undoes. Successive changes of one `continuing` gesture, such as typing, are one step. */
export function change(choices, continuing = null) {
  if (Object.entries(choices).every(([name, value]) => view[name] === value)) return;
  if (continuing !== null && continuing === gesture) {
    amend(choices);
    return;
  }
  flush();
  gesture = continuing;
  Object.assign(view, choices);
  history.pushState(null, "", written("")); // the section that the address named has been left
}

/** A change that is no step of its own. */
export function amend(choices) {
  Object.assign(view, choices);
  rewriting ??= setTimeout(flush, REWRITE_MILLISECONDS);
}

function flush() {
  if (rewriting === null) return;
  clearTimeout(rewriting);
  rewriting = null;
  history.replaceState(null, "", written(location.hash));
}

function read() {
  const given = new URLSearchParams(location.search);
  return Object.fromEntries(Object.entries(DEFAULTS).map(([name, value]) => [name, given.get(name) || value]));
}

function written(hash) {
  const address = new URL(location);
  address.search = new URLSearchParams(Object.entries(view).filter(([name, value]) => value !== DEFAULTS[name]));
  address.hash = hash;
  return address;
}
