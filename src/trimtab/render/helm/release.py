"""Renders a release: all of its record that comes from the chart.

The result is never cached, since templates may generate keys and may read the cluster.
"""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from trimtab.api.delivery import CommonMetadata
from trimtab.api.meta import Json
from trimtab.formats import yaml
from trimtab.formats.address import is_loopback_url
from trimtab.formats.yaml.budget import Budget
from trimtab.problem import Problem, ProblemError
from trimtab.render.helm import assignments, manifest, output, schemas, subcharts
from trimtab.render.helm.manifest import Piece
from trimtab.render.helm.output import Document, OutputError
from trimtab.render.helm.postrender import kustomized
from trimtab.render.helm.program import Cluster, Invocation
from trimtab.render.helm.request import PostRender, Request
from trimtab.render.helm.subcharts import Member
from trimtab.render.helm.templates import print_templates, run_templates
from trimtab.render.kustomize.paths import without_credentials

if TYPE_CHECKING:
    from trimtab.kube.client import Client

_AS_HELM = yaml.Dialect.KUBECTL


@dataclass(frozen=True, slots=True, repr=False)
class Rendered:
    # The JSON of the record's field of that name.
    chart: bytes
    config: Json
    manifest: str
    hooks: list[Json]
    notes: str
    # Those of the manifest, in its order.
    pieces: list[Piece]
    warnings: tuple[Problem, ...] = ()

    @property
    def objects(self) -> list[Json]:
        return [each.obj for each in self.pieces]


async def render(request: Request, client: "Client | None") -> Rendered:
    """With no client, `lookup` finds nothing.

    With the request's own capabilities there is no record: `chart`, `config` and `notes` are empty.
    """
    cluster = Cluster(client.config.server, await client.kubeconfig()) if client else None
    chart = await asyncio.to_thread(subcharts.installable, request.chart, request.values)
    members = await asyncio.to_thread(subcharts.enabled, chart, request.values)
    helm, warnings = await asyncio.to_thread(_invocation, request, members, cluster)
    upgrade_to = request.revision if request.upgrade else None
    if request.capabilities:
        printed = await print_templates(chart, helm, upgrade_to, request.capabilities)
    else:
        printed = await run_templates(chart, helm, upgrade_to)
    post = _PostRendering(request.post)
    try:
        pieces = await post.run(printed.documents)
        text, hooks, others = await asyncio.to_thread(_split, pieces)
    except OutputError as error:
        raise ProblemError(error.located(members)) from None
    warnings += tuple(post.warnings())
    return Rendered(printed.chart, printed.config, text, hooks, printed.notes, others, warnings)


def _invocation(
    request: Request, members: Sequence[Member], cluster: Cluster | None
) -> tuple[Invocation, tuple[Problem, ...]]:
    references = {
        address: file
        for each in members
        if not request.skip_schema_validation and schemas.SCHEMA in each.chart.files
        for file in [f"{each.path}/{schemas.SCHEMA}"]
        for address in schemas.web_references(each.chart.files[schemas.SCHEMA], file)
    }
    warnings = tuple(
        _schema_skipped(address, file)
        for address, file in references.items()
        if request.offline and not (cluster and is_loopback_url(address))
    )[:1]
    flags = [f"--set={each}" for each in assignments.integers(request.values)]
    if request.skip_schema_validation or warnings:
        flags.append("--skip-schema-validation")
    if request.sub_notes:
        flags.append("--render-subchart-notes")
    helm = Invocation(
        request.name,
        request.namespace,
        request.values,
        flags,
        cluster,
        fetches_schemas=bool(references) and not warnings,
        offline=request.offline,
    )
    return helm, warnings


def _schema_skipped(address: str, file: str) -> Problem:
    return Problem(
        "chart-schema-skipped",
        f"the values are not checked: the schema refers to {without_credentials(address)}",
        "run without --offline to check them",
        file=file,
        severity="warning",
    )


class _PostRendering:
    def __init__(self, post: PostRender) -> None:
        self._post = post
        self._idle = {index for index, each in enumerate(post.renderers) if each.kustomize}

    async def run(self, documents: list[Document]) -> list[Piece]:
        if self._post.strategy == "combined":
            return await self._transformed(documents)
        hooks, others = await asyncio.to_thread(_hooks_and_others, documents)
        if self._post.strategy == "separate":
            return await self._transformed(hooks) + await self._transformed(others)
        untouched = [Piece(each.path, output.value_of(each, _AS_HELM)) for each in hooks]
        return untouched + await self._transformed(others)

    def warnings(self) -> Iterator[Problem]:
        """Kustomize says nothing of a target or an image that matches nothing."""
        for index in sorted(self._idle):
            yield Problem(
                "post-render-idle",
                f"postRenderers[{index}] changes nothing",
                "compare its targets and image names with what the chart renders",
                severity="warning",
            )

    async def _transformed(self, documents: list[Document]) -> list[Piece]:
        # Read before kustomize does, whose complaints name no template.
        documents, pieces = await asyncio.to_thread(output.read, documents)
        for index, renderer in enumerate(self._post.renderers):
            if renderer.kustomize is None or not documents:
                continue
            before = pieces
            try:
                documents = await kustomized(documents, renderer.kustomize)
                documents, pieces = await asyncio.to_thread(output.read, documents)
            except ProblemError as error:
                raise ProblemError(error.problem.within(f"postRenderers[{index}]")) from None
            if pieces != before:
                self._idle.discard(index)
        common = self._post.common_metadata or CommonMetadata()
        labels = {**(common.labels or {}), **self._post.labels}
        output.add_metadata(pieces, labels, common.annotations or {})
        return pieces


def _hooks_and_others(documents: Sequence[Document]) -> tuple[list[Document], list[Document]]:
    """Before any List is flattened, so a hook within one counts among the others."""
    hooks, others = list[Document](), list[Document]()
    budget = Budget(output.SUBJECT)
    for each in documents:
        (hooks if manifest.is_hook(output.value_of(each, _AS_HELM, budget)) else others).append(
            each
        )
    return hooks, others


def _split(pieces: Sequence[Piece]) -> tuple[str, list[Json], list[Piece]]:
    hooks, others = list[Json](), list[Piece]()
    for piece in manifest.in_install_order(pieces):
        if not manifest.is_hook(piece.obj):
            output.check_applicable(piece)
            others.append(piece)
        elif hook := manifest.hook_of(piece):
            hooks.append(hook)
    return manifest.manifest_of(others), hooks, others
