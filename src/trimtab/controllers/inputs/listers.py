"""Asking a forge or a registry for a provider's inputs. Each answer is whole, or a failure."""

import asyncio
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

from trimtab.api.input_providers import InputFilter, InputProviderSpec, input_id, listed_by
from trimtab.api.meta import Json, Key
from trimtab.fetch.forges import github, gitlab
from trimtab.fetch.forges.listing import Endpoint, PageCache
from trimtab.fetch.forges.quota import Quotas
from trimtab.fetch.forges.selection import Selection, with_skips
from trimtab.fetch.forges.survey import Survey
from trimtab.fetch.git.credentials import Credentials
from trimtab.fetch.git.github_app import APP_ID_KEY, App, Tokens
from trimtab.fetch.git.remote import Remote
from trimtab.fetch.http import Access, HttpError, Session
from trimtab.fetch.oci.client import Registry
from trimtab.fetch.oci.reference import Repository
from trimtab.fetch.settings import SourceSettings
from trimtab.fetch.web_access import with_pull_secrets
from trimtab.fetch.web_secrets import login_invalid, token_in, with_certificates
from trimtab.problem import Problem, ProblemError, problems_within
from trimtab.runtime.work import Work


@dataclass(frozen=True, slots=True)
class Query:
    """What a spec asks of which server."""

    spec: InputProviderSpec
    place: Endpoint | Repository
    selection: Selection


class Lister:
    def __init__(self, settings: SourceSettings) -> None:
        self._settings = settings
        self._tokens = Tokens()
        self._quotas = Quotas()
        self._pages: dict[Key, tuple[Endpoint, PageCache]] = {}

    def query(self, spec: InputProviderSpec) -> Query:
        """Fails only for a spec that can never work."""
        given = spec.filter or InputFilter()
        place: Endpoint | Repository
        if spec.type == "OCIArtifactTag":
            place = Repository.parse(self._settings.mirrors.redirect(spec.url))
        elif spec.type.startswith("GitHub"):
            place = github.endpoint(spec.url, listed_by(spec))
        else:
            place = gitlab.endpoint(spec.url, listed_by(spec), given.labels)
        return Query(spec, place, Selection.of(given))

    async def inputs(self, work: Work, query: Query, timeout: float) -> list[Json]:
        """Without the default values."""
        # One request's limit is never reached first: its message names a field that we lack.
        access = Access(timeout=timeout + 1, offline=self._settings.offline)
        if ref := query.spec.cert_secret_ref:
            secret = await work.secret(ref.name)
            with _reading(work, ref.name):
                access = with_certificates(access, secret)
        try:
            async with asyncio.timeout(timeout):
                if isinstance(query.place, Repository):
                    return await self._from_registry(work, query, query.place, access)
                return await self._from_forge(work, query, query.place, access)
        except TimeoutError:
            raise ProblemError(
                Problem(
                    "inputs-timed-out",
                    f"listing the {listed_by(query.spec)} took more than {timeout:g}s",
                    "check that the server is reachable from here, or raise the annotation"
                    " fluxcd.controlplane.io/reconcileTimeout",
                )
            ) from None

    def forget(self, key: Key) -> None:
        self._pages.pop(key, None)

    async def _from_forge(
        self, work: Work, query: Query, endpoint: Endpoint, access: Access
    ) -> list[Json]:
        spec = query.spec
        login = await _forge_login(work, spec)
        app = login if isinstance(login, App) else None
        identity = (app.private_key, app.installation_id, app.owner) if app else (str(login),)
        quota = self._quotas.of(endpoint.api, *identity)
        quota.check()
        token = await self._token_of(login, access) if isinstance(login, App) else login
        if work.key not in self._pages or self._pages[work.key][0] != endpoint:
            self._pages[work.key] = (endpoint, {})
        cache = self._pages[work.key][1]
        before: Sequence[Json] = work.status.get("exportedInputs") or ()
        try:
            async with Session(replace(access, bearer_token=token)) as session:
                survey = Survey(session, endpoint, listed_by(spec), query.selection, cache, quota)
                entries = await survey.entries({str(each.get("id")) for each in before})
        except HttpError as error:
            if app and error.status == 401:
                self._tokens.forget(app)
            raise
        return with_skips(entries, spec.skip.labels if spec.skip else (), before)

    async def _token_of(self, app: App, access: Access) -> str:
        tls = Credentials(
            ca=access.ca, client_certificate=access.client_certificate, client_key=access.client_key
        )
        remote = Remote(app.api, tls, offline=access.offline, seconds=access.timeout)
        return (await self._tokens.log_in(app, remote)).password

    async def _from_registry(
        self, work: Work, query: Query, repository: Repository, access: Access
    ) -> list[Json]:
        spec = query.spec
        access = await with_pull_secrets(
            work,
            access,
            repository,
            secret_ref=spec.secret_ref,
            service_account_name=spec.service_account_name,
        )
        insecure = spec.insecure and not spec.cert_secret_ref
        access = replace(access, skip_verify=insecure)
        quota = self._quotas.of(repository.registry, access.authorization, access.refresh_token)
        with quota.spending():
            async with Registry(repository, access, insecure=insecure) as registry:
                listed = dict.fromkeys(await registry.tags())
                tags = await asyncio.to_thread(query.selection.best_tags, listed)
                return [
                    {"id": input_id(tag), "tag": tag, "digest": await registry.resolve(tag)}
                    for tag in tags
                ]


async def _forge_login(work: Work, spec: InputProviderSpec) -> App | str:
    """An App, a token, or nothing."""
    if not spec.secret_ref:
        return ""
    secret = await work.secret(spec.secret_ref.name)
    with _reading(work, spec.secret_ref.name):
        if APP_ID_KEY in secret and spec.type.startswith("GitHub"):
            return App.from_secret(secret)
        if secret and "password" not in secret:
            raise login_invalid("key 'password' is missing", "put the access token under that key")
        return token_in(secret, "password")


def _reading(work: Work, secret: str) -> AbstractContextManager[None]:
    return problems_within(f"invalid secret '{work.key.namespace}/{secret}'")
