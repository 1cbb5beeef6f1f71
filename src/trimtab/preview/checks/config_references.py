"""A valuesFrom or substituteFrom entry that just misses its ConfigMap or Secret, and the values
ConfigMap that nothing reads.

An entry that names nothing at all is left to the walk, as not checked: such objects are often made
in the cluster.
"""

import re
from collections.abc import Iterator
from functools import cached_property

from trimtab.api.core import CONFIG_MAP, CRD
from trimtab.api.meta import Ref
from trimtab.api.releases import HELM_RELEASE
from trimtab.formats.loose import field, text
from trimtab.preview.graph.absence import hash_not_followed, instead_of_config
from trimtab.preview.graph.gaps import gaps_of
from trimtab.preview.graph.kinds import is_standard
from trimtab.preview.graph.names import names_of, nearest
from trimtab.preview.graph.references import Reference, configs_of
from trimtab.preview.model import Item, KustomizationUnit, Preview
from trimtab.preview.places import located
from trimtab.preview.places.traces import without_hash
from trimtab.problem import Problem, listing
from trimtab.render.helm.values import DEFAULT_KEY
from trimtab.render.kustomize.origins import strings

_VALUES_KEY = re.compile(r"(.*[._-])?values([._-].*)?\.ya?ml")


def check(preview: Preview) -> Iterator[Problem]:
    judge = _Judge(preview)
    for item in preview.items:
        for reference in configs_of(item):
            yield from judge.entry(item, reference)
    yield from judge.unread()


class _Judge:
    def __init__(self, preview: Preview) -> None:
        self._preview, self._names, self._gaps = preview, names_of(preview), gaps_of(preview)
        self._read = {each.target for item in preview.items for each in configs_of(item)}
        self._meant: set[Ref] = set()

    def entry(self, item: Item, reference: Reference) -> Iterator[Problem]:
        ref = reference.target
        if found := self._preview.find(ref, item.cluster):
            yield from _optional_key(item, reference, found[0])
        elif problem := self._missed(item, reference):
            is_optional = field(reference.written, "optional") is True
            problem = problem.as_warning() if is_optional else problem
            yield located(problem, item, *reference.path, "name")

    def unread(self) -> Iterator[Problem]:
        for item in self._preview.items:
            if not item.is_a(CONFIG_MAP) or not isinstance(item.unit, KustomizationUnit):
                continue
            key = next(filter(_VALUES_KEY.fullmatch, _keys(item)), None)
            is_used = item.ref in self._read or item.ref in self._meant
            if key and not is_used and not self._may_have_a_reader(item):
                name = without_hash(item.ref.name)
                entry = f", valuesKey: {key}" if key != DEFAULT_KEY else ""
                problem = Problem(
                    "values-config-unread",
                    f"no release reads ConfigMap {name}, so its {key} has no effect",
                    f"add {{kind: ConfigMap, name: {name}{entry}}} to the valuesFrom of a release"
                    f" in namespace {item.ref.namespace}, or remove it",
                )
                yield located(problem.as_warning(), item)

    def _missed(self, item: Item, reference: Reference) -> Problem | None:
        ref = reference.target
        guess = self._names.guess(ref, item.cluster)
        if not guess or not guess.is_likely or self._names.may_exist(ref, item.cluster):
            return None
        self._meant.add(guess.meant)
        if guess.part == "hash":
            return hash_not_followed(reference)
        if ref.name in self._named_by_operators:
            return None
        fix = instead_of_config(ref, guess)
        message = f"{reference.field} names {ref}, which nothing in the repository makes"
        problem = Problem("config-not-found", message, fix)
        # A Secret is often made by hand, and what has a reader already was hardly meant.
        is_sure = guess.meant.kind == CONFIG_MAP.kind and guess.meant not in self._read
        doubt = self._gaps.doubt(ref, item.cluster, self._preview.unit(item.ref, item.cluster))
        is_made_elsewhere = doubt or self._gaps.is_set_up_by_hand(ref.name)
        return problem if is_sure and not is_made_elsewhere else problem.as_warning()

    def _may_have_a_reader(self, item: Item) -> bool:
        release = HELM_RELEASE.ref(item.ref.key)
        return (
            item.is_unknown(item.ref)
            or item.ref.name in self._named_by_others
            or bool(self._gaps.doubt(release, item.cluster))
        )

    @cached_property
    def _named_by_operators(self) -> set[str]:
        """An ExternalSecret, a SealedSecret or a Certificate names what is made for it."""
        custom = (each.obj for each in self._preview.items if not is_standard(each.ref))
        return {value for obj in custom for _, value in strings(obj)}

    @cached_property
    def _named_by_others(self) -> set[str]:
        """A pod may mount it, or a chart be told its name."""
        specs = (each.obj.get("spec") for each in self._preview.items if each.ref.kind != CRD.kind)
        return {value for spec in specs for _, value in strings(spec)}


def _optional_key(item: Item, reference: Reference, config: Item) -> Iterator[Problem]:
    """Without `optional` the release fails, and the walk says so."""
    key, keys = text(reference.written, "valuesKey") or DEFAULT_KEY, _keys(config)
    is_passed_over = item.is_a(HELM_RELEASE) and field(reference.written, "optional") is True
    if is_passed_over and keys and key not in keys and not item.is_unknown(key):
        near = nearest(key, keys)
        problem = Problem(
            "values-key-not-found",
            f"{config.ref} has no key {key} (it has: {listing(keys)}), so this optional entry of"
            " spec.valuesFrom gives nothing",
            f"did you mean valuesKey: {near}?" if near else "name one of its keys in valuesKey",
        )
        yield located(problem.as_warning(), item, *reference.path, "valuesKey")


def _keys(config: Item) -> list[str]:
    sections = (config.obj.get(name) for name in ("data", "stringData", "binaryData"))
    return sorted(key for each in sections if isinstance(each, dict) for key in each)
