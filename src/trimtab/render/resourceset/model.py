"""What a render takes and gives. Both cross a socket as JSON."""

import hashlib
from dataclasses import dataclass

import msgspec

from trimtab.api.meta import Json
from trimtab.api.resourcesets import ResourceSetSpec
from trimtab.problem import Problem
from trimtab.render.resourceset.inputs import InputSet


class Order(msgspec.Struct, frozen=True):
    spec: ResourceSetSpec
    inputs: list[InputSet]


@dataclass(frozen=True, slots=True, repr=False)
class Rendered:
    # The objects of each step, as JSON: that is small, and every reader gets a copy to change.
    steps: tuple[bytes, ...]
    warnings: tuple[Problem, ...] = ()

    @classmethod
    def of(cls, steps: list[list[Json]], warnings: tuple[Problem, ...]) -> "Rendered":
        return cls(tuple(msgspec.json.encode(each, order="sorted") for each in steps), warnings)

    @property
    def digest(self) -> str:
        return f"sha256:{hashlib.sha256(b''.join(self.steps)).hexdigest()}"

    def step(self, position: int) -> list[Json]:
        return msgspec.json.decode(self.steps[position], type=list[Json])

    def objects(self) -> list[Json]:
        return [obj for position in range(len(self.steps)) for obj in self.step(position)]
