"""What the root Kustomization will make of a commit, so that a bootstrap applies just that."""

import re
from dataclasses import dataclass
from typing import NamedTuple

import msgspec

from trimtab.api.core import CONFIG_MAP, DEPLOYMENT, SECRET
from trimtab.api.fields import decode_spec
from trimtab.api.installed import NAME
from trimtab.api.kustomizations import KUSTOMIZATION, KustomizationSpec
from trimtab.api.meta import Json, Key, Ref
from trimtab.api.sources import GIT_REPOSITORY
from trimtab.fetch.contents import Contents
from trimtab.fetch.selection import without_ignored
from trimtab.formats.loose import scalars, text
from trimtab.formats.tree import Tree
from trimtab.install.bootstrap.files import COMPONENTS, SYNC, Draft, sync_objects
from trimtab.install.bootstrap.guard import Sync
from trimtab.install.bootstrap.options import BootstrapOptions
from trimtab.problem import Problem, ProblemError
from trimtab.render.kustomization import Inputs, render

Objects = dict[Ref, Json]

_BUILT_IN = re.compile(r"(|apps|policy|.+\.k8s\.io)")


class _Output(NamedTuple):
    objects: Objects
    unresolved: frozenset[Ref]


@dataclass(frozen=True, slots=True)
class Build:
    """Of the folder that holds the three files."""

    objects: Objects
    sync: Sync
    spec: KustomizationSpec
    # They hold a variable or a ciphertext that only the controller can resolve.
    unresolved: frozenset[Ref]

    def essentials(self, ours: set[Ref], theirs: set[Ref]) -> list[Json]:
        """`ours`, and what the user has put beside them that a patch may make the pod need.

        `theirs` are Flux's own components, which must not start."""
        return [
            obj
            for ref, obj in self.objects.items()
            if ref not in theirs
            and (ref in ours or (_BUILT_IN.fullmatch(ref.group) and ref not in self.unresolved))
        ]


async def build(draft: Draft, options: BootstrapOptions) -> Build:
    """May add the folder to the entry directory's kustomization.yaml."""
    folder = await _render(draft.contents, _plain_spec(options), options.folder)
    source, root = sync = _sync_in(folder.objects, options)
    if source is None or root is None:
        raise _not_delivered(options, draft.kustomization_in(options.folder))
    spec, ignore = decode_spec(root, KustomizationSpec), text(source, "spec.ignore")
    try:
        entry = await _render_entry(draft, options, spec, ignore)
    except ProblemError as error:
        if await _builds(draft.before, spec, options.path, ignore):
            raise ProblemError(error.problem.within("with the files of the bootstrap")) from None
        # It may need a submodule or a login that only the cluster has. If not, that will say why.
        return Build(folder.objects, sync, spec, folder.unresolved)
    # The entry directory may patch them further.
    objects = {ref: entry.objects[ref] for ref in folder.objects if ref in entry.objects}
    return Build(objects, _sync_in(objects, options), spec, entry.unresolved)


async def _render_entry(
    draft: Draft, options: BootstrapOptions, spec: KustomizationSpec, ignore: str
) -> _Output:
    def is_whole(output: _Output) -> bool:
        deployment = DEPLOYMENT.ref(Key(options.key.namespace, NAME))
        return all(_sync_in(output.objects, options)) and deployment in output.objects

    output = await _render(draft.contents, spec, options.path, ignore)
    file, name = draft.kustomization_in(options.path), options.key.namespace
    if file and not is_whole(output):
        by_file = any(each.startswith(f"{name}/") for each in draft.resources_in(file))
        for resource in (f"{name}/{COMPONENTS}", f"{name}/{SYNC}") if by_file else (name,):
            draft.list_resource(file, resource)
        output = await _render(draft.contents, spec, options.path, ignore)
    if not is_whole(output):
        raise _not_delivered(options, file)
    return output


async def _builds(contents: Contents, spec: KustomizationSpec, path: str, ignore: str) -> bool:
    """A path that does not exist yet has no fault."""
    try:
        if not path or path in contents.directories:
            await _render(contents, spec, path, ignore)
    except ProblemError:
        return False
    return True


async def _render(
    contents: Contents, spec: KustomizationSpec, path: str, ignore: str = ""
) -> _Output:
    kept = without_ignored(contents, ignore)
    tree = Tree.of({name: file.read() for name, file in kept.files.items()}, kept.directories)
    inputs = Inputs(tree, placeholders=True, keep_undefined=True)
    rendered = await render(msgspec.structs.replace(spec, path=f"./{path}"), inputs)
    objects = {Ref.of(obj): obj for obj in rendered.objects()}
    has_placeholders = any(each.code == "placeholders-used" for each in rendered.warnings)
    expressions = {each.expression for each in rendered.undefined}
    unresolved = frozenset(
        ref
        for ref, obj in objects.items()
        if (has_placeholders and ref.kind in (SECRET.kind, CONFIG_MAP.kind))
        or any(each in value for each in expressions for value in scalars(obj))
    )
    return _Output(objects, unresolved)


def _plain_spec(options: BootstrapOptions) -> KustomizationSpec:
    return decode_spec(sync_objects(options, "")[1], KustomizationSpec)


def _sync_in(objects: Objects, options: BootstrapOptions) -> Sync:
    return Sync(*(objects.get(each.ref(options.key)) for each in (GIT_REPOSITORY, KUSTOMIZATION)))


def _not_delivered(options: BootstrapOptions, file: str | None) -> ProblemError:
    return ProblemError(
        Problem(
            "bootstrap-not-delivered",
            f"the build of ./{options.path} lacks Trimtab's Deployment, or the GitRepository or"
            f" the Kustomization {options.key}",
            "remove the patch, the prefix or the namespace that drops or renames them",
            file=file or "",
        )
    )
