"""The function from a Kustomization's spec and inputs to its objects.

The controller and the offline commands both call it, so what `build` prints is what a cluster gets.
A result remembers what it was made from, and that is the whole render cache.
"""

import asyncio
import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from trimtab.api.kustomizations import KustomizationSpec
from trimtab.api.meta import Json, Ref
from trimtab.formats import yaml
from trimtab.formats.tree import Tree
from trimtab.formats.yaml.budget import Budget
from trimtab.problem import SHORTEST_SECRET, Problem, ProblemError, masked
from trimtab.render import sops
from trimtab.render.decryption import Decryption
from trimtab.render.kustomize.build import build
from trimtab.render.kustomize.failures import explain
from trimtab.render.kustomize.footprint import Footprint
from trimtab.render.kustomize.origins import Origins, identity
from trimtab.render.kustomize.plan import Plan, plan
from trimtab.render.kustomize.references import Use
from trimtab.render.metadata import Finisher
from trimtab.render.substitution import Substitution, Undefined, Variables

# The fields of the spec that a build depends on, besides the variables.
_BUILD_FIELDS = (
    *("path", "target_namespace", "name_prefix", "name_suffix", "images", "common_metadata"),
    *("patches", "patches_strategic_merge", "patches_json6902"),
    *("components", "ignore_missing_components", "build_metadata"),
)
# The timeout defaults to nearly the interval, and one build must not hold a core for hours.
_LONGEST_DEFAULT_BUILD_SECONDS = 300
_SEPARATOR = re.compile(r"^---\n", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Inputs:
    tree: Tree
    # From substituteFrom, merged in order.
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)
    secret_variables: frozenset[str] = frozenset()
    # Secret values that have come by way of a ConfigMap or the spec, and make a variable secret.
    handed_secrets: frozenset[str] = field(default=frozenset(), repr=False)
    # For messages: a variable's name to "ConfigMap/namespace/name".
    variable_origins: Mapping[str, str] = field(default_factory=dict)
    keyring: sops.Keyring | None = field(default=None, repr=False)
    allow_remote_bases: bool = True
    # What cannot be decrypted gets placeholder values and a warning, even with no keyring.
    placeholders: bool = False
    # An undefined variable stays as it is written, and is listed in the result.
    keep_undefined: bool = False


@dataclass(frozen=True, slots=True)
class _Basis:
    """All that a result depends on. Variables that no object mentions are no part of it."""

    settings: bytes
    footprint: Footprint
    variables: Mapping[str, tuple[str | None, bool]]


@dataclass(frozen=True, slots=True, eq=False)
class Rendered:
    # Safe to publish, and so blind to the value of a variable from a Secret.
    digest: str
    warnings: tuple[Problem, ...]
    undefined: tuple[Undefined, ...]
    # For Problem.without: decrypted values, and what variables from Secrets put into objects.
    secrets: frozenset[str] = field(repr=False)
    _json: bytes = field(repr=False)
    _uses: Mapping[str, Use] = field(repr=False)
    _basis: _Basis | None = field(repr=False)

    @property
    def is_repeatable(self) -> bool:
        """False if it has read what its footprint cannot show, such as a remote base."""
        return self._basis is not None

    def objects(self) -> list[Json]:
        """Fresh copies."""
        objects: list[Json] = msgspec.json.decode(self._json)
        return objects


async def render(
    spec: KustomizationSpec, inputs: Inputs, previous: Rendered | None = None
) -> Rendered:
    """Returns `previous` itself if nothing that it was made from has changed."""
    if previous is not None and is_current(previous, spec, inputs):
        return previous
    planned = await asyncio.to_thread(
        plan, spec, inputs.tree, allow_remote_bases=inputs.allow_remote_bases
    )
    return await render_plan(spec, inputs, planned)


async def render_plan(spec: KustomizationSpec, inputs: Inputs, planned: Plan) -> Rendered:
    """For a caller that has a use for the plan itself. A result does not keep it: it is large."""
    variables = _variables(spec, inputs)
    return await _Render(spec, inputs, planned, variables).run(_settings(spec, inputs, variables))


def settings_of(spec: KustomizationSpec, inputs: Inputs) -> bytes:
    """A hash of all that a result depends on, apart from files and the values of variables."""
    return _settings(spec, inputs, _variables(spec, inputs))


def is_current(rendered: Rendered, spec: KustomizationSpec, inputs: Inputs) -> bool:
    variables = _variables(spec, inputs)
    return (
        (basis := rendered._basis) is not None
        and basis.settings == _settings(spec, inputs, variables)
        and basis.variables == _values(variables, set(basis.variables))
        and basis.footprint.fits(inputs.tree)
    )


def locate(rendered: Rendered, tree: Tree, ref: Ref) -> tuple[str, int | None] | None:
    """The file and line that most likely declare an object. It parses the build's files."""
    candidates = Origins(tree, rendered._uses).candidates(ref)
    return (candidates[0].file, candidates[0].line_of()) if candidates else None


def _variables(spec: KustomizationSpec, inputs: Inputs) -> Variables | None:
    """None if nothing is substituted."""
    if spec.post_build is None:
        return None
    inline = spec.post_build.substitute or {}
    merged = {**inputs.variables, **inline}
    # What the caller could not read may well hold variables.
    unread = inputs.keep_undefined and spec.post_build.substitute_from
    if not merged and not unread and spec.post_build.substitute_strategy != "Always":
        return None
    secret = inputs.secret_variables.intersection(inputs.variables).difference(inline)
    handed = [each for each in inputs.handed_secrets if len(each) >= SHORTEST_SECRET]
    for name, value in merged.items() if handed else ():
        if masked(value, (each for each in handed if each in value)) != value:
            secret |= {name}
    return Variables(
        values={name: value.replace("\n", "") for name, value in merged.items()},
        secret=secret,
        origins={**inputs.variable_origins, **dict.fromkeys(inline, "spec.postBuild.substitute")},
        keep_undefined=inputs.keep_undefined,
    )


