"""Reads what templates print as Flux does: with kustomize's parser, and by its rules."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from trimtab.api.meta import Json
from trimtab.formats import yaml
from trimtab.formats.yaml.budget import Budget
from trimtab.problem import Problem, ProblemError
from trimtab.render.helm.manifest import Piece, blank_nulls, flattened, is_hook
from trimtab.render.helm.subcharts import Member
from trimtab.render.kustomize.origins import identity

# Helm takes any line that starts with three dashes for a separator, and strips the space around.
_SEPARATOR = re.compile(r"(?:\A|\n)---")
_ANY_VALUE = "\0"
_SPACE = " \t\n\f\r"
_INDENT_FIX = (
    "check indent and nindent, the spaces that {{- and -}} remove, and pipe values through quote"
)
SUBJECT = "the chart's output"


class Document(NamedTuple):
    """One YAML document of a template's output."""

    path: str
    text: str


class OutputError(ProblemError):
    """Keeps the line of output at fault, by which the template's own line may be found."""

    def __init__(self, problem: Problem, output: str = "") -> None:
        super().__init__(problem)
        self._output = output.strip()

    def located(self, members: Iterable[Member]) -> Problem:
        """With the template's line, if only one of them can have printed that output."""
        file = self.problem.file
        sources = (each.chart.files.get(file.removeprefix(f"{each.path}/")) for each in members)
        lines = next(filter(None, sources), b"").decode(errors="replace").split("\n")
        fitting = [number for number, line in enumerate(lines, 1) if _may_print(line, self._output)]
        return replace(self.problem, line=fitting[0] if len(fitting) == 1 else None)


def documents_of(path: str, output: str) -> list[Document]:
    *inner, last = _SEPARATOR.split(output.lstrip())
    texts = [*(each.rstrip(_SPACE) for each in inner), last]
    return [Document(path, text.lstrip()) for text in texts if text.strip()]


def value_of(document: Document, dialect: yaml.Dialect, budget: Budget | None = None) -> Any:
    try:
        return yaml.load(document.text, dialect=dialect, budget=budget)
    except ProblemError as error:
        raise _unreadable(document, error.problem) from None


def pieces_of(document: Document, budget: Budget | None = None) -> list[Piece]:
    value = value_of(document, yaml.Dialect.KUSTOMIZE, budget)
    return [Piece(document.path, obj) for obj in flattened(value)]


def read(documents: Iterable[Document]) -> tuple[list[Document], list[Piece]]:
    """The objects, and the documents again in a form that the kustomize command accepts."""
    texts, pieces = list[Document](), list[Piece]()
    budget = Budget(SUBJECT)
    for document in documents:
        own = pieces_of(document, budget)
        pieces += own
        if sum(_drop_odd_annotations(each.obj) for each in own):
            document = Document(document.path, yaml.dump_all(each.obj for each in own))
        if own:
            texts.append(document)
    _check_identities(pieces)
    return texts, pieces


def _drop_odd_annotations(obj: Any) -> bool:
    """Flux takes `annotations: []`, or any scalar there, for no annotations."""
    metadata = obj.get("metadata") if isinstance(obj, dict) else None
    if not isinstance(metadata, dict):
        return False
    annotations = metadata.get("annotations")
    odd = annotations == [] or not isinstance(annotations, dict | list | None)
    if odd or not annotations:
        metadata.pop("annotations", None)
    return odd


def _check_identities(pieces: Iterable[Piece]) -> None:
    """What kustomize asks of every object that it reads."""
    seen: dict[tuple[Any, ...], Piece] = {}
    for piece in pieces:
        ref = identity(piece.obj)
        if not isinstance(piece.obj, dict):
            raise _invalid(piece, "a document is not a mapping", _INDENT_FIX)
        if not ref.kind or not ref.name:
            raise _nameless(piece, "metadata.name" if ref.kind else "kind")
        key = (str(piece.obj.get("apiVersion")), ref.kind, ref.namespace or "default", ref.name)
        if (first := seen.setdefault(key, piece)) is not piece:
            raise _twice(first, piece)


def check_applicable(piece: Piece) -> None:
    """What Helm asks of the manifest before it stores it. A hook is judged only when it runs."""
    obj, ref = piece.obj, identity(piece.obj)
    if not obj.get("apiVersion"):
        raise _nameless(piece, "apiVersion")
    metadata = obj["metadata"]
    texts = {name: obj[name] for name in ("apiVersion", "kind")}
    texts |= {f"metadata.{name}": metadata.get(name) for name in ("name", "namespace")}
    for name in ("labels", "annotations"):
        texts |= {f"{name[:-1]} {key}": each for key, each in (metadata.get(name) or {}).items()}
    for name, value in texts.items():
        if not isinstance(value, str | None):
            problem = Problem(
                "chart-output-invalid",
                f"in {ref}, {name} is not a string",
                "put quotes around it, or pipe it through quote",
                file=piece.path,
            )
            raise OutputError(problem, f"{re.split('metadata[.]| ', name)[-1]}:{_ANY_VALUE}")


def add_metadata(pieces: Sequence[Piece], labels: Json, annotations: Json) -> None:
    """Changes the objects in place, and only their own metadata."""
    for piece in pieces:
        metadata = piece.obj["metadata"]
        for name, added in (("labels", labels), ("annotations", annotations)):
            own = metadata.get(name) or {}
            if not isinstance(own, dict):
                cause = f"the {name} of {identity(piece.obj)} are not a mapping"
                raise _invalid(piece, cause, f"write key: value pairs; {_INDENT_FIX}")
            if own or added:
                metadata[name] = own | added
            else:
                metadata.pop(name, None)
        blank_nulls(metadata)


def _may_print(template: str, output: str) -> bool:
    literal, action, _ = template.strip().partition("{{")
    literal = literal.rstrip()
    if output.endswith(_ANY_VALUE):
        return literal.startswith(output.removesuffix(_ANY_VALUE))
    return bool(literal) and (output.startswith(literal) if action else output == literal)


def _unreadable(document: Document, problem: Problem) -> OutputError:
    lines = document.text.split("\n", problem.line or 1)
    number = min(problem.line or 1, len(lines))
    generic = "twice" not in problem.message and "not a string" not in problem.message
    return OutputError(
        replace(
            problem,
            code="chart-output-unreadable",
            message=f"line {number} of a rendered document: {problem.message}",
            fix=f"{problem.fix}; in a template, {_INDENT_FIX}" if generic else problem.fix,
            file=document.path,
            line=None,
        ),
        lines[number - 1],
    )


def _invalid(piece: Piece, cause: str, fix: str) -> OutputError:
    return OutputError(Problem("chart-output-invalid", cause, fix, file=piece.path))


def _nameless(piece: Piece, field: str) -> OutputError:
    kind = identity(piece.obj).kind
    if field == "metadata.name" and is_hook(piece.obj):
        fix = "give the hook a name, or set postRenderStrategy: nohooks to keep generateName"
    else:
        fix = "add it, or set the value that fills it; a {{- may have joined it to a comment"
    return _invalid(piece, f"{f'a {kind}' if kind else 'a document'} has no {field}", fix)


def _twice(first: Piece, second: Piece) -> OutputError:
    hooks = [is_hook(first.obj), is_hook(second.obj)]
    fix = "give them different names, or turn one off in the values"
    if any(hooks):
        fix += f"; or set postRenderStrategy: {'nohooks' if all(hooks) else 'separate'}"
    also = "" if first.path == second.path else f", also by {first.path}"
    message = f"{identity(second.obj)} is rendered twice{also}"
    return OutputError(Problem("chart-output-duplicate", message, fix, file=second.path))
