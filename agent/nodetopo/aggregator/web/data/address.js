// The map's choices, kept in the page's address so that a view can be reloaded and passed on.

const DEFAULTS = { node: "", resource: "cpu", measure: "free", filter: "", order: "name" };
const given = new URLSearchParams(location.search);
let writing;

export const view = Object.fromEntries(
  Object.entries(DEFAULTS).map(([name, value]) => [name, given.get(name) || value]),
);

export function change(choices) {
  Object.assign(view, choices);
  // Browsers refuse a page that rewrites its address as fast as a held key repeats.
  clearTimeout(writing);
  writing = setTimeout(() => {
    const address = new URL(location);
    address.search = new URLSearchParams(Object.entries(view).filter(([name, value]) => value !== DEFAULTS[name]));
    history.replaceState(null, "", address);
  }, 200);
}
