// The address, which holds all that decides what a page shows.

export const parameter = (name) => new URLSearchParams(location.search).get(name) ?? "";

// This page's address, with these parameters changed. An empty one is left out.
export function addressWith(changes) {
  const query = new URLSearchParams(location.search);
  for (const [name, value] of Object.entries(changes)) {
    if (value) query.set(name, value);
    else query.delete(name);
  }
  return location.pathname + (query.size ? `?${query}` : "");
}

export function go(address, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", address);
  dispatchEvent(new Event("moved"));
}

export const pageOf = (link) => `/objects/${link.id}`;
