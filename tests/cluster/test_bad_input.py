"""Each mistake is named, leaves the cluster as it was, and disturbs no other object."""

import asyncio
import subprocess

import pytest
import yaml
from pyrage.x25519 import Identity

from tests.support.space import condition
from trimtab.tools.binaries import ensure

CONFIG_MAP = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: extra\n  namespace: NAMESPACE\n"

MISTAKES = {
    "broken-yaml": (
        {"app/bad.yaml": CONFIG_MAP + "data:\n\tkey: value\n"},
        "BuildFailed",
        ["(at app/bad.yaml:7)", "tab"],
    ),
    "values-file": ({"app/values.yaml": "replicas: 2\n"}, "BuildFailed", ["app/values.yaml"]),
    "undefined-variable": (
        {"app/bad.yaml": CONFIG_MAP + "data:\n  key: ${nobody}\n"},
        "BuildFailed",
        ['variable not set (strict mode): "nobody"', "(at app/bad.yaml:7)"],
    ),
    "missing-path": (
        {"app/keep.yaml": None, "app/drop.yaml": None},
        "ArtifactFailed",
        ["kustomization path not found"],
    ),
    "path-outside-the-artifact": (
        {"app/kustomization.yaml": "resources:\n- ../../../../etc/hostname\n"},
        "BuildFailed",
        ["[path-outside-artifact]", "(at app/kustomization.yaml:2)"],
    ),
    "no-namespace": (
        {"app/bad.yaml": CONFIG_MAP.replace("  namespace: NAMESPACE\n", "")},
        "ReconciliationFailed",
        ["ConfigMap/extra namespace not specified", "(at app/bad.yaml:1)"],
    ),
    "absent-namespace": (
        {"app/bad.yaml": CONFIG_MAP.replace("NAMESPACE", "nowhere")},
        "ReconciliationFailed",
        ['namespaces "nowhere" not found', "[namespace-not-found]"],
    ),
    "unknown-kind": (
        {"app/bad.yaml": CONFIG_MAP.replace("v1\nkind: ConfigMap", "example.com/v1\nkind: Gadget")},
        "ReconciliationFailed",
        ['no matches for kind "Gadget"', "CustomResourceDefinition"],
    ),
    "removed-version": (
        {"app/bad.yaml": CONFIG_MAP.replace("v1\nkind: ConfigMap", "batch/v1beta1\nkind: CronJob")},
        "ReconciliationFailed",
        ["use apiVersion batch/v1,"],
    ),
    "plain-text-in-a-secret": (
        {"app/bad.yaml": CONFIG_MAP.replace("ConfigMap", "Secret") + "data: {a: YQ==, b: plain!}"},
        "ReconciliationFailed",
        ["data.b is not base64", "stringData"],
    ),
    "mistyped-field-in-a-custom-resource": (
        {
            "app/bad.yaml": CONFIG_MAP.replace(
                "v1\nkind: ConfigMap", "kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization"
            )
            + "spec: {dependson: []}"
        },
        "ReconciliationFailed",
        ["did you mean dependsOn?"],
    ),
    "invalid-name": (
        {"app/bad.yaml": CONFIG_MAP.replace("extra", "Not_Valid")},
        "ReconciliationFailed",
        ["metadata.name: Invalid value", "(at app/bad.yaml:1)"],
    ),
}


@pytest.mark.parametrize(("files", "reason", "said"), MISTAKES.values(), ids=MISTAKES)
def test_a_bad_commit(space, files, reason, said):
    good = {"app/keep.yaml": space.config_map("keep"), "app/drop.yaml": space.config_map("drop")}
    space.push(good | {"other/cm.yaml": space.config_map("other")})
    space.unit("app", postBuild={"substitute": {"some": "variable"}})
    space.unit("other")
    before = space.ready("app")["status"]
    files = {path: text and text.replace("NAMESPACE", space.name) for path, text in files.items()}

    space.push(
        {"app/keep.yaml": space.config_map("keep", "2"), "app/drop.yaml": None}
        | {"other/cm.yaml": space.config_map("other", "2")}
        | files
    )

    message = space.failed("app", reason)
    for text in said:
        assert text in message
    assert space.event("app", message)["type"] == "Warning"
    space.ready("other")
    assert [space.value(name) for name in ("keep", "drop", "other")] == ["1", "1", "2"]
    after = space.get("Kustomization", "app")["status"]
    assert after["inventory"] == before["inventory"]
    assert after["lastAppliedRevision"] == before["lastAppliedRevision"]

    space.push(dict.fromkeys(files) | good)
    space.ready("app")


