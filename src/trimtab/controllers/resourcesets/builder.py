"""From a ResourceSet and the cluster's state to the objects that it wants."""

import asyncio
from collections import Counter
from dataclasses import dataclass

from trimtab.api.core import CONFIG_MAP, SECRET
from trimtab.api.input_providers import INPUT_PROVIDER
from trimtab.api.meta import Json, Key, Ref
from trimtab.api.resourcesets import CHECKSUM_FROM, ResourceSetSpec
from trimtab.apply.inventory import as_listed
from trimtab.controllers.resourcesets.providers import Providers, bearing_of, export_of, select
from trimtab.controllers.resourcesets.unit import Built, Edition, Unit
from trimtab.kube.turns import Turns
from trimtab.problem import Problem, ProblemError, problems_within
from trimtab.render.resourceset import copies
from trimtab.render.resourceset.inputs import InputSet, combine
from trimtab.render.resourceset.isolation import Renderer
from trimtab.render.resourceset.model import Rendered
from trimtab.runtime.manager import Manager
from trimtab.runtime.outcome import Ended, Failed, Stalled, stalling_as
from trimtab.runtime.targets import Target
from trimtab.runtime.work import Work, config_missing

# Each render is a process.
RENDERS_AT_ONCE = 4
PATIENCE_SECONDS = 10

# These may come of a busy machine, so they are tried again.
_PASSING = ("template-timeout", "template-engine-failed", "process-start-failed")


@dataclass(frozen=True, slots=True)
class ProviderNews:
    """Topic: a provider in this namespace has changed."""

    namespace: str


class Builder:
    def __init__(self, manager: Manager) -> None:
        self._turns = Turns(RENDERS_AT_ONCE, PATIENCE_SECONDS)
        self._renderer = Renderer()
        self._index = manager.index
        self._providers = manager.store(INPUT_PROVIDER)
        self._providers.on_change.append(self._observe)
        # For each namespace, how often its providers have changed in a way that counts.
        self._changes = Counter[str]()

    def edition_of(self, obj: Json) -> Edition:
        follows = (obj.get("spec") or {}).get("inputsFrom")
        changes = self._changes[Key.of(obj).namespace] if follows else 0
        return Edition(obj["metadata"]["generation"], changes)

    async def providers(self, work: Work, spec: ResourceSetSpec) -> Providers:
        store = self._providers
        if spec.inputs_from:
            work.follow(ProviderNews(work.key.namespace))
            await store.listed()
        try:
            return select(work.key.namespace, spec, store.items)
        except ProblemError as error:
            problem = error.problem.within("failed to compute inputs")
            raise Ended(Stalled("BuildFailed", problem)) from None

    async def build(
        self, work: Work, spec: ResourceSetSpec, unit: Unit, providers: Providers
    ) -> tuple[Built, Rendered]:
        """Renders only if the spec or an export has changed."""
        if providers.lacking and spec.permutes:
            # Without one of their parts, the combinations would be others altogether.
            raise Ended(awaiting(providers.lacking))
        exports = [(Key.of(each), export_of(each)) for each in providers.found]
        basis = (work.obj["metadata"]["generation"], exports)
        if unit.built is None or unit.built.basis != basis:
            with stalling_as("BuildFailed"):
                inputs = combine(work.key, spec, providers.found)
            unit.built = await self._render(basis, spec, inputs)
        result = unit.built.result
        if isinstance(result, Rendered):
            return unit.built, result
        problem = result.within("build failed")
        if result.code in _PASSING:
            unit.built = None
            raise Ended(Failed("BuildFailed", problem))
        raise Ended(Stalled("BuildFailed", problem))

    def _observe(self, key: Key, old: Json | None, new: Json | None) -> None:
        if (old and bearing_of(old)) != (new and bearing_of(new)):
            self._changes[key.namespace] += 1
        self._index.notify(ProviderNews(key.namespace))

    async def _render(self, basis: object, spec: ResourceSetSpec, inputs: list[InputSet]) -> Built:
        await self._turns.take()
        end_turn = self._turns.begin()
        try:
            rendered = await self._renderer.render(spec, inputs)
        except ProblemError as error:
            return Built(basis, error.problem)
        finally:
            end_turn()
        refs = [as_listed(Ref.of(obj)) for obj in await asyncio.to_thread(rendered.objects)]
        spellings = frozenset(refs) | {ref._replace(namespace="") for ref in refs}
        return Built(basis, rendered, len(inputs), spellings, len(refs))


def awaiting(provider: Problem) -> Failed:
    problem = provider.within("inputs are missing")
    return Failed("DependencyNotReady", problem, 0, backoff=False, alarming=False)


async def fill_in(work: Work, unit: Unit, target: Target, rendered: Rendered) -> Rendered:
    """Read what the objects copy or sum, as the unit's own account."""
    needs = await asyncio.to_thread(lambda: copies.sources_of(rendered.objects()))
    sources: dict[Ref, Json] = {}
    with unit.sources.afresh():
        for need in needs:
            with problems_within(f"{need.user}: {need.annotation}"):
                if need.source not in sources:
                    sources[need.source] = await _read(unit, target, need.source)
    summed = {copies.spelled(need.source) for need in needs if need.annotation == CHECKSUM_FROM}
    work.status.set("externalChecksumRefs", sorted(summed) or None)
    return await asyncio.to_thread(copies.complete, rendered, sources)


async def _read(unit: Unit, target: Target, ref: Ref) -> Json:
    resource = SECRET if ref.kind == SECRET.kind else CONFIG_MAP
    live = await target.client.get(resource, ref.key)
    unit.sources.note(resource, ref, live)
    if live is None:
        raise ProblemError(config_missing(resource, ref.key))
    return live
