"""Each kind of key. The key services are loopback servers that follow the documented APIs."""

import asyncio
import base64
import json
import os
import shutil
import subprocess
import tempfile
from http.server import BaseHTTPRequestHandler
from typing import NamedTuple

import pytest

from tests.support.components import unavailable
from tests.support.git import LoopbackServer
from tests.support.sops import AgeKey, Sops
from trimtab.problem import ProblemError
from trimtab.render.sops import Keyring, decrypt_file
from trimtab.render.sops.clouds import SERVICES

PLAIN = b"# note\na:\n    b:\n        - 1\n        - !!binary /w==\n        - hunter2\n"
ARN = "arn:aws:kms:eu-west-1:111122223333:key/test"


@pytest.fixture(scope="module")
def sops(tmp_path_factory):
    return asyncio.run(Sops.at(tmp_path_factory.mktemp("sops")))


@pytest.fixture(autouse=True)
def no_cloud(monkeypatch):
    for name in os.environ:
        if name.startswith(("AWS_", "VAULT_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")


def keyring_of(data):
    return Keyring.from_secret({name: text.encode() for name, text in data.items()})


async def opened(content, data):
    return (await decrypt_file(content, "yaml", keyring_of(data))).value


async def refusal(content, data):
    with pytest.raises(ProblemError) as raised:
        await opened(content, data)
    return raised.value.problem


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
async def test_an_age_file_with_comments_and_several_keys(sops, encoding):
    text = f"# created: today\r\n{AgeKey().private}\r\n\r\n# ours\r\n{sops.key.private} "
    keyring = Keyring.from_secret({"keys.agekey": text.encode(encoding)})
    content = sops.encrypt(PLAIN, to=[f"--age={AgeKey().public},{sops.key.public}"])
    assert (await decrypt_file(content, "yaml", keyring)).value == PLAIN


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.agekey", "AGE-SECRET-KEY-1HUNTER2"),
        ("a.agekey", AgeKey().public),
        ("a.asc", "HUNTER2"),
        ("a.asc", ""),
        ("a.asc", "-----BEGIN PGP PRIVATE KEY BLOCK-----\n\nlQVYBHUNTER2\n-----END PGP"),
        ("sops.vault-token", "HUNTER2\nmore"),
        ("sops.aws-kms", "aws_access_key_id: HUNTER2"),
        ("sops.aws-kms", "[default]\naws_access_key_id = HUNTER2"),
        ("sops.azure-kv", "clientSecret: HUNTER2"),
        ("sops.gcp-kms", '{"private_key": "HUNTER2'),
    ],
    ids=range(10),
)
def test_a_malformed_key_is_named_and_not_shown(name, content):
    with pytest.raises(ProblemError, match=f"'{name}'.*sops-key-invalid") as raised:
        keyring_of({name: content})
    assert "HUNTER2" not in str(raised.value)


def test_the_fingerprint_follows_the_keys_alone():
    one, two = {"a.agekey": AgeKey().private}, {"sops.vault-token": "t"}
    same = [one | two, two | one, one | two | {"README": "ignored"}]
    assert len({keyring_of(data).fingerprint for data in same}) == 1
    assert len({keyring_of(data).fingerprint for data in ({}, one, two, one | two)}) == 4


async def test_our_own_age_key_is_never_used(sops, monkeypatch):
    monkeypatch.setenv("SOPS_AGE_KEY", sops.key.private)
    content = in_groups(sops, [sops.key.public, sops.key.public], threshold=2)
    problem = await refusal(content, {"a.agekey": AgeKey().private})
    assert problem.code == "sops-no-matching-key"


def in_groups(sops, recipients, threshold, plain=PLAIN):
    rule = {"shamir_threshold": threshold, "key_groups": [{"age": [each]} for each in recipients]}
    config = sops.home / "groups.yaml"
    config.write_text(json.dumps({"creation_rules": [rule]}))
    return sops.encrypt(plain, to=[], env={"SOPS_CONFIG": str(config)})


async def test_key_groups(sops):
    keys = [AgeKey() for _ in range(3)]
    content = in_groups(sops, [key.public for key in keys], threshold=2)
    data = {"a.agekey": keys[0].private, "b.agekey": keys[2].private}
    assert await opened(content, data) == PLAIN

    problem = await refusal(content, {"a.agekey": keys[0].private})
    assert f"2 of the key groups ({keys[0].public}), ({keys[1].public})" in problem.message
    assert (await refusal(content.replace(b"b:", b"c:"), data)).code == "sops-value-damaged"


