"""Signatures that the real cosign made, and what must not pass for one."""

import base64
import json
import uuid

import pytest
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from tests.support.cosign import Signer, new_key, public_pem, push_signature
from tests.support.git_tls import private_pem
from tests.support.registry import serve_registry
from trimtab.fetch.http import Access
from trimtab.fetch.oci.client import Registry
from trimtab.fetch.oci.cosign import bundle_claims, classic_claims, is_signed, public_keys
from trimtab.fetch.oci.reference import Repository
from trimtab.fetch.oci.verify import REJECTIONS, verify_signature
from trimtab.problem import ProblemError

APP = "team/app"
STRANGER = public_pem(new_key())


@pytest.fixture(scope="module")
def registry():
    with serve_registry() as registry:
        yield registry


@pytest.fixture(autouse=True)
def healed(registry):
    registry.heal()


@pytest.fixture(scope="module")
def signer(registry, tmp_path_factory):
    return Signer(registry, tmp_path_factory.mktemp("cosign"))


@pytest.fixture(scope="module")
def signed(registry, signer):
    """A digest for each format, by whether it is the bundle."""
    digests = {bundle: fresh(registry) for bundle in (False, True)}
    for bundle, digest in digests.items():
        signer.sign(APP, digest, bundle=bundle)
    return digests


def fresh(registry):
    return registry.push_files(APP, "latest", {"id": uuid.uuid4().hex})


def attachment(digest, *, bundle):
    return digest.replace(":", "-") + ("" if bundle else ".sig")


async def verdict(registry, digest, secret, provider="cosign"):
    """The Problem, or None."""
    async with Registry(Repository.parse(registry.url(APP)), Access(offline=True)) as connection:
        try:
            return await verify_signature(connection, digest, provider, secret)
        except ProblemError as error:
            return error.problem


@pytest.mark.parametrize("bundle", [False, True], ids=["tag", "bundle"])
async def test_a_signature_holds_only_for_its_key_and_its_digest(registry, signer, signed, bundle):
    digest, other = signed[bundle], fresh(registry)
    keys = {"a.pub": STRANGER, "b.pub": signer.public_key, "notes": b"not a key"}

    assert await verdict(registry, digest, keys) is None
    assert "none by a key" in (await verdict(registry, digest, {"a.pub": STRANGER})).message
    assert (await verdict(registry, other, keys)).code == "cosign-signature-missing"

    copied = registry.read(APP, f"manifests/{attachment(digest, bundle=bundle)}")
    registry.put_manifest(APP, attachment(other, bundle=bundle), copied)
    assert "for another digest" in (await verdict(registry, other, keys)).message


@pytest.mark.parametrize(("bundle", "key"), [(False, "layers"), (True, "manifests")])
async def test_only_the_newest_hundred_are_tried(registry, signer, signed, bundle, key):
    tag = attachment(signed[bundle], bundle=bundle)
    listing = json.loads(registry.read(APP, f"manifests/{tag}"))
    (good,) = listing[key]
    other = good | {"digest": f"sha256:{'0' * 64}", "annotations": {}}
    registry.fail(404, other["digest"])
    for newer, code in ((99, None), (100, "cosign-signature-missing")):
        body = json.dumps(listing | {key: [good, *[other] * newer]}).encode()
        registry.fail(200, f"/manifests/{tag}$", times=1, body=body)
        problem = await verdict(registry, signed[bundle], {"a.pub": signer.public_key})
        assert (problem and problem.code) == code


async def test_a_bundle_is_found_through_the_referrers_api(registry, signer, signed):
    digest = signed[True]
    index = registry.read(APP, f"manifests/{attachment(digest, bundle=True)}")
    registry.fail(404, "/manifests/sha256-")
    registry.fail(200, f"/referrers/{digest}", body=index)

    assert await verdict(registry, digest, {"a.pub": signer.public_key}) is None


def test_a_bundle_whose_subject_was_rewritten_is_not_signed(registry, signer, signed):
    def first(path, key):
        return json.loads(registry.read(APP, f"manifests/{path}"))[key][0]["digest"]

    manifest = first(attachment(signed[True], bundle=True), "manifests")
    bundle = json.loads(registry.read(APP, f"blobs/{first(manifest, 'layers')}"))
    envelope = bundle["dsseEnvelope"]
    forged = base64.b64decode(envelope["payload"]).decode().replace(signed[True][7:], "0" * 64)
    envelope["payload"] = base64.b64encode(forged.encode()).decode()

    (claim,) = bundle_claims(json.dumps(bundle).encode())

    assert claim.digests == (f"sha256:{'0' * 64}",)
    assert not is_signed(claim, public_keys({"a.pub": signer.public_key}))


async def test_an_attestation_is_no_signature(registry, signer):
    digest = fresh(registry)
    signer.attest(APP, digest)

    problem = await verdict(registry, digest, {"a.pub": signer.public_key})

    assert problem.code == "cosign-signature-missing"


@pytest.mark.parametrize(
    ("make", "bundle"),
    [
        (lambda: rsa.generate_private_key(65537, 2048), False),
        (lambda: ec.generate_private_key(ec.SECP384R1()), True),
    ],
    ids=["rsa", "p384"],
)
async def test_other_kinds_of_key(registry, tmp_path, make, bundle):
    digest, signer = fresh(registry), Signer(registry, tmp_path, make())
    signer.sign(APP, digest, bundle=bundle)

    assert await verdict(registry, digest, {"a.pub": signer.public_key}) is None


async def test_plain_ed25519_and_a_key_as_windows_saves_it(registry):
    digest, key = fresh(registry), ed25519.Ed25519PrivateKey.generate()
    push_signature(registry, APP, digest, key)
    saved = public_pem(key).decode().strip().replace("\n", "\r\n  ").encode("utf-16")
    other = public_pem(ed25519.Ed25519PrivateKey.generate())

    assert await verdict(registry, digest, {"a.pub": saved}) is None
    assert "Ed25519ph" in (await verdict(registry, digest, {"a.pub": other})).message


@pytest.mark.parametrize(
    ("provider", "secret", "text"),
    [
        ("cosign", None, "keyless"),
        ("notation", {"a.pub": STRANGER}, "notation"),
        ("cosign", {}, "it has no data"),
        ("cosign", {"cosign.pem": STRANGER}, "it has cosign.pem"),
        ("cosign", {"a.pub": private_pem(new_key())}, "'a.pub' is not"),
    ],
    ids=["keyless", "notation", "empty", "misnamed", "private"],
)
async def test_what_cannot_be_checked_is_rejected(registry, provider, secret, text):
    problem = await verdict(registry, fresh(registry), secret, provider)

    assert (problem.code in REJECTIONS, text in problem.message) == (True, True)


async def test_a_fault_of_the_registry_is_no_verdict_either_way(registry):
    digest, key = fresh(registry), new_key()
    push_signature(registry, APP, digest, key)
    registry.corrupt()

    problem = await verdict(registry, digest, {"a.pub": public_pem(key)})

    assert problem.code == "oci-digest-mismatch"


@pytest.mark.parametrize("signature", ["", "=", "\N{ROCKET}"])
@pytest.mark.parametrize("content", [b"", b"\xff", b"[" * 9999, b'{"critical": 1}'], ids=len)
def test_junk_claims_nothing(content, signature):
    assert classic_claims(content, signature) == bundle_claims(content) == []
