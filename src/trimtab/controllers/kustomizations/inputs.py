"""Reading from the cluster what a render needs: the artifact, the variables and the keys."""

from dataclasses import dataclass, field, replace

import msgspec

from trimtab.api.core import CONFIG_MAP, SECRET, secret_data
from trimtab.api.kustomizations import KustomizationSpec, source_of
from trimtab.api.meta import Json, Key, Ref, failure_of, is_ready, is_suspended
from trimtab.api.sources import ARTIFACT_SOURCES, Artifact
from trimtab.controllers.kustomizations.ledger import Revision
from trimtab.controllers.kustomizations.settings import KustomizationSettings
from trimtab.fetch.store import ArtifactStore
from trimtab.formats.tree import Tree
from trimtab.kube.errors import ApiError
from trimtab.problem import Problem, ProblemError
from trimtab.render.sops import Keyring
from trimtab.runtime.manager import Manager
from trimtab.runtime.outcome import Ended, Failed, Stalled, Unchanged, failing_as
from trimtab.runtime.work import Work, config_missing


@dataclass(frozen=True, slots=True)
class SourceNews:
    """Topic: a source has another artifact, or another reason to have none."""

    source: Ref


@dataclass(frozen=True, slots=True)
class ArtifactStored:
    """Topic: the archive with this digest is in the cache (again)."""

    digest: str


@dataclass(frozen=True, slots=True)
class Source:
    obj: Json
    artifact: Artifact
    revision: Revision


@dataclass(slots=True)
class Variables:
    values: dict[str, str] = field(default_factory=dict, repr=False)
    origins: dict[str, str] = field(default_factory=dict)
    secret: set[str] = field(default_factory=set)


