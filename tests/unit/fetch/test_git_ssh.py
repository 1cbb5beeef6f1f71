import shutil
import subprocess

import pytest
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat, PublicFormat

from tests.support.git_proxy import ProxyServer
from tests.support.git_ssh import SshServer, keygen
from tests.support.git_tls import private_pem
from trimtab.fetch.git.ssh import respelled, ssh_environment

FILES = {"a": "1"}


@pytest.fixture(scope="module")
def sshd(tmp_path_factory):
    with SshServer(tmp_path_factory.mktemp("sshd")) as server:
        identity, public = keygen(server.folder / "user", "-t", "ed25519")
        server.authorize(public)
        server.secret = {"identity": identity, "known_hosts": server.known_hosts}
        yield server


@pytest.mark.parametrize(
    ("generate", "form", "passphrase"),
    [
        (ed25519.Ed25519PrivateKey.generate, PrivateFormat.PKCS8, None),
        (lambda: ec.generate_private_key(ec.SECP384R1()), PrivateFormat.PKCS8, None),
        (lambda: rsa.generate_private_key(65537, 2048), PrivateFormat.PKCS8, None),
        (lambda: rsa.generate_private_key(65537, 2048), PrivateFormat.TraditionalOpenSSL, b"open"),
    ],
    ids=["ed25519", "ecdsa", "rsa", "encrypted-pem"],
)
async def test_pem_keys(client, sshd, repo, generate, form, passphrase):
    key = generate()
    sshd.authorize(key.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH))
    secret = sshd.secret | {"identity": private_pem(key, form, passphrase), "password": "open"}
    assert await client.files(sshd.url_of(repo), secret) == FILES


async def test_a_key_as_people_paste_it(client, sshd, repo):
    secret = {
        name: b"\xef\xbb\xbf" + value.replace(b"\n", b"\r\n  ").strip()
        for name, value in sshd.secret.items()
    }
    assert await client.files(sshd.url_of(repo), secret | {"password": "unused"}) == FILES


async def test_a_passphrase(client, sshd, repo, tmp_path):
    identity, public = keygen(tmp_path / "key", "-t", "ed25519", "-a", "2", passphrase="open up")
    sshd.authorize(public)
    url, secret = sshd.url_of(repo), sshd.secret | {"identity": identity}
    assert await client.files(url, secret | {"password": "open up\n"}) == FILES
    for wrong in ("", "shut"):
        assert (
            await client.problem(url, secret | {"password": wrong})
        ).code == "git-ssh-key-locked"


async def test_known_hosts_may_be_hashed_and_name_one_of_several_keys(client, sshd, repo, tmp_path):
    file = tmp_path / "known_hosts"
    file.write_bytes(sshd.host + b" " + sshd.rsa_host_key)
    subprocess.run(["ssh-keygen", "-H", "-f", file], check=True, capture_output=True)
    assert file.read_bytes().startswith(b"|1|")
    assert await client.files(sshd.url_of(repo), sshd.secret | {"known_hosts": file.read_bytes()})


async def test_refusals(client, sshd, repo, tmp_path):
    stranger, public = keygen(tmp_path / "key", "-t", "ed25519")
    for change, code, hint in [
        ({"identity": stranger}, "git-ssh-key-refused", "refused"),
        ({"identity": public}, "git-ssh-key-invalid", "identity"),
        ({"identity": stranger[:90]}, "git-ssh-key-invalid", "identity"),
        ({"identity": ""}, "git-credentials-invalid", "'identity' is required"),
        ({"known_hosts": ""}, "git-credentials-invalid", "'known_hosts' is required"),
        ({"known_hosts": b"other " + public}, "git-host-key-unknown", "is not in"),
        ({"known_hosts": sshd.host + b" " + public}, "git-host-key-unknown", "differs"),
    ]:
        problem = await client.problem(sshd.url_of(repo), sshd.secret | change)
        assert (problem.code, hint in problem.message) == (code, True), problem
    shutil.rmtree(repo.path)
    assert (await client.problem(sshd.url_of(repo), sshd.secret)).code == "git-repository-missing"
    closed = await client.problem("ssh://127.0.0.1:1/app", sshd.secret)
    assert closed.code == "git-remote-unreachable"


@pytest.mark.parametrize("scheme", ["socks5", "http"])
async def test_through_a_proxy(client, sshd, repo, scheme):
    with ProxyServer(scheme, login=("me", "pw")) as proxy:
        login = {"address": proxy.url, "username": "me", "password": "pw"}
        assert await client.files(sshd.url_of(repo), sshd.secret, proxy=login) == FILES
        assert proxy.targets == [("127.0.0.1", sshd.server_port)] * 2
        wrong = await client.problem(
            sshd.url_of(repo), sshd.secret, proxy=login | {"password": "x"}
        )
    assert wrong.code == "proxy-connection-failed"


async def test_the_default_user_is_git(client, sshd):
    remote = await client.remote("ssh://127.0.0.1/app", sshd.secret)
    async with ssh_environment(remote.address, remote.credentials, None) as env:
        shown = subprocess.run(
            f"{env['GIT_SSH_COMMAND']} -G 127.0.0.1", shell=True, capture_output=True
        )
    assert "user git" in shown.stdout.decode().splitlines()


def test_known_hosts_in_fluxs_spellings():
    written = b"a:2222,[b]:22,[c]:23,::1 type key\n@revoked d:22 type key\n|1|e:22 type key\n"
    wanted = b"[a]:2222,b,[c]:23,::1 type key\n@revoked d type key\n|1|e:22 type key\n"
    assert respelled(written) == wanted
