"""Runs one entry of postRenderers: the real kustomize, on the documents as Helm printed them."""

import re
from collections.abc import Sequence

import msgspec

from trimtab.api.meta import Json
from trimtab.api.releases import KustomizePostRenderer
from trimtab.formats import yaml
from trimtab.formats.tree import Tree
from trimtab.formats.yaml.budget import Budget
from trimtab.problem import Problem, ProblemError, listing
from trimtab.render.helm.manifest import Piece
from trimtab.render.helm.output import Document, pieces_of
from trimtab.render.kustomize import refusals
from trimtab.render.kustomize.build import build
from trimtab.render.kustomize.footprint import Footprint
from trimtab.render.kustomize.origins import identity
from trimtab.render.kustomize.plan import Plan

SECONDS = 120

_ORIGIN = "config.kubernetes.io/origin"
_FILE = re.compile(r"output/(\d{1,9})\.yaml")
# For an object that a patch has left without its annotations.
_NO_SOURCE = "generated-by-postrender.yaml"

_UNMATCHED = re.compile(
    r"(?:no matches for Id |no resource matches strategic merge patch \W*)"
    r"(?P<kind>\w+)\.[^/\s]+/(?P<name>\S+)\.(?P<namespace>[^.\s;:'\"\\]+)"
)
_POINTER = re.compile(r"(?:missing (?:path|key): |for path: |testing value )\W*?(/[^\s:'\"\\]*)")
# Kustomize would quote whole objects and patches here, and they may be Secrets.
_QUOTATION = re.compile(
    r"trouble configuring builtin \w+ with config: `.*`: |: node contents:.*"
    r"| from \[patch: .*|\bpatch \[.*\]| in object .*|\ngoroutine .*",
    re.DOTALL,
)


async def kustomized(
    documents: Sequence[Document], renderer: KustomizePostRenderer
) -> list[Document]:
    files = {f"output/{number}.yaml": each.text.encode() for number, each in enumerate(documents)}
    budget = Budget("the patches")
    for patch in renderer.patches:
        refusals.check_aliases("", patch.patch.encode(), budget)
    plan = Plan(Footprint(), "kustomization.yaml", _kustomization(renderer, list(files)))
    # As decrypted files, they are kept off the disk.
    built = await build(plan, Tree.of({}), files, SECONDS)
    if built.returncode:
        raise ProblemError(_explain(built.stderr, documents))
    return [_traced(obj, documents) for obj in yaml.load_all(built.stdout)]


def _kustomization(renderer: KustomizePostRenderer, resources: list[str]) -> Json:
    fields: Json = msgspec.json.decode(msgspec.json.encode(renderer))
    merges = [{"patch": _json(each)} for each in fields.get("patchesStrategicMerge", ())]
    operations = [
        each | {"patch": _json(each["patch"])} for each in fields.get("patchesJson6902", ())
    ]
    return {
        "resources": resources,
        "patches": [*merges, *fields.get("patches", ()), *operations],
        "images": fields.get("images", []),
        "buildMetadata": ["originAnnotations"],
        "sortOptions": {"order": "fifo"},
    }


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def _traced(obj: Json, sources: Sequence[Document]) -> Document:
    metadata, origin = obj.get("metadata"), ""
    if isinstance(metadata, dict) and isinstance(metadata.get("annotations"), dict):
        origin = str(metadata["annotations"].pop(_ORIGIN, ""))
        if not metadata["annotations"]:
            del metadata["annotations"]
    file = _FILE.search(origin)
    return Document(_source(int(file[1]), sources) if file else _NO_SOURCE, yaml.dump_all([obj]))


def _explain(stderr: str, documents: Sequence[Document]) -> Problem:
    said = stderr.partition("Error: ")[2].strip() or stderr.strip()
    if found := _UNMATCHED.search(said):
        return _unmatched(found, [piece for each in documents for piece in pieces_of(each)])
    if pointer := _POINTER.search(said):
        return Problem(
            "post-render-failed",
            f"a JSON patch does not fit its target at {pointer[1]}",
            "correct the path or narrow the target; add needs the parent to exist, and a / in a "
            "key is written ~1",
        )
    cause = _FILE.sub(lambda file: _source(int(file[1]), documents), _QUOTATION.sub("", said))
    return Problem(
        "post-render-failed",
        " ".join(cause.split()) or "kustomize ended without a word",
        "write each patch as a list of JSON patch operations with a target, or as part of an "
        "object with its apiVersion, kind and name",
    )


def _source(number: int, documents: Sequence[Document]) -> str:
    return documents[number].path if number < len(documents) else _NO_SOURCE


def _unmatched(found: re.Match[str], pieces: Sequence[Piece]) -> Problem:
    kind, name = found["kind"], found["name"]
    of_kind = [(ref, each) for each in pieces if (ref := identity(each.obj)).kind == kind]
    namesakes = [(ref, each) for ref, each in of_kind if ref.name == name]
    if namesakes:
        ref, piece = namesakes[0]
        namespace = f"metadata.namespace {ref.namespace}" if ref.namespace else "no namespace"
        fix = (
            f"give the patch a target, or apiVersion {piece.obj.get('apiVersion')} and "
            f"{namespace}, as {piece.path} does"
        )
    elif of_kind:
        names = listing(sorted(ref.name for ref, _ in of_kind))
        fix = f"correct the patch's metadata.name; the chart renders {kind} {names}"
    else:
        fix = f"remove the patch, or give it a target: there is no {kind} for it to change"
    return Problem("post-render-unmatched", f"no object matches the patch for {kind}/{name}", fix)
