"""Rendering a Kustomization when its inputs have changed, and telling the ledger."""

import asyncio

from trimtab.api.kustomizations import KustomizationSpec
from trimtab.api.meta import Ref
from trimtab.controllers.kustomizations.inputs import InputReader, Source
from trimtab.controllers.kustomizations.ledger import Declared, Ledger
from trimtab.controllers.kustomizations.settings import KustomizationSettings
from trimtab.controllers.kustomizations.unit import Built, Unit
from trimtab.problem import Problem, ProblemError
from trimtab.render.kustomization import Inputs, Rendered, locate, render
from trimtab.runtime import metrics
from trimtab.runtime.outcome import Ended, Failed, failing_as
from trimtab.runtime.work import Work

_PATH_CODES = ("path-not-found", "path-outside-artifact")
# The machine's fault or the network's, not the repository's: worth an early retry.
_PASSING_CODES = ("process-", "download-", "remote-base-failed", "sops-decryption-failed")


class Builder:
    def __init__(
        self, inputs: InputReader, ledger: Ledger, settings: KustomizationSettings
    ) -> None:
        self._inputs = inputs
        self._ledger = ledger
        self._settings = settings

    async def build(
        self, work: Work, spec: KustomizationSpec, unit: Unit, source: Source, *, refresh: bool
    ) -> Rendered:
        """`refresh` also asks the renderer when nothing that we can see has changed, for the sake
        of remote bases."""
        retry, built = spec.retry_seconds, unit.built
        tree = await self._inputs.tree(work, source, retry)
        work.status.set("lastAttemptedRevision", source.revision.name)
        declared = None
        try:
            with failing_as("BuildFailed", retry, backoff=False):
                variables = await self._inputs.variables(work, spec)
                keyring = await self._inputs.keyring(work, spec)
            generation = work.obj["metadata"]["generation"]
            basis = (generation, source.revision, variables, keyring and keyring.fingerprint)
            if built is None or built.basis != basis or refresh:
                inputs = Inputs(
                    tree=tree,
                    variables=variables.values,
                    secret_variables=frozenset(variables.secret),
                    variable_origins=variables.origins,
                    keyring=keyring,
                    allow_remote_bases=not self._settings.no_remote_bases,
                    placeholders=self._settings.placeholders and keyring is not None,
                )
                built = unit.built = await self._render(work, spec, inputs, basis, built)
            declared = built.declared
            return built.rendered
        finally:
            # However it ended: siblings wait for this before they prune.
            self._ledger.rendered(work.obj, source.revision, declared)

    async def located(
        self, unit: Unit, source: Source, problem: Problem, ref: Ref | None = None
    ) -> Problem:
        """With the file and line that declare its object, and without secret values."""
        if unit.built is None:
            return problem
        rendered = unit.built.rendered
        if ref is None and problem.object:
            ref = next((r for r in unit.built.declared.refs if str(r) == problem.object), None)
        if problem.object and not problem.message.startswith(problem.object):
            problem = problem.within(problem.object)
        if ref and not problem.file and (tree := await self._inputs.find_tree(source)):
            place = await asyncio.to_thread(locate, rendered, tree, ref)
            problem = problem.at(*place) if place else problem
        return problem.without(rendered.secrets)

    async def _render(
        self, work: Work, spec: KustomizationSpec, inputs: Inputs, basis: object, last: Built | None
    ) -> Built:
        try:
            rendered = await render(spec, inputs, last.rendered if last else None)
        except ProblemError as error:
            code = error.problem.code
            of_spec_path = code in _PATH_CODES and not error.problem.file
            reason = "ArtifactFailed" if of_spec_path else "BuildFailed"
            backoff = code.startswith(_PASSING_CODES)
            raise Ended(Failed(reason, error.problem, spec.retry_seconds, backoff)) from None
        if last and rendered is last.rendered:
            return Built(basis, rendered, last.declared)
        metrics.RENDERS.labels(work.ref.kind).inc()
        return Built(basis, rendered, Declared.of(rendered.objects()))