def _values(variables: Variables | None, names: set[str]) -> dict[str, tuple[str | None, bool]]:
    if variables is None:
        return {}
    return {name: (variables.values.get(name), name in variables.secret) for name in names}


def _settings(spec: KustomizationSpec, inputs: Inputs, variables: Variables | None) -> bytes:
    return _hash(
        [getattr(spec, name) for name in _BUILD_FIELDS],
        variables.invalid_names if variables else None,
        inputs.keyring.fingerprint if inputs.keyring is not None else None,
        inputs.placeholders,
        inputs.keep_undefined,
    )


def _hash(*parts: object) -> bytes:
    return hashlib.sha256(msgspec.json.encode(parts, order="deterministic")).digest()


class _Built(NamedTuple):
    obj: Json
    text: str


class _Render:
    """One render that missed the cache."""

    def __init__(
        self, spec: KustomizationSpec, inputs: Inputs, planned: Plan, variables: Variables | None
    ) -> None:
        self._spec, self._tree, self._plan, self._variables = spec, inputs.tree, planned, variables
        self._origins = Origins(inputs.tree, planned.uses)
        self._decryption = Decryption(inputs.keyring, inputs.placeholders, self._origins)
        self._finisher = Finisher(spec.common_metadata, self._origins)
        self._substitution: Substitution | None = None

    async def run(self, settings: bytes) -> Rendered:
        try:
            files = await self._decryption.files(self._plan)
            output = await self._build(files)
            built = await asyncio.to_thread(self._parse, output)
            for index, each in enumerate(built):
                if (decrypted := await self._decryption.object(each.obj)) is not None:
                    text = await asyncio.to_thread(yaml.dump_as_go, decrypted)
                    built[index] = _Built(decrypted, text)
            objects = await asyncio.to_thread(self._finish, built)
        except ProblemError as error:
            raise ProblemError(error.problem.without(self._secrets)) from None

        looked_up = _values(
            self._variables, self._substitution.looked_up if self._substitution else set()
        )
        warnings = (*self._plan.warnings, *self._decryption.warnings, *self._finisher.warnings)
        secrets = self._secrets
        return Rendered(
            digest=f"sha256:{self._digest(objects, None if files else output, looked_up).hex()}",
            warnings=tuple(each.as_warning().without(secrets) for each in warnings),
            undefined=tuple(self._substitution.undefined if self._substitution else ()),
            secrets=secrets,
            _json=objects,
            _uses=self._plan.uses,
            _basis=_Basis(settings, self._plan.footprint, looked_up)
            if self._plan.complete
            else None,
        )

    @property
    def _secrets(self) -> frozenset[str]:
        substituted = self._substitution.secrets if self._substitution else set()
        return (self._decryption.secrets | substituted) - {""}

    async def _build(self, decrypted: Mapping[str, bytes]) -> bytes:
        seconds = self._spec.timeout_seconds
        if not self._spec.timeout:
            seconds = min(seconds, _LONGEST_DEFAULT_BUILD_SECONDS)
        completed = await build(self._plan, self._tree, decrypted, seconds)
        if completed.returncode != 0:
            problem = await asyncio.to_thread(
                explain, completed.stderr, self._plan, self._origins, confidential=bool(decrypted)
            )
            raise ProblemError(problem)
        return completed.stdout

    def _parse(self, output: bytes) -> list[_Built]:
        built, budget = [], Budget("the build")
        for text in filter(None, _SEPARATOR.split(output.decode())):
            try:
                obj = yaml.load(text, budget=budget)
            except ProblemError as error:
                raise ProblemError(error.problem.within("in kustomize's output")) from None
            if not obj.get("apiVersion"):
                ref = identity(obj)
                problem = Problem("manifest-invalid", f"{ref} has no apiVersion", "add it")
                raise ProblemError(self._origins.place(problem, ref))
            built.append(_Built(obj, text))
        return built

    def _finish(self, built: list[_Built]) -> bytes:
        if self._variables is not None:
            decrypted = self._decryption.secrets
            self._substitution = Substitution(self._variables, self._origins, decrypted)
        objects: dict[Ref, bytes] = {}
        for obj, text in built:
            substituted = self._substitution.apply(obj, text) if self._substitution else obj
            if (finished := self._finisher.finish(substituted, identity(obj))) is not None:
                encoded = objects[Ref.of(finished)] = msgspec.json.encode(finished)
                self._decryption.check(finished, encoded)
        return b"[" + b",".join(objects.values()) + b"]"

    def _digest(
        self,
        objects: bytes,
        output: bytes | None,
        looked_up: Mapping[str, tuple[str | None, bool]],
    ) -> bytes:
        """A hash of a secret lets anyone test guesses, so hash what came before the secret did.

        `output` is kustomize's, unless it was built from decrypted files.
        """
        public = {name: value for name, (value, secret) in looked_up.items() if not secret}
        if not self._decryption.used and len(public) == len(looked_up):
            return hashlib.sha256(objects).digest()
        source = (self._plan.footprint.paths, self._plan.top) if output is None else output
        return _hash(source, public, self._spec.common_metadata)
