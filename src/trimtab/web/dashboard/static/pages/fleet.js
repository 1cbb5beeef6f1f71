// Clusters against add-ons.

import { h } from "../dom.js";
import { isSought, searchBox } from "../filters.js";
import { badge, counted, empty, linkTo, section, unread } from "../parts.js";
import { some } from "./overview.js";

export function fleet({ grids, causes, unread: hidden }) {
  const clusters = grids.flatMap((grid) => grid.clusters);
  const unwell = clusters.filter((each) => !each.well).length;
  const summary = unwell
    ? badge("warning", `${unwell} of ${counted(clusters.length, "cluster")} not up to date`)
    : badge("ready", `${counted(clusters.length, "cluster")} up to date`);
  return [
    h(
      "div",
      { class: "title", "data-key": "title" },
      h("h1", null, "Fleet"),
      clusters.length > 0 && summary,
    ),
    unread(hidden),
    causes.length > 0 &&
      h("section", { "data-key": "causes", "aria-label": "Causes" }, some(causes)),
    grids.length
      ? h("div", { class: "filters", "data-key": "filters" }, searchBox())
      : empty("There are no Clusters and no add-ons."),
    grids.map((grid) => section(`Namespace ${grid.namespace}`, drawn(grid))),
  ];
}

function drawn({ addons, clusters }) {
  const heading = (addon) =>
    h("th", { scope: "col" }, linkTo(addon, addon.name), h("small", null, addon.kind));
  const line = (cluster) =>
    h(
      "tr",
      { "data-key": cluster.name },
      h("th", { scope: "row" }, linkTo(cluster, cluster.name)),
      cluster.cells.map(cell),
    );
  const shown = clusters
    .filter((each) => isSought(each.name))
    .sort((one, other) => one.well - other.well);
  const head = h(
    "thead",
    null,
    h("tr", null, h("th", { scope: "col" }, "Cluster"), addons.map(heading)),
  );
  return h(
    "div",
    { class: "card scrolls" },
    h("table", { class: "grid" }, head, h("tbody", null, shown.map(line))),
  );
}

function cell(standing) {
  if (!standing) return h("td", { class: "faint" }, "Not selected");
  const { state, summary, revision, release, detail } = standing;
  const words = [summary, revision && `revision ${revision}`].filter(Boolean).join(", ");
  const below = release ? linkTo(release, words || "Its release") : words;
  return h("td", { title: detail }, badge(state), h("small", null, below));
}
