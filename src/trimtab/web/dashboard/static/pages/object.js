// One object's page.

import { buttons } from "../actions.js";
import { h } from "../dom.js";
import {
  ago,
  badge,
  empty,
  facts,
  linkTo,
  linksTo,
  nameOf,
  section,
  table,
  unread,
} from "../parts.js";
import { addressWith, parameter } from "../place.js";
import { COLUMNS, some } from "./overview.js";
import { rolloutSections } from "./rollout.js";

const LINKS_SHOWN = 8;
const INVENTORY_SHOWN = 100;
// These hold when something is amiss.
const ABNORMAL = {
  Stalled: "failed",
  Reconciling: "working",
  Warning: "warning",
  Paused: "paused",
  Drifted: "warning",
};
const RESULTS = {
  deployed: "ready",
  superseded: "kept",
  uninstalled: "kept",
  ReconciliationSucceeded: "ready",
};

export function object(it) {
  const inGraph = `/graph?${new URLSearchParams({ focus: decodeURIComponent(it.id) })}`;
  const about = facts([
    ...it.facts.map(([label, text]) => [label, h("code", null, text)]),
    ...it.relations.map((each) => [each.label, linksTo(each, LINKS_SHOWN)]),
  ]);
  const problems = [...it.causes, ...it.notices];
  return [
    h(
      "div",
      { class: "title", "data-key": "title" },
      h(
        "div",
        null,
        h("p", { class: "faint" }, it.kind, it.namespace && ` in ${it.namespace}`),
        h("h1", null, it.name, " ", badge(it.state)),
      ),
      h(
        "div",
        { class: "actions" },
        it.isInGraph && h("a", { class: "button", href: inGraph }, "Show in graph"),
        buttons(it.actions, it),
      ),
    ),
    unread(it.unread),
    problems.length > 0 && section("Why", some(problems)),
    it.rollout && rolloutSections(it.rollout),
    about && section("About", h("div", { class: "card padded" }, about)),
    it.conditions.length > 0 && section("Conditions", conditions(it.conditions)),
    it.inventory && section("Inventory", inventory(it.inventory)),
    it.values && section("Values", values(it.values)),
    it.history.length > 0 && section("History", history(it.history)),
    section("Events", events(it.events)),
  ];
}

function conditions(rows) {
  const stateOf = ({ type, status }) => {
    if (status === "Unknown") return "working";
    if (Object.hasOwn(ABNORMAL, type)) return status === "True" ? ABNORMAL[type] : "kept";
    return status === "True" ? "ready" : "warning";
  };
  const columns = {
    Type: (row) => row.type,
    Status: (row) => badge(stateOf(row), row.status),
    Reason: (row) => row.reason,
    Message: (row) => row.message,
    Since: (row) => ago(row.since),
  };
  return table(columns, rows);
}

function inventory(rows) {
  if (!rows.length) return empty("It has delivered nothing.");
  const limit = parameter("inventory") ? rows.length : INVENTORY_SHOWN;
  const columns = {
    ...COLUMNS,
    Name: (row) => linkTo(row, row.name),
    Message: (row) => row.detail,
  };
  const rest = h(
    "a",
    { class: "more", href: addressWith({ inventory: "all" }) },
    `Show all ${rows.length}`,
  );
  return [table(columns, rows.slice(0, limit), nameOf), rows.length > limit && rest];
}

const values = ({ yaml, notes }) => [
  notes.map((note) => h("p", { class: "note" }, note)),
  yaml === "" && empty("None are set, so the chart's own apply."),
  yaml && h("pre", { class: "card padded scrolls", tabindex: 0 }, yaml),
];

function history(rows) {
  const stateOf = (result) => RESULTS[result] ?? (/fail/i.test(result) ? "failed" : "working");
  const columns = {
    Result: (row) => badge(stateOf(row.result), row.result),
    Revision: (row) => h("code", null, row.what),
    ...(rows.some((row) => row.took) && {
      Took: (row) => row.took,
      Times: (row) => `${row.times}`,
    }),
    When: (row) => ago(row.at),
  };
  return table(columns, rows);
}

function events(rows) {
  if (rows === null) return empty("You may not read its events.");
  const columns = {
    Type: (row) => badge(row.type === "Warning" ? "warning" : "kept", row.type),
    Reason: (row) => row.reason,
    Message: (row) => [
      row.message,
      row.times > 1 && h("span", { class: "faint" }, ` (${row.times} times)`),
    ],
    When: (row) => ago(row.at),
  };
  return rows.length ? table(columns, rows) : empty("None. Kubernetes keeps events for an hour.");
}
