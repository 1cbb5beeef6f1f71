"""Renders a ResourceSet in a confined process."""

import asyncio

from trimtab.api.resourcesets import ResourceSetSpec
from trimtab.render.confined.messages import LENGTH, Answer, framed
from trimtab.render.confined.pool import LIMITS, Pool, Program
from trimtab.render.resourceset.inputs import InputSet
from trimtab.render.resourceset.model import Order, Rendered
from trimtab.tools.process import Limits

_PROGRAM = Program(
    "trimtab.render.resourceset.worker",
    Answer[Rendered],
    kind="ResourceSet",
    advice="shorten their loops, or split the ResourceSet",
)


class Renderer:
    def __init__(self, limits: Limits = LIMITS) -> None:
        self._pool = Pool(_PROGRAM, limits)

    async def render(self, spec: ResourceSetSpec, inputs: list[InputSet]) -> Rendered:
        order = framed(Order(spec, inputs))
        if not inputs and (spec.inputs_from or b"<<" not in order[LENGTH.size :]):
            from trimtab.render.resourceset.build import build

            # No template will run.
            return await asyncio.to_thread(build, spec, inputs)
        return await self._pool.ask(order)

    def close(self) -> None:
        self._pool.close()
