"""The ConfigMaps and Secrets that a ClusterResourceSet names, and the manifests in them."""

import base64
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from trimtab.api.addons.names import GROUP
from trimtab.api.core import CRD, SECRET
from trimtab.api.faults import Path
from trimtab.api.meta import Json
from trimtab.formats import yaml
from trimtab.formats.loose import text
from trimtab.preview.addons.doubts import line_in, not_checked
from trimtab.preview.graph.absence import hash_not_followed, instead_of_config, judged
from trimtab.preview.graph.kinds import is_standard
from trimtab.preview.graph.names import names_of
from trimtab.preview.graph.references import Reference, resources_of
from trimtab.preview.model import Item, Preview
from trimtab.preview.places import located, text_of, writers_of
from trimtab.preview.scopes import Scopes
from trimtab.problem import Problem, ProblemError
from trimtab.render.addons.manifests import objects_of, wrong_type
from trimtab.render.kustomize.origins import identity, strings


def problems_of_resources(resource_set: Item, preview: Preview) -> Iterator[Problem]:
    readable: list[_Value] = []
    for reference in resources_of(resource_set):
        found = preview.find(reference.target, resource_set.cluster)
        if not found and (problem := _missing(resource_set, reference, preview)):
            yield located(problem, resource_set, *reference.path, "name")
        for holder in found:
            yield from _of_holder(holder)
            for value in _values_in(holder):
                if problem := value.parse():
                    yield problem
                else:
                    readable.append(value)
    crds = (obj for each in readable for obj in each.objects if obj["kind"] == CRD.kind)
    scopes = Scopes(crds)
    for value in readable:
        yield from value.without_namespace(scopes)


def _missing(resource_set: Item, reference: Reference, preview: Preview) -> Problem | None:
    """The controller passes over it, and it is often made by hand. So only a slip is an error."""
    ref = reference.target
    guess = names_of(preview).guess(ref, resource_set.cluster)
    if guess and guess.part == "hash":
        return hash_not_followed(reference)
    if ref.kind == SECRET.kind and _is_named_by_an_operator(ref.name, preview):
        return None
    fix = "add it to the repository, unless it is made in the cluster"
    problem = Problem("config-not-found", f"{reference.field}: {ref} not found", fix)
    problem = judged(problem, ref, resource_set, preview)
    is_slip = guess is not None and guess.is_likely
    if guess and is_slip:
        problem = replace(problem, fix=instead_of_config(ref, guess))
    is_sure = is_slip and ref.kind != SECRET.kind
    return problem if is_sure or problem.severity != "error" else problem.as_warning()


def _is_named_by_an_operator(name: str, preview: Preview) -> bool:
    """As an ExternalSecret names what is made for it."""
    custom = (e.obj for e in preview.items if not is_standard(e.ref) and e.ref.group != GROUP)
    return any(value == name for obj in custom for _, value in strings(obj))


def _of_holder(holder: Item) -> Iterator[Problem]:
    outline = holder.obj | {"metadata": holder.ref.key._asdict()}
    if (problem := wrong_type(outline)) and not _is_type_hidden(holder):
        fix = problem.fix.replace("create it anew with", "give it") + "; a live one must be deleted"
        yield located(replace(problem, fix=f"{fix} first"), holder, "type")
    if not any(holder.obj.get(section) for section in ("data", "stringData")):
        try:
            objects_of(outline)
        except ProblemError as error:
            yield located(error.problem.within(str(holder.ref)), holder, "binaryData")


def _is_type_hidden(secret: Item) -> bool:
    is_encrypted = any("ENC[" in str(each.value) for each in writers_of(secret, "type")[:1])
    return is_encrypted or secret.is_unknown(secret.obj.get("type"))


def _values_in(holder: Item) -> Iterator["_Value"]:
    """What has the wrong shape is for the schema's check."""
    found: dict[str, bytes] = {}
    is_secret = holder.is_a(SECRET)
    for section in ("data", "stringData") if is_secret else ("data",):
        given = holder.obj.get(section)
        for key, value in given.items() if isinstance(given, dict) else ():
            with suppress(AttributeError, TypeError, ValueError):
                is_encoded = is_secret and section == "data"
                if not (is_encoded and "${" in value):
                    found[key] = base64.b64decode(value) if is_encoded else value.encode()
    return (_Value(holder, key, content) for key, content in found.items())


class _Value:
    """That of one key. No message quotes a Secret's."""

    def __init__(self, holder: Item, key: str, content: bytes) -> None:
        self._holder, self._key, self._content = holder, key, content
        self.objects: list[Json] = []

    def parse(self) -> Problem | None:
        holder, text_ = self._holder, self._content.decode(errors="replace")
        stored = base64.b64encode(self._content).decode() if holder.is_a(SECRET) else text_
        try:
            self.objects = objects_of({"kind": holder.ref.kind, "data": {self._key: stored}})
        except ProblemError as error:
            if holder.is_unknown(line_in(text_, error.problem.line)):
                why = "it is encrypted, or has a value that only the cluster knows"
                return not_checked(f"key {self._key}", why).about(str(holder.ref))
            return self._placed(error.problem, error.problem.line)
        return None

    def without_namespace(self, scopes: Scopes) -> Iterator[Problem]:
        if not any(_lacks_namespace(each, scopes) for each in self.objects):
            return
        for document in yaml.documents(self._content):
            for path, obj in _within(document.value, ()):
                if _lacks_namespace(obj, scopes):
                    name = "an object" if self._holder.is_a(SECRET) else identity(obj)
                    problem = Problem(
                        "namespace-missing",
                        f"{name} has no namespace, and a ClusterResourceSet gives it none",
                        "set metadata.namespace",
                    )
                    yield self._placed(problem, document.line_of(*path, "metadata", "name"))

    def _placed(self, problem: Problem, line: int | None) -> Problem:
        written = text_of(self._holder, self._key)
        place = written.place_of_line(line or 1) if written else None
        where = f"key {self._key} of {self._holder.ref}"
        if line and written and written.place_of_line(line + 1) == place:
            # As in base64, the text has no lines of its own in the file.
            where = f"line {line} in {where}"
        problem = replace(problem.within(where), file="", line=None)
        return located(problem.at(*place) if place else problem, self._holder)


def _lacks_namespace(obj: Json, scopes: Scopes) -> bool:
    return not text(obj, "metadata.namespace") and bool(scopes.is_namespaced(identity(obj)))


def _within(value: Any, path: Path) -> Iterator[tuple[Path, Json]]:
    """The objects of a document, an array or a List, each with the way to it."""
    if isinstance(value, list):
        for index, each in enumerate(value):
            yield from _within(each, (*path, index))
    elif text(value, "kind").endswith("List") and "items" in value:
        yield from _within(value["items"], (*path, "items"))
    elif text(value, "kind"):
        yield path, value
