// A Rollout's steps, traffic, pods and analyses.

import { h, svg } from "../dom.js";
import { badge, colourOf, empty, icon, linkTo, section, table } from "../parts.js";
import { plot } from "./plot.js";

const PHASES = {
  Healthy: "ready",
  Successful: "ready",
  Paused: "held",
  Inconclusive: "warning",
  Degraded: "failed",
  Failed: "failed",
  Error: "failed",
};

export const stateOfPhase = (name) => PHASES[name] ?? "working";
export const phase = (name) => badge(stateOfPhase(name), name);

// The newest version's share is hatched, so that the bar needs no colour.
export function split({ actualWeight, fullWeight }) {
  if (actualWeight == null) return null;
  const share = Math.round((1000 * actualWeight) / fullWeight) / 10;
  const stripes = svg(
    "pattern",
    {
      id: "hatch",
      width: 7,
      height: 7,
      patternUnits: "userSpaceOnUse",
      patternTransform: "rotate(45)",
    },
    svg("rect", { class: "canary", width: 5, height: 7 }),
  );
  return h(
    "div",
    { class: "split" },
    svg(
      "svg",
      { "aria-hidden": "true" },
      stripes,
      svg("rect", { class: "stable", x: `${share}%`, width: `${100 - share}%`, height: "100%" }),
      svg("rect", { fill: "url(#hatch)", width: `${share}%`, height: "100%" }),
    ),
    h(
      "p",
      null,
      h("span", null, `Canary ${share}%`),
      h("span", null, `Stable ${Math.round(1000 - 10 * share) / 10}%`),
    ),
  );
}

export function rolloutSections(rollout) {
  const runs = [
    ...rollout.analysisRuns,
    ...rollout.experiments.flatMap((each) => each.analysisRuns),
  ];
  runs.sort((one, other) => other.revision - one.revision);
  return [
    section("Traffic", h("div", { class: "card padded" }, traffic(rollout))),
    rollout.steps.length > 0 && section("Steps", steps(rollout)),
    runs.length > 0 && section("Analysis", h("div", { class: "plots" }, runs.map(analysis))),
    rollout.experiments.length > 0 && section("Experiments", experiments(rollout.experiments)),
    section("ReplicaSets", replicaSets(rollout)),
  ];
}

function traffic(rollout) {
  const holder = (role) => rollout.replicaSets.find((each) => each.roles.includes(role));
  const version = (set) => [`revision ${set.revision}, `, h("code", null, set.images.join(", "))];
  const [stable, canary, active, preview] = ["stable", "canary", "active", "preview"].map(holder);
  const line = (words, set) => set && h("p", null, words, version(set));
  if (canary) return [split(rollout), line("Canary: ", canary), line("Stable: ", stable)];
  const all =
    line("All of it goes to ", active ?? stable) ?? h("p", null, "No version serves yet.");
  return [all, line("The preview Service has ", preview)];
}

function steps({ steps: all, step: done, phase: name }) {
  const item = (words, index) => {
    const isNow = index === done;
    const state = index < done ? "ready" : isNow ? stateOfPhase(name) : "unknown";
    const when = index < done ? "Done" : isNow ? "Now" : "To come";
    const attributes = { class: `card ${colourOf(state)}`, "aria-current": isNow && "step" };
    return h(
      "li",
      attributes,
      h("small", { class: "state" }, icon(state), `${index + 1}. ${when}`),
      words,
    );
  };
  return h("ol", { class: "steps" }, all.map(item));
}

function analysis(run) {
  const figure = (metric) =>
    h(
      "figure",
      { class: "card padded", "data-key": `${run.name}/${metric.name}` },
      h("figcaption", null, h("b", null, metric.name), phase(metric.phase ?? run.phase)),
      h(
        "small",
        { class: "faint" },
        `Revision ${run.revision} · ${metric.conditions.join("; ") || run.name}`,
      ),
      plot(metric),
    );
  const unmeasured = h(
    "div",
    { class: "card padded" },
    phase(run.phase),
    h("p", null, run.message ?? run.name),
  );
  return run.metrics.length ? run.metrics.map(figure) : unmeasured;
}

const experiments = (rows) =>
  table(
    { State: (row) => phase(row.phase), Name: (row) => row.name, Message: (row) => row.message },
    rows,
  );

function replicaSets({ namespace, replicaSets: own, experiments: trials }) {
  const rows = [...own, ...trials.flatMap((each) => each.replicaSets)];
  const pod = ({ name, ready, message }) =>
    h(
      "li",
      null,
      badge(ready ? "ready" : "warning", ready ? "Ready" : "Not ready"),
      linkTo({ id: `-/Pod/${namespace}/${name}` }, name),
      h("span", { class: "faint" }, message),
    );
  const columns = {
    Revision: (row) => `${row.revision}`,
    Role: (row) => row.roles.map((role) => h("span", { class: "tag" }, role)),
    Name: (row) => row.name,
    Images: (row) => h("code", null, row.images.join(", ")),
    Available: (row) => `${row.available} of ${row.replicas}`,
    Pods: (row) => h("ul", { class: "pods" }, row.pods.map(pod)),
  };
  return rows.length ? table(columns, rows, (row) => row.name) : empty("It has none yet.");
}