async def test_a_temporary_folder_that_cannot_be_written(sops, monkeypatch, tmp_path):
    content = in_groups(sops, [sops.key.public] * 2, threshold=2)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "gone"))
    assert (await refusal(content, {"a.agekey": sops.key.private})).code == "scratch-unwritable"


async def test_a_post_quantum_age_key(sops):
    keygen = shutil.which("age-keygen")
    made = keygen and subprocess.run([keygen, "-pq"], capture_output=True, text=True).stdout
    if not made:
        pytest.skip("needs age-keygen 1.3 or later")
    content = sops.encrypt(PLAIN, to=[f"--age={made.split('public key: ')[1].split()[0]}"])
    assert await opened(content, {"a.agekey": made}) == PLAIN


async def test_a_comment_that_sops_cannot_open_spoils_no_other(sops):
    plain = "# fine\na:\n  b:\n    c: d\n  # slips inwards\ne: f\n"
    content = in_groups(sops, [sops.key.public] * 2, threshold=2, plain=plain)
    assert await opened(content, {"a.agekey": sops.key.private}) == sops.decrypt(content)


class PgpKey(NamedTuple):
    fingerprint: str
    private: str
    public: str
    encrypted: bytes


@pytest.fixture(scope="module")
def make_pgp_key(sops):
    if not shutil.which("gpg"):
        unavailable("needs gpg")
    # Not under tmp_path: the agent's socket needs a short path.
    with tempfile.TemporaryDirectory() as home:
        env = {"GNUPGHOME": home, "PATH": os.environ["PATH"]}

        def make(name, algorithm, passphrase=""):
            def gpg(*arguments):
                batch = ["--batch", "--pinentry-mode=loopback", "--passphrase", passphrase]
                command = ["gpg", *batch, "--armor", *arguments]
                return subprocess.run(command, env=env, capture_output=True, check=True, text=True)

            usage = "encrypt" if algorithm.startswith("rsa") else "default"
            made = gpg("--status-fd=1", "--quick-generate-key", name, algorithm, usage)
            fingerprint = made.stdout.split("KEY_CREATED")[1].split()[1]
            return PgpKey(
                fingerprint,
                gpg("--export-secret-keys", fingerprint).stdout,
                gpg("--export", fingerprint).stdout,
                sops.encrypt(PLAIN, to=[f"--pgp={fingerprint}"], env=env),
            )

        yield make
        subprocess.run(["gpgconf", "--kill", "all"], env=env, check=True)


async def test_pgp(make_pgp_key, monkeypatch, tmp_path):
    rsa, curve = make_pgp_key("rsa", "rsa2048"), make_pgp_key("curve", "future-default")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    both = {"a.asc": rsa.private.replace("\n", "\r\n"), "b.asc": curve.public + curve.private}
    assert await opened(rsa.encrypted, both) == PLAIN
    assert await opened(curve.encrypted, both) == PLAIN
    assert (await decrypt_file(rsa.encrypted, "yaml", keyring_of(both), True)).value == PLAIN

    for file, key in ((rsa, curve), (curve, rsa)):
        problem = await refusal(file.encrypted, {"a.asc": key.private})
        assert f"for {file.fingerprint}, and we hold {key.fingerprint}" in problem.message
    assert "public half" in (await refusal(rsa.encrypted, {"a.asc": rsa.public})).message
    assert not list(tmp_path.iterdir())


async def test_a_pgp_key_with_a_passphrase(make_pgp_key):
    key = make_pgp_key("locked", "future-default", passphrase="open sesame")
    assert "passphrase" in (await refusal(key.encrypted, {"a.asc": key.private})).fix


