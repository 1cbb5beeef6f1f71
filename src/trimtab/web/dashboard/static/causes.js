// A root cause: what is wrong, where, what it holds up, and what to do.

import { buttons } from "./actions.js";
import { h } from "./dom.js";
import { badge, colourOf, facts, linkTo, linksTo, sentence } from "./parts.js";

const LINKS_SHOWN = 6;
const STATES = {
  "still-working": "working",
  "rollout-paused": "held",
  "object-suspended": "suspended",
};

export function cause(problem) {
  const state = STATES[problem.code] ?? (problem.severity === "error" ? "failed" : "warning");
  const some = (links) => links?.count > 0 && linksTo(links, LINKS_SHOWN);
  const place = problem.file && problem.file + (problem.line ? `:${problem.line}` : "");
  return h(
    "article",
    // With a key, a button that has the focus never comes to stand for another object.
    { class: `card cause ${colourOf(state)}`, "data-key": problem.held?.id },
    h("header", null, badge(state), h("code", { class: "faint" }, problem.code)),
    h("p", { class: "message" }, sentence(problem.message)),
    facts([
      ["In", some(problem.failing) || problem.about],
      ["Clusters", some(problem.clusters)],
      ["Blocks", some(problem.blocked)],
      ["Unaware", some(problem.unaware)],
      ["Chain", problem.path?.length > 1 && chain(problem.path)],
      ["From", problem.origin],
      ["At", place && h("code", null, place)],
      ["Fix", problem.fix && withCode(sentence(problem.fix))],
      ["Next", problem.commands?.length > 0 && problem.commands.map(command)],
    ]),
    problem.held && buttons(["keep", "approve"], problem.held),
  );
}

const chain = (path) =>
  h(
    "ol",
    { class: "chain" },
    path.map((each) => h("li", null, linkTo(each))),
  );

const command = (text) => h("code", { class: "command" }, text);

const withCode = (text) =>
  text.split("`").map((part, index) => (index % 2 ? h("code", null, part) : part));
