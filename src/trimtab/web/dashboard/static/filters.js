// Searching and filtering a list of objects. The choices are in the address.

import { h } from "./dom.js";
import { counted, empty, rankOf, table, wordFor } from "./parts.js";
import { addressWith, go, parameter } from "./place.js";

const PAGE = 200;

const choose = (name, value) => go(addressWith({ [name]: value, limit: "" }), { replace: true });

export function choice(name, everything, values, wordOf = (value) => value) {
  const chosen = parameter(name);
  const option = (value, word) => h("option", { value, selected: value === chosen }, word);
  const all = [...new Set([...values, chosen])].filter(Boolean);
  if (all.length < 2 && !chosen) return null;
  const attributes = {
    "aria-label": name,
    "data-key": name,
    onchange: (event) => choose(name, event.target.value),
  };
  return h(
    "select",
    attributes,
    option("", everything),
    all.map((each) => option(each, wordOf(each))),
  );
}

export const searchBox = () =>
  h("input", {
    type: "search",
    "aria-label": "Search",
    placeholder: "Search  ( / )",
    value: parameter("q"),
    oninput: (event) => choose("q", event.target.value),
  });

export function isSought(text) {
  const words = parameter("q").toLowerCase().split(/\s+/);
  return words.every((word) => text.toLowerCase().includes(word));
}

// The worst first.
export function filtered(columns, rows) {
  const isChosen = (row, name) => ["", row[name]].includes(parameter(name));
  const matching = rows
    .filter((row) => ["kind", "namespace", "state"].every((name) => isChosen(row, name)))
    .filter((row) =>
      isSought(`${row.kind} ${row.namespace}/${row.name} ${row.revision} ${row.detail}`),
    )
    .sort((one, other) => rankOf(one.state) - rankOf(other.state));
  const valuesOf = (name) => [...new Set(rows.map((row) => row[name]))].sort();
  const known = valuesOf("state");
  const limit = Number(parameter("limit")) || PAGE;
  const more = () => go(addressWith({ limit: matching.length }), { replace: true });
  return [
    h(
      "div",
      { class: "filters", "data-key": "filters" },
      searchBox(),
      choice("kind", "All kinds", valuesOf("kind")),
      choice("namespace", "All namespaces", valuesOf("namespace")),
      choice("state", "All states", known, (each) => (known.includes(each) ? wordFor(each) : each)),
      h("span", { class: "faint", role: "status" }, counted(matching.length, "object")),
    ),
    matching.length
      ? table(columns, matching.slice(0, limit), (row) => row.id)
      : empty("Nothing matches."),
    matching.length > limit &&
      h("button", { class: "more", onclick: more }, `Show all ${matching.length}`),
  ];
}
