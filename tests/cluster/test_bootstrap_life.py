"""`bootstrap` through the life of one cluster: from a Git server with a token, then from GitHub
with a deploy key. The pod is simulated, so a controller runs beside it."""

import subprocess

import pytest
import yaml

from tests.support.bootstrapping import (
    IMAGE,
    TOKEN,
    Site,
    declared,
    environment,
    head,
    hook,
    pushable,
    read,
)
from tests.support.cluster import TRIMTAB, Sandbox, trimtab
from tests.support.git import GitServer, git
from tests.support.git_ssh import SshServer
from tests.support.github_repositories import USER, GitHubServer
from tests.support.waiting import eventually

FOLDER = "clusters/prod/delivery"
PATCHED = """\
# Ours, and to stay so.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
    - settings.yaml  # the pod reads these
patches:
    - target: {kind: Deployment, name: trimtab}
      patch: |
        - {op: add, path: /spec/template/spec/nodeName, value: simulated}
"""


def config_map(name):
    metadata = {"name": name, "namespace": "delivery"}
    return yaml.safe_dump({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})


@pytest.fixture(scope="module")
def server():
    with GitServer(basic=("git", TOKEN)) as server:
        yield server


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Sandbox(tmp_path_factory.mktemp("sandbox")) as api:
        yield Site(api, "delivery", tmp_path_factory.mktemp("home"))


def flags(repo, *more):
    address = ("--url", repo.url, "--allow-insecure-http=true", "--token-auth")
    return ("git", *address, "--path", "./clusters/prod/", "--interval=1h", "--image", IMAGE, *more)


@pytest.mark.timeout(900)
@pytest.mark.usefixtures("renderers")
@pytest.mark.long
def test_a_cluster_through_its_life(site, server, tmp_path):
    repo = pushable(server.create("fleet"))
    files = {f"{FOLDER}/kustomization.yaml": PATCHED, f"{FOLDER}/settings.yaml": config_map("own")}
    repo.commit({"README.md": "Hello\n", "clusters/prod/app.yaml": config_map("app"), **files})

    def bootstrap(*more, status=0):
        return site.bootstrap(*flags(repo, *more), status=status, GIT_PASSWORD=TOKEN)

    hook(repo, "pre-receive", 'rm "$0"; exit 1')
    assert "git-push-refused" in bootstrap(status=2)
    assert site.api.get("Namespace", "delivery") is None

    theirs = repo.commit({"theirs.txt": "1"}, branch="theirs")
    move = f"env -u GIT_QUARANTINE_PATH git update-ref refs/heads/main {theirs}"
    hook(repo, "pre-receive", f'rm "$0"; {move}')
    first = ("--image-pull-secret=login", "--prune-guard", "--author-email=ops@example.com")
    with site.first(lambda: bootstrap(*first)) as output:
        assert "Someone else has pushed" in output
        first_run_adds_one_commit(site, repo, theirs)
        git_alone_removes_a_field(site, repo)
    killed_while_the_root_is_held(site, repo)
    # It stays under lockdown throughout, as the old pod is while a bootstrap ends that.
    with site.controller("--multitenant"):
        bootstrap("--multitenant")
        assert "suspend" not in site.get("Kustomization")["spec"]
        assert "--multitenant" in site.pod["containers"][0]["args"]
        assert "imagePullSecrets" not in site.pod
        offline_commands_find_no_fault(site, repo, tmp_path / "clone")

        start = head(repo)
        assert "protection-left-out" in bootstrap(status=2)
        assert "bootstrap-path-taken" in bootstrap("--path=clusters/dev", "--force", status=2)
        assert head(repo) == start

        repo.commit({"clusters/prod/app.yaml": config_map("Not_A_Name")})
        output = bootstrap("--no-multitenant", "--image=registry.test/trimtab:2", status=1)
        assert "Not_A_Name" in output
        assert site.pod["containers"][0]["image"] == "registry.test/trimtab:2"
        assert "--multitenant" not in site.pod["containers"][0]["args"]
    assert TOKEN not in git(repo.path, "log", "--patch", "--all")
    with site.controller(), SshServer(tmp_path) as ssh, GitHubServer(ssh) as github:
        a_move_to_github(site, github)


