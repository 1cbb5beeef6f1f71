"""The history of one object, and how to tell which of several histories is that of a built one."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

from trimtab.api.meta import Json, Ref
from trimtab.formats.yaml import Step
from trimtab.preview.places.nodes import Node, Path, Spot, has, steps_of
from trimtab.render.kustomize.origins import identity
from trimtab.render.kustomize.targets import UNSET_NAMESPACE, matches

# A variable, or an action of a ResourceSet's template or of a chart's.
_EXPRESSION = re.compile(r"\$\{.*\}|<<.*>>|\{\{.*\}\}", re.DOTALL)
# Kustomize's hashes have no vowels, and no 0, 1 or 3.
_HASH_SUFFIX = re.compile(r"-[2456789bcdfghkmt]{10}$")
# What tells the entries of a list apart, whatever their order.
_ENTRY_KEYS = ("mountPath", "name", "containerPort", "port", "ip")

T = TypeVar("T")


class Mark(NamedTuple):
    """An entry that brings an object in or changes it, such as `resources: ../base`."""

    label: str
    spot: Spot


@dataclass(frozen=True, slots=True, eq=False)
class Trace:
    node: Node
    # From the unit's spec down to the declaration.
    route: tuple[Mark, ...] = ()
    changes: tuple[Mark, ...] = ()
    # What it was called before, the first name first.
    former: tuple[Ref, ...] = ()

    @property
    def ref(self) -> Ref:
        return identity(self.node.value)

    @property
    def refs(self) -> tuple[Ref, ...]:
        return (*self.former, self.ref)

    def was(self, ref: Ref) -> bool:
        return _settled(ref) in map(_settled, self.refs)

    def changed(self, node: Node, by: Mark) -> "Trace":
        if node is self.node:
            return self
        former = self.former if identity(node.value) == self.ref else self.refs
        return replace(self, node=node, changes=(*self.changes, by), former=former)


def without_hash(name: str) -> str:
    return _HASH_SUFFIX.sub("", name)


def likeliest(candidates: Sequence[tuple[Json, T]], built: Json) -> T | None:
    """Each candidate is an object as it was written, and what to return for it."""
    ref = identity(built)
    ranked = [
        (rank, n) for n, (obj, _) in enumerate(candidates) if (rank := _rank(identity(obj), ref))
    ]
    best = max((rank for rank, _ in ranked), default=None)
    tied = [candidates[n] for rank, n in ranked if rank == best]
    if len(tied) > 1:
        return max(tied, key=lambda each: _likeness(each[0], built))[1]
    return tied[0][1] if tied else None


def descend(node: Node, built: Any, path: Path) -> tuple[Node, bool]:
    """The node for a path of the built object, or the nearest above it; and whether it is exact."""
    for step in path:
        own = _own_step(node.value, built, step)
        if own is None:
            return node, False
        node, built = node.child(own), built[step] if has(built, step) else None
    return node, True


def _own_step(written: Any, built: Any, step: Step) -> Step | None:
    if not has(built, step):
        return None
    if isinstance(written, list) and isinstance(step, int):
        return next(_same_entries(written, built[step], step), None)
    if has(written, step):
        return step
    keys = (key for key in steps_of(written) if isinstance(key, str) and not has(built, key))
    return next((key for key in keys if _could_become(key, str(step))), None)


def _same_entries(written: list[Any], entry: Any, index: int) -> Iterator[int]:
    """The best first. Most often it is the one at the same position."""
    in_place = [index] if index < len(written) else []
    order = [*in_place, *range(len(written))]
    yield from (n for n in order if written[n] == entry)
    if key := next((key for key in _ENTRY_KEYS if has(entry, key)), None):
        yield from (n for n in order if has(written[n], key) and written[n][key] == entry[key])
    yield from in_place


def _rank(written: Ref, built: Ref) -> tuple[int, ...] | None:
    if not (_could_become(written.kind, built.kind) and _could_become(written.group, built.group)):
        return None
    names = (built.name, without_hash(built.name))
    if written.name in names:
        name = 4 - names.index(written.name)
    elif any(_could_become(written.name, each) for each in names):
        name = 2
    elif written.name and written.name in built.name:
        # Renamed by something that is not followed here, such as a plugin.
        name = 1
    else:
        return None
    fits = _could_become(written.namespace, built.namespace)
    fixed = len(_EXPRESSION.sub("", written.name))
    return name > 1, fits, name, written.namespace == built.namespace, fixed


def _could_become(written: str, built: str) -> bool:
    start, *rest = _EXPRESSION.split(written)
    return built.startswith(start) and built.endswith(rest[-1]) if rest else written == built


def _likeness(written: Any, built: Any) -> int:
    shared = (step for step in steps_of(written) if has(built, step))
    return int(written == built) + sum(_likeness(written[step], built[step]) for step in shared)


def _settled(ref: Ref) -> Ref:
    return ref._replace(namespace=ref.namespace or UNSET_NAMESPACE)


def selects(selector: Any, trace: Trace) -> bool:
    return matches(selector, trace.node.value, trace.refs[0])
