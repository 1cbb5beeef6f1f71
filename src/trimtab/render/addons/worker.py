"""The program that `values` starts."""

from trimtab.api.meta import Json
from trimtab.formats.gotemplate.values import ValuesTemplate
from trimtab.problem import Problem, ProblemError
from trimtab.render.addons.values import Order
from trimtab.render.confined.serving import sendable, serve


def _carry_out(order: Order) -> list[str | Problem]:
    template = ValuesTemplate(order.template)
    return [_rendered(template, root) for root in order.roots]


def _rendered(template: ValuesTemplate, root: Json) -> str | Problem:
    try:
        # A Go string holds any bytes. Those that are no text are replaced on their way into JSON.
        return template.render(root).encode(errors="surrogateescape").decode(errors="replace")
    except ProblemError as error:
        return sendable(error.problem)


if __name__ == "__main__":
    # The engine sets much up at its first use.
    ValuesTemplate("{{ . | toJson }}").render({})
    serve(Order, _carry_out)
