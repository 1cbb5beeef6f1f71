// Building elements, and changing a page in place. Text only ever becomes a text node.

const SVG = "http://www.w3.org/2000/svg";
const HANDLERS = ["onclick", "oninput", "onchange", "onsubmit"];

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (HANDLERS.includes(name)) element[name] = value;
    else if (value !== false && value != null)
      element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...present(children));
  return element;
}

const present = (children) =>
  children.flat(Infinity).filter((child) => child != null && child !== false && child !== "");

export const h = (tag, attributes, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS(SVG, tag), attributes, children);

// Keeps the elements that stay, and with them the focus, the selection and the scroll position.
export function show(parent, ...children) {
  const focused = document.activeElement;
  update(parent, h("div", null, children));
  // An element that is moved loses the focus.
  if (focused !== document.activeElement && focused?.isConnected)
    focused.focus({ preventScroll: true });
}

const keyOf = (node) => node.getAttribute?.("data-key") ?? null;

function update(parent, model) {
  const keyed = new Map([...parent.children].map((child) => [keyOf(child), child]));
  const wanted = [...model.childNodes];
  const keys = new Set(wanted.map(keyOf));
  for (const [key, child] of keyed) if (key !== null && !keys.has(key)) child.remove();
  let place = parent.firstChild;
  for (const next of wanted) {
    const key = keyOf(next);
    const old = key === null ? place : keyed.get(key);
    if (old?.nodeName === next.nodeName && keyOf(old) === key) {
      keyed.delete(key);
      adjust(old, next);
      if (old === place) place = place.nextSibling;
      else parent.insertBefore(old, place);
    } else {
      // One without a key that is in the way would displace all that follows it.
      while (place && keyOf(place) === null && key !== null) place = removed(place);
      parent.insertBefore(next, place);
    }
  }
  while (place) place = removed(place);
}

function removed(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}

function adjust(old, next) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== next.data) old.data = next.data;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (!next.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  }
  for (const { name, value } of next.attributes) {
    if (old.getAttribute(name) !== value && name !== "open") old.setAttribute(name, value);
  }
  for (const name of HANDLERS) old[name] = next[name];
  const value = next.value;
  update(old, next);
  const isSet = next.nodeName === "SELECT" || next.hasAttribute("value");
  if (isSet && old.value !== value && old !== document.activeElement) old.value = value;
}
