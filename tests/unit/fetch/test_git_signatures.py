"""Signatures made by the real gpg and ssh-keygen, and what must not pass for one."""

import base64
import hashlib
import time
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from hypothesis import given
from hypothesis import strategies as st

from tests.support.git import git
from tests.support.git_signing import Gpg, SshKey, run, sign_commit, sign_tag
from trimtab.api.meta import LocalRef
from trimtab.api.sources import GitRef, GitRepositorySpec, GitVerification, verification_fault
from trimtab.controllers.sources.git_verify import judge
from trimtab.fetch.git.checkout import open_session
from trimtab.fetch.git.signatures.pgp_packets import Signature
from trimtab.fetch.git.signatures.trusted import TrustedKeys
from trimtab.fetch.git.signed import Signed, split_commit
from trimtab.fetch.selection import Sparse
from trimtab.formats.pgp import armoured, packets
from trimtab.problem import ProblemError

PAYLOAD = b"payload\n"
DAY = 86400


def verdict(keys, signature, payload=PAYLOAD, later=0):
    """The key's name, or the code of the refusal."""
    secret = {k: v.encode() if isinstance(v, str) else v for k, v in keys.items()}
    try:
        return TrustedKeys(secret).verify(Signed("", payload, signature), time.time() + later)
    except ProblemError as error:
        return error.problem.code


def armour(label, content):
    return f"-----BEGIN {label}-----\n\n{base64.b64encode(content).decode()}\n-----END {label}-----"


def key_packets(public):
    return list(packets(next(armoured(public, "PUBLIC KEY BLOCK"))))


def block_of(label, parts):
    framed = (bytes([0xC0 | type_, 255]) + len(body).to_bytes(4) + body for type_, body in parts)
    return armour(f"PGP {label}", b"".join(framed))


def key_from(parts):
    return block_of("PUBLIC KEY BLOCK", parts)


def demanding(mode):
    return GitVerification(secret_ref=LocalRef(name="keys"), mode=mode)


@pytest.fixture(scope="module")
def gpg():
    with Gpg() as gpg:
        yield gpg


@pytest.fixture(scope="module")
def signed(gpg, tmp_path_factory):
    """For each kind, a key, a Secret with it, and its signature."""
    keys = {"asc": gpg.generate(), "sshpub": SshKey(tmp_path_factory.mktemp("ssh") / "key")}
    return {kind: (key, {f"a.{kind}": key.public}, key.sign(PAYLOAD)) for kind, key in keys.items()}


def test_only_the_first_sixteen_pgp_signatures_are_tried(signed):
    key, secret, signature = signed["asc"]
    good, bad = (list(packets(next(armoured(e, "SIGNATURE")))) for e in (signature, key.sign(b"x")))
    accepted, refused = verdict(secret, signature), verdict(secret, signature, b"x")

    assert verdict(secret, block_of("SIGNATURE", bad * 15 + good)) == accepted != refused
    assert verdict(secret, block_of("SIGNATURE", bad * 16 + good)) == refused


@pytest.mark.parametrize(
    "algorithm", ["rsa2048", "nistp256", "nistp521", "brainpoolP384r1", "secp256k1"]
)
def test_pgp_algorithms(gpg, algorithm):
    key = gpg.generate(algorithm)
    keys, signature = {"any-name": key.public}, key.sign(PAYLOAD, "--digest-algo=SHA512")
    assert verdict(keys, signature) == key.name
    assert verdict(keys, signature, b"other\n") == "git-signature-mismatch"


def test_a_dsa_key_is_refused(gpg, signed):
    key = gpg.generate("dsa1024")
    keys = signed["asc"][1] | {"old.asc": key.public}
    assert verdict(keys, key.sign(PAYLOAD, "--digest-algo=SHA256")) == "git-signature-unusable"


@pytest.mark.parametrize("curve", ["cv25519", "cv448"])
def test_version_6_keys(curve):
    """Each file has a key and its signature from Sequoia, for gpg cannot make these."""
    key, mark, rest = (
        (Path(__file__).with_name("signatures") / f"v6-{curve}.asc")
        .read_text()
        .partition("-----BEGIN PGP SIGNATURE")
    )
    assert verdict({"a.asc": key}, mark + rest) in key.replace(" ", "")
    assert verdict({"a.asc": key}, mark + rest, b"other\n") == "git-signature-mismatch"
    # The salt is hashed just before the content, and its border must not move either way.
    ((_, body),) = packets(next(armoured(mark + rest, "SIGNATURE")))
    salt = Signature.parse(body).salt
    for border in (len(salt) - 3, len(salt) + 3):
        moved, content = (salt + PAYLOAD)[:border], (salt + PAYLOAD)[border:]
        edited = body.replace(bytes([len(salt)]) + salt, bytes([border]) + moved)
        signature = block_of("SIGNATURE", [(2, edited)])
        assert verdict({"a.asc": key}, signature, content) == "git-signature-unusable"


