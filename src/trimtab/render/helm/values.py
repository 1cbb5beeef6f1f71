"""A release's values, from its valuesFrom entries and its inline values."""

import base64
import codecs
import contextlib
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from trimtab.api.core import SECRET, secret_data
from trimtab.api.meta import Json
from trimtab.api.releases import ValuesReference
from trimtab.formats import yaml
from trimtab.formats.loose import scalars
from trimtab.formats.values import merge
from trimtab.formats.yaml.budget import Budget
from trimtab.formats.yaml.reader import MAX_DEPTH
from trimtab.problem import SHORTEST_SECRET, Problem, ProblemError, listing
from trimtab.render.helm import assignments
from trimtab.render.helm.assignments import Assignment, AssignmentError

# An entry, and the content of its key.
Source = tuple[ValuesReference, bytes]

DEFAULT_KEY = "values.yaml"
# Up to here, a float holds every integer.
EXACT_IN_FLOAT = 2**53
_UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_QUOTES = "'\""
_UNDECODED = re.compile("[\udc80-\udcff]")


def compose(references: Sequence[Source], inline: Json | None, namespace: str) -> Json:
    """The result shares nothing with the arguments."""
    if not isinstance(inline, dict | None):
        raise ProblemError(
            Problem(
                "values-not-mapping",
                "spec.values is not a mapping",
                "write key: value pairs under it, with no | after the colon",
            )
        )
    values: Json = {}
    top = _as_helm_reads(inline or {})
    assigner = assignments.Assigner()
    budget = Budget("valuesFrom")
    for reference, content in references:
        try:
            if reference.target_path:
                # The merge shares the maps that only `top` has. An assignment within one of them
                # therefore survives the last merge, and any other loses to it: so it is in Flux.
                values = merge(values, top)
                for assignment in _assignments(reference, content):
                    assigner.assign(values, assignment)
            else:
                values = merge(values, document_of(content, budget))
        except AssignmentError as error:
            problem = Problem("values-path-invalid", error.cause, error.fix)
            raise ProblemError(problem.within(unresolved(reference, namespace))) from None
        except ProblemError as error:
            where = f"line {error.problem.line}: " if error.problem.line else ""
            problem = replace(error.problem, message=where + error.problem.message, line=None)
            raise ProblemError(problem.within(unresolved(reference, namespace))) from None
    return merge(values, top)


def data_of(holder: Json) -> dict[str, bytes]:
    """Of a Secret or a ConfigMap, as the API server has it."""
    if holder["kind"] == SECRET.kind:
        return secret_data(holder)
    data = {name: (text or "").encode() for name, text in (holder.get("data") or {}).items()}
    return wide_texts(holder) | data


def wide_texts(config_map: Json) -> dict[str, bytes]:
    """In UTF-8, what kustomize has put into binaryData because it was saved as UTF-16."""
    binary, texts = config_map.get("binaryData"), {}
    for key, encoded in binary.items() if isinstance(binary, dict) else ():
        with contextlib.suppress(ValueError, TypeError):
            if (content := base64.b64decode(encoded)).startswith(_UTF16_MARKS):
                texts[key] = content.decode("utf-16").encode()
    return texts


def unresolved(reference: ValuesReference, namespace: str) -> str:
    """How a message about an entry starts."""
    return (
        f"could not resolve {'optional ' if reference.optional else ''}{reference.kind} "
        f"chart values reference '{namespace}/{reference.name}' "
        f"with key '{reference.values_key or DEFAULT_KEY}'"
    )


def no_key(keys: Iterable[str]) -> Problem:
    return Problem(
        "values-key-not-found",
        f"key not found (it has: {listing(sorted(keys)) or 'none'})",
        "name the key in valuesKey, or mark the entry optional",
    )


def secret_strings(references: Sequence[Source]) -> frozenset[str]:
    """For `Problem.without`."""
    found: set[str] = set()
    for reference, content in references:
        if reference.kind != "Secret":
            continue
        # What cannot be read goes nowhere, and `compose` does not quote it.
        with contextlib.suppress(AssignmentError, ProblemError):
            if reference.target_path:
                found.update(scalars([each.value for each in _assignments(reference, content)]))
                found.add(_text(content))
            else:
                found.update(scalars(document_of(content)))
    found |= {line.strip() for each in found for line in each.splitlines()}
    return frozenset(each for each in found if len(each) >= SHORTEST_SECRET)


def document_of(content: bytes, budget: Budget | None = None) -> Json:
    document = yaml.load(content, budget=budget)
    if not isinstance(document, dict | None):
        raise ProblemError(
            Problem(
                "values-not-mapping",
                "the content is not a YAML mapping",
                "write key: value pairs, or set targetPath to use it as a single value",
            )
        )
    values: Json = _as_helm_reads(document or {})
    return values


def _assignments(reference: ValuesReference, content: bytes) -> Iterator[Assignment]:
    text = _text(content)
    quoted = text.startswith(tuple(_QUOTES)) and text.endswith(text[0])
    if reference.literal:
        text = assignments.escaped(text)
    elif quoted:
        text = text.strip(_QUOTES)
    return assignments.parse(
        f"{reference.target_path}={text}", guess_types=not (reference.literal or quoted)
    )


def _text(content: bytes) -> str:
    """Go replaces each stray byte, where Python would replace a run of them."""
    return _UNDECODED.sub("\N{REPLACEMENT CHARACTER}", content.decode(errors="surrogateescape"))


def _as_helm_reads(value: Any, depth: int = 0) -> Any:
    """A copy, with large integers as the floats that Helm makes of them."""
    if depth > MAX_DEPTH:
        cause = f"the values are nested more than {MAX_DEPTH} deep"
        raise ProblemError(Problem("yaml-too-complex", cause, "flatten the structure"))
    if isinstance(value, dict):
        return {key: _as_helm_reads(each, depth + 1) for key, each in value.items()}
    if isinstance(value, list):
        return [_as_helm_reads(each, depth + 1) for each in value]
    return float(value) if type(value) is int and abs(value) > EXACT_IN_FLOAT else value
