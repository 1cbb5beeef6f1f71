"""Works out which files a build reads, before it runs.

The build sees only these, so a file that we overlook makes it fail rather than go stale in the
cache. The walk also refuses what must never start: a path out of the artifact, a plugin, a remote
base that is not allowed. It does not parse manifests; that would cost as much as the build.
"""

import posixpath
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from trimtab.api.kustomizations import KustomizationSpec
from trimtab.api.meta import Json
from trimtab.formats import yaml
from trimtab.formats.tree import Tree
from trimtab.formats.yaml.budget import Budget
from trimtab.problem import Problem, ProblemError
from trimtab.render.kustomize import pasted, patches, paths, references, refusals
from trimtab.render.kustomize.fields import FILE_NAMES, KustomizationFile, read_kustomization
from trimtab.render.kustomize.footprint import Footprint, RecordingTree
from trimtab.render.kustomize.overlay import overlay
from trimtab.render.kustomize.references import Reference, Use

MAX_DEPTH = 64
# In all of a build's kustomization files.
MAX_KUSTOMIZATION_VALUES = 200_000

_MAY_BE_DIRECTORY = (Use.RESOURCE, Use.COMPONENT, Use.PLUGIN)
_BYTE_ORDER_MARKS = (b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff")


class Mention(NamedTuple):
    """Where a path is named. With no file, it is by the spec or by the scan of spec.path."""

    field: str
    file: str = ""
    line: int | None = None

    def error(self, problem: Problem) -> ProblemError:
        return ProblemError(problem.at(self.file, self.line))


@dataclass(slots=True)
class Plan:
    footprint: Footprint
    # The top kustomization file, as it is written for the build.
    top_path: str = ""
    top: Json = field(default_factory=dict)
    generated: bool = False
    contents: dict[str, bytes] = field(default_factory=dict)
    uses: dict[str, Use] = field(default_factory=dict)
    # The files to decrypt before the build, each with the name that tells its format.
    decrypt_as: dict[str, str] = field(default_factory=dict)
    kustomizations: dict[str, KustomizationFile] = field(default_factory=dict)
    mentions: dict[str, list[Mention]] = field(default_factory=lambda: defaultdict(list))
    remotes: dict[str, Mention] = field(default_factory=dict)
    # False if the build may read more than we found: it then gets the whole tree, and no caching.
    complete: bool = True
    # Whether a kustomization file is also read as something else, such as a generator's value.
    reads_kustomization: bool = False
    warnings: list[Problem] = field(default_factory=list)

    @property
    def directory(self) -> str:
        return posixpath.dirname(self.top_path)

    def was_scanned(self, path: str) -> bool:
        """Whether a file is in the build only for lying under spec.path."""
        return any(not each.file for each in self.mentions.get(path, ()))

    def patches(self) -> Iterator[patches.Patch]:
        for file in self.kustomizations.values():
            yield from patches.in_file(file, self.contents)
        own = self.kustomizations.get(self.directory)
        yield from patches.in_spec(self.top, own.fields if own else {})


def plan(spec: KustomizationSpec, tree: Tree, *, allow_remote_bases: bool) -> Plan:
    return _Planner(tree, allow_remote_bases).run(spec)


class _Planner:
    def __init__(self, tree: Tree, allow_remote_bases: bool) -> None:
        # Only for suggestions in errors, which are not cached.
        self._unrecorded = tree
        self._tree = RecordingTree(tree)
        self._allow_remote_bases = allow_remote_bases
        self._plan = Plan(self._tree.footprint)
        self._entered: list[str] = []
        self._walked: set[tuple[str, str | None]] = set()
        self._checked: set[str] = set()
        self._kustomizations_budget = Budget(
            "the build's kustomization files", MAX_KUSTOMIZATION_VALUES
        )
        self._budget = Budget("the build's files")

    def run(self, spec: KustomizationSpec) -> Plan:
        result = self._plan
        directory, result.warnings = paths.entry_directory(spec.path, self._tree, self._unrecorded)
        self._entered.append(directory)
        if top := self._kustomization(directory):
            if top.misshapen:
                raise ProblemError(pasted.explained(top.misshapen[0], result.contents[top.path]))
            result.warnings += top.sloppy
            self._walk(top, None)
        else:
            top = self._generate(directory)
        components = [each for each in spec.components if self._component(each, directory, spec)]
        result.top_path = top.path
        result.top = overlay(top.fields, spec, components, generated=result.generated)
        for patch in result.patches():
            if not patch.file:
                refusals.check_inline_aliases(patch, self._budget)
        return result

    def _generate(self, directory: str) -> KustomizationFile:
        self._plan.generated = True
        found = [f"./{path[len(directory) :].lstrip('/')}" for path in self._tree.scan(directory)]
        for entry in found:
            refusals.check_name(entry)
            self._follow(Reference(entry, Use.RESOURCE, ()), directory, Mention("spec.path"), None)
        return KustomizationFile(posixpath.join(directory, FILE_NAMES[0]), {"resources": found})

    def _component(self, text: str, directory: str, spec: KustomizationSpec) -> bool:
        if paths.is_git(text):
            raise ProblemError(refusals.remote_component(text))
        path = paths.join(directory, text)
        absent = path is not None and not (self._tree.is_dir(path) or self._tree.is_file(path))
        if absent and spec.ignore_missing_components:
            return False
        self._follow(
            Reference(text, Use.COMPONENT, ()), directory, Mention("spec.components"), None
        )
        return True

    def _kustomization(self, directory: str) -> KustomizationFile | None:
        candidates = (posixpath.join(directory, name) for name in FILE_NAMES)
        found = [path for path in candidates if self._tree.is_file(path)]
        if not found:
            return None
        if len(found) > 1:
            raise ProblemError(refusals.several_files(found))
        if (file := self._plan.kustomizations.get(directory)) is None:
            content = self._add(found[0], Use.KUSTOMIZATION)
            try:
                file = read_kustomization(found[0], content, self._kustomizations_budget)
            except ProblemError as error:
                raise ProblemError(pasted.explained(error.problem, content)) from None
            refusals.check_kustomization(file)
            self._plan.kustomizations[directory] = file
            self._plan.warnings += file.ignored
        return file

    def _walk(self, file: KustomizationFile, configures: str | None) -> None:
        """`configures` is the directory whose plugins this file's resources configure, if any."""
        for reference in references.in_kustomization(file.fields):
            mention = Mention(str(reference.at[0]), file.path, file.line_of(*reference.at))
            self._follow(reference, file.directory, mention, configures)

    def _follow(
        self, reference: Reference, directory: str, mention: Mention, configures: str | None
    ) -> None:
        text, use = reference.text, reference.use
        if not text:
            problem = refusals.empty_entry(mention.field).at(mention.file, mention.line)
            if not reference.may_be_inline:
                raise ProblemError(problem)
            # Kustomize takes it for YAML that holds no object.
            return self._plan.warnings.append(problem)
        if paths.is_web(text):
            return self._remote(text, mention)
        subject = f"'{paths.without_credentials(text.splitlines()[0])}' in {mention.field}"
        # Kustomize tries a Git address and inline YAML as paths too, so they get no exception.
        path = paths.join(directory, text)
        if path is None:
            raise mention.error(paths.outside(subject))
        if use is Use.PLUGIN:
            configures = directory
            _check_embedded(text, mention, self._budget)

        if (inline := reference.inline) is not None:
            for configuration in inline if use is Use.PLUGIN else ():
                self._plugin(configuration, directory, mention)
        elif self._tree.is_file(path) and use is not Use.COMPONENT:
            self._file(path, reference, mention, configures)
        elif self._tree.is_dir(path) and use in _MAY_BE_DIRECTORY:
            self._directory(path, use, mention, configures)
        elif use in _MAY_BE_DIRECTORY and paths.is_git(text):
            self._remote(text, mention)
        elif self._tree.is_file(path) or self._tree.is_dir(path):
            raise mention.error(refusals.wrong_type(subject, is_file=self._tree.is_file(path)))
        else:
            raise mention.error(paths.missing(subject, path, directory, self._unrecorded))
        return None

    def _file(
        self, path: str, reference: Reference, mention: Mention, configures: str | None
    ) -> None:
        configuration = configures is not None and reference.use in _MAY_BE_DIRECTORY
        content = self._add(path, Use.PLUGIN if configuration else reference.use)
        if reference.use in (Use.RESOURCE, Use.PATCH, Use.SETTINGS) and path not in self._checked:
            self._checked.add(path)
            refusals.check_aliases(path, content, self._budget)
        if posixpath.basename(path) in FILE_NAMES:
            self._plan.reads_kustomization = True
        if reference.decrypt_as:
            self._plan.decrypt_as.setdefault(path, reference.decrypt_as)
        if configures is not None and configuration:
            for document in yaml.documents(content, file=path, budget=self._budget):
                self._plugin(document.value, configures, Mention("a plugin", path, document.line))
        elif reference.use is Use.RESOURCE:
            self._plan.mentions[path].append(mention)

    def _directory(self, path: str, use: Use, mention: Mention, configures: str | None) -> None:
        if len(self._entered) > MAX_DEPTH:
            raise mention.error(refusals.too_deep(MAX_DEPTH))
        if any(f"{each}/".startswith(f"{path}/") or not path for each in self._entered):
            raise mention.error(refusals.cycle(path))
        file = self._kustomization(path)
        if file is None:
            raise mention.error(refusals.no_kustomization(path))
        if (file.fields.get("kind") == "Component") != (use is Use.COMPONENT):
            raise mention.error(refusals.wrong_list(file, mention.field))
        self._plan.mentions[path].append(mention)
        # A newer kustomize may know the field; and a build can patch a plugin's paths.
        if file.sloppy or file.misshapen or configures is not None:
            self._plan.complete = False
        if (path, configures) not in self._walked:
            self._walked.add((path, configures))
            self._entered.append(path)
            self._walk(file, configures)
            self._entered.pop()

    def _plugin(self, configuration: Any, directory: str, mention: Mention) -> None:
        if not isinstance(configuration, dict):
            return
        if isinstance(items := configuration.get("items"), list):
            for item in items:
                self._plugin(item, directory, mention)
        if problem := refusals.plugin(configuration):
            raise mention.error(problem)
        for value in configuration.values():
            if isinstance(value, str):
                _check_embedded(value, mention, self._budget)
        # Its paths start from the kustomization that uses it, wherever it is written.
        for reference in references.in_plugin(configuration):
            self._follow(reference, directory, mention, None)

    def _remote(self, address: str, mention: Mention) -> None:
        if not self._allow_remote_bases:
            raise mention.error(refusals.remote_base(address))
        self._plan.remotes[address] = mention
        self._plan.complete = False

    def _add(self, path: str, use: Use) -> bytes:
        contents, uses = self._plan.contents, self._plan.uses
        if path not in contents:
            contents[path] = self._tree.read(path)
        if uses.get(path, Use.DATA) is Use.DATA:
            uses[path] = use
        if use is not Use.DATA:
            contents[path] = _plain_text(contents[path], path)
        return contents[path]


def _check_embedded(text: str, mention: Mention, budget: Budget) -> None:
    try:
        refusals.check_aliases("", text.encode(), budget)
    except ProblemError as error:
        raise mention.error(error.problem) from None


def _plain_text(content: bytes, path: str) -> bytes:
    """In UTF-16, or with CR alone between lines, kustomize silently reads only one document."""
    if content.startswith(_BYTE_ORDER_MARKS):
        content = yaml.decode(content, path).encode()
    return content if b"\n" in content else content.replace(b"\r", b"\n")
