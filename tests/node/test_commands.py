"""What an operator runs against the pod, ours and upstream's, and what a forge sends to it."""

import hashlib
import hmac
import json

import pytest

from tests.support.cluster import TRIMTAB
from tests.support.components import peer
from tests.support.node.following import following
from tests.support.node.space import patiently

RECEIVER = "notification.toolkit.fluxcd.io/v1/Receiver"


@pytest.fixture(params=["trimtab", "flux"])
def cli(request):
    return TRIMTAB if request.param == "trimtab" else [peer("flux")]


def test_check_passes(node, installation, cli):
    installation.replicas()
    done = node.run(*cli, "check")
    assert installation.image in done.stdout + done.stderr


def test_logs_shows_one_object_and_follows_it(node, space, cli, tmp_path):
    logs = [*cli, "logs", "--namespace", space.name, "--kind=Kustomization", "--name=wanted"]

    space.push({f"{name}/cm.yaml": space.config_map(name) for name in ("wanted", "other")})
    for name in ("other", "wanted"):
        space.unit(name)
        space.ready(name)
    patiently(lambda: "wanted" in node.run(*logs).stdout)

    file = tmp_path / "followed"
    with following(node, [*logs, "--follow"], file) as process:
        patiently(lambda: "wanted" in file.read_text())
        space.push({"wanted/cm.yaml": "not: [yaml"})
        patiently(lambda: "cm.yaml" in file.read_text())
        assert process.poll() is None
    assert "other" not in file.read_text()


def test_why_finds_a_bad_image_and_a_crash_loop(node, space):
    missing = f"{node.registry.host}/app:missing"
    crash = ["sh", "-c", "echo the database is unreachable; exit 3"]
    # Without a probe that fails, a container is Ready for as long as it runs.
    never = {"exec": {"command": ["ls", "/ready"]}}
    space.push(
        {
            "pull/all.yaml": space.workload("pull", image=missing),
            "crash/all.yaml": space.workload("crash", command=crash, readinessProbe=never),
        }
    )
    causes = {"pull": [missing, "not found"], "crash": ["keeps crashing", "code 3"]}
    for name in causes:
        space.unit(name, wait=True, timeout="10m")

    for name, words in causes.items():

        def explained(name=name, words=words):
            done = node.trimtab("why", f"kustomization/{name}", "-n", space.name, check=False)
            head = "\n".join(done.stdout.splitlines()[:3])
            assert all(each in head for each in words), done.stdout + done.stderr
            return done

        assert patiently(explained).returncode == 1

    def read_as_told():
        said = node.trimtab("why", "kustomization/crash", "-n", space.name, check=False).stdout
        program, *words = said.splitlines()[-1].partition(": ")[2].split()
        assert program == "kubectl", said
        return "the database is unreachable" in node.kubectl(*words, check=False).stdout

    patiently(read_as_told)
    for name in causes:
        space.delete("Kustomization", name)


def test_a_push_reaches_a_receiver_through_its_service(node, installation, space):
    space.push({"app/cm.yaml": space.config_map("pushed")})
    space.unit("app")
    space.ready("app")
    space.secret("hook", {"token": "a-shared-token"})
    spec = {
        "type": "github",
        "events": ["push"],
        "secretRef": {"name": "hook"},
        "resources": [{"kind": "GitRepository", "name": "repo"}],
    }
    space.api.apply(space.manifest(RECEIVER, "forge", spec=spec))
    path = space.ready("forge", RECEIVER)["status"]["webhookPath"]
    url = node.service_url("webhook-receiver", installation.name) + path

    def send(token):
        body = json.dumps({"ref": "refs/heads/main"}).encode()
        signature = hmac.new(token, body, hashlib.sha256).hexdigest()
        headers = {"X-GitHub-Event": "push", "X-Hub-Signature-256": f"sha256={signature}"}
        node.fetch(url, body, headers | {"Content-Type": "application/json"})
        return True

    # The source's interval is an hour.
    space.commit({"app/cm.yaml": space.config_map("pushed", "2")})
    patiently(lambda: send(b"a-shared-token"))
    space.ready("app")
    assert space.value("pushed") == "2"
    with pytest.raises(AssertionError, match="HTTP Error 400"):
        send(b"another-token")
