"""Pushes to the real docker-registry. Only the last tests build; the others push a tiny layer."""

import base64
import json
import os
import shutil
import subprocess
import sys
import tarfile

import pytest

from image.archive import write_archive
from image.layers import Layer
from image.logins import with_push_login
from image.manifest import Image
from image.push import Publisher, Target
from tests.support.components import ROOT
from tests.support.image import prepare_image
from tests.support.programs import program
from tests.support.registry import (
    PASSWORD,
    REFRESH_TOKEN,
    USERNAME,
    serve_registry,
    sha256,
    tar_gz,
)
from trimtab.fetch.http import Access
from trimtab.fetch.oci.reference import Repository
from trimtab.problem import ProblemError

LOGIN = {"REGISTRY_USERNAME": USERNAME, "REGISTRY_PASSWORD": PASSWORD}


@pytest.fixture(autouse=True)
def docker_config(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    for name in LOGIN:
        monkeypatch.delenv(name, raising=False)
    return tmp_path / "config.json"


@pytest.fixture
def tiny(tmp_path):
    def layer(name):
        (file := tmp_path / name).write_bytes(content := tar_gz({name: name}))
        return Layer(name, file, sha256(content), len(content), sha256(name.encode()), 0)

    return lambda *names: Image([layer(name) for name in names], {})


async def push(registry, image, tag="1", *, ca=None):
    repository = Repository(registry.host, "team/trimtab")
    access = await with_push_login(Access(ca=registry.ca if ca is None else ca), repository)
    async with Publisher(repository, access) as publisher:
        await publisher.check_access()
        await publisher.push(image, tag, lambda _: None)
    return sha256(registry.read("team/trimtab", f"manifests/{tag}"))


async def refusal(*arguments, **options):
    with pytest.raises(ProblemError) as raised:
        await push(*arguments, **options)
    assert PASSWORD not in str(raised.value)
    return raised.value.problem


def uploaded(registry):
    puts = [each for each in registry.requests if each.startswith("PUT") and "digest=" in each]
    registry.requests.clear()
    return [each.rpartition("digest=")[2] for each in puts]


def run(*command, env=None, cwd=ROOT):
    done = subprocess.run(
        command, cwd=cwd, env=os.environ | (env or {}), capture_output=True, text=True
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done


async def test_only_what_is_missing_is_sent(tiny):
    first, second = tiny("base", "old"), tiny("base", "new")
    with serve_registry() as registry:
        assert await push(registry, first) == first.digest
        assert len(uploaded(registry)) == 3
        assert await push(registry, first, "again") == first.digest
        assert uploaded(registry) == []
        assert await push(registry, second) == second.digest
        assert uploaded(registry) == [second.layers[1].digest, sha256(second.config)]


@pytest.mark.parametrize("auth", ["basic", "token"])
async def test_logins(auth, tiny, docker_config, monkeypatch):
    image = tiny("a")
    with serve_registry(auth=auth, tls=True) as registry:
        untrusted = await refusal(registry, image, ca=b"")
        assert (untrusted.code, "CA_FILE" in untrusted.fix) == ("tls-certificate-untrusted", True)
        missing = await refusal(registry, image)
        assert (missing.code, "docker login" in missing.fix) == ("oci-credentials-missing", True)
        docker_config.write_text(registry.docker_config())
        assert await push(registry, image) == image.digest

        docker_config.write_text(registry.docker_config("wrong"))
        assert (await refusal(registry, image)).code == "oci-credentials-refused"
        monkeypatch.setenv("REGISTRY_USERNAME", USERNAME)
        assert (await refusal(registry, image)).code == "image-login-invalid"
        monkeypatch.setenv("REGISTRY_PASSWORD", f"{PASSWORD}\n")
        assert await push(registry, tiny("b")) == tiny("b").digest


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (json.dumps({"Username": "me", "Secret": "pw"}), ("me", "pw", "")),
        (json.dumps({"Username": "<token>", "Secret": REFRESH_TOKEN}), ("", "", REFRESH_TOKEN)),
        ("credentials not found in native keychain", ("file", "pw", "")),
        (f"Secret {PASSWORD}", None),
    ],
)
async def test_credential_helpers(answer, expected, docker_config, tmp_path, monkeypatch):
    helper = tmp_path / "docker-credential-ours"
    helper.write_text(f"#!/bin/sh\n[ \"$1 $(cat)\" = 'get registry.test' ] && echo '{answer}'\n")
    helper.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    auths = {"https://registry.test": {"auth": base64.b64encode(b"file:pw").decode()}}
    config = {"auths": auths, "credsStore": "absent", "credHelpers": {"registry.test": "ours"}}
    docker_config.write_text(json.dumps(config))

    if expected:
        found = await with_push_login(Access(), Repository("registry.test", "a"))
        assert (found.username, found.password, found.refresh_token) == expected
    else:
        for host, cause in (("registry.test", "gives no login"), ("other.test", "-absent")):
            with pytest.raises(ProblemError, match=cause) as raised:
                await with_push_login(Access(), Repository(host, "a"))
            assert PASSWORD not in str(raised.value)


@pytest.mark.parametrize("content", ["{", "[]", '{"auths": {"a.test": {"auth": "x"}}}'])
async def test_a_broken_docker_config_is_named(content, docker_config):
    docker_config.write_text(content)
    with pytest.raises(ProblemError) as raised:
        await with_push_login(Access(), Repository("a.test", "a"))
    problem = raised.value.problem
    assert (problem.code, problem.file) == ("image-login-invalid", str(docker_config))


