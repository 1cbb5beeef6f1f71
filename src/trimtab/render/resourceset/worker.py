"""The program that `isolation` starts."""

from trimtab.formats.gotemplate.inputs import InputsTemplate
from trimtab.render.confined.serving import serve
from trimtab.render.resourceset.build import build
from trimtab.render.resourceset.model import Order

if __name__ == "__main__":
    # The engine sets much up at its first use.
    InputsTemplate("<< inputs | toYaml >>").render({})
    serve(Order, lambda order: build(order.spec, order.inputs))