class KeyService(BaseHTTPRequestHandler):
    """Vault's transit engine and AWS KMS. Its "ciphertext" is the plaintext, reversed."""

    def do_PUT(self):
        body = self.received(self.headers["X-Vault-Token"])
        if self.headers["X-Vault-Token"] != "good-token":
            self.answer(403, {"errors": ["permission denied"]})
        elif self.path == "/v1/transit/encrypt/main":
            self.answer(200, {"data": {"ciphertext": "vault:v1:" + flip(body["plaintext"])}})
        else:
            plaintext = flip(body["ciphertext"].removeprefix("vault:v1:"))
            self.answer(200, {"data": {"plaintext": plaintext}})

    def do_POST(self):
        caller = self.headers["Authorization"].split("Credential=")[1].split("/")[0]
        body = self.received(caller)
        if caller == "STRANGER":
            self.answer(400, {"__type": "AccessDeniedException", "message": "not allowed"})
        elif self.headers["X-Amz-Target"] == "TrentService.Encrypt":
            self.answer(200, {"CiphertextBlob": flip(body["Plaintext"])})
        else:
            assert body["EncryptionContext"] == {"team": "a"}
            self.answer(200, {"Plaintext": flip(body["CiphertextBlob"])})

    def received(self, caller):
        self.server.callers.append(caller)
        return json.loads(self.rfile.read(int(self.headers["Content-Length"])))

    def answer(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


def flip(encoded):
    return base64.b64encode(base64.b64decode(encoded)[::-1]).decode()


@pytest.fixture
def service(monkeypatch, no_cloud):
    with LoopbackServer(KeyService) as server:
        server.callers = []
        monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
        yield server


@pytest.fixture
def for_vault(sops, service):
    to = [f"--hc-vault-transit={service.url}/v1/transit/keys/main", f"--age={sops.key.public}"]
    content = sops.encrypt(PLAIN, to=to, env={"VAULT_TOKEN": "good-token"})
    service.callers.clear()
    return content


async def test_vault(for_vault):
    assert await opened(for_vault, {"sops.vault-token": "good-token\n"}) == PLAIN

    problem = await refusal(for_vault, {"sops.vault-token": "bad-token"})
    assert problem.code == "sops-decryption-failed"
    assert "/transit/main" in problem.message
    assert "permission denied" in problem.message
    assert "bad-token" not in str(problem)


async def test_our_own_vault_token_is_never_sent(for_vault, service, monkeypatch):
    monkeypatch.setenv("VAULT_TOKEN", "good-token")
    assert "sops.vault-token" in (await refusal(for_vault, {})).fix
    assert service.callers == []


async def test_no_service_is_dialled_for_placeholders_or_when_age_fits(sops, for_vault, service):
    data = {"sops.vault-token": "good-token"}
    assert (await decrypt_file(for_vault, "yaml", keyring_of(data), True)).placeholders
    assert await opened(for_vault, data | {"a.agekey": sops.key.private}) == PLAIN
    assert service.callers == []


async def test_aws_kms(sops, service, monkeypatch):
    ours = {"AWS_ACCESS_KEY_ID": "CONTROLLER", "AWS_SECRET_ACCESS_KEY": "x"}
    local = {"AWS_ENDPOINT_URL": service.url, "AWS_EC2_METADATA_DISABLED": "true"}
    content = sops.encrypt(
        PLAIN, to=[f"--kms={ARN}", "--encryption-context=team:a"], env=ours | local
    )
    content = content.replace(b'aws_profile: ""', b"aws_profile: the-authors")
    service.callers.clear()
    for name, value in ours.items():
        monkeypatch.setenv(name, value)

    def account(name):
        return {"sops.aws-kms": f"aws_access_key_id: {name}\naws_secret_access_key: hunter2"}

    assert await opened(content, {}) == PLAIN
    assert await opened(content, account("TENANT")) == PLAIN
    assert "not allowed" in (await refusal(content, account("STRANGER"))).message
    assert [*dict.fromkeys(service.callers)] == ["CONTROLLER", "TENANT", "STRANGER"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("{tenantId: t, clientId: c, clientSecret: s}", {"AZURE_CLIENT_SECRET": "s"}),
        ('{"tenant": "t", "appId": "c", "password": "s"}', {"AZURE_CLIENT_SECRET": "s"}),
        ("{tenantID: t,clientID: c,clientCertificate: p}", {"AZURE_CLIENT_CERTIFICATE_PATH": "p"}),
        ("clientId: c", {"AZURE_TOKEN_CREDENTIALS": "ManagedIdentityCredential"}),
    ],
)
def test_azure_credentials_become_variables(text, expected):
    credentials = SERVICES["azure_kv"].read(text)
    given = credentials.variables | credentials.files
    assert given.items() >= (expected | {"AZURE_CLIENT_ID": "c"}).items()
