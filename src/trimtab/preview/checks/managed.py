"""A managed resource that its controller would refuse, or whose references lead nowhere."""

import difflib
from collections.abc import Iterator
from contextlib import suppress

from trimtab.api.faults import Fault, Path, nearest
from trimtab.api.managed import packages, references
from trimtab.api.managed.catalog import managed_kind, provider_of
from trimtab.api.managed.kinds import ManagedKind
from trimtab.api.managed.references import SECTIONS, Link, SecretUse
from trimtab.api.managed.validity import faults_in
from trimtab.api.meta import Json, Ref
from trimtab.formats.loose import field
from trimtab.preview.graph.absence import judged
from trimtab.preview.graph.gaps import chart_name_of, gaps_of
from trimtab.preview.model import Item, Preview, ReleaseUnit
from trimtab.preview.schemas.catalog import catalog_of
from trimtab.preview.schemas.placing import placed
from trimtab.preview.schemas.verdict import unless_partial
from trimtab.problem import Problem, ProblemError


def check(preview: Preview) -> Iterator[Problem]:
    releases = preview.units_of(ReleaseUnit)
    has_crossplane = any("crossplane" in chart_name_of(each) for each in releases)
    for delivery in catalog_of(preview).deliveries:
        item = delivery.item
        if not item.ref.group.endswith(".crossplane.io"):
            continue
        # What has the wrong shape is for the schema's check.
        with suppress(TypeError, AttributeError, ValueError):
            for path, problem in _Judge(preview, item).faults(has_crossplane=has_crossplane):
                value, is_there = nearest(item.obj, path)
                if not item.is_unknown((problem.message, value if is_there else None)):
                    yield placed(unless_partial(problem, delivery), item, *path)


class _Judge:
    def __init__(self, preview: Preview, item: Item) -> None:
        self._preview, self._item = preview, item
        self._obj = item.obj | {"metadata": item.obj["metadata"] | item.ref.key._asdict()}

    def faults(self, *, has_crossplane: bool) -> Iterator[Fault]:
        item, provider = self._item, provider_of(self._item.ref.group)
        beyond_us: list[Fault] = []
        if kind := managed_kind(item.ref):
            yield from faults_in(kind, self._obj)
            yield from self._of_config(kind)
            yield from self._of_secrets(kind)
            for link in references.links_of(kind, self._obj):
                if link.kind is None:
                    beyond_us.append(Fault(link.place, references.unfollowed(link)))
                elif not link.has_policy("resolution", "Optional"):
                    yield from self._of_link(link, link.kind)
        elif provider and any(map(item.is_a, provider.configs)):
            try:
                yield from self._of_secret(references.credentials_of(self._obj), needs_key=False)
            except ProblemError as error:
                yield Fault(("spec",), error.problem)
        elif provider:
            cause = f"Trimtab does not serve {item.ref.kind} of {item.ref.group}"
            known = {
                e.kind.lower(): e.kind for e in provider.resources() if e.group == item.ref.group
            }
            near = difflib.get_close_matches(item.ref.kind.lower(), known, n=1, cutoff=0.8)
            guess = f"did you mean {known[near[0]]}? If not, " if near else ""
            problem = Problem(references.UNSUPPORTED, cause, f"{guess}install Crossplane for it")
            beyond_us.append(Fault(("kind",), problem))
        elif item.is_a(packages.PROVIDER) and (refusal := packages.refusal_of(item.obj)):
            beyond_us.append(Fault(("spec", "package"), refusal))
        # The cluster may have Crossplane from elsewhere.
        for path, problem in () if has_crossplane else beyond_us:
            yield Fault(path, problem.as_warning())

    def _of_config(self, kind: ManagedKind) -> Iterator[Fault]:
        path = ("spec", "providerConfigRef")
        try:
            resource, key = references.config_of(kind, self._obj)
        except ProblemError as error:
            yield Fault(path, error.problem)
        else:
            yield from self._unless_made(path, resource.ref(key))

    def _of_secrets(self, kind: ManagedKind) -> Iterator[Fault]:
        for section in SECTIONS:
            values: Json = field(self._obj, f"spec.{section}") or {}
            for member, holder, path in references.secret_refs(kind, values, ("spec", section)):
                try:
                    use = references.secret_named(holder[member.ref_name], self._obj, path)
                except ProblemError as error:
                    yield Fault(path, error.problem)
                else:
                    yield from self._of_secret(use, needs_key=not member.may_lack_key)

    def _of_secret(self, use: SecretUse, *, needs_key: bool) -> Iterator[Fault]:
        """Secrets are often made by hand, or by an operator."""
        for path, problem in self._unless_made(use.path, use.ref):
            yield Fault(path, problem.as_warning() if problem.severity == "error" else problem)
        found = self._preview.find(use.ref, self._item.cluster) if needs_key else []
        keys = {
            key for e in found for part in ("data", "stringData") for key in e.obj.get(part) or ()
        }
        if keys and use.key not in keys:
            try:
                use.value_in({})
            except ProblemError as error:
                yield Fault(use.path, error.problem)

    def _of_link(self, link: Link, target: ManagedKind) -> Iterator[Fault]:
        for ref in link.names:
            yield from self._unless_made(link.place, ref)
        if link.names or field(link.selector, "matchControllerRef"):
            return
        others = (each for each in self._preview.items if each.is_a(target.resource))
        if not any(link.selects(self._obj, _Judge(self._preview, e)._obj) for e in others):
            problem, gaps = references.unmatched(link), gaps_of(self._preview)
            is_sure = gaps.is_whole_cluster and not gaps.units
            yield Fault(link.place, problem if is_sure else problem.as_warning())

    def _unless_made(self, path: Path, ref: Ref) -> Iterator[Fault]:
        if not self._preview.find(ref, self._item.cluster):
            yield Fault(path, judged(references.missing(path, ref), ref, self._item, self._preview))
