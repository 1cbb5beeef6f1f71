"""The fields of `forProvider`. Each is declared once, and that gives its schema, its reference,
its place in the external object, and the comparison that finds drift."""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

from trimtab.api.faults import Path
from trimtab.api.managed.forms import TEXT, Form
from trimtab.api.meta import Json
from trimtab.formats.loose import entries

# For `to`: the kind's own code acts on it, and `status.atProvider` repeats it.
OWN = "-"


class Target(NamedTuple):
    """The kind that a reference names, in the same provider and scope."""

    # The first word of its API group.
    area: str
    kind: str


@dataclass(frozen=True, slots=True)
class Param:
    name: str
    form: Form = TEXT
    # Its place in the external object, with `/` between the keys. By default, its name.
    to: str = ""
    _: KW_ONLY
    # Holds while the manifest gives no value.
    default: Any = None
    # Is sent on creation while the manifest gives no value, and not held afterwards.
    initial: Any = None
    # How the system behaves when it has stored none, if not as for the form's zero.
    absent: Any = None
    # It keeps its value when it leaves the manifest, since it has no empty one.
    stays: bool = False
    required: bool = False
    # A change would need another external object.
    immutable: bool = False
    # It then has a `…Ref` and a `…Selector`.
    refers_to: Target | None = None

    @property
    def is_many(self) -> bool:
        return bool(self.form.schema.get("type") == "array")

    @property
    def ref_name(self) -> str:
        return f"{self.name}Ref" + "s" * self.is_many

    @property
    def selector_name(self) -> str:
        return f"{self.name}Selector"


@dataclass(frozen=True, slots=True)
class Entries:
    """A map, of which only the keys in the manifest are managed."""

    name: str
    to: str
    # Of each value.
    form: Form = TEXT
    # Other parameters have their place in the same map.
    is_shared: bool = False


@dataclass(frozen=True, slots=True)
class Secret:
    """Written as `…SecretRef`."""

    name: str
    to: str
    # The system shows stars in its place, so only a change on our side can be seen.
    is_masked: bool = False
    required: bool = False
    # A Secret that lacks the key is then only worth a warning.
    may_lack_key: bool = False

    @property
    def ref_name(self) -> str:
        return f"{self.name}SecretRef"


@dataclass(frozen=True, slots=True)
class Block:
    """Written as a list of one item. Its members' defaults hold only while it is there."""

    name: str
    members: Sequence["Member"]
    # In front of each member's `to`.
    prefix: str = ""
    # A switch that is on while the block is there. Its name is not in the manifest.
    switch: Param | None = None


Member = Param | Entries | Secret | Block


class Written(NamedTuple):
    """A member, and the part of a manifest that has it or could."""

    member: Member
    holder: Json
    path: Path


def walk(members: Sequence[Member], holder: Json, path: Path = ()) -> Iterator[Written]:
    for member in members:
        yield Written(member, holder, path)
        if isinstance(member, Block):
            for index, item in enumerate(entries(holder, member.name)):
                yield from walk(member.members, item, (*path, member.name, index))


def params(form: Form, names: str, under: str = "", **options: Any) -> list[Param]:
    """Several of a form, which the system calls by the same names."""
    return [Param(name, form, under + name, **options) for name in names.split()]
