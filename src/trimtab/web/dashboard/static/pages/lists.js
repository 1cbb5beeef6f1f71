// The lists of Rollouts and of managed resources.

import { h } from "../dom.js";
import { filtered } from "../filters.js";
import { badge, empty, unread } from "../parts.js";
import { COLUMNS } from "./overview.js";
import { phase, split } from "./rollout.js";

const detail = (text) => h("span", { class: "clamped", title: text }, text);

export function rollouts({ rows, unread: hidden }) {
  const columns = {
    State: ({ rollout }) => phase(rollout.phase),
    Name: COLUMNS.Name,
    Namespace: COLUMNS.Namespace,
    Strategy: ({ rollout }) => rollout.strategy,
    "Steps done": ({ rollout }) =>
      rollout.step != null && `${rollout.step} of ${rollout.steps.length}`,
    Traffic: ({ rollout }) => rollout.phase !== "Healthy" && split(rollout),
    Available: ({ rollout: { replicas } }) => `${replicas.available} of ${replicas.desired}`,
    Detail: ({ rollout }) => detail(rollout.message ?? ""),
  };
  return page(
    "Rollouts",
    hidden,
    rows.length ? filtered(columns, rows) : empty("There are no Rollouts."),
  );
}

export function managed({ rows, unread: hidden }) {
  const holds = (status) => status && badge(status === "True" ? "ready" : "warning", status);
  const columns = {
    ...COLUMNS,
    Synced: (row) => holds(row.synced),
    "External name": (row) => row.externalName && h("code", null, row.externalName),
    Provider: (row) => row.config,
    Detail: (row) => detail(row.detail),
  };
  const none = empty("There are no managed resources. A Provider turns them on.");
  return page("Managed resources", hidden, rows.length ? filtered(columns, rows) : none);
}

const page = (title, hidden, content) => [
  h("div", { class: "title" }, h("h1", null, title)),
  unread(hidden),
  content,
];
