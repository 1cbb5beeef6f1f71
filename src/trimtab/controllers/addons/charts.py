"""The chart that a proxy names. Clusters that want it at about the same time share one pull."""

import asyncio
import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import urlsplit

from trimtab.api.addons.proxies import ChartSpec, Credentials, SecretRef
from trimtab.api.core import SECRET, secret_data
from trimtab.api.meta import REQUESTED_AT, Key, annotations_of
from trimtab.controllers.addons.lockdown import require_near
from trimtab.fetch.charts.flights import Recent
from trimtab.fetch.charts.http_repository import HttpRepository, fetch_index
from trimtab.fetch.charts.oci_repository import OciRepository
from trimtab.fetch.charts.pulls import Pulls, Remote
from trimtab.fetch.charts.versions import Entry
from trimtab.fetch.http import Access
from trimtab.fetch.oci.logins import DOCKER_CONFIG_KEY, with_registry_login
from trimtab.fetch.oci.reference import chart_repository
from trimtab.fetch.settings import SourceSettings
from trimtab.fetch.web_secrets import login_invalid, with_certificates
from trimtab.formats.chart import Chart
from trimtab.problem import ProblemError
from trimtab.runtime.work import Work, config_missing

SHARED_SECONDS = 10
DEFAULT_LOGIN_KEY = "config.json"

# The shared code's fixes name the fields of Flux's kinds.
_OUR_FIELDS = {
    "spec.secretRef": "spec.credentials",
    "spec.certSecretRef": "spec.tlsConfig.caSecret",
    ", or lengthen spec.interval": "",
    "; if it speaks only plain HTTP, set spec.insecure": "",
}


@dataclass(frozen=True, slots=True)
class Found:
    remote: Remote
    entry: Entry
    repository: HttpRepository | OciRepository


class Charts:
    def __init__(self, settings: SourceSettings, scratch: Callable[[], Path]) -> None:
        self.settings = settings
        self._scratch = scratch
        self._pulls = Pulls(settings)
        self._found = Recent[Found](SHARED_SECONDS)
        self._loaded = Recent[Chart](SHARED_SECONDS)

    async def access(self, work: Work, spec: ChartSpec) -> Access:
        access = Access(
            skip_verify=spec.tls_config.insecure_skip_tls_verify, offline=self.settings.offline
        )
        if spec.credentials and spec.credentials.secret.name:
            access = await self._with_login(access, work, spec, spec.credentials)
        return access

    async def with_authority(self, access: Access, work: Work, spec: ChartSpec) -> Access:
        if not ((ref := spec.tls_config.ca_secret) and ref.name):
            return access
        return with_certificates(access, await self._secret(work, ref))

    async def find(self, work: Work, spec: ChartSpec, access: Access) -> Found:
        # Helm takes an archive whatever digest the index has for it.
        remote = Remote(spec.repo_url.strip(), access, check_digests=False)
        key = (remote, spec.chart_name, spec.version, annotations_of(work.obj).get(REQUESTED_AT))
        with _naming_our_fields():
            return await self._found.get(key, lambda: self._find(remote, spec))

    async def load(self, found: Found) -> Chart:
        async def pull() -> Chart:
            archive = await found.repository.pull(found.entry)
            return await asyncio.to_thread(Chart.load, io.BytesIO(archive))

        with _naming_our_fields():
            return await self._loaded.get((found.remote, found.entry), pull)

    async def _find(self, remote: Remote, spec: ChartSpec) -> Found:
        repository: HttpRepository | OciRepository
        if remote.is_oci:
            repository = OciRepository(remote, self._pulls)
        else:
            index = await fetch_index(remote, self.settings, self._scratch())
            repository = HttpRepository(remote, index, self._pulls)
        entry = await repository.find(spec.chart_name, spec.version.strip())
        if not entry.url.startswith("oci://"):
            return Found(remote, entry, repository)
        # An index may point into a registry, as Bitnami's does.
        folder, _, tagged = entry.url.rpartition("/")
        name, _, tag = tagged.partition(":")
        remote = Remote(folder, remote.access.without_login())
        return Found(remote, Entry(name, tag or entry.version), OciRepository(remote, self._pulls))

    async def _with_login(
        self, access: Access, work: Work, spec: ChartSpec, credentials: Credentials
    ) -> Access:
        data = await self._secret(work, credentials.secret)
        key = credentials.key or DEFAULT_LOGIN_KEY
        if key in data:
            data = {DOCKER_CONFIG_KEY: data[key]}
        elif "username" not in data:
            cause = f"it has no key '{key}' (it has: {', '.join(sorted(data)) or 'none'})"
            raise login_invalid(cause, "name the Docker configuration's key in credentials.key")
        address = urlsplit(spec.repo_url.strip())
        folder = f"oci://{address.netloc.rpartition('@')[2]}"
        # A web server's path need not be one that a registry could have.
        folder += address.path if address.scheme == "oci" else ""
        repository = chart_repository(folder, spec.chart_name.lower(), self.settings.mirrors)
        return with_registry_login(access, repository, [data])

    async def _secret(self, work: Work, ref: SecretRef) -> dict[str, bytes]:
        key = Key(ref.namespace or work.key.namespace, ref.name)
        require_near(self.settings, work.key, SECRET.kind, key)
        if (secret := await work.find_config(SECRET, key)) is None:
            raise ProblemError(config_missing(SECRET, key))
        return secret_data(secret)


@contextmanager
def _naming_our_fields() -> Iterator[None]:
    try:
        yield
    except ProblemError as error:
        fix = error.problem.fix
        for theirs, ours in _OUR_FIELDS.items():
            fix = fix.replace(theirs, ours)
        raise ProblemError(replace(error.problem, fix=fix)) from None
