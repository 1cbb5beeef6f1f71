"""What a managed resource needs of other objects: its config, Secrets, and other resources."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from trimtab.api.core import SECRET
from trimtab.api.faults import Path, spelled
from trimtab.api.managed.kinds import ManagedKind
from trimtab.api.managed.names import RESOLVER
from trimtab.api.managed.params import Param, Secret, walk
from trimtab.api.managed.settings import at
from trimtab.api.meta import Json, Key, Ref, Resource, controller_of, is_deleting, labels_of
from trimtab.formats.loose import entries, field, text
from trimtab.problem import Problem, ProblemError

MISSING = "managed-reference-missing"
PENDING = "managed-reference-pending"
UNSUPPORTED = "managed-unsupported"
SECTIONS = ("forProvider", "initProvider")


class Link(NamedTuple):
    """One parameter's way to other managed resources, by their names or by a selector."""

    param: Param
    holder: Json
    # Of the holder.
    path: Path
    # None for one of upstream's kinds that has no mapping.
    kind: ManagedKind | None
    names: list[Ref]
    selector: Json | None
    namespace: str

    @property
    def place(self) -> Path:
        return (*self.path, self.param.ref_name if self.names else self.param.selector_name)

    @property
    def value(self) -> Any:
        return self.holder.get(self.param.name)

    def has_policy(self, name: str, value: str) -> bool:
        written = [*_listed(self.holder.get(self.param.ref_name)), self.selector]
        return any(text(each, f"policy.{name}") == value for each in written)

    def selects(self, owner: Json, other: Json) -> bool:
        wanted = field(self.selector, "matchLabels") or {}
        is_kin = controller_of(owner).get("uid", 0) == controller_of(other).get("uid", 1)
        return (
            Key.of(other).namespace == self.namespace
            and wanted.items() <= labels_of(other).items()
            and (is_kin or not field(self.selector, "matchControllerRef"))
        )


def _listed(value: Any) -> list[Json]:
    return [e for e in (value if isinstance(value, list) else [value]) if isinstance(e, dict)]


def links_of(kind: ManagedKind, obj: Json) -> Iterator[Link]:
    """Those to follow. A value that the manifest gives wins over them, and ours does not."""
    for section in SECTIONS:
        top: Path = ("spec", section)
        for param, holder, path in walk(kind.mapping.members, _section(obj, section), top):
            if not (isinstance(param, Param) and param.refers_to):
                continue
            link = _link(kind, obj, param, holder, path)
            is_given = link.value and not _is_resolvers(obj, (*path, param.name))
            is_wanted = link.names or link.selector is not None
            if is_wanted and (not is_given or link.has_policy("resolve", "Always")):
                yield link


def _section(obj: Json, name: str) -> Json:
    found = field(obj, f"spec.{name}")
    return found if isinstance(found, dict) else {}


def _link(kind: ManagedKind, obj: Json, param: Param, holder: Json, path: Path) -> Link:
    assert param.refers_to
    group, home = kind.group_of(param.refers_to.area), Key.of(obj).namespace
    selector = next(iter(_listed(holder.get(param.selector_name))), None)

    def namespace_in(written: Json | None) -> str:
        return (text(written, "namespace") or home) * kind.namespaced

    names = [
        Ref(group, param.refers_to.kind, namespace_in(each), text(each, "name"))
        for each in _listed(holder.get(param.ref_name))
    ]
    is_chosen = _is_resolvers(obj, (*path, param.ref_name))
    if selector is not None and (is_chosen or text(selector, "policy.resolve") == "Always"):
        names = []
    target = kind.sibling(param.refers_to)
    return Link(param, holder, path, target, names, selector, namespace_in(selector))


def _writers(obj: Json, path: Path) -> list[Json]:
    place = ("fieldsV1", *(f"f:{each}" for each in path))
    return [each for each in entries(obj, "metadata.managedFields") if at(each, place) is not None]


def _is_resolvers(obj: Json, path: Path) -> bool:
    """Whether a resolver has written the field, and no one else."""
    return {each.get("manager") for each in _writers(obj, path)} == {RESOLVER}


def is_in_a_manifest(obj: Json, path: Path) -> bool:
    """To write such a field would be drift, which its applier would undo without end."""
    appliers = (each for each in _writers(obj, path) if each.get("operation") == "Apply")
    return any(each.get("manager") != RESOLVER for each in appliers)


def offered_by(obj: Json) -> str:
    """What a reference to it gives. It is empty until the external object is known to exist."""
    return text(obj, "status.atProvider.id")


def targets_of(link: Link, owner: Json, candidates: Iterable[Json]) -> list[Ref]:
    """A selector for one stays with its earlier choice while that matches."""
    if link.names:
        return link.names
    matching = (each for each in candidates if link.selects(owner, each))
    chosen = sorted(Ref.of(each) for each in matching if not is_deleting(each))
    if link.param.is_many:
        return chosen
    earlier = text(link.holder, f"{link.param.ref_name}.name")
    return [each for each in chosen if each.name == earlier] or chosen[:1]


