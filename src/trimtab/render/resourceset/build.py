"""Runs a ResourceSet's templates, and reads their output as objects."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

from trimtab.api.meta import OPERATOR_RECONCILE, Json, Ref
from trimtab.api.resourcesets import ResourceSetSpec, Step
from trimtab.formats import yaml
from trimtab.formats.gotemplate.marshal import marshalled
from trimtab.formats.loose import field, text
from trimtab.formats.tree import Tree
from trimtab.problem import Problem, ProblemError
from trimtab.render.kustomize.origins import Origins, identity
from trimtab.render.metadata import Finisher
from trimtab.render.resourceset.inputs import InputSet
from trimtab.render.resourceset.model import Rendered

MAX_OUTPUT_CHARACTERS = 16 << 20

_QUOTE = "pipe the value through quote, as in << inputs.id | quote >>"


def build(spec: ResourceSetSpec, inputs: list[InputSet]) -> Rendered:
    """Without `spec.steps`, the result has one step."""
    _check_shape(spec)
    if spec.inputs_from and not inputs:
        return Rendered.of([[] for _ in spec.stages], ())
    builder = _Builder(spec, inputs)
    try:
        steps = [
            builder.objects(step, f"spec.steps[{position}]" if spec.steps else "spec")
            for position, step in enumerate(spec.stages)
        ]
    except RecursionError:
        cause = "a resource is nested too deeply"
        raise ProblemError(Problem("template-too-costly", cause, "flatten it")) from None
    return Rendered.of(steps, tuple(dict.fromkeys(builder.warnings)))


def _check_shape(spec: ResourceSetSpec) -> None:
    """The CRD's rules let an empty list or text pass, and do not run at all without a cluster."""
    if spec.steps and (spec.resources or spec.resources_template):
        cause = "spec.resources or spec.resourcesTemplate is set beside spec.steps"
        raise ProblemError(Problem("spec-invalid", cause, "move those into a step"))
    for step in spec.steps:
        if not (step.resources or step.resources_template):
            cause = f'step "{step.name}" has neither resources nor resourcesTemplate'
            raise ProblemError(Problem("spec-invalid", cause, "give it some, or remove it"))


class _Template:
    """`resourcesTemplate`: text, for any number of documents."""

    def __init__(self, name: str, source: str) -> None:
        self.name = name
        self._source = source

    def expand(self, inputs: Json) -> str:
        try:
            return self._compiled(inputs)
        except ProblemError as error:
            raise ProblemError(self._placed(error.problem)) from None

    def read(self, output: str) -> Iterator[Any]:
        for document in yaml.load_all(output):
            items = field(document, "items")
            yield from items if isinstance(items, list) else [document]

    @cached_property
    def _compiled(self) -> Callable[[Json], str]:
        if "<<" not in self._source:
            return lambda _: self._source
        from trimtab.formats.gotemplate.inputs import InputsTemplate

        return InputsTemplate(self._source).render

    def _placed(self, problem: Problem) -> Problem:
        return problem.at(self.name, problem.line)


class _Resource(_Template):
    """An entry of `resources`. It is written as YAML, so its output decides each value's type."""

    def __init__(self, name: str, resource: Any) -> None:
        super().__init__(name, yaml.dump_all([marshalled(resource)]))

    def read(self, output: str) -> Iterator[Any]:
        yield yaml.load(output)

    def _placed(self, problem: Problem) -> Problem:
        """No one has seen the lines of that YAML, so name the field."""
        place = self.name
        document = next(yaml.documents(self._source))
        value, path = document.value, list[yaml.Step]()
        while problem.line and value and isinstance(value, dict | list):
            steps: list[Any] = list(value if isinstance(value, dict) else range(len(value)))
            above = [each for each in steps if document.line_of(*path, each) <= problem.line]
            if not above:
                break
            step = above[-1]
            place += f".{step}" if isinstance(step, str) else f"[{step}]"
            value, path = value[step], [*path, step]
        return problem.at(place)


class _Builder:
    def __init__(self, spec: ResourceSetSpec, inputs: list[InputSet]) -> None:
        self.warnings: list[Problem] = []
        self._inputs = inputs
        self._finisher = Finisher(spec.common_metadata, Origins(Tree.of({}), {}))
        self._step_of: dict[Ref, str] = {}
        self._characters = 0

    def objects(self, step: Step, place: str) -> list[Json]:
        templates: list[_Template] = [
            _Resource(f"{place}.resources[{position}]", each)
            for position, each in enumerate(step.resources)
        ]
        if step.resources_template:
            templates.append(_Template(f"{place}.resourcesTemplate", step.resources_template))
        objects: list[Json] = []
        for template in templates:
            for inputs in self._inputs or [InputSet("no inputs", {})]:
                context = f"with {inputs.origin}"
                context = f'step "{step.name}", {context}' if step.name else context
                try:
                    objects += self._objects(step.name, template, inputs.values)
                except ProblemError as error:
                    raise ProblemError(_located(error.problem, template, context)) from None
                while self._finisher.warnings:
                    self.warnings.append(_located(self._finisher.warnings.pop(), template, context))
        return objects

    def _objects(self, step: str, template: _Template, inputs: Json) -> Iterator[Json]:
        # Flux Operator takes plain resources as they are, which is how a suspended one is made.
        may_exclude = bool(self._inputs) or not isinstance(template, _Resource)
        for document in self._documents(template, inputs):
            if not text(document, "kind"):
                fix = "give it a kind, and look for a stray --- or a wrong indentation"
                raise ProblemError(Problem("manifest-invalid", "a document has no kind", fix))
            ref = identity(document)
            excluded = may_exclude and _is_disabled(document)
            if excluded or self._is_repeat(ref, step):
                continue
            if obj := self._finisher.finish(document, ref):
                self._step_of[ref] = step
                yield obj

    def _documents(self, template: _Template, inputs: Json) -> list[Any]:
        output = template.expand(inputs)
        self._characters += len(output)
        if self._characters > MAX_OUTPUT_CHARACTERS:
            cause = f"the templates print more than {MAX_OUTPUT_CHARACTERS >> 20} MiB"
            raise ProblemError(Problem("template-too-costly", cause, "split the ResourceSet"))
        try:
            output.encode()
            return list(template.read(output))
        except UnicodeEncodeError:
            cause, fix = "its output is not UTF-8", "keep binary values in base64"
            raise ProblemError(Problem("template-failed", cause, fix)) from None
        except ProblemError as error:
            problem = error.problem.within(f"line {error.problem.line} of the output")
            fix = f"{problem.fix}; in a template, use quote, or toYaml with nindent"
            raise ProblemError(replace(problem, fix=fix, line=None)) from None

    def _is_repeat(self, ref: Ref, step: str) -> bool:
        """Within one step, the first of its name counts."""
        if self._step_of.get(ref, step) != step:
            cause = f'{ref} is in step "{self._step_of[ref]}" too'
            raise ProblemError(Problem("object-duplicate", cause, "keep it in one of the steps"))
        return ref in self._step_of


def _is_disabled(document: Json) -> bool:
    annotations = field(document, "metadata.annotations")
    return isinstance(annotations, dict) and annotations.get(OPERATOR_RECONCILE) == "disabled"


def _located(problem: Problem, template: _Template, context: str) -> Problem:
    if "${" in problem.fix:
        # That advice is for a Kustomization's variables.
        problem = replace(problem, fix=_QUOTE)
    return problem.within(context).at(template.name)