class InputReader:
    def __init__(
        self, manager: Manager, artifacts: ArtifactStore, settings: KustomizationSettings
    ) -> None:
        self._manager = manager
        self._artifacts = artifacts
        self._settings = settings
        self._followed: set[str] = set()
        artifacts.on_stored.append(lambda digest: manager.index.notify(ArtifactStored(digest)))

    async def find_source(self, work: Work) -> Source | None:
        obj = None if self._is_denied(work) else await self._lookup(work)
        return _source_from(source_of(work.obj), obj) if obj else None

    async def source(self, work: Work, retry: float) -> Source:
        ref = source_of(work.obj)
        if self._is_denied(work):
            problem = Problem(
                "cross-namespace-blocked",
                f"can't access '{ref}', cross-namespace references have been blocked",
                f"create the source in namespace {work.key.namespace}",
            )
            raise Ended(Stalled("AccessDenied", problem))
        with failing_as("ArtifactFailed", retry):
            obj = await self._lookup(work)
        if obj is None:
            problem = self._not_found(ref)
            raise Ended(Failed("ArtifactFailed", problem, retry, backoff=False, alarming=False))
        if found := _source_from(ref, obj):
            return found
        raise _no_artifact(work, obj, retry)

    async def tree(self, work: Work, source: Source, retry: float) -> Tree:
        work.follow(ArtifactStored(source.artifact.digest))
        with failing_as("ArtifactFailed", retry):
            try:
                return await self._artifacts.tree(source.artifact)
            except ProblemError as error:
                if error.problem.code == "artifact-unavailable":
                    raise _no_artifact(work, source.obj, retry) from None
                raise

    async def find_tree(self, source: Source) -> Tree | None:
        try:
            return await self._artifacts.tree(source.artifact)
        except ProblemError:
            return None

    async def variables(self, work: Work, spec: KustomizationSpec) -> Variables:
        variables, given = Variables(), self._settings.variables
        if spec.post_build is None:
            return variables
        for each in spec.post_build.substitute_from:
            resource = SECRET if each.kind == "Secret" else CONFIG_MAP
            key = Key(work.key.namespace, each.name)
            found = await work.find_config(resource, key)
            if found is None:
                if each.optional or given:
                    continue
                problem = config_missing(resource, key)
                raise ProblemError(
                    problem.within(f"substitute from '{each.kind}/{each.name}' error")
                )
            data = found.get("data") or {}
            if resource is SECRET:
                data = {k: v.decode(errors="replace") for k, v in secret_data(found).items()}
                variables.secret |= data.keys()
            variables.values |= data
            variables.origins |= dict.fromkeys(data, str(resource.ref(key)))
        variables.values |= given
        variables.origins |= dict.fromkeys(given, "--var")
        return variables

    async def keyring(self, work: Work, spec: KustomizationSpec) -> Keyring | None:
        settings, decryption = self._settings, spec.decryption
        if decryption is None:
            return None
        # In a sandbox the cluster's keys are absent, or are themselves placeholders.
        if settings.age_keys or settings.placeholders:
            keys = {"--age-key.agekey": settings.age_keys} if settings.age_keys else {}
            return replace(Keyring.from_secret(keys), offline=settings.offline)
        if decryption.service_account_name:
            problem = Problem(
                "workload-identity-unsupported",
                "spec.decryption.serviceAccountName asks for cloud workload identity, which is not"
                " supported",
                "remove it, and put the key service's credentials in spec.decryption.secretRef",
            )
            raise Ended(Stalled("BuildFailed", problem))
        if decryption.secret_ref:
            return Keyring.from_secret(await work.secret(decryption.secret_ref.name))
        if not settings.sops_age_secret:
            return Keyring.from_secret({})
        key = Key(settings.own_namespace, settings.sops_age_secret)
        if (secret := await work.find_config(SECRET, key)) is None:
            raise ProblemError(config_missing(SECRET, key).within("--sops-age-secret"))
        data = secret_data(secret)
        return Keyring.from_secret({k: v for k, v in data.items() if k.endswith(".agekey")})

    def _is_denied(self, work: Work) -> bool:
        elsewhere = source_of(work.obj).namespace != work.key.namespace
        return elsewhere and self._settings.no_cross_namespace_refs

    async def _lookup(self, work: Work) -> Json | None:
        ref = source_of(work.obj)
        self._follow_kind(ref.kind)
        try:
            return await work.lookup(ARTIFACT_SOURCES[ref.kind], ref.key, SourceNews(ref))
        except ApiError as error:
            if error.not_served:
                return None
            raise

    def _follow_kind(self, kind: str) -> None:
        if kind in self._followed:
            return
        self._followed.add(kind)
        resource = ARTIFACT_SOURCES[kind]

        def announce(key: Key, old: Json | None, new: Json | None) -> None:
            if _news(old) != _news(new):
                self._manager.index.notify(SourceNews(resource.ref(key)))

        self._manager.store(resource).on_change.append(announce)

    def _not_found(self, ref: Ref) -> Problem:
        if self._manager.store(ARTIFACT_SOURCES[ref.kind]).error:
            return Problem(
                "kind-unknown",
                f"source '{ref}' not found: the cluster does not serve {ref.kind}",
                "use a GitRepository, or install a controller for that kind",
            )
        return Problem(
            "source-not-found",
            f"source '{ref}' not found",
            "create it, or correct its kind, name and namespace in spec.sourceRef",
        )


def _source_from(ref: Ref, obj: Json) -> Source | None:
    if not (stored := (obj.get("status") or {}).get("artifact")):
        return None
    artifact = msgspec.convert(stored, Artifact)
    return Source(obj, artifact, Revision(ref, artifact.revision, artifact.digest))


def _news(source: Json | None) -> object:
    if source is None:
        return None
    artifact = (source.get("status") or {}).get("artifact") or {}
    identity = [artifact.get(name) for name in ("revision", "digest", "url")]
    return (identity, failure_of(source), is_suspended(source))


def _no_artifact(work: Work, source: Json, retry: float) -> Ended:
    ref = source_of(work.obj)
    cause = failure_of(source)
    if is_suspended(source):
        cause = Problem("source-suspended", "it is suspended", "resume it")
    if cause is None and is_ready(work.obj):
        # After a restart with an empty cache, it is back in a moment.
        return Ended(Unchanged(retry or None))
    cause = cause or Problem("source-pending", "it is still being fetched")
    problem = cause.within(f"Source artifact not found for '{ref}'")
    return Ended(Failed("ArtifactFailed", problem, retry, backoff=False, alarming=False))
