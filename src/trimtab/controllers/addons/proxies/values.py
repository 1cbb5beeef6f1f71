"""Each Cluster's values. A template runs again only for a Cluster whose inputs have changed."""

import asyncio
from collections.abc import Hashable

from trimtab.api.addons.clusters import references_of
from trimtab.api.meta import Json, Key, Ref, Resource, version_of
from trimtab.kube.watch import whole
from trimtab.problem import Problem, ProblemError
from trimtab.render.addons.values import ValuesRenderer
from trimtab.render.helm.values import document_of
from trimtab.runtime.manager import Manager
from trimtab.runtime.work import Work


class Values:
    """For one HelmChartProxy."""

    def __init__(self, manager: Manager, renderer: ValuesRenderer) -> None:
        self._manager = manager
        self._renderer = renderer
        self._known: dict[str, tuple[Hashable, str | Problem]] = {}
        self._watched: set[Resource] = set()

    async def of(self, work: Work, template: str, clusters: list[Json]) -> dict[str, str | Problem]:
        """By the Clusters' names."""
        if "{{" not in template:
            values = await asyncio.to_thread(_checked, template)
            return {Key.of(each).name: values for each in clusters}
        known: dict[str, tuple[Hashable, str | Problem]] = {}
        due: dict[str, tuple[Hashable, Json]] = {}
        for cluster in clusters:
            name = Key.of(cluster).name
            try:
                wanted = await self._references(work, template, cluster)
                versions = (template, version_of(cluster), *map(self._version, wanted.values()))
                if name in self._known and self._known[name][0] == versions:
                    known[name] = self._known[name]
                else:
                    due[name] = (versions, await self._root(cluster, wanted))
            except ProblemError as error:
                known[name] = (None, error.problem)
        roots = [root for _, root in due.values()]
        rendered = await self._renderer.render(template, roots) if roots else []
        for (name, (inputs, _)), text in zip(due.items(), rendered, strict=True):
            known[name] = (inputs, _placed(text) if isinstance(text, Problem) else _checked(text))
        self._known = known
        return {name: values for name, (_, values) in known.items()}

    def close(self) -> None:
        while self._watched:
            self._manager.cluster.release(self._watched.pop(), self)

    async def _references(
        self, work: Work, template: str, cluster: Json
    ) -> dict[str, tuple[Resource, Ref]]:
        """Only those that the template names, so that no other can fail it."""
        found = {}
        for root, ref in references_of(cluster).items():
            if root not in template:
                continue
            resource = next((e for e in self._watched if (e.group, e.kind) == ref[:2]), None)
            resource = resource or await self._manager.cluster.discovery.find_any(*ref[:2])
            if resource is None:
                raise ProblemError(_missing(root, ref))
            if not (resource.namespaced and resource.group):
                raise ProblemError(_refused(root, ref))
            work.follow(ref)
            self._watched.add(resource)
            await self._manager.cluster.hold(resource, self).tried.wait()
            found[root] = (resource, ref)
        return found

    def _version(self, reference: tuple[Resource, Ref]) -> object:
        resource, ref = reference
        stamp = self._manager.cluster.hold(resource, self).get(ref.key)
        # What the watch does not know equals nothing, and so is read again.
        return stamp.version if stamp else object()

    async def _root(self, cluster: Json, references: dict[str, tuple[Resource, Ref]]) -> Json:
        root = {"Cluster": cluster}
        for name, (resource, ref) in references.items():
            if (obj := await self._manager.client.get(resource, ref.key)) is None:
                raise ProblemError(_missing(name, ref))
            root[name] = whole(obj)
        return root


def _checked(values: str) -> str | Problem:
    try:
        document_of(values.encode())
    except ProblemError as error:
        cause = error.problem
        where = f"line {cause.line} of " if cause.line else ""
        fix = cause.fix.removesuffix(", or set targetPath to use it as a single value")
        return Problem(cause.code, f"{where}what spec.valuesTemplate gives: {cause.message}", fix)
    return values


def _placed(problem: Problem) -> Problem:
    return problem.at("spec.valuesTemplate", problem.line)


def _refused(root: str, ref: Ref) -> Problem:
    """It would be read with our rights, and shown in the values."""
    cause = f"spec.valuesTemplate reads .{root}, and a {ref.kind} cannot stand for that"
    fix = "have the Cluster refer to a provider's object in its own namespace"
    return Problem("cluster-reference-refused", cause, fix)


def _missing(root: str, ref: Ref) -> Problem:
    cause = f"spec.valuesTemplate reads .{root}, and {ref} does not exist"
    return Problem("cluster-reference-missing", cause, "see `clusterctl describe cluster`")
