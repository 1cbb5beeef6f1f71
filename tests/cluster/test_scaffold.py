"""What `init` and `add` write is delivered: with stand-in charts, and with the public ones."""

import base64
import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from tests.support.charts import chart_files, package
from tests.support.cluster import Sandbox, trimtab
from tests.support.programs import program
from tests.support.registry import serve_registry
from tests.support.releases import run_helm
from tests.support.scaffolds import Platform, helm_commands, stand_in
from tests.support.space import condition, to_yaml
from tests.support.up import Up, config_map, manifest, write_files
from tests.support.waiting import eventually
from trimtab.scaffold.catalog import KNOWN
from trimtab.scaffold.profiles import has_profiles

KEYCLOAK = "xpkg.upbound.io/crossplane-contrib/provider-keycloak:v2.14.0"
REGISTRY = "oci://registry.example.com"


def real_chart(component, directory):
    """From a folder named for the chart, or for the chart and its version."""
    known = KNOWN[component]
    names = (f"{known.chart}-{known.version}", known.chart)
    folders = (Path(os.environ.get("REAL_CHARTS", os.devnull)) / name for name in names)
    if (folder := next(filter(Path.is_dir, folders), None)) is None:
        pytest.skip(f"needs {known.chart}, unpacked, in the folder that REAL_CHARTS names")
    command = [program("helm"), "package", folder, "--version", known.version, "-d", directory]
    subprocess.run(command, check=True, capture_output=True)
    return (directory / f"{names[0]}.tgz").read_bytes()


def serve(chart_server, directory, archives):
    """The address, and the flags that lead every known repository there."""
    repo = chart_server.create(directory.name)
    for archive in archives:
        repo.publish(archive)
    return repo.url, [f"--mirror={each.repo}={repo.url}" for each in KNOWN.values()]


@pytest.fixture
def registry():
    with serve_registry() as registry:
        files = {"templates/a.yaml": to_yaml(config_map("cache", namespace=None))}
        registry.push_chart("charts", package(chart_files("cache", "1.0.0", files)))
        yield registry


def add_secret(platform):
    file = "apps/infra/secrets/dev/login.yaml"
    secret = manifest("Secret", "login", "argo-rollouts", stringData={"password": "hunter2"})
    write_files(platform.root, {file: secret})
    subprocess.run([program("sops"), "encrypt", "--in-place", file], cwd=platform.root, check=True)
    assert "hunter2" not in (platform.root / file).read_text()


def test_what_the_printed_commands_install_is_adopted_and_then_follows_the_repository(
    chart_server, registry, tmp_path
):
    archives = [stand_in(name) for name in ("argo-rollouts", "prometheus-crds")]
    url, mirrors = serve(chart_server, tmp_path, archives)
    mirrors.append(f"--mirror={REGISTRY}=oci://{registry.host}")
    additions = [
        ("argo-rollouts", "--profile", "ha"),
        ("cache", "--repo", f"{REGISTRY}/charts", "--version", "1.0.0"),
    ]
    platform, by_hand = Platform(tmp_path), Platform(tmp_path / "by-hand")
    platform.init()
    by_hand.init()
    (key,) = platform.keys.glob("*.agekey")
    with Up(tmp_path, platform.root, "--offline", "--age-key", key, *mirrors) as up:
        api = up.api()
        up.says("Ready: 3 Kustomizations")
        for command in helm_commands("".join(by_hand.add(*each) for each in additions)):
            local = re.sub(r"https://\S+", url, command).replace(REGISTRY, f"oci://{registry.host}")
            _, *words, values = shlex.split(local)
            words += [by_hand.root / values, "--plain-http"]
            run_helm(api, "default", *words, home=tmp_path / "helm")

        for each in additions:
            platform.add(*each)
        for name in ("prometheus-crds", "argo-rollouts", "cache"):
            eventually(lambda name=name: revisions(api, name) == [1])
        assert platform.problems(*mirrors) == []

        add_secret(platform)
        platform.edit("flux/infra/dev/argo-rollouts/values.yaml", "replicas: 2", "replicas: 3")
        eventually(lambda: revisions(api, "argo-rollouts") == [1, 2])
        assert api.get("Deployment", "argo-rollouts", "argo-rollouts")["spec"]["replicas"] == 3
        secret = eventually(lambda: api.get("Secret", "login", "argo-rollouts"))
        assert base64.b64decode(secret["data"]["password"]) == b"hunter2"


def test_the_ha_profile_of_the_public_charts_is_what_it_says_and_ends_ready(chart_server, tmp_path):
    names = ("argo-rollouts", "crossplane", "prometheus-crds")
    _, mirrors = serve(chart_server, tmp_path, [real_chart(name, tmp_path) for name in names])
    platform = Platform(tmp_path)
    platform.init("--env", "aws")
    for name in names[:2]:
        platform.add(name, "--profile", "ha")

    objects = platform.objects(*mirrors)
    rollouts, crossplane = (objects["Deployment", name]["spec"] for name in names[:2])
    assert (rollouts["replicas"], crossplane["replicas"]) == (2, 2)
    monitor = objects["ServiceMonitor", "argo-rollouts"]
    assert monitor["metadata"]["labels"]["release"] == "prometheus"
    assert KEYCLOAK in crossplane["template"]["spec"]["initContainers"][0]["args"]

    with Up(tmp_path, platform.root, "--once", "--offline", *mirrors) as up:
        assert up.ends() == 0, up.output
        assert "warning" not in up.output


def test_argos_chart_takes_its_crds_over_from_trimtabs(tmp_path):
    (tmp_path / "chart.tgz").write_bytes(real_chart("argo-rollouts", tmp_path))
    install = ("install", "argo-rollouts", tmp_path / "chart.tgz", "--take-ownership")
    with Sandbox(tmp_path / "sandbox") as api:
        trimtab("install", "--crds-only", "--kubeconfig", api.kubeconfig)

        run_helm(api, "default", *install, "--force-conflicts", home=tmp_path / "helm")

        again = trimtab("install", "--crds-only", "--kubeconfig", api.kubeconfig).stdout
    assert again.count("someone else installed it") == 5


def revisions(api, name):
    """Those in Helm's own records, once the HelmRelease is Ready."""
    release = api.get("HelmRelease", name, "flux-system")
    assert release
    assert condition(release).get("status") == "True"
    records = api.list("Secret", labelSelector=f"owner=helm,name={name}")
    return sorted(int(each["metadata"]["labels"]["version"]) for each in records)


@pytest.mark.parametrize(
    ("component", "profile"),
    [(name, "non-ha") for name in KNOWN] + [(name, "ha") for name in KNOWN if has_profiles(name)],
)
def test_each_public_chart_reads_all_its_values(component, profile, chart_server, tmp_path):
    platform = Platform(tmp_path)
    platform.init()
    added = [
        each.split()[3] for each in helm_commands(platform.add(component, "--profile", profile))
    ]
    _, mirrors = serve(chart_server, tmp_path, [real_chart(name, tmp_path) for name in added])
    assert platform.problems(*mirrors) == []
