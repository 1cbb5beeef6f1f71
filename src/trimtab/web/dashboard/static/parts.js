// What the pages show alike. A state always has a shape and a word, beside its colour.

import { h, svg } from "./dom.js";
import { pageOf } from "./place.js";

const RING = "M8 1.5a6.5 6.5 0 1 0 0 13a6.5 6.5 0 1 0 0-13";
const SHAPES = {
  tick: `${RING}M5 8.2l2 2l4-4.4`,
  cross: "M5.3 1.5h5.4l3.8 3.8v5.4l-3.8 3.8H5.3l-3.8-3.8V5.3zM5.7 5.7l4.6 4.6M10.3 5.7l-4.6 4.6",
  clock: `${RING}M8 4.5V8l2.5 1.5`,
  turning: "M13.5 8a5.5 5.5 0 1 1-1.9-4.2M12.2 1.3v2.9H9.3",
  pause: `${RING}M6.3 5.5v5M9.7 5.5v5`,
  warning: "M8 2l6.5 11.5h-13zM8 6.5v3M8 11.4v.1",
  dash: `${RING}M5.3 8h5.4`,
};
// The worst first: its word, its shape and its colour.
export const STATES = {
  failed: ["Failed", "cross", "failed"],
  missing: ["Missing", "cross", "failed"],
  warning: ["Warning", "warning", "waiting"],
  waiting: ["Waiting", "clock", "waiting"],
  held: ["Held", "pause", "waiting"],
  working: ["Working", "turning", "working"],
  removing: ["Removing", "turning", "working"],
  suspended: ["Suspended", "pause", "idle"],
  paused: ["Paused", "pause", "idle"],
  kept: ["Kept", "dash", "idle"],
  unknown: ["Unknown", "dash", "idle"],
  ready: ["Ready", "tick", "ready"],
};

export const wordFor = (state) => STATES[state][0];
export const colourOf = (state) => STATES[state][2];
export const rankOf = (state) => Object.keys(STATES).indexOf(state);

export function icon(state, place = {}) {
  const frame = { viewBox: "0 0 16 16", width: 16, height: 16, "aria-hidden": "true", ...place };
  return svg("svg", { class: "icon", ...frame }, svg("path", { d: SHAPES[STATES[state][1]] }));
}

export const badge = (state, word = wordFor(state)) =>
  h("span", { class: `state ${colourOf(state)}` }, icon(state), word);

export const nameOf = ({ kind, namespace, name }) =>
  `${kind} ${namespace ? `${namespace}/` : ""}${name}`;

export const linkTo = (link, text = nameOf(link)) =>
  link.id ? h("a", { href: pageOf(link) }, text) : h("span", null, text);

export function linksTo({ items, count }, limit = items.length) {
  const shown = items.slice(0, limit).map((each) => h("li", null, linkTo(each)));
  const more = count - shown.length;
  return h(
    "ul",
    { class: "links" },
    shown,
    more > 0 && h("li", { class: "faint" }, `and ${more} more`),
  );
}

// One that starts with the name of a field or a file keeps its spelling.
export const sentence = (clause) =>
  clause.replace(/^[a-z](?=[a-z]*( |$))/, (first) => first.toUpperCase());

export const counted = (number, noun) =>
  `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export function ago(timestamp) {
  if (!timestamp) return "";
  const seconds = Math.max((Date.now() - Date.parse(timestamp)) / 1000, 0);
  const units = [
    ["d", 86400],
    ["h", 3600],
    ["min", 60],
  ];
  const [unit, length] = units.find(([, each]) => seconds >= each) ?? [];
  const words = unit ? `${Math.floor(seconds / length)} ${unit} ago` : "just now";
  return h("time", { datetime: timestamp, title: timestamp }, words);
}

export const section = (title, ...content) =>
  h("section", { "data-key": title, "aria-label": title }, h("h2", null, title), content);

export const empty = (...words) => h("p", { class: "empty" }, words);

// `columns` maps each heading to the function that gives a row's cell.
export function table(columns, rows, keyOf = () => null) {
  const named = (title) => ({ class: title.toLowerCase().replaceAll(" ", "-") });
  const head = Object.keys(columns).map((title) =>
    h("th", { scope: "col", ...named(title) }, title),
  );
  const line = (row) =>
    h(
      "tr",
      { "data-key": keyOf(row) },
      Object.entries(columns).map(([title, cell]) => h("td", named(title), cell(row))),
    );
  const whole = h(
    "table",
    null,
    h("thead", null, h("tr", null, head)),
    h("tbody", null, rows.map(line)),
  );
  return h("div", { class: "card scrolls", "data-key": "table" }, whole);
}

// Each is a label and its content. One without content is left out.
export function facts(pairs) {
  const given = pairs.filter(([, content]) => content);
  const row = ([label, content]) => [h("dt", null, label), h("dd", null, content)];
  return given.length > 0 && h("dl", null, given.map(row));
}

export const unread = (what) =>
  what.length > 0 &&
  h("p", { class: "note", "data-key": "unread" }, `You may not read ${what.join(", or ")}.`);