def resolved(link: Link, targets: list[Ref], find: Callable[[Ref], Json | None]) -> Json:
    """The fields to write into its holder."""
    values = []
    if not targets:
        raise ProblemError(unmatched(link))
    for ref in targets:
        if (target := find(ref)) is None:
            raise ProblemError(missing(link.place, ref))
        if not (value := offered_by(target)):
            cause = f"{spelled(link.place)} waits for {ref}"
            raise ProblemError(Problem(PENDING, cause, "see `trimtab why`", str(ref)))
        values.append(value)
    refs = [{"name": e.name} | ({"namespace": e.namespace} if e.namespace else {}) for e in targets]
    is_many = link.param.is_many
    written: Json = {link.param.name: sorted(set(values)) if is_many else values[0]}
    return written if link.names else written | {link.param.ref_name: refs if is_many else refs[0]}


def missing(place: Path, ref: Ref) -> Problem:
    fix = f"create that {ref.kind}, or correct the name"
    return Problem(MISSING, f"{spelled(place)}: {ref} not found", fix, str(ref))


def behind(link: Link, target: Ref, failure: Problem, home: str) -> Problem:
    """No message crosses from another namespace, and that of a cycle does not grow."""
    waits = f"{spelled(link.place)} waits for {target}"
    is_told = failure.code != PENDING and target.namespace == home
    cause = f"{waits}: {failure.message}" if is_told else waits
    return Problem(PENDING, cause, failure.fix if is_told else "see `trimtab why`", str(target))


def unmatched(link: Link) -> Problem:
    assert link.param.refers_to
    cause = f"{spelled(link.place)}: no resources matched selector"
    return Problem(MISSING, cause, f"give a {link.param.refers_to.kind} those labels")


def unfollowed(link: Link) -> Problem:
    assert link.param.refers_to
    area, kind = link.param.refers_to
    cause = f"{spelled(link.place)} names a {kind} of {area}, a kind that Trimtab does not serve"
    return Problem(UNSUPPORTED, cause, f"give the value itself, as {link.param.name}")


class SecretUse(NamedTuple):
    ref: Ref
    key: str
    # Of the reference.
    path: Path

    def value_in(self, data: dict[str, bytes] | None) -> str:
        """`data` is None for a Secret that does not exist."""
        if data is None:
            raise ProblemError(missing(self.path, self.ref))
        if not data.get(self.key):
            cause = f"{spelled(self.path)}: {self.ref} has no value under the key {self.key}"
            raise ProblemError(Problem(MISSING, cause, "add it, or correct the key", str(self.ref)))
        return data[self.key].decode(errors="replace")


def secret_named(written: Json, owner: Json, path: Path) -> SecretUse:
    """A namespaced object reaches only its own namespace, whatever it writes."""
    if not (namespace := Key.of(owner).namespace or text(written, "namespace")):
        cause = f"{spelled(path)} has no namespace"
        raise ProblemError(Problem("managed-invalid", cause, "add that of the Secret"))
    return SecretUse(SECRET.ref(Key(namespace, text(written, "name"))), text(written, "key"), path)


def secret_refs(kind: ManagedKind, values: Json, top: Path) -> Iterator[tuple[Secret, Json, Path]]:
    """Each with its holder, and the path of its reference."""
    for member, holder, path in walk(kind.mapping.members, values, top):
        if isinstance(member, Secret) and isinstance(holder.get(member.ref_name), dict):
            yield member, holder, (*path, member.ref_name)


def config_of(kind: ManagedKind, obj: Json) -> tuple[Resource, Key]:
    legacy, local, shared = kind.provider.configs
    name = text(obj, "spec.providerConfigRef.name") or "default"
    if not kind.namespaced:
        return legacy, Key("", name)
    written = text(obj, "spec.providerConfigRef.kind") or shared.kind
    if written not in (local.kind, shared.kind):
        cause, fix = f"spec.providerConfigRef.kind is '{written}'", f"use {local.kind}"
        raise ProblemError(Problem("managed-invalid", cause, f"{fix} or {shared.kind}"))
    is_local = written == local.kind
    return (local, Key(Key.of(obj).namespace, name)) if is_local else (shared, Key("", name))


def credentials_of(config: Json) -> SecretUse:
    is_local = bool(Key.of(config).namespace)
    path = ("spec", "credentialsSecretRef") if is_local else ("spec", "credentials", "secretRef")
    if not isinstance(written := field(config, ".".join(path)), dict):
        cause = f"{Ref.of(config)} has no {spelled(path)}"
        fix = "name a Secret there, whatever the source"
        raise ProblemError(Problem("managed-invalid", cause, fix, str(Ref.of(config))))
    return secret_named(written, config, path)