@pytest.mark.parametrize(
    ("options", "refusal"),
    [
        (["--textmode"], None),
        (["--sig-notation=a@example.com=1"], None),
        (["--sig-notation=!a@example.com=1"], "git-signature-unusable"),
        (["--digest-algo=SHA1"], "git-signature-unusable"),
        (["--default-sig-expire=3d"], None),
        (["--default-sig-expire=1d"], "git-signature-unusable"),
    ],
)
def test_pgp_signature_options(gpg, options, refusal):
    key = gpg.generate("rsa1024")
    found = verdict({"a.asc": key.public}, key.sign(PAYLOAD, *options), later=2 * DAY)
    assert found == (refusal or key.name)


def test_a_key_counts_until_it_expires_and_can_be_extended(gpg):
    key = gpg.generate(expiry="2d", options=[f"--faked-system-time={int(time.time()) - 60}"])
    old, signature = key.public, key.sign(PAYLOAD)
    assert verdict({"a": old}, signature) == key.name
    assert verdict({"a": old}, signature, later=3 * DAY) == "git-signer-expired"
    gpg("--quick-set-expire", key.fingerprint, "9d")
    assert verdict({"a": key.public, "b": old}, signature, later=3 * DAY) == key.name


def test_a_revocation_counts_wherever_it_is_in_the_secret(gpg):
    key, other = gpg.generate(), gpg.generate()
    key.add_subkey()
    old, signature = key.public, key.sign(PAYLOAD)
    assert verdict({"a": old, "b": other.revocation}, signature) == key.name
    gpg("--import", stdin=key.revocation.encode())
    appended = key_from(
        [*key_packets(old), *key_packets(other.public), *key_packets(key.revocation)]
    )
    for keys in (
        {"a": key.public},
        {"a": old, "b": key.public},
        {"a": key.public + old},
        {"a": key.revocation, "b": old},
        {"a": appended},
    ):
        assert verdict(keys, signature) == "git-signer-revoked"


@pytest.mark.parametrize(("primary", "subkey"), [("2d", "never"), ("never", "2d")])
def test_a_subkey_signs_for_its_primary_key(gpg, primary, subkey):
    key = gpg.generate(usage="cert", expiry=primary)
    key.add_subkey(expiry=subkey)
    signature = key.sign(PAYLOAD)
    assert verdict({"a": key.public}, signature) == key.name
    assert verdict({"a": key.public}, signature, later=3 * DAY) == "git-signer-expired"
    answers = b"key 1\nrevkey\ny\n0\n\ny\nsave\n"
    gpg("--command-fd=0", "--edit-key", key.fingerprint, stdin=answers)
    assert verdict({"a": key.public}, signature) == "git-signer-revoked"


def test_a_subkey_needs_the_word_of_both_keys(gpg, signed):
    stranger = gpg.generate(usage="cert")
    stranger.add_subkey()
    signature, parts = stranger.sign(PAYLOAD), key_packets(stranger.public)
    grafted = key_packets(signed["asc"][0].public) + parts[-2:]
    assert verdict({"a": key_from(grafted)}, signature) == "git-signer-unfit"
    assert verdict({"a": key_from(parts[:-1])}, signature) == "git-signer-unfit"
    # The subkey's consent ends the binding's unsigned area, before 2 + 2 * 34 bytes of signature.
    binding = bytearray(parts[-1][1])
    binding[-80] ^= 1
    assert verdict({"a": key_from([*parts[:-1], (2, binding)])}, signature) == "git-signer-unfit"


def test_a_key_that_may_no_longer_sign(gpg):
    key = gpg.generate(options=[f"--faked-system-time={int(time.time()) - 60}"])
    signature = key.sign(PAYLOAD)
    assert verdict({"a": key_from(key_packets(key.public)[:2])}, signature) == "git-signer-unfit"
    gpg("--command-fd=0", "--edit-key", key.fingerprint, stdin=b"change-usage\nS\nQ\nsave\n")
    assert verdict({"a": key.public}, signature) == "git-signer-unfit"


