// What is broken and why, and then everything.

import { cause } from "../causes.js";
import { h } from "../dom.js";
import { filtered } from "../filters.js";
import { STATES, ago, badge, counted, empty, linkTo, section, unread, wordFor } from "../parts.js";
import { addressWith, parameter } from "../place.js";

const CAUSES_SHOWN = 8;

export const COLUMNS = {
  State: (row) => badge(row.state),
  Name: (row) => linkTo(row, row.name),
  Kind: (row) => row.kind,
  Namespace: (row) => row.namespace,
};

export function overview({ causes, notices, rows, unread: hidden }) {
  const columns = {
    ...COLUMNS,
    Revision: (row) => row.revision && h("code", null, row.revision),
    Detail: (row) => h("span", { class: "clamped", title: row.detail }, row.detail),
    Since: (row) => ago(row.since),
  };
  return [
    h(
      "div",
      { class: "title", "data-key": "title" },
      h("h1", null, headline(causes, rows)),
      tally(rows),
    ),
    unread(hidden),
    causes.length > 0 &&
      h("section", { "data-key": "causes", "aria-label": "Causes" }, some(causes)),
    notices.length > 0 && section("Waiting for a person", some(notices)),
    section(
      "Objects",
      rows.length ? filtered(columns, rows) : empty("No sources, Kustomizations or releases yet."),
    ),
  ];
}

function headline(causes, rows) {
  const errors = causes.filter((each) => each.severity === "error").length;
  if (errors) return `${counted(errors, "root cause")} to fix`;
  if (causes.length) return "Nothing has failed, and some things are not Ready yet";
  if (!rows.length) return "Overview";
  return rows.every((row) => row.state === "ready") ? "Everything is Ready" : "Nothing has failed";
}

function tally(rows) {
  const chip = (state) => {
    const count = rows.filter((row) => row.state === state).length;
    const isChosen = parameter("state") === state;
    const attributes = {
      href: addressWith({ state: isChosen ? "" : state }),
      "aria-current": isChosen && "true",
    };
    return (
      count > 0 &&
      h("a", attributes, badge(state, `${count.toLocaleString("en")} ${wordFor(state)}`))
    );
  };
  return h("div", { class: "tally" }, Object.keys(STATES).map(chip));
}

export function some(problems) {
  const limit = parameter("causes") ? problems.length : CAUSES_SHOWN;
  const rest = h(
    "a",
    { class: "more", href: addressWith({ causes: "all" }) },
    `Show all ${problems.length}`,
  );
  return [
    h("div", { class: "causes" }, problems.slice(0, limit).map(cause)),
    problems.length > limit && rest,
  ];
}