@pytest.mark.parametrize(
    ("host", "insecure", "schemes"),
    [
        ("localhost:5000", False, ["https", "http"]),
        ("10.0.0.1:5000", False, ["https"]),
        ("registry.test", False, ["https"]),
        ("registry.test", True, ["https", "http"]),
    ],
)
def test_plain_http_only_on_loopback_or_when_asked(host, insecure, schemes):
    assert Publisher(Repository(host, "a"), Access(), insecure=insecure)._schemes == schemes


async def test_a_broken_upload_is_begun_again_and_no_tag_names_half_an_image(tiny):
    with serve_registry() as registry:
        registry.fail(503, "PUT .*/uploads/", times=1)
        assert await push(registry, tiny("a")) == tiny("a").digest
        registry.fail(413, "PUT .*/uploads/")
        assert "413" in (await refusal(registry, tiny("b"))).message
        assert sha256(registry.read("team/trimtab", "manifests/1")) == tiny("a").digest


def test_an_archive_is_an_oci_layout_that_docker_also_reads(tiny, tmp_path):
    image = tiny("a", "b")
    write_archive(image, Target.parse("registry.test/trimtab:1"), tmp_path / "image.tar")
    with tarfile.open(tmp_path / "image.tar") as archive:
        files = {each.name: archive.extractfile(each).read() for each in archive}
    blobs = {name[6:].replace("/", ":"): files[name] for name in files if name.startswith("blobs/")}
    assert all(sha256(content) == digest for digest, content in blobs.items())
    (listed,) = json.loads(files["index.json"])["manifests"]
    manifest = json.loads(blobs[listed["digest"]])
    assert listed["digest"] == image.digest
    assert {each["digest"] for each in (manifest["config"], *manifest["layers"])} < set(blobs)
    (for_docker,) = json.loads(files["manifest.json"])
    assert for_docker["RepoTags"] == ["registry.test/trimtab:1"]
    assert {for_docker["Config"], *for_docker["Layers"]} < set(files)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ([], "make image IMAGE=registry/name:tag"),
        (["IMAGE=localhost/Trimtab"], "oci-reference-invalid"),
        (["IMAGE=localhost/trimtab", "CA_FILE=README.md"], "holds no PEM certificate"),
    ],
)
def test_wrong_usage(arguments, said):
    done = run(*_make("image"), *arguments)
    assert done.returncode == 2
    assert said in done.stderr


def _make(target):
    """With the environment that runs this test."""
    folder = os.path.dirname(sys.executable)
    return "make", "--no-print-directory", "--old-file=setup", f"BIN={folder}", target


@pytest.fixture
def checkout(tmp_path):
    """A release writes into its checkout. The copy has the same files, and so the same layers."""
    folder = tmp_path / "checkout"
    for name in ("examples/platform", "image", "src"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("LICENSE", "Makefile", "README.md", "pyproject.toml", "requirements.lock"):
        shutil.copy(ROOT / name, folder)
    return folder


@pytest.mark.timeout(1200)
@pytest.mark.long
def test_a_release(checkout, tmp_path):
    built = prepare_image()
    env = LOGIN | {"PYTHONPATH": str(checkout / "src")}
    with serve_registry(auth="token", tls=True) as registry:
        (ca := tmp_path / "ca.crt").write_bytes(registry.ca)
        make = *_make("release"), f"REGISTRY={registry.host}/owner", f"CA_FILE={ca}", "LABELS=a=b"
        mistagged = run(*make, "TAG=v999", cwd=checkout, env=env)
        assert (mistagged.returncode, registry.requests) == (2, []), mistagged.stderr

        version = built.labels["org.opencontainers.image.version"]
        done = run(*make, f"TAG=v{version}", cwd=checkout, env=env)
        assert done.returncode == 0, done.stderr
        assert PASSWORD not in done.stdout + done.stderr
        manifest = registry.read("owner/trimtab", f"manifests/{version}")
        reference = f"{registry.host}/owner/trimtab:{version}@{sha256(manifest)}"
        *shared, own = (each["digest"] for each in json.loads(manifest)["layers"])
        assert shared == [each.digest for each in built.layers[:-1]]
        assert own != built.layers[-1].digest
        assert "Building the layer system" not in done.stderr

        (wheel,) = (checkout / "dist").glob("*.whl")
        shutil.unpack_archive(wheel, tmp_path / "wheel", "zip")
        released = "trimtab/install/released-image.txt"
        assert (tmp_path / "wheel" / released).read_text() == f"{reference}\n"
        assert not (checkout / "src" / released).exists()

        chart = done.stdout.splitlines()[-1]
        assert chart.startswith(f"oci://{registry.host}/owner/charts/trimtab:")
        (config := tmp_path / "helm.json").write_text(registry.docker_config())
        rendered = run(
            *(program("helm"), "template", chart, f"--ca-file={ca}", f"--registry-config={config}"),
            env={f"HELM_{each}_HOME": str(tmp_path) for each in ("CACHE", "CONFIG", "DATA")},
        )
        assert reference in rendered.stdout, rendered.stderr
        assert len(list((checkout / "dist").glob("trimtab-*.tgz"))) == 1
