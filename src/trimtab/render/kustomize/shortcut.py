"""Spares a build with merge patches the loading of kustomize's whole schema.

That takes ten times as long as a small build. In its place goes the binary's own schema, cut down
to the kinds that the files mention anywhere: a patch also merges objects that are nested in
others. Whether a kind is namespaced, kustomize knows without a schema.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from trimtab.api.meta import Json
from trimtab.formats import yaml
from trimtab.render.kustomize import built_in
from trimtab.render.kustomize.pinned import Knowledge
from trimtab.render.kustomize.plan import Plan
from trimtab.render.kustomize.references import Use
from trimtab.render.kustomize.schema import from_directory
from trimtab.render.kustomize.trimming import Trimmer
from trimtab.tools import process

# From the root of the artifact.
_SCHEMA = "../schema/trimmed.json"

# Past this, searching the files costs more than loading every kind.
_WORTH_SEARCHING_BYTES = 128 << 10

_GENERATED_KINDS = frozenset({"ConfigMap", "Secret"})
_MAY_MERGE = ("patchesStrategicMerge", "transformers", "validators")
_MAY_EDIT_TEXT = ("replacements", "transformers", "configurations")
_JSON_PATCH = re.compile(rb"(?:\s|#[^\n]*+|---\s)*+(?:\[|-\s)")
_WORD = re.compile(rb"[A-Z][A-Za-z]+")
# Ways to write a word that a search for it would miss.
_HIDES_WORDS = re.compile(rb"\\(?:[xuU]|(?<=[A-Za-z]\\)[\\\r\n])|binary(?<=[!:]binary)")
# A comment in JSON can give a field any definition of the schema, by `$ref`.
# In an inline patch, the space before it may be an escape.
_JSON_COMMENT = re.compile(rb"#(?:\s|\\+(?:x..|u....|U.{8}|.))*+\{", re.DOTALL)


def _read_trimmer(program: Path) -> Trimmer | None:
    """For about the cost of one build that loads the schema."""
    return Trimmer(found) if (found := built_in.definitions(program)) else None


_trimmers = Knowledge(_read_trimmer)


@dataclass(frozen=True, slots=True)
class Shortcut:
    # To write over those of the plain build.
    files: dict[str, bytes]
    omitted_kinds: frozenset[str]

    def stands(self, completed: process.Completed) -> bool:
        """An error must be the plain build's own, and no kind may have come from nowhere."""
        made_up = self.omitted_kinds and self.omitted_kinds & _words(completed.stdout)
        return completed.returncode == 0 and not made_up


async def find(program: Path, plan: Plan, files: Mapping[str, bytes]) -> Shortcut | None:
    """None if there is nothing to gain, or anything that could tell the two schemas apart."""
    if not _is_predictable(plan) or not _may_merge(plan, files):
        return None
    if any(map(_may_name_definition, files.values())) or not (
        trimmer := await _trimmers.of(program)
    ):
        return None
    kinds = trimmer.kinds
    small = sum(map(len, files.values())) <= _WORTH_SEARCHING_BYTES
    if small and not _may_spell_kind(plan) and not any(map(_HIDES_WORDS.search, files.values())):
        kinds &= _GENERATED_KINDS.union(*map(_words, files.values()))
    top = plan.top | {"openapi": {"path": from_directory(plan.directory, _SCHEMA)}}
    return Shortcut(
        {plan.top_path: yaml.dump_all([top]).encode(), _SCHEMA: trimmer.schema_for(kinds)},
        trimmer.kinds - kinds,
    )


def _levels(plan: Plan) -> tuple[Json, ...]:
    return (plan.top, *(each.fields for each in plan.kustomizations.values()))


def _is_predictable(plan: Plan) -> bool:
    has_schema = any(each.get("openapi") for each in _levels(plan))
    return plan.complete and not plan.reads_kustomization and not has_schema


def _may_spell_kind(plan: Plan) -> bool:
    """These can put a kind together from parts, and take it apart again before it is printed."""
    return any(each.get(name) for each in _levels(plan) for name in _MAY_EDIT_TEXT)


def _may_merge(plan: Plan, files: Mapping[str, bytes]) -> bool:
    """A wrong guess costs only time."""
    levels = _levels(plan)
    if any(each.get(name) for each in levels for name in _MAY_MERGE):
        return True
    inline = (patch.get("patch") for each in levels for patch in each.get("patches", ()) if patch)
    texts = [text.encode() for text in inline if text]
    texts += (text for path, text in files.items() if plan.uses.get(path) is Use.PATCH)
    return not all(map(_JSON_PATCH.match, texts))


def _may_name_definition(text: bytes) -> bool:
    return bool(_JSON_COMMENT.search(text) and (b"$ref" in text or _HIDES_WORDS.search(text)))


def _words(text: bytes) -> set[str]:
    return {word.decode() for word in set(_WORD.findall(text))}
