// For one who is not let in yet.

import { ask, keepKey } from "../api.js";
import { h, show } from "../dom.js";
import { badge, sentence } from "../parts.js";

export function door({ signIn, problem }, enter, farewell) {
  const frame = (title, ...content) =>
    h("div", { class: "card door" }, h("h1", null, title), content);
  if (problem)
    return frame("No answer", h("p", null, `${sentence(problem.message)}: ${problem.fix}.`));
  if (!signIn) {
    const printed = [h("code", null, "trimtab ui"), " or ", h("code", null, "trimtab up")];
    return frame(
      "A token is needed",
      h("p", null, "Open the address that ", printed, " has printed."),
    );
  }
  const token = h("input", { type: "password", required: true, autocomplete: "off" });
  const namespace = h("input", { type: "text", autocomplete: "off" });
  const refusal = h("p", { role: "alert" }, farewell && badge("warning", sentence(farewell)));
  const onsubmit = async (event) => {
    event.preventDefault();
    const answer = await ask("POST", "session", { token: token.value, namespace: namespace.value });
    if (answer.problem) return show(refusal, badge("failed", sentence(answer.problem.message)));
    keepKey(answer.key);
    enter();
  };
  const hint = (...words) => h("small", { class: "faint" }, words);
  return frame(
    "Sign in",
    h("p", null, "You will see and do only what this identity may."),
    h(
      "form",
      { onsubmit },
      h("label", null, "Kubernetes token", token),
      hint("Such as that of ", h("code", null, "kubectl create token ACCOUNT -n NAMESPACE")),
      h("label", null, "Namespace (optional)", namespace),
      hint("Where to look, if you may not list everywhere. By default, the account's own."),
      refusal,
      h("button", { class: "primary" }, "Sign in"),
    ),
  );
}
