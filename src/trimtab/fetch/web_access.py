"""From the Secrets that a source names to an Access. All are in the object's own namespace."""

from collections.abc import Mapping
from typing import Protocol

from trimtab.api.meta import Json, Key, LocalRef
from trimtab.fetch.http import Access
from trimtab.fetch.oci.logins import with_registry_login
from trimtab.fetch.oci.reference import Repository
from trimtab.fetch.proxy import Proxy
from trimtab.fetch.settings import SourceSettings
from trimtab.fetch.web_secrets import has_certificates, with_certificates, with_login
from trimtab.formats.duration import parse_duration
from trimtab.problem import problems_within


class Configs(Protocol):
    """Reads from the namespace of the object at `key`. What is missing raises a ProblemError."""

    @property
    def key(self) -> Key: ...

    async def secret(self, name: str) -> dict[str, bytes]: ...

    async def service_account(self, name: str) -> Json: ...


async def web_access(
    configs: Configs,
    settings: SourceSettings,
    *,
    timeout: str,
    secret_ref: LocalRef | None = None,
    cert_secret_ref: LocalRef | None = None,
    proxy_secret_ref: LocalRef | None = None,
) -> Access:
    """Without a `cert_secret_ref`, certificates in the login's Secret count, as they used to."""
    proxy = None
    if proxy_secret_ref and proxy_secret_ref.name:
        with problems_within("failed to get proxy address"):
            proxy = Proxy.from_secret(await configs.secret(proxy_secret_ref.name))
    access = Access(proxy=proxy, timeout=parse_duration(timeout), offline=settings.offline)
    if secret_ref and secret_ref.name:
        with problems_within(_getting(configs, secret_ref.name)):
            secret = await configs.secret(secret_ref.name)
            access = with_login(access, secret)
            if has_certificates(secret) and not (cert_secret_ref and cert_secret_ref.name):
                access = with_certificates(access, secret)
    if cert_secret_ref and cert_secret_ref.name:
        with problems_within(_getting(configs, cert_secret_ref.name)):
            access = with_certificates(access, await configs.secret(cert_secret_ref.name))
    return access


async def with_pull_secrets(
    configs: Configs,
    access: Access,
    repository: Repository,
    *,
    secret_ref: LocalRef | None = None,
    service_account_name: str = "",
) -> Access:
    """Adds the login for a registry, to what `web_access` gave without a `secret_ref`."""
    secrets: list[Mapping[str, bytes]] = []
    if secret_ref and secret_ref.name:
        with problems_within(_getting(configs, secret_ref.name)):
            secrets.append(await configs.secret(secret_ref.name))
    if service_account_name:
        key = Key(configs.key.namespace, service_account_name)
        account = await configs.service_account(service_account_name)
        with problems_within(f"failed to get image pull secret for serviceaccount '{key}'"):
            for each in account.get("imagePullSecrets") or []:
                secrets += [await configs.secret(each["name"])] if each.get("name") else []
    return with_registry_login(access, repository, secrets)


def _getting(configs: Configs, name: str) -> str:
    return f"failed to get secret '{configs.key.namespace}/{name}'"