def test_a_missing_source_and_then_its_failure_are_the_cause(space):
    space.commit({"app/cm.yaml": space.config_map("one")})
    space.unit("app")
    space.failed("app", "ArtifactFailed", f"source 'GitRepository/{space.name}/repo' not found")

    space.source(ref={"branch": "trunk"})
    message = space.failed("app", "ArtifactFailed", "trunk")
    assert message.startswith("Source artifact not found")

    space.source()
    space.ready("app")


def test_a_missing_variable_source_is_awaited(space):
    space.push({"app/cm.yaml": space.config_map("one", "v${name}")})
    space.unit("app", postBuild={"substituteFrom": [{"kind": "Secret", "name": "vars"}]})
    space.failed("app", "BuildFailed", f"Secret '{space.name}/vars' not found")

    space.secret("vars", {"name": "1"})

    space.ready("app")


def test_a_secret_variable_is_not_echoed(space):
    space.secret("vars", {"name": "Hunter2_Is_Secret"})
    space.push({"app/web.yaml": space.config_map("one", labels={"a": "${name}!"})})
    space.unit("app", postBuild={"substituteFrom": [{"kind": "Secret", "name": "vars"}]})

    assert 'Invalid value: "***!"' in space.failed("app", "ReconciliationFailed")

    space.event("app", "***")
    assert "Hunter2" not in space.controller.log_file.read_text()


class TestSops:
    @pytest.fixture
    def encrypt(self, tmp_path):
        def encrypt(manifest):
            identity, file = Identity.generate(), tmp_path / "secret.yaml"
            file.write_text(yaml.safe_dump(manifest))
            command = [asyncio.run(ensure("sops")), "encrypt", "--age", str(identity.to_public())]
            command += ["--encrypted-regex", "^(data|stringData)$", file]
            done = subprocess.run(command, check=True, capture_output=True, text=True)
            return done.stdout, identity

        return encrypt

    def test_no_key_and_a_wrong_key_apply_nothing_and_the_right_one_wakes_it(self, space, encrypt):
        manifest = space.manifest("Secret", "db", stringData={"password": "correct-horse"})
        encrypted, identity = encrypt(manifest)
        _, wrong = encrypt(manifest)
        space.push({"app/secret.yaml": encrypted})
        space.unit("app")
        space.failed("app", "BuildFailed", "is SOPS encrypted, configuring decryption is required")

        space.secret("keys", {"a.agekey": str(wrong)})
        space.unit("app", decryption={"provider": "sops", "secretRef": {"name": "keys"}})
        message = space.failed("app", "BuildFailed", str(identity.to_public()))
        assert "app/secret.yaml" in message
        assert space.get("Secret", "db") is None

        space.secret("keys", {"a.agekey": str(identity)})

        assert not condition(space.ready("app"), "Warning")
        assert space.get("Secret", "db")["data"] == {"password": "Y29ycmVjdC1ob3JzZQ=="}
        written = [space.controller.log_file, *space.controller.cache.rglob("*")]
        assert not [f for f in written if f.is_file() and b"correct-horse" in f.read_bytes()]

    def test_the_controller_wide_key_serves_a_unit_that_names_none(
        self, space, own_controller, encrypt
    ):
        own_controller("--sops-age-secret", "global", env={"RUNTIME_NAMESPACE": space.name})
        encrypted, identity = encrypt(space.manifest("Secret", "db", stringData={"a": "b"}))
        space.secret("global", {"a.agekey": str(identity)})
        space.push({"app/secret.yaml": encrypted})

        space.unit("app", decryption={"provider": "sops"})

        space.ready("app")
        assert space.get("Secret", "db")["data"] == {"a": "Yg=="}

        space.unit("app", decryption={"provider": "sops", "serviceAccountName": "cloud"})
        space.failed("app", "BuildFailed", "[workload-identity-unsupported]")


def test_recovery_is_announced_even_when_it_needs_no_apply(space):
    space.push({"app/cm.yaml": space.config_map("one")})
    space.unit("app")
    space.ready("app")
    space.delete("GitRepository", "repo")
    space.failed("app", "ArtifactFailed")

    space.source()

    assert space.ready("app")["status"]["history"][0]["totalReconciliations"] == 2


def test_a_new_commit_starts_the_back_off_afresh(space):
    elsewhere = space.config_map("one")
    elsewhere["metadata"]["namespace"] = later = f"{space.name}-later"
    space.push({"app/cm.yaml": space.config_map("Not_Valid")})
    space.unit("app")
    for _ in range(12):
        space.reconcile("app")
    space.push({"app/cm.yaml": elsewhere})
    space.failed("app", "ReconciliationFailed", "[namespace-not-found]")

    space.api.apply(space.manifest("Namespace", later))

    space.ready("app")
