"""Runs a HelmChartProxy's valuesTemplate in a confined process."""

import msgspec

from trimtab.api.meta import Json
from trimtab.problem import Problem
from trimtab.render.confined.messages import Answer, framed
from trimtab.render.confined.pool import LIMITS, Pool, Program
from trimtab.tools.process import Limits


class Order(msgspec.Struct, frozen=True):
    template: str
    roots: list[Json]


_PROGRAM = Program(
    "trimtab.render.addons.worker",
    Answer[list[str | Problem]],
    kind="HelmChartProxy",
    advice="shorten the loops in spec.valuesTemplate",
)


class ValuesRenderer:
    def __init__(self, limits: Limits = LIMITS) -> None:
        self._pool = Pool(_PROGRAM, limits)

    async def render(self, template: str, roots: list[Json]) -> list[str | Problem]:
        """For each root, the text or why there is none. A Problem's line is in the template.

        It raises if the template does not parse, even with no root, or if the engine fails.
        """
        if "{{" not in template:
            return [template for _ in roots]
        return await self._pool.ask(framed(Order(template, roots)))

    def close(self) -> None:
        self._pool.close()
