"""From a Bucket's spec and Secrets to a client for it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from trimtab.api.buckets import BucketSpec, BucketSts
from trimtab.controllers.sources.conditions import FETCH_FAILED
from trimtab.controllers.sources.source_pass import SourcePass
from trimtab.fetch.http import Session, require_loopback
from trimtab.fetch.s3.client import Client
from trimtab.fetch.s3.endpoint import Endpoint
from trimtab.fetch.s3.signing import Keys
from trimtab.fetch.s3.sts import ldap_keys
from trimtab.fetch.settings import SourceSettings
from trimtab.fetch.web_access import web_access
from trimtab.fetch.web_secrets import login_invalid

OPERATION_FAILED = "BucketOperationFailed"

_AUTHENTICATION = "AuthenticationFailed"


@asynccontextmanager
async def open_bucket(
    this: SourcePass[BucketSpec], settings: SourceSettings
) -> AsyncIterator[Client]:
    spec = this.spec
    endpoint = _endpoint(this, offline=settings.offline)
    with this.failures.retrying(FETCH_FAILED, _AUTHENTICATION):
        access = await web_access(
            this.work,
            settings,
            timeout=spec.timeout,
            cert_secret_ref=spec.cert_secret_ref,
            proxy_secret_ref=spec.proxy_secret_ref,
        )
    keys = None
    if spec.secret_ref:
        context = f"failed to get secret '{this.work.key.namespace}/{spec.secret_ref.name}'"
        with this.failures.retrying(FETCH_FAILED, _AUTHENTICATION, context):
            keys = Keys.from_secret(await this.work.secret(spec.secret_ref.name))
    elif spec.sts:
        with this.failures.retrying(FETCH_FAILED, _AUTHENTICATION, "failed to get STS credentials"):
            keys = await _temporary_keys(this, spec.sts, settings)
    async with Session(access) as session:
        yield Client(session, endpoint, keys, spec.region)


def _endpoint(this: SourcePass[BucketSpec], *, offline: bool) -> Endpoint:
    spec = this.spec
    with this.failures.stalling(FETCH_FAILED, "URLInvalid"):
        endpoint = Endpoint.parse(spec.endpoint, spec.bucket_name, insecure=spec.insecure)
    if offline:
        # Before the Secrets: creating a missing one would not help.
        with this.failures.stalling(FETCH_FAILED, OPERATION_FAILED):
            require_loopback(endpoint.host, f"'{endpoint.host}'")
    return endpoint


async def _temporary_keys(
    this: SourcePass[BucketSpec], sts: BucketSts, settings: SourceSettings
) -> Keys:
    access = await web_access(
        this.work,
        settings,
        timeout=this.spec.timeout,
        secret_ref=sts.secret_ref,
        cert_secret_ref=sts.cert_secret_ref,
        proxy_secret_ref=this.spec.proxy_secret_ref,
    )
    if sts.secret_ref and not (access.username and access.password):
        raise login_invalid("required fields 'username' and 'password'", "add the LDAP login to it")
    return await ldap_keys(sts.endpoint, access)
