"""The registry client, against the real docker-registry."""

import io
import json
from dataclasses import replace

import pytest

from tests.support.registry import (
    FLUX_LAYER,
    INDEX,
    MANIFEST,
    PASSWORD,
    REFRESH_TOKEN,
    USERNAME,
    serve_registry,
    sha256,
    tar_gz,
)
from trimtab.fetch.contents import SizeLimits
from trimtab.fetch.http import Access
from trimtab.fetch.oci import client
from trimtab.fetch.oci.reference import Repository
from trimtab.fetch.oci.tags import revision_of
from trimtab.problem import ProblemError

FILES = {"a.yaml": "a: 1"}
LOGIN = Access(username=USERNAME, password=PASSWORD)


@pytest.fixture(scope="module")
def plain():
    with serve_registry() as registry:
        registry.digest = registry.push_files("team/app", "1.0.0", FILES)
        yield registry


@pytest.fixture
def registry(plain, monkeypatch):
    monkeypatch.setattr(client, "_PAUSES", (0, 0))
    plain.heal()
    plain.requests.clear()
    return plain


def connect(registry, access=LOGIN, name="team/app"):
    return client.Registry(Repository.parse(registry.url(name)), replace(access, offline=True))


async def pull(registry, access=LOGIN, name="team/app", tag="1.0.0", limits=None):
    file = io.BytesIO()
    async with connect(registry, access, name) as connection:
        digest = (await revision_of(connection, tag)).rpartition("@")[2]
        layer = (await connection.image(digest)).layer(FLUX_LAYER)
        await connection.download(layer, file, limits or SizeLimits())
    return file.read()


async def problem(*args, **options):
    with pytest.raises(ProblemError) as caught:
        await pull(*args, **options)
    assert PASSWORD not in str(caught.value)
    return caught.value.problem


@pytest.mark.parametrize(("auth", "tls"), [("basic", False), ("token", False), ("token", True)])
async def test_logging_in(auth, tls):
    with serve_registry(auth=auth, tls=tls) as registry:
        registry.push_files("team/app", "1.0.0", FILES)
        login = replace(LOGIN, ca=registry.ca if tls else b"")

        assert await pull(registry, login) == tar_gz(FILES)
        assert sum("/token" in each for each in registry.requests) == (auth == "token")
        wrong = await problem(registry, replace(login, password="wrong"))
        assert wrong.code == "oci-credentials-refused"
        assert (await problem(registry, login.without_login())).code == "oci-credentials-missing"
        for status in (401, 403, 404):
            # It turns a stranger away, and does not say how to log in.
            registry.fail(status, "/tags/", times=1)
            async with connect(registry, login) as connection:
                assert await connection.tags() == ["1.0.0"]


async def test_tokens_that_are_anonymous_traded_given_or_run_out():
    with serve_registry(auth="token") as registry:
        for name in ("public/app", "team/app"):
            registry.push_files(name, "1.0.0", FILES)
        given = Access(bearer_token=registry.token(["repository:team/app:pull"]))

        assert await pull(registry, Access(), "public/app")
        assert await pull(registry, Access(username="<token>", refresh_token=REFRESH_TOKEN))
        assert await pull(registry, given)
        challenge = f'Bearer realm="{registry.origin}/token",error="invalid_token"'
        registry.fail(401, "/blobs/", times=1, headers={"WWW-Authenticate": challenge})
        assert await pull(registry)
        registry.fail(200, "/token", body=b"<html>")
        assert (await problem(registry)).code == "oci-token-service-invalid"


async def test_a_failure_of_tls_is_not_hidden_by_trying_plain_http():
    with serve_registry(tls=True, client_certificates=True) as registry:
        registry.push_files("team/app", "1.0.0", FILES)
        certificate, key = registry.authority.issue()
        trusting = Access(ca=registry.ca)

        assert (await problem(registry)).code == "tls-certificate-untrusted"
        assert "client certificate" in (await problem(registry, trusting)).fix
        assert await pull(
            registry, replace(trusting, client_certificate=certificate, client_key=key)
        )


async def test_plain_http_needs_insecure_unless_the_registry_is_local(registry, monkeypatch):
    monkeypatch.setattr(Repository, "is_local", False)
    repository = Repository.parse(registry.url("team/app"))

    assert "set spec.insecure" in (await problem(registry)).fix
    async with client.Registry(repository, Access(), insecure=True) as connection:
        assert await connection.resolve("1.0.0") == registry.digest


async def test_a_host_that_is_redirected_to_cannot_ask_for_the_password(registry):
    with serve_registry(auth="token") as other:
        registry.fail(307, "/blobs/", headers={"Location": f"{other.origin}/v2/team/app/blobs/x"})
        other.fail(401, "/blobs/", headers={"WWW-Authenticate": f'Bearer realm="{other.origin}/t"'})

        assert "401" in (await problem(registry)).message
        assert other.requests == ["GET /v2/team/app/blobs/x"]


async def test_tags_are_listed_through_all_pages_or_not_at_all(registry):
    tags = [f"1.{minor}.0" for minor in range(5)]
    for tag in tags:
        registry.push_files("team/many", tag, FILES)
    registry.page_size = 2

    async with connect(registry, name="team/many") as connection:
        assert await connection.tags() == tags
        assert len(registry.requests) == 3
        for link, body in (("<http://x.invalid/>; rel=next", b"{}"), ("", b"<html>")):
            registry.fail(200, "last=", times=1, headers={"Link": link}, body=body)
            with pytest.raises(ProblemError, match="oci-listing-invalid"):
                await connection.tags()