def test_other_ways_to_store_a_pgp_key(gpg, signed):
    key, _, signature = signed["asc"]
    other = gpg.generate("future-default", "default")
    assert verdict({"a": other.public}, signature) == "git-signer-unknown"
    for stored in (
        gpg("--armor", "--export", other.fingerprint, key.fingerprint),
        other.public + key.public,
        gpg("--armor", "--export-secret-keys", key.fingerprint),
    ):
        assert verdict({"a": stored, "README": "Our keys"}, signature) == key.name


@pytest.mark.parametrize(
    "options", [("-t", "rsa", "-b", "2048"), ("-t", "ecdsa"), ("-t", "ecdsa", "-b", "521")]
)
def test_ssh_algorithms(tmp_path, options):
    key = SshKey(tmp_path / "key", *options)
    keys = {"a.sshpub": key.public}
    assert verdict(keys, key.sign(PAYLOAD)) == key.name
    assert verdict(keys, key.sign(PAYLOAD, "-Ohashalg=sha256")) == key.name
    assert verdict(keys, key.sign(PAYLOAD), b"other\n") == "git-signature-mismatch"
    assert verdict(keys, key.sign(PAYLOAD, namespace="file")) == "git-signature-unusable"


def test_a_hardware_tokens_key(tmp_path):
    """There is no token here, so the signature is put together, and ssh-keygen is its judge."""

    def strings(*parts):
        return b"".join(len(each).to_bytes(4) + each for each in parts)

    private, type_, state = (
        Ed25519PrivateKey.generate(),
        b"sk-ssh-ed25519@openssh.com",
        b"\1\0\0\0\7",
    )
    key = strings(type_, private.public_key().public_bytes_raw(), b"ssh:")
    message = b"SSHSIG" + strings(b"git", b"", b"sha512", hashlib.sha512(PAYLOAD).digest())
    value = private.sign(
        hashlib.sha256(b"ssh:").digest() + state + hashlib.sha256(message).digest()
    )
    blob = b"SSHSIG\0\0\0\1" + strings(key, b"git", b"", b"sha512", strings(type_, value) + state)
    (file := tmp_path / "signature").write_text(signature := armour("SSH SIGNATURE", blob) + "\n")
    said = run("ssh-keygen", "-Y", "check-novalidate", "-n", "git", "-s", file, stdin=PAYLOAD)
    keys = {"a.sshpub": type_ + b" " + base64.b64encode(key)}
    assert verdict(keys, signature) == said.split()[-1]
    assert verdict(keys, signature, b"other\n") == "git-signature-mismatch"


@pytest.mark.parametrize(
    ("start", "is_trusted"),
    [
        ("# Ours\n\nnot a key\n  ", True),
        ("alice@example.com ", True),
        ('no-pty,command="a b" ', True),
        ("# ", False),
        ("#", False),
        ("@revoked ", False),
        ("cert-authority ", False),
        ('no-pty,expiry-time="20200101" ', False),
        ('alice@example.com valid-before="20200101" ', False),
    ],
)
def test_lines_of_ssh_keys(signed, start, is_trusted):
    key, _, signature = signed["sshpub"]
    found = verdict({"a.sshpub": start + key.public}, signature)
    assert found == (key.name if is_trusted else "git-keys-missing")


@pytest.mark.parametrize("kind", ["asc", "sshpub"])
def test_keys_as_people_save_them(signed, kind):
    key, _, signature = signed[kind]
    text = key.public.replace("\n", "\r\n").rstrip()
    for saved in (
        text,
        text.encode("utf-8-sig"),
        text.encode("utf-16"),
        text.replace("\n", "\n  "),
    ):
        assert verdict({f"a.{kind}": saved}, signature) == key.name


def test_a_key_under_the_wrong_name_is_pointed_out(signed):
    key, _, signature = signed["sshpub"]
    with pytest.raises(ProblemError, match=r"'id\.pub'.*no SSH public keys.*NAME\.sshpub"):
        TrustedKeys({"id.pub": key.public.encode()}).verify(Signed("", PAYLOAD, signature), 0)


@given(
    st.sampled_from(["asc", "sshpub"]), st.integers(0, 999), st.binary(max_size=3), st.booleans()
)
def test_damage_never_crashes_nor_lets_another_payload_pass(signed, kind, place, junk, in_key):
    def damaged(data):
        start = place % len(data)
        return data[:start] + junk + data[start + (len(junk) or 1) :]

    _, keys, signature = signed[kind]
    if kind == "sshpub":
        blob = base64.b64decode("".join(signature.splitlines()[1:-1]))
        signature = armour("SSH SIGNATURE", damaged(blob))
    elif in_key:
        block = next(armoured(keys["a.asc"], "PUBLIC KEY BLOCK"))
        keys = {"a.asc": armour("PGP PUBLIC KEY BLOCK", damaged(block))}
    else:
        signature = armour("PGP SIGNATURE", damaged(next(armoured(signature, "SIGNATURE"))))
    assert verdict(keys, signature, b"other\n").startswith("git-")


