"""`add --builtin`: a component whose work Trimtab does itself, so that it needs no chart."""

from trimtab.problem import Problem, ProblemError, listing
from trimtab.scaffold.draft import Draft
from trimtab.scaffold.layout import Environment, base_file
from trimtab.scaffold.listings import Order, kustomization_in, resources_in
from trimtab.scaffold.texts import template

BUILT_IN = ("argo-rollouts", "crossplane")


def add_builtin(draft: Draft, name: str, environment: Environment) -> None:
    """It keeps the chart's place in the order, so what depends on that needs no change."""
    if name not in BUILT_IN:
        cause = f"Trimtab has no engine of its own for {name}"
        fix = f"leave out --builtin, or name one of {listing(BUILT_IN)}"
        raise ProblemError(Problem("component-unknown", cause, fix))
    order, overlay = Order(draft, environment), environment.overlay(name)
    refuse_switch(draft, name, environment, to_builtin=True)
    draft.create(base_file(_base_name(name)), template(_base_name(name)))
    wiring = kustomization_in(draft, overlay) or f"{overlay}/kustomization.yaml"
    draft.create(wiring, template("builtin-overlay", base=_base_name(name)))
    order.add(name, [])


def refuse_switch(draft: Draft, name: str, environment: Environment, *, to_builtin: bool) -> None:
    """That would uninstall a controller, or start a second one, which is the user's to decide."""
    overlay = environment.overlay(name)
    wiring = kustomization_in(draft, overlay)
    other = f"../../base/{name if to_builtin else _base_name(name)}.yaml"
    if wiring and other in resources_in(draft, wiring):
        has = "from its chart" if to_builtin else "built in"
        raise ProblemError(
            Problem(
                "component-exists",
                f"{environment.name} has {name} {has}",
                f"to switch, delete {overlay} and run this again before you commit",
                file=wiring,
            )
        )


def _base_name(name: str) -> str:
    return f"{name}.builtin"
