"""A managed resource's parameters, with its references followed and its Secrets read."""

import hashlib
import hmac
from copy import deepcopy
from dataclasses import dataclass

import msgspec

from trimtab.api.core import secret_data
from trimtab.api.faults import Path, spelled
from trimtab.api.managed import references
from trimtab.api.managed.kinds import ManagedKind
from trimtab.api.managed.params import OWN, Entries, Secret
from trimtab.api.managed.record import record_of
from trimtab.api.managed.references import SECTIONS, Link
from trimtab.api.managed.standing import failure_in
from trimtab.api.managed.validity import FOR_PROVIDER, with_initial
from trimtab.api.meta import Json, Key, Ref, Resource
from trimtab.controllers.managed.runtime import Runtime
from trimtab.formats.loose import text
from trimtab.problem import Problem, ProblemError
from trimtab.runtime.work import Work


@dataclass(frozen=True, slots=True)
class Offered:
    """Topic: what a reference to it gives has changed. With no name, to any of its kind."""

    resource: Resource
    key: Key


class Inputs:
    def __init__(self, runtime: Runtime, kind: ManagedKind, work: Work) -> None:
        self._runtime, self._kind, self._work = runtime, kind, work
        self._obj = work.obj | {"spec": deepcopy(work.obj.get("spec") or {})}
        # A merge patch of the spec, with what the references gave.
        self.resolved: Json = {}
        # A digest of each map whose change is to start something.
        self.triggers = self._digest_triggers()
        # Those, and one of each value that the system does not show.
        self.digests = dict(self.triggers)
        self.targets: list[str] = []
        # Each Secret's value, by its key in a connection Secret.
        self.secrets: dict[str, str] = {}

    @property
    def given(self) -> Json:
        return self._obj["spec"].get(SECTIONS[0]) or {}

    @property
    def initial(self) -> Json:
        return self._obj["spec"].get(SECTIONS[1]) or {}

    def values(self) -> Json:
        return with_initial(self._obj)

    def follow_references(self) -> None:
        for link in list(references.links_of(self._kind, self._obj)):
            try:
                self.targets += [_named_by(link)] * bool(link.names)
                fields = self._resolve(link)
            except ProblemError as error:
                self._do_without(link, error.problem)
                continue
            for name, value in fields.items():
                is_ours = not references.is_in_a_manifest(self._work.obj, (*link.path, name))
                if link.holder.get(name) != value and is_ours:
                    self.resolved.setdefault(str(link.path[-1]), {})[name] = value
            link.holder.update(fields)

    async def read_secrets(self, *, to_create: bool) -> None:
        """Those for a creation alone may be deleted once it is over."""
        sections = {FOR_PROVIDER: self.given} | (
            {("spec", SECTIONS[1]): self.initial} if to_create else {}
        )
        for top, values in sections.items():
            for member, holder, path in references.secret_refs(self._kind, values, top):
                if to_create or member.to != OWN:
                    await self._read_secret(member, holder, path)

    def _digest_triggers(self) -> dict[str, str]:
        maps = (e for e in self._kind.mapping.members if isinstance(e, Entries) and e.to == OWN)
        return {
            each.name: hashlib.sha256(msgspec.json.encode(given, order="sorted")).hexdigest()[:16]
            for each in maps
            if (given := self.given.get(each.name))
        }

    async def _read_secret(self, member: Secret, holder: Json, path: Path) -> None:
        use = references.secret_named(holder[member.ref_name], self._obj, path)
        secret = await self._runtime.secrets.read(self._work, use.ref.key)
        try:
            value = use.value_in(secret and secret_data(secret))
        except ProblemError as error:
            if not (secret and member.may_lack_key):
                raise
            self._work.warnings.append(error.problem.as_warning())
            return
        place = (*path[len(FOR_PROVIDER) : -1], member.name)
        holder[member.name] = self.secrets[_attribute(place)] = value
        if member.is_masked and path[: len(FOR_PROVIDER)] == FOR_PROVIDER:
            # Of no use to one who cannot read the Secret, and so lacks its UID.
            digest = hmac.digest(text(secret, "metadata.uid").encode(), value.encode(), "sha256")
            self.digests[".".join(e for e in place if isinstance(e, str))] = digest.hex()[:16]

    def _resolve(self, link: Link) -> Json:
        if (kind := link.kind) is None:
            raise ProblemError(references.unfollowed(link))
        homes = {each.namespace for each in link.names} or {link.namespace}
        if self._runtime.settings.no_cross_namespace_refs and homes != {self._work.key.namespace}:
            cause = f"{spelled(link.place)} is in another namespace, and such references are off"
            raise ProblemError(Problem("managed-invalid", cause, "give the value itself"))
        for key in [each.key for each in link.names] or [Key(link.namespace, "")]:
            self._work.follow(Offered(kind.resource, key))
        store = self._runtime.store(kind.resource)
        others = (e for key, e in store.items.items() if kind.resource.ref(key) != self._work.ref)
        targets = references.targets_of(link, self._obj, others)

        def find(ref: Ref) -> Json | None:
            target = store.get(ref.key)
            if target and not references.offered_by(target) and (failure := failure_in(target)):
                raise ProblemError(references.behind(link, ref, failure, self._work.key.namespace))
            return target

        if link.param.is_many and not targets and link.value is not None:
            # The last one that matched is taken off like any other.
            self._work.warnings.append(references.unmatched(link).as_warning())
            return {link.param.name: [], link.param.ref_name: []}
        return references.resolved(link, targets, find)

    def _do_without(self, link: Link, problem: Problem) -> None:
        """What it gave before still holds, as when its target is orphaned."""
        last = record_of(self._work.obj)
        is_same = last is None or not link.names or _named_by(link) in last.targets
        if link.value and is_same and problem.code in (references.MISSING, references.UNSUPPORTED):
            self._work.warnings.append(problem.as_warning())
        elif not link.has_policy("resolution", "Optional"):
            raise ProblemError(problem)


def _named_by(link: Link) -> str:
    return ",".join(map(str, link.names))


def _attribute(place: Path) -> str:
    """As Terraform spells it, such as `attribute.smtp_server.0.auth.0.password`."""
    words = ("".join(f"_{e.lower()}" if e.isupper() else e for e in str(each)) for each in place)
    return ".".join(("attribute", *words))