async def judged(client, repo, keys, mode, **ref):
    async with open_session(
        await client.remote(repo.url), client.scratch, client.limits
    ) as session:
        target = await session.resolve(GitRef(**ref))
        evidence = await session.evidence(target)
    return judge(demanding(mode), client.data(keys), target, evidence, time.time())


@pytest.mark.parametrize("kind", ["asc", "sshpub"])
async def test_what_git_signs(client, repo, signed, kind):
    key, keys, _ = signed[kind]
    # Neither of these is a signature where it stands.
    message = "Sign\n\ngpgsig x\n y\n-----BEGIN PGP SIGNATURE-----\n\ntext\n"
    commit, tag = sign_commit(repo, key, message), sign_tag(repo, key, "v1.0.0", message)
    found = await judged(client, repo, keys, "TagAndHEAD", semver="*")
    assert found.message == (
        f"verified signature of\n\t- tag 'v1.0.0@{tag}' with key '{key.name}'"
        f"\n\t- commit '{commit}' with key '{key.name}'"
    )
    assert not found.warning
    assert (await judged(client, repo, keys, "head", commit=commit)).message


async def test_each_mode_asks_for_its_own_signatures(client, repo, signed):
    key, keys, _ = signed["sshpub"]
    repo.set_ref("refs/tags/renamed", sign_tag(repo, key, "only-tag"))
    sign_commit(repo, key)
    repo.tag("light")
    repo.tag("annotated", message="Unsigned")

    async def reason(mode, tag):
        return (await judged(client, repo, keys, mode, name=f"refs/tags/{tag}")).reason

    assert await reason("Tag", "only-tag") == await reason("HEAD", "light") == ""
    assert await reason("TagAndHEAD", "only-tag") == "InvalidCommitSignature"
    assert await reason("Tag", "light") == await reason("Tag", "annotated") == "InvalidGitObject"
    assert (await judged(client, repo, {}, "Tag", tag="only-tag")).reason == "InvalidTagSignature"
    assert (
        await judged(client, repo, keys, "Tag", tag="renamed")
    ).warning.code == "git-tag-renamed"


def test_a_signature_does_not_carry_over_to_an_edited_commit(repo, signed):
    key, keys, _ = signed["asc"]
    commit = sign_commit(repo, key, "Sign\n")
    content = f"{git(repo.path, 'cat-file', 'commit', commit)}\n".encode()
    for edited, expected in (
        (content, key.name),
        (content + b"more\n", "git-signature-mismatch"),
        (content.replace(b"\n\nSign", b"\nparent 1\n\nSign"), "git-signature-mismatch"),
        (content.replace(b"gpgsig ", b"gpgsig-sha256 "), "git-commit-unsigned"),
        (content.replace(b"PGP SIGNATURE", b"SIGNED MESSAGE"), "git-signature-unusable"),
    ):
        _, payload, signature = split_commit("", edited)
        assert verdict(keys, signature, payload) == expected


async def test_the_files_are_of_the_commit_that_was_verified(client, repo, signed):
    commit = sign_commit(repo, signed["sshpub"][0])
    async with open_session(
        await client.remote(repo.url), client.scratch, client.limits
    ) as session:
        target = await session.resolve(GitRef(branch="main"))
        evidence = await session.evidence(target)
        repo.commit({"late": "1"})
        checkout = await session.checkout(target, Sparse(()), submodules=False)
    assert checkout.commit == evidence.commit.hash == commit


@pytest.mark.parametrize(
    ("ref", "is_tag"),
    [
        ({}, False),
        ({"tag": "v1", "branch": "main"}, True),
        ({"semver": "*"}, True),
        ({"name": "refs/tags/v1"}, True),
        ({"name": "refs/heads/main", "tag": "v1"}, False),
        ({"commit": "0" * 40, "tag": "v1"}, False),
    ],
)
def test_a_tags_signature_needs_a_tag(ref, is_tag):
    spec = GitRepositorySpec(url="", interval="1m", ref=GitRef(**ref), verify=demanding("Tag"))
    assert (verification_fault(spec) is None) == is_tag
