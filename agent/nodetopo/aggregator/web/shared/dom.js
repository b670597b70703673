// Building and updating elements. Strings only ever become text nodes or attribute values, never markup.

export const byId = (id) => document.getElementById(id);

/** h("td.number", {title: "..."}, child, [children]). An attribute or child that is null or false is left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  if (attributes.class) classes.push(attributes.class);
  if (classes.length) element.className = classes.join(" ");
  for (const name in attributes) {
    if (name !== "class" && present(attributes[name])) setAttribute(element, name, attributes[name]);
  }
  if (children.length) element.append(...flatten(children));
  return element;
}

/**
 * Make the content of `parent` equal to `children` by changing only what differs, so that focus, selected text,
 * scrolling and open <details> outlast a refresh. `data-key` gives an element its identity among its siblings.
 * Listeners are not carried over: listen on `parent`.
 */
export function render(parent, ...children) {
  const focused = document.activeElement;
  const nodes = flatten(children).map((child) => (child instanceof Node ? child : new Text(child)));
  patchChildren(parent, nodes);
  // Moving an element takes its focus away.
  if (focused !== document.activeElement && focused?.isConnected) focused.focus({ preventScroll: true });
}

const present = (value) => value !== null && value !== undefined && value !== false;
const flatten = (children) => children.flat(Infinity).filter((child) => present(child) && child !== "");

function setAttribute(element, name, value) {
  // The Content-Security-Policy allows styles through the object model only.
  if (name === "style") element.style.cssText = value;
  else element.setAttribute(name, value);
}

function byIdentity(nodes) {
  const counts = new Map();
  const found = new Map();
  for (const node of nodes) {
    const kind = `${node.nodeName} ${node.getAttribute?.("data-key") ?? ""}`;
    counts.set(kind, (counts.get(kind) ?? 0) + 1);
    found.set(`${counts.get(kind)} ${kind}`, node);
  }
  return found;
}

function patchChildren(parent, children) {
  const existing = byIdentity(parent.childNodes);
  const wanted = byIdentity(children);
  for (const [identity, node] of existing) {
    if (!wanted.has(identity)) node.remove();
  }
  let next = parent.firstChild;
  for (const [identity, fresh] of wanted) {
    const old = existing.get(identity);
    if (old && !old.isEqualNode(fresh)) patch(old, fresh);
    if (old === next) next = next.nextSibling;
    else parent.insertBefore(old ?? fresh, next);
  }
}

function patch(old, fresh) {
  if (old instanceof Text) {
    old.data = fresh.data;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const name of fresh.getAttributeNames()) {
    if (old.getAttribute(name) !== fresh.getAttribute(name)) setAttribute(old, name, fresh.getAttribute(name));
  }
  patchChildren(old, [...fresh.childNodes]);
}
