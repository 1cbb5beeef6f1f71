"""`trimtab up`, from outside. Each start costs seconds, so each test holds several cases."""

import base64
import json
import shutil
import signal
import socket
import subprocess
from contextlib import nullcontext

import pytest

from tests.support.charts import chart_files, package
from tests.support.cluster import Api, trimtab
from tests.support.components import ROOT
from tests.support.up import (
    START_SECONDS,
    Up,
    chart,
    commit_all,
    config_map,
    fetch,
    flux_source,
    generator,
    git,
    manifest,
    release,
    resource_set,
    source,
    unit,
    write_files,
)
from tests.support.waiting import eventually

EXAMPLE = ROOT / "examples" / "platform"
# Nothing dials it: the working tree stands in, or --offline refuses.
URL = "ssh://git@git.invalid/org/fleet"


def deployment(name, annotations=None, **spec):
    template = {
        "metadata": {"labels": {"app": name}, "annotations": annotations or {}},
        "spec": {"containers": [{"name": "app", "image": "app:1"}]},
    }
    spec |= {"selector": {"matchLabels": {"app": name}}, "template": template}
    return manifest("Deployment", name, "default", spec=spec)


def crd(group, kind):
    """As with most operators, a new object's status says that it has not been handled."""
    status = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    schema = {
        "type": "object",
        "properties": {"status": status | {"default": {"observedGeneration": -1}}},
    }
    plural = f"{kind.lower()}s"
    spec = {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": plural},
        "versions": [
            {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
        ],
    }
    return manifest("CustomResourceDefinition", f"{plural}.{group}", "", spec=spec)


def snapshot(root):
    return {path: path.stat().st_mtime_ns for path in root.rglob("*")}


def dashboard_port_taken():
    try:
        return socket.create_server(("127.0.0.1", 3100))
    except OSError:
        return nullcontext()


def test_a_bootstrapped_repository_follows_edits_until_ctrl_c(tmp_path):
    own = source("flux-system", URL, secretRef={"name": "absent"})
    sync = "clusters/a/flux-system/gotk-sync.yaml"
    repo = write_files(
        tmp_path / "repo",
        {
            sync: [own, unit("flux-system", "./clusters/a")],
            "clusters/a/apps.yaml": unit("apps"),
            "apps/a.yaml": config_map("a"),
        },
    )
    commit_all(repo)
    before = snapshot(repo)
    with dashboard_port_taken(), Up(tmp_path, "--offline", cwd=repo / "apps") as up:
        seen, api = up.says("Ready: 2 Kustomizations"), up.api()
        assert "Pods are simulated" in up.output
        address, token = up.dashboard()
        shown = json.loads(fetch(f"{address}/api/views/overview", token))
        assert {each["name"] for each in shown["rows"]} == {"flux-system", "apps"}
        assert api.get("GitRepository", "flux-system", "flux-system")["spec"]["url"] == URL
        assert snapshot(repo) == before

        write_files(repo, {"apps/a.yaml": None, "apps/new.yaml": config_map("new")})
        seen = up.says("Ready: 2 Kustomizations", seen)
        assert api.get("ConfigMap", "new", "default")
        assert not api.get("ConfigMap", "a", "default")

        write_files(repo, {"apps/new.yaml": "kind: ConfigMap\ndata: [\n"})
        seen = up.says("at: apps/new.yaml:", seen)
        write_files(repo, {"apps/new.yaml": config_map("new", "2")})
        seen = up.says("Ready: 2 Kustomizations", seen)
        assert api.get("ConfigMap", "new", "default")["data"] == {"value": "2"}

        write_files(repo, {"apps/web.yaml": release("web"), **chart("web", config_map("web"))})
        seen = up.says("Ready: 2 Kustomizations, 1 HelmRelease", seen)
        write_files(repo, chart("web", config_map("web", "2")))
        seen = up.says("Ready: 2 Kustomizations", up.says("warning[chart-edit-ignored]", seen))
        assert api.get("ConfigMap", "web", "default")["data"] == {"value": "1"}

        # A root that has applied a wrong path of its own cannot read the correction.
        write_files(repo, {sync: [own, unit("flux-system", "./clusters/b")]})
        seen = up.says("error[path-not-found]", seen)
        write_files(repo, {sync: [own, unit("flux-system", "./clusters/a")]})
        up.says("Ready: 2 Kustomizations", seen)

        assert len(up.processes()) == 3
        up.process.send_signal(signal.SIGINT)
        assert up.ends() == 128 + signal.SIGINT


def test_without_a_bootstrap_file_and_with_failures_that_heal(tmp_path, chart_server):
    mirror = chart_server.create(tmp_path.name)
    mirror.publish(package(chart_files("app")), urls=["https://charts.invalid/app-1.0.0.tgz"])
    again = {"strategy": {"name": "RetryOnFailure"}}
    kubeconfig = {
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
        "clusters": [{"name": "c", "cluster": {"server": "https://remote.invalid"}}],
        "users": [{"name": "u", "user": {"token": "t"}}],
    }
    variables = {"substituteFrom": [{"kind": "ConfigMap", "name": "only-in-the-cluster"}]}
    repo = write_files(
        tmp_path / "repo",
        {
            "entry/units.yaml": [
                unit("early", source="fleet", postBuild=variables),
                unit("slow", wait=True),
                unit("late", after=["slow"]),
                unit("secrets", decryption={"provider": "sops", "secretRef": {"name": "key"}}),
                unit("remote", "./slow", kubeConfig={"secretRef": {"name": "remote"}}),
                unit("after-remote", "./slow", after=["remote"]),
                manifest("Secret", "remote", stringData={"value": str(kubeconfig)}),
            ],
            "entry/releases.yaml": [
                flux_source("HelmRepository", "far", url="https://charts.invalid"),
                release("far", "app", source="HelmRepository/far", targetNamespace="shop"),
                release("early", install=again),
            ],
            **chart("early", config_map("b", namespace="shop")),
            "early/a.yaml": [
                config_map("a", "in-${region}", "shop") | {"status": {"a": 1}},
                manifest("example.com/v1/Widget", "a", "shop"),
            ],
            "slow/a.yaml": deployment("slow", minReadySeconds=3),
            "late/a.yaml": [
                manifest("Namespace", "shop", ""),
                crd("example.com", "Widget"),
                source("same", URL, "shop"),
                unit("child", source="same", namespace="shop"),
                unit("guest", "./", source="guest", namespace="shop"),
            ],
            "child/a.yaml": config_map("child"),
            "secrets/kustomization.yaml": {"namespace": "default", "resources": ["a.yaml"]},
            "secrets/a.yaml": (EXAMPLE / "apps/staging/secret.sops.yaml").read_text(),
        },
    )
    guest = write_files(tmp_path / "guest", {"a.yaml": config_map("guest")})
    commit_all(repo)
    git(repo, "remote", "add", "origin", "https://git.invalid/org/fleet.git")
    flags = ("--once", "--offline", "--var", "region=north", "--source", f"guest={guest}")
    with Up(tmp_path, repo, *flags, "--mirror", f"https://charts.invalid={mirror.url}") as up:
        assert up.ends() == 0, up.output
    for expected in (
        "Failed     early",
        "Ready: 7 of 9 Kustomizations, 2 HelmReleases",
        "GitRepository flux-system/fleet, which nothing declares",
        "Held back: remote: delivery to the cluster at https://remote.invalid",
        "waiting for it: after-remote",
        "placeholder values:\n  Secret/default/storefront",
        "warning[status-dropped]",
    ):
        assert expected in up.output
    assert "error[" not in up.output


def test_a_failure_ends_with_each_root_cause_once(tmp_path):
    awaited = {"apiVersion": "helm.toolkit.fluxcd.io/v2", "kind": "HelmRelease", "ready": True}
    awaited |= {"name": "typo", "namespace": "flux-system"}
    repo = write_files(
        tmp_path / "repo",
        {
            "entry/a.yaml": unit("lost", after=["nothing"]),
            "entry/b.yaml": [
                unit("parent", wait=True),
                unit("second", "./empty", after=["parent"]),
                unit("third", "./empty", after=["second"]),
                unit("crashing", wait=True),
                unit("widgets", wait=True),
                unit("releases", wait=True),
                unit("alerts"),
                unit("reader", source="undelivered"),
                unit("part", "./", sourceRef={"kind": "ExternalArtifact", "name": "part"}),
                unit("outside", source="outside"),
                source("outside", URL),
            ],
            "parent/a.yaml": unit("broken"),
            "broken/a.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata:\n\tname: a\n",
            "crashing/a.yaml": deployment("web", {"trimtab/simulate": "fail"}),
            "widgets/a.yaml": [
                crd("example.com", "Widget"),
                manifest("example.com/v1/Widget", "a"),
            ],
            "alerts/b.yaml": source("undelivered", URL),
            "alerts/a.yaml": manifest("image.toolkit.fluxcd.io/v1/ImagePolicy", "a"),
            "entry/c.yaml": generator("part", "absent/**"),
            "entry/d.yaml": resource_set(
                "behind", dependsOn=[awaited], resources=[config_map("a")]
            ),
            "entry/e.yaml": resource_set(
                "template", inputs=[{"a": 1}], resourcesTemplate="<< inputs.b >>"
            ),
            "releases/a.yaml": [release("typo"), release("twin", "./charts/typo")],
            "releases/b.yaml": [
                flux_source("HelmRepository", "far", url="https://charts.invalid"),
                flux_source("HelmRepository", "oci", url="oci://registry.invalid", type="oci"),
                release("far", "app", source="HelmRepository/far"),
                release("oci", "app", source="HelmRepository/oci"),
            ],
            "releases/c.yaml": release("stuck", install={"remediation": {"retries": 3}}),
            **chart("typo", "a: 1\nb: {{ .Values.x.y }}\n"),
            **chart("stuck", deployment("stuck", {"trimtab/simulate": "fail"})),
        },
    )
    with Up(tmp_path, repo, "--once", "--offline") as up:
        assert up.ends() == 1, up.output
    expected = [
        ("yaml-invalid", "at: broken/a.yaml:4\n  in: broken\n  blocks: parent, second, third\n"),
        ("dependency-not-found", "at: entry/a.yaml:7\n"),
        ("pods-failing", "at: crashing/a.yaml:1\n"),
        ("pods-failing", "at: releases/c.yaml:1\n  in: HelmRelease stuck\n  blocks: releases\n"),
        ("operator-not-running", "Widget/flux-system/a"),
        ("kind-not-served", "in: alerts\n  blocks: reader\n"),
        ("git-remote-offline", "--source outside=PATH"),
        ("remote-offline", "2 sources beyond this machine, at https://charts.invalid, oci://"),
        ("generator-nothing-matched", "at: entry/c.yaml:1\n  in: ArtifactGenerator part\n"),
        ("template-failed", "at: entry/e.yaml:"),
        (
            "chart-value-missing",
            "at: charts/typo/templates/a.yaml:2\n  in: HelmRelease twin, HelmRelease typo\n"
            "  blocks: ResourceSet behind, releases\n",
        ),
    ]
    reports = up.output.split("error[")[1:]
    assert len(reports) == len(expected), up.output
    for code, text in expected:
        assert any(each.startswith(f"{code}]") and text in each for each in reports), up.output


def test_a_part_of_a_repository_is_told_to_deliver_the_whole(tmp_path):
    files = {
        "base/cm.yaml": config_map("a"),
        "dev/kustomization.yaml": "resources: [../base/cm.yaml]",
    }
    commit_all(repo := write_files(tmp_path / "repo", files))
    with Up(tmp_path, repo / "dev", "--once") as up:
        assert up.ends() == 1
    assert f"run `trimtab up {repo} --path dev`" in up.output


def test_a_timeout_says_what_was_pending(tmp_path):
    slow = deployment("slow", minReadySeconds=500)
    del slow["metadata"]["namespace"]
    repo = write_files(tmp_path / "repo", {"k8s/a.yaml": slow})
    with Up(tmp_path, repo, "--once", "--timeout", "10s") as up:
        assert up.ends() == 1
    assert "pending: flux-system: waiting for Deployment/default/slow" in up.output


@pytest.mark.long
def test_production_of_the_example_until_the_pipe_closes(tmp_path):
    with Up(tmp_path, "--example", "--path", "clusters/production", stdout=subprocess.PIPE) as up:
        lines = iter(up.process.stdout.readline, b"")
        export = next(line for line in lines if line.startswith(b"export "))
        assert next(line for line in lines if line.startswith(b"Ready: 4 Kustomizations"))
        api = Api(export.decode().strip().partition("=")[2])
        token = api.get("Secret", "storefront", "shop")["data"]["PAYMENT_TOKEN"]
        assert base64.b64decode(token) == b"demo-token-for-production"
        ingress = api.get("networking.k8s.io/v1/Ingress", "storefront", "shop")
        assert ingress["spec"]["rules"][0]["host"] == "shop.example.com"
        cache = api.get("Deployment", "cache", "platform")["spec"]["template"]["spec"]
        assert cache["containers"][0]["resources"]["requests"]["memory"] == "512Mi"
        assert api.get("Deployment", "storefront", "shop")["spec"]["replicas"] == 3
        up.process.stdout.close()
        assert up.ends() == 128 + signal.SIGPIPE


@pytest.mark.parametrize(
    ("number", "components"), [(signal.SIGINT, 0), (signal.SIGTERM, 1), (signal.SIGHUP, 3)]
)
def test_a_signal_during_start_up_leaves_nothing(tmp_path, number, components):
    # A test run under nohup would hand on its disregard of SIGHUP.
    inherited = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    with Up(tmp_path, "--example") as up:
        signal.signal(signal.SIGHUP, inherited)
        eventually(lambda: any(up.temporary.iterdir()), START_SECONDS)
        eventually(lambda: len(up.processes()) >= components, START_SECONDS)
        up.process.send_signal(number)
        assert up.ends() == 128 + number


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ([EXAMPLE], "clusters/production, clusters/staging"),
        ([EXAMPLE, "--example"], "not both"),
        (["--example", "--var", "a-b=secret"], "NAME=VALUE"),
        (["--example", "--mirror", "https://a:secret@a.invalid=http://localhost"], "URL=URL"),
        (["--example", "--mirror", "oci://a.invalid=http://localhost"], "oci:// twice"),
        (["--example", "--age-key", EXAMPLE / "README.md"], "age-key-invalid"),
    ],
)
def test_wrong_usage(arguments, expected):
    done = trimtab("up", *arguments, check=False)
    assert done.returncode == 2
    assert expected in done.stderr
    assert "secret" not in done.stderr


@pytest.mark.long
def test_the_examples_canary_can_be_watched_and_promoted(tmp_path):
    repo = shutil.copytree(EXAMPLE, tmp_path / "platform")
    rollout = repo / "apps/staging/checkout.yaml"
    with Up(tmp_path, repo, "--path", "clusters/staging", "--offline") as up:
        where = ("checkout", "-n", "shop", "--kubeconfig", up.api().kubeconfig)
        seen = up.says("Ready: ")

        rollout.write_text(rollout.read_text().replace("6.9.0", "6.9.1").replace("5s", "1s"))
        seen = up.says("to deliver it: run `trimtab rollout promote checkout -n shop`", seen)
        seen = up.says("Paused: ", seen)

        assert "Weight:   20\n" in trimtab("rollout", "get", *where).stdout
        trimtab("rollout", "promote", *where)
        up.says("Ready: ", seen)
        assert trimtab("rollout", "status", *where).stdout == "Healthy\n"
    assert "error[" not in up.output