async def test_what_a_registry_answers_is_bounded(registry):
    endless = {"Link": "</v2/team/app/tags/list>; rel=next"}
    for padding, pages in ((0, 1000), (12 << 20, 3)):
        registry.requests.clear()
        registry.fail(200, "/tags/", times=pages, headers=endless, body=b"{}" + b" " * padding)
        async with connect(registry) as connection:
            with pytest.raises(ProblemError, match=r"is longer than.*oci-listing-invalid"):
                await connection.tags()
        assert len(registry.requests) == pages

    registry.fail(200, "GET .*/manifests/", body=bytes((4 << 20) + 1))
    assert (await problem(registry)).code == "http-answer-too-large"

    registry.heal()
    registry.fail(401, "/v2/", headers={"WWW-Authenticate": f'Bearer realm="{registry.origin}/t"'})
    registry.fail(200, r"GET /t\?", body=bytes((1 << 20) + 1))
    assert (await problem(registry)).code == "http-answer-too-large"


async def test_indexes_are_followed_four_deep(registry):
    content, media_type = registry.read("team/app", "manifests/1.0.0"), MANIFEST
    for depth in range(1, 6):
        entry = {"mediaType": media_type, "digest": sha256(content), "size": len(content)}
        index = {"schemaVersion": 2, "mediaType": INDEX, "manifests": [entry]}
        content, media_type = json.dumps(index).encode(), INDEX
        registry.fail(200, f"/manifests/({sha256(content)}|deep{depth})$", body=content)

    assert await pull(registry, tag="deep4") == tar_gz(FILES)
    assert "more than 4 deep" in (await problem(registry, tag="deep5")).message


async def test_referrers_are_found_by_tag_where_their_api_is_a_web_page(registry):
    digest = registry.push_files("team/signed", "1.0.0", FILES)
    size = len(registry.read("team/signed", "manifests/1.0.0"))
    entry = {"mediaType": MANIFEST, "digest": digest, "size": size}
    index = json.dumps({"schemaVersion": 2, "mediaType": INDEX, "manifests": [entry]}).encode()
    registry.put_manifest("team/signed", digest.replace(":", "-"), index)
    registry.fail(200, "/referrers/", body=b"<html>")

    async with connect(registry, name="team/signed") as connection:
        assert [each.digest for each in await connection.referrers(digest)] == [digest]


async def test_an_unchanged_tag_costs_one_head_and_get_stands_in_for_it(registry):
    async with connect(registry) as connection:
        assert await revision_of(connection, "1.0.0") == f"1.0.0@{registry.digest}"
        assert registry.requests == ["HEAD /v2/team/app/manifests/1.0.0"]
        registry.fail(405, "HEAD")
        assert await connection.resolve("1.0.0") == registry.digest


@pytest.mark.parametrize(
    ("status", "headers", "code", "tries"),
    [
        (500, {}, "http-server-failed", 3),
        (429, {}, "http-rate-limited", 3),
        (429, {"Retry-After": "600"}, "http-rate-limited", 1),
        (403, {}, "oci-credentials-refused", 2),
        (404, {}, "http-not-found", 2),
    ],
)
async def test_retries_are_bounded(registry, status, headers, code, tries):
    registry.fail(status, "/blobs/", headers=headers)

    assert (await problem(registry)).code == code
    assert sum("/blobs/" in each for each in registry.requests) == tries


async def test_a_passing_fault_is_ridden_out(registry):
    registry.fail(503, "HEAD", times=2)
    registry.fail(429, "/blobs/", times=2)

    assert await pull(registry) == tar_gz(FILES)


@pytest.mark.parametrize("part", ["/blobs/", "GET .*/manifests/"])
async def test_a_changed_byte_is_noticed(registry, part):
    registry.corrupt(part)

    assert (await problem(registry)).code == "oci-digest-mismatch"


async def test_an_oversized_layer_is_not_even_asked_for(registry):
    assert (await problem(registry, limits=SizeLimits(10))).code == "source-too-large"
    assert not any("/blobs/" in each for each in registry.requests)


async def test_what_is_missing_is_named_with_what_exists(registry):
    registry.push("team/app", "text", [("text/plain", b"hello")])

    assert "nearest versions are 1.0.0" in (await problem(registry, tag="1.0.1")).message
    assert "its tags are text, 1.0.0" in (await problem(registry, tag="test")).message
    assert "'text/plain'" in (await problem(registry, tag="text")).fix
    assert (await problem(registry, name="team/none")).code == "http-not-found"
    assert (await problem(registry, tag="../../x")).code == "oci-reference-invalid"


@pytest.mark.parametrize(
    "body",
    [
        b"<html>",
        b'{"schemaVersion": 1}',
        b'{"layers": [{"digest": "../x", "size": 1}]}',
        b"[" * 9999,
        json.dumps({"annotations": {"a": "x" * 600_000}}).encode(),
    ],
    ids=["page", "old", "digest", "deep", "annotations"],
)
async def test_an_unreadable_manifest(registry, body):
    registry.fail(200, "/manifests/", body=body)

    assert (await problem(registry)).code == "oci-manifest-invalid"


async def test_an_index_leads_to_the_manifest_for_linux_on_amd64(registry):
    def entry(digest, architecture):
        size = len(registry.read("team/app", f"manifests/{digest}"))
        platform = {"os": "linux", "architecture": architecture}
        return {"mediaType": MANIFEST, "digest": digest, "size": size, "platform": platform}

    arm = entry(registry.push_files("team/app", "arm", {"b": ""}), "arm64")
    for tag, entries in (("both", [arm, entry(registry.digest, "amd64")]), ("one", [arm])):
        index = {"schemaVersion": 2, "mediaType": INDEX, "manifests": entries}
        registry.put_manifest("team/app", tag, json.dumps(index).encode())

    assert await pull(registry, tag="both") == tar_gz(FILES)
    assert (await problem(registry, tag="one")).code == "oci-platform-missing"
