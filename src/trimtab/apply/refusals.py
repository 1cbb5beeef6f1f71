"""From the API server's refusal of an object to a Problem that says what to do."""

import base64
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from http import HTTPStatus

from trimtab.api.meta import Json, Ref
from trimtab.apply.changes import ObjectError
from trimtab.kube.errors import ApiError
from trimtab.problem import Problem, ProblemError, listing


def refused(ref: Ref, obj: Json, error: ApiError, step: str) -> ObjectError:
    problem = _explain(ref, obj, error).without(_secret_values(obj))
    return ObjectError(ref, problem.within(f"{ref} {step} failed"))


def no_namespace(ref: Ref) -> ObjectError:
    return ObjectError(
        ref,
        Problem(
            "namespace-missing",
            f"{ref} namespace not specified: there is no default namespace",
            "set metadata.namespace, or spec.targetNamespace for all objects",
        ),
    )


def unknown_kind(ref: Ref, api_version: str, served_at: str | None) -> ObjectError:
    fix = "deliver its CustomResourceDefinition first, and order the two with dependsOn"
    return ObjectError(
        ref,
        Problem(
            "kind-unknown",
            f'{ref} dry-run failed: no matches for kind "{ref.kind}" in version "{api_version}"',
            f"use apiVersion {served_at}, which the cluster serves" if served_at else fix,
        ),
    )


def first_of(errors: Sequence[ProblemError]) -> ProblemError:
    """The first in full; of the others, the objects."""
    first = errors[0]
    others = [each.ref for each in errors[1:] if isinstance(each, ObjectError)]
    if not others or not isinstance(first, ObjectError):
        return first
    message = f"{first.problem.message}; also failing: {listing(others)}"
    return ObjectError(first.ref, replace(first.problem, message=message))


def _explain(ref: Ref, obj: Json, error: ApiError) -> Problem:
    if "illegal base64" in error.message and (fields := list(_not_base64(obj))):
        instead = "stringData" if ref.kind == "Secret" else "data"
        return Problem(
            "object-refused",
            f"{listing(fields)} is not base64",
            f"encode it, or put plain text under {instead}",
        )
    if error.not_found and error.details.get("kind") == "namespaces":
        return Problem(
            "namespace-not-found",
            error.message,
            f"add Namespace {ref.namespace} to these manifests, or deliver it before them",
        )
    if error.problem.code != "api-refused" or error.transient:
        return error.problem
    if error.status == HTTPStatus.UNPROCESSABLE_ENTITY and "immutable" in error.message:
        return Problem(
            "field-immutable",
            error.message,
            "undo that change, or set `force` to have the object deleted and created again",
        )
    return Problem("object-refused", error.message, "correct the manifest")


def _not_base64(obj: Json) -> Iterator[str]:
    section = "data" if obj["kind"] == "Secret" else "binaryData"
    for key, value in obj[section].items() if isinstance(obj.get(section), dict) else ():
        try:
            base64.b64decode(re.sub("[\r\n]", "", str(value)), validate=True)
        except ValueError:
            yield f"{section}.{key}"


def _secret_values(obj: Json) -> Iterator[str]:
    if obj["kind"] != "Secret":
        return
    for section in ("data", "stringData"):
        values = obj.get(section)
        for value in map(str, values.values() if isinstance(values, dict) else [values or ""]):
            yield value
            with suppress(ValueError):
                yield base64.b64decode(value, validate=True).decode()
