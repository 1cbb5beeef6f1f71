"""Holding the stored release against the wanted one, also when another program has made it."""

from msgspec.structs import replace

from trimtab.api.core import SECRET
from trimtab.api.meta import Json, Key, is_deleting
from trimtab.api.releases import HELM_RELEASE, Snapshot
from trimtab.apply.inventory import write_inventory
from trimtab.controllers.releases.context import Pass
from trimtab.controllers.releases.history import snapshot_of
from trimtab.controllers.releases.inputs import Wanted
from trimtab.controllers.releases.recipe import Note
from trimtab.controllers.releases.unit import Latest
from trimtab.formats.values import merge
from trimtab.helm.record import State
from trimtab.helm.release import Release, inventory_of
from trimtab.helm.storage import Head
from trimtab.helm.versions import is_same_release
from trimtab.problem import Problem, ProblemError
from trimtab.render.helm.digests import config_digest


async def adopt(
    this: Pass, release: Release, heads: list[Head], latest: Latest, wanted: Wanted
) -> None:
    """Make the history start from a revision that it does not know. Nothing is written."""
    books, snapshot = this.books, latest.snapshot
    if snapshot.namespace != release.key.namespace:
        raise ProblemError(
            Problem(
                "release-name-taken",
                f"namespace {release.storage_namespace} already stores a release '{snapshot.name}',"
                f" which is installed in namespace {snapshot.namespace}",
                "choose another spec.releaseName or spec.storageNamespace",
            )
        )
    books.clear_history()
    books.clear_failures()
    this.unit.end_pause()
    # Another chart in the history would pass for a change of ours, which uninstalls the release.
    if snapshot.chart_name != wanted.recipe.chart.name:
        return
    # So that a failed upgrade of it has something to roll back to.
    for head in [each for each in heads[:-1] if each.status == State.DEPLOYED][-1:]:
        deployed = snapshot_of((await release.storage.read(head)).record)
        if deployed.chart_name == snapshot.chart_name:
            books.record(deployed)
    note = Note.parse(latest.head.note)
    books.observe_post_rendering(note.recipe if note else None)
    chart, oci_digest = wanted.recipe.chart, note.recipe.oci_digest if note else ""
    # `helm` releases an OCI chart under its own version, with no digest in it.
    unpinned = "+" not in snapshot.chart_version
    if not note and unpinned and is_same_release(snapshot.chart_version, chart.version):
        oci_digest = wanted.recipe.oci_digest
    books.record(replace(snapshot, oci_digest=oci_digest))
    manifest = (await release.storage.read(latest.head)).record.manifest
    inventory = inventory_of(await release.objects(manifest))
    this.work.status.set("inventory", write_inventory(inventory))
    this.report.adopted(snapshot)


def is_outdated(this: Pass, known: Snapshot, latest: Latest, wanted: Wanted) -> bool:
    stored, recipe = latest.snapshot, wanted.recipe
    same_artifact = bool(recipe.oci_digest) and known.oci_digest == recipe.oci_digest
    config = recipe.config_digest
    if this.spec.upgrade.preserve_values:
        config = config_digest(merge(latest.config, wanted.values))
    post_rendering = (recipe.post_renderers_digest, recipe.common_metadata_digest)
    return not (
        stored.chart_name == recipe.chart.name
        and (stored.chart_version == recipe.chart.version or same_artifact)
        and stored.config_digest == config
        and this.books.post_rendering == post_rendering
    )


async def other_holder(this: Pass, release: Release) -> Key | None:
    """Another HelmRelease that has the same Helm release, as during a rename."""
    me, records = this.work.obj, SECRET.ref(Key(release.storage_namespace, ""))
    for key, other in list(this.manager.store(HELM_RELEASE).items.items()):
        status = other.get("status") or {}
        newest: Json = next(iter(status.get("history") or ()), {})
        if (
            Key(newest.get("namespace", ""), newest.get("name", "")) == release.key
            and status.get("storageNamespace") == release.storage_namespace
            and key != Key.of(me)
            and not is_deleting(other)
            and _cluster_of(other) == _cluster_of(me)
            and await this.targets.heeds(other, records, this.work.key.namespace)
        ):
            return key
    return None


def _cluster_of(obj: Json) -> object:
    remote = obj["spec"].get("kubeConfig")
    return remote and (obj["metadata"]["namespace"], remote)