def first_run_adds_one_commit(site, repo, theirs):
    assert git(repo.path, "log", "-1", "--format=%P %an <%ae>") == (
        f"{theirs} Trimtab <ops@example.com>"
    )
    assert git(repo.path, "diff", "--name-only", theirs, "main").split() == [
        f"{FOLDER}/{name}.yaml" for name in ("gotk-sync", "kustomization", "trimtab-components")
    ]
    added = "    - trimtab-components.yaml\n    - gotk-sync.yaml\n"
    assert read(repo, f"{FOLDER}/kustomization.yaml").replace(added, "") == PATCHED
    assert site.applied == head(repo)
    assert site.get("ConfigMap", "app")
    assert site.secret() == {"username": "git", "password": TOKEN}
    assert site.pod["imagePullSecrets"] == [{"name": "login"}]
    # Had the patch come only with the controller's pass, that would be a second generation.
    assert site.pod["nodeName"] == "simulated"
    assert site.get("Deployment", "trimtab")["metadata"]["generation"] == 1


def git_alone_removes_a_field(site, repo):
    listing, components = f"{FOLDER}/kustomization.yaml", f"{FOLDER}/trimtab-components.yaml"
    objects = declared(repo, components)
    pod = objects["Deployment/trimtab"]["spec"]["template"]["spec"]
    pod["containers"][0]["args"].remove("--prune-guard")
    unpatched = read(repo, listing).partition("patches:")[0]
    repo.commit({listing: unpatched, components: yaml.safe_dump_all(objects.values())})
    where = ("-n", "delivery", "--kubeconfig", site.api.kubeconfig)
    trimtab("reconcile", "source", "git", "delivery", *where)
    eventually(lambda: site.applied == head(repo), timeout=120)
    assert "nodeName" not in site.pod
    assert "--prune-guard" not in site.pod["containers"][0]["args"]


def killed_while_the_root_is_held(site, repo):
    """No controller runs, so it waits for ever."""
    command = [*TRIMTAB, *site.arguments(*flags(repo, "--multitenant"))]
    env = environment(site.home, GIT_PASSWORD=TOKEN)
    with subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL) as process:
        try:
            eventually(lambda: site.get("Kustomization")["spec"].get("suspend"), timeout=120)
        finally:
            process.kill()


def offline_commands_find_no_fault(site, repo, clone):
    git(repo.path, "clone", "--quiet", ".", clone)
    report = trimtab("validate", clone, "--offline", "--multitenant", "-o", "json").stdout
    assert yaml.safe_load(report)["problems"] == []
    live = trimtab("diff", clone, "--offline", "--live", "--kubeconfig", site.api.kubeconfig)
    assert live.stdout.startswith("No object changes")


def a_move_to_github(site, github):
    def bootstrap(*more, status=0):
        address = (f"--hostname={github.url}", f"--owner={USER}", "--repository=fleet")
        where = ("--personal", "--branch=master", "--path=clusters/prod", f"--image={IMAGE}")
        return site.bootstrap("github", *address, *where, *more, status=status, GITHUB_TOKEN=TOKEN)

    assert "bootstrap-source-taken" in bootstrap(status=2)
    assert github.writes == []

    bootstrap("--force", "--secret-name=deploy-key")
    hosted = github.repositories[f"{USER}/fleet"]
    secret = site.secret("deploy-key")
    assert set(secret) == {"identity", "identity.pub", "known_hosts"}
    assert [key["key"] for key in hosted.keys] == [secret["identity.pub"].strip()]
    assert site.get("GitRepository")["spec"]["url"].startswith("ssh://")
    assert site.applied == head(hosted.git, "master")
    eventually(lambda: site.get("ConfigMap", "app") is None, timeout=120)

    before = head(hosted.git, "master"), list(github.writes), site.versions()
    assert "is up to date" in bootstrap()
    assert (head(hosted.git, "master"), github.writes, site.versions()) == before
