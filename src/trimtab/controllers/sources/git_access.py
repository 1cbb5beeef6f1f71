"""From a GitRepository's spec and Secrets to a remote that can be spoken to."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from trimtab.api.sources import GitRepositorySpec
from trimtab.controllers.sources.conditions import FETCH_FAILED, Failures
from trimtab.fetch.git.address import Address
from trimtab.fetch.git.github_app import APP_ID_KEY, App, Tokens
from trimtab.fetch.git.remote import Remote, require_loopback
from trimtab.fetch.proxy import Proxy
from trimtab.formats.duration import parse_duration
from trimtab.problem import Problem, ProblemError
from trimtab.runtime.work import Work

_AUTHENTICATION = "AuthenticationFailed"
_PROVIDER = "InvalidProviderConfiguration"
_CONFIGURING = "failed to configure authentication options"


class Access(NamedTuple):
    remote: Remote
    app: App | None

    @contextmanager
    def fetching(self, failures: Failures, tokens: Tokens) -> Iterator[None]:
        context = "failed to checkout and determine revision"
        with failures.retrying(FETCH_FAILED, "GitOperationFailed", context):
            try:
                yield
            except ProblemError as error:
                if error.problem.code == "git-repository-empty":
                    failures.retry(FETCH_FAILED, "EmptyGitRepository", error.problem)
                if error.problem.code == "git-credentials-refused" and self.app:
                    tokens.forget(self.app)
                raise


async def gain_access(
    work: Work, spec: GitRepositorySpec, failures: Failures, tokens: Tokens, *, offline: bool
) -> Access:
    address = _address(spec, failures, offline=offline)
    proxy, secret = None, {}
    if spec.proxy_secret_ref:
        with failures.retrying(FETCH_FAILED, _AUTHENTICATION, "failed to configure proxy options"):
            proxy = Proxy.from_secret(await work.secret(spec.proxy_secret_ref.name))
    if spec.secret_ref:
        context = f"failed to get secret '{work.key.namespace}/{spec.secret_ref.name}'"
        with failures.retrying(FETCH_FAILED, _AUTHENTICATION, context):
            secret = await work.secret(spec.secret_ref.name)
    app = _github_app(work, spec, secret, failures)
    with failures.retrying(FETCH_FAILED, _AUTHENTICATION, _CONFIGURING):
        remote = await Remote.with_secret(address, secret, proxy)
        remote.offline, remote.seconds = offline, parse_duration(spec.timeout)
        if app:
            remote.credentials = await tokens.log_in(app, remote)
    return Access(remote, app)


def _address(spec: GitRepositorySpec, failures: Failures, *, offline: bool) -> Address:
    with failures.stalling(FETCH_FAILED, "URLInvalid"):
        address = Address.parse(spec.url)
    if offline:
        # Before the Secrets: creating a missing one would not help.
        with failures.stalling(FETCH_FAILED, "GitOperationFailed"):
            require_loopback(address.host, f"'{address}'")
    return address


def _github_app(
    work: Work, spec: GitRepositorySpec, secret: Mapping[str, bytes], failures: Failures
) -> App | None:
    if spec.provider != "github":
        if spec.secret_ref and secret.get(APP_ID_KEY):
            problem = Problem(
                "github-provider-missing",
                f"secretRef '{work.key.namespace}/{spec.secret_ref.name}' has github app data"
                " but provider is not set to github",
                "set spec.provider to github",
            )
            failures.retry(FETCH_FAILED, _PROVIDER, problem)
        return None
    if not spec.secret_ref:
        problem = Problem(
            "github-secret-missing",
            "secretRef with github app data must be specified when provider is set to github",
            "point spec.secretRef at a Secret from `flux create secret githubapp`",
        )
        failures.stall(FETCH_FAILED, _PROVIDER, problem)
    with failures.retrying(FETCH_FAILED, _PROVIDER):
        return App.from_secret(secret)
