// The buttons that change the cluster, and what they ask before and say after.

import { ask } from "./api.js";
import { h, show } from "./dom.js";
import { nameOf, sentence } from "./parts.js";

const TOAST_MS = 6000;
const ACTIONS = {
  reconcile: { label: "Reconcile" },
  suspend: { label: "Suspend" },
  resume: { label: "Resume", style: "primary" },
  retry: { label: "Retry", style: "primary" },
  promote: { label: "Promote", style: "primary" },
  "promote-full": {
    label: "Promote fully",
    warning: "This skips every remaining step and analysis.",
  },
  abort: { label: "Abort", style: "danger", warning: "Traffic goes back to the stable version." },
  keep: { label: "Keep" },
  approve: {
    label: "Approve deletion",
    style: "danger",
    warning: "It is deleted, with all its data. That cannot be undone.",
  },
};

let allowed = false;
let fading;

export function allowActions(so) {
  allowed = so;
}

export function buttons(actions, object) {
  if (!allowed || !actions.length) return null;
  const button = (action) => {
    const { label, style } = ACTIONS[action];
    return h(
      "button",
      { class: style, "data-key": action, onclick: () => act(action, object) },
      label,
    );
  };
  return h("div", { class: "actions" }, actions.map(button));
}

async function act(action, object) {
  if (ACTIONS[action].warning && !(await isConfirmed(ACTIONS[action], object))) return;
  const order = { action, object: decodeURIComponent(object.id), seen: object.seen ?? "" };
  const { message, problem } = await ask("POST", "actions", order);
  const toast = document.getElementById("toast");
  clearTimeout(fading);
  if (problem) {
    const dismiss = h("button", { onclick: () => show(toast) }, "Dismiss");
    show(
      toast,
      h(
        "div",
        { class: "failed" },
        h("p", null, h("b", null, "Refused: "), problem.message),
        dismiss,
      ),
    );
    if (problem.fix) toast.querySelector("p").append(`. ${sentence(problem.fix)}`);
  } else {
    show(toast, h("div", { class: "ready" }, h("p", null, message)));
    fading = setTimeout(() => show(toast), TOAST_MS);
  }
}

function isConfirmed({ label, style, warning }, object) {
  const dialog = document.getElementById("dialog");
  dialog.replaceChildren(
    h("h2", { id: "question" }, `${label}: ${nameOf(object)}?`),
    h("p", null, warning),
    h(
      "div",
      { class: "actions" },
      h("button", { autofocus: true, onclick: () => dialog.close("") }, "Cancel"),
      h("button", { class: style ?? "primary", onclick: () => dialog.close("yes") }, label),
    ),
  );
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(dialog.returnValue === "yes");
  });
}
