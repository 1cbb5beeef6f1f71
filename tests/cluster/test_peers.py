"""Upstream's programs and a public repository, where they are at hand."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.support.components import peer


def test_the_flux_cli_works_against_it(space):
    program = peer("flux")

    def flux(*args):
        common = ["--kubeconfig", space.api.kubeconfig, "-n", space.name, "--timeout", "40s"]
        done = subprocess.run(
            [program, *args, *common], capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout + done.stderr

    space.push(
        {"root/app.yaml": space.unit_manifest("app"), "app/cm.yaml": space.config_map("one")}
    )
    space.unit("root")
    space.ready("root")
    space.ready("app")

    listed = flux("get", "all")
    assert "gitrepository/repo" in listed
    assert listed.count(f"Applied revision: {space.revision[:18]}") == 2

    space.commit({"app/cm.yaml": space.config_map("one", "2")})
    assert f"applied revision {space.revision}" in flux("reconcile", "ks", "app", "--with-source")
    assert space.value("one") == "2"

    flux("suspend", "ks", "app")
    space.push({"app/cm.yaml": space.config_map("one", "3")})
    space.ready("root")
    assert space.value("one") == "2"
    assert f"applied revision {space.revision}" in flux("resume", "ks", "app")
    assert space.value("one") == "3"

    flux("suspend", "source", "git", "repo")
    assert f"fetched revision {space.revision}" in flux("resume", "source", "git", "repo")

    tree = flux("tree", "ks", "root")
    assert f"Kustomization/{space.name}/app" in tree
    assert f"ConfigMap/{space.name}/one" in tree

    events = flux("events", "--for", "Kustomization/app")
    assert f"ConfigMap/{space.name}/one configured" in events
    assert "stored artifact for commit" in events


def test_podinfo_is_delivered_follows_a_commit_and_prunes(space, git_server):
    if not (clone := os.environ.get("PODINFO_CLONE")):
        pytest.skip("needs a clone of stefanprodan/podinfo in the folder that PODINFO_CLONE names")
    space.repo = git_server.mirror(f"{space.name}-podinfo", Path(clone))
    space.source(ref={"branch": "master"})
    revision = space.ready("repo", "GitRepository")["status"]["artifact"]["revision"]
    overlays = sorted(each.name for each in (Path(clone) / "deploy/overlays").iterdir())
    space.unit("plain", path="./kustomize", targetNamespace=space.name, wait=True)
    for name in overlays:
        space.unit(name, path=f"./deploy/overlays/{name}", wait=True)

    for name in ("plain", *overlays):
        space.ready(name, revision=revision)
    assert {"dev", "staging", "production"} <= set(overlays)
    assert space.api.get("Deployment", "frontend", "production")["status"]["readyReplicas"]
    assert "HorizontalPodAutoscaler/podinfo" in space.inventory("plain")

    listing = (Path(clone) / "kustomize/kustomization.yaml").read_text()
    service = (Path(clone) / "kustomize/service.yaml").read_text()
    commit = space.repo.commit(
        {
            "kustomize/hpa.yaml": None,
            "kustomize/kustomization.yaml": listing.replace("  - hpa.yaml\n", ""),
            "kustomize/service.yaml": service.replace("port: 9898", "port: 80"),
        },
        branch="master",
    )
    space.request("repo", "GitRepository")

    for name in ("plain", *overlays):
        space.ready(name, revision=f"master@sha1:{commit}")
    assert space.get("Service", "podinfo")["spec"]["ports"][0]["port"] == 80
    space.gone("autoscaling/v2/HorizontalPodAutoscaler", "podinfo")
