"""Who owns one place in a live object, according to its managedFields.

Each entry there is a tree that mirrors the object: `f:name` for a field, `k:{...}` for the list
item with those keys, `v:...` for a member of a set. The trees also give away what only the schema
knows: which lists have keys, and which values are atomic.
"""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

from trimtab.api.meta import Json


class _Claim(NamedTuple):
    tree: Json
    by_other_applier: bool
    by_subresource: bool


@dataclass(frozen=True)
class Owners:
    claims: tuple[_Claim, ...]
    # Inside a value that the server replaces as a whole, nothing can be left out.
    within_atomic: bool

    @classmethod
    def of(cls, live: Json, manager: str) -> Self:
        claims = tuple(
            _Claim(
                entry.get("fieldsV1") or {},
                entry.get("operation") == "Apply" and entry.get("manager") != manager,
                bool(entry.get("subresource")),
            )
            for entry in live["metadata"].get("managedFields") or ()
        )
        # With no record at all, any value may be atomic.
        return cls(claims, within_atomic=not claims)

    @property
    def has_other_applier(self) -> bool:
        return any(claim.by_other_applier for claim in self.claims)

    @property
    def may_be_ours(self) -> bool:
        """Ours, or written by a plain update, whose fields a takeover can make ours."""
        return any(not (each.by_other_applier or each.by_subresource) for each in self.claims)

    @cached_property
    def is_granular(self) -> bool:
        """Whether the parts of the value have owners of their own."""
        return any(step != "." for claim in self.claims for step in claim.tree)

    @cached_property
    def keys(self) -> tuple[str, ...]:
        """The fields that identify an item, if this is a list that has such."""
        steps = (step for claim in self.claims for step in claim.tree if step.startswith("k:"))
        return tuple(json.loads(next(steps, "k:{}")[2:]))

    def is_same(self, desired: Any, live: Any) -> bool:
        """Whether two items of this list are one. A manifest may leave a key to its default."""
        if not (self.keys and isinstance(desired, dict) and isinstance(live, dict)):
            return bool(desired == live)
        return all(desired[key] == live.get(key) for key in self.keys if key in desired)

    def of_field(self, name: str) -> Self:
        return self._below(f"f:{name}")

    def of_item(self, item: Any) -> Self:
        if self.keys and isinstance(item, dict):
            step = f"k:{_canonical({key: item[key] for key in self.keys if key in item})}"
        else:
            step = f"v:{_canonical(item)}"
        return self._below(self._item_steps.get(step, step))

    @cached_property
    def _item_steps(self) -> dict[str, str]:
        """The server's spelling of each item's step, which escapes more than Python does."""
        return {
            step[:2] + _canonical(json.loads(step[2:])): step
            for claim in self.claims
            for step in claim.tree
            if step.startswith(("k:", "v:"))
        }

    def _below(self, step: str) -> Self:
        claims = (each._replace(tree=each.tree[step]) for each in self.claims if step in each.tree)
        atomic = self.within_atomic or (bool(self.claims) and not self.is_granular)
        return type(self)(tuple(claims), atomic)


def _canonical(value: Any) -> str:
    return json.dumps(value, sort_keys=True)
