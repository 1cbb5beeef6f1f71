"""The manifests in provider-keycloak's own repository."""

import os
import re
from pathlib import Path

import pytest
import yaml

from tests.support.identity import AREA_OF, Identity
from tests.support.space import Space, condition
from tests.support.waiting import eventually

CLONE = os.environ.get("PROVIDER_KEYCLOAK_CLONE")
SERVED = {(area, kind.rpartition("/")[2]) for kind, area in AREA_OF.items()}

pytestmark = pytest.mark.skipif(
    not CLONE, reason="needs a clone of provider-keycloak in PROVIDER_KEYCLOAK_CLONE"
)


def objects(folder, wanted=SERVED):
    for file in sorted(Path(CLONE, folder).rglob("*.yaml")):
        for obj in filter(None, yaml.safe_load_all(file.read_text())):
            if (obj["apiVersion"].split(".")[0], obj["kind"]) in wanted:
                yield file.name, obj


def kind_of(obj):
    return f"{obj['apiVersion']}/{obj['kind']}"


def test_upstreams_examples(space, git_server, keycloak, ldap):
    # These name realms and servers that are nowhere, so they are only admitted.
    for _, obj in objects("examples"):
        space.api.request(
            "POST", space.api.path(kind_of(obj)), obj, dryRun="All", fieldValidation="Strict"
        )

    # These are upstream's own end-to-end tests.
    running = []
    for folder in ("dev/demos/basic", "dev/demos/namespaced"):
        for _, obj in objects(folder, {("v1", "Namespace"), ("v1", "Secret")}):
            space.api.apply(obj)
        for file, obj in objects(folder):
            given = obj["spec"]["forProvider"]
            given |= {"connectionUrl": ldap} if "connectionUrl" in given else {}
            # The others need kinds that have no mapping, or another config.
            if not re.search(
                r"[sS]aml\w+Ref|Flow\w*Ref|BindingOverrides|nonmaster", f"{file}{given}"
            ):
                running.append(space.api.apply(obj))
    Identity(space, keycloak).configure()
    source = {"name": "keycloak", "key": "credentials", "namespace": space.name}
    spec = {"credentials": {"source": "Secret", "secretRef": source}}
    for group, kind in (("keycloak", "ProviderConfig"), ("keycloak.m", "ClusterProviderConfig")):
        whole = f"{group}.crossplane.io/v1beta1/{kind}"
        space.api.apply(space.manifest(whole, "keycloak-provider-config", spec=spec))
    for namespace in {obj["metadata"].get("namespace") for obj in running} - {None}:
        local = Identity(Space(space.api, git_server, name=namespace), keycloak)
        local.configure()
        config = local.space.manifest(local.kind("ProviderConfig"), "keycloak-provider-config")
        space.api.apply(
            config | {"spec": {"credentialsSecretRef": local.secret_ref("keycloak", "credentials")}}
        )

    def all_are_in_sync():
        live = (
            space.api.get(kind_of(e), e["metadata"]["name"], e["metadata"].get("namespace"))
            for e in running
        )
        told = {
            f"{e['kind']}/{e['metadata']['name']}": condition(e, "Synced").get("message")
            for e in live
        }
        assert {name: message for name, message in told.items() if message != ""} == {}
        return True

    eventually(all_are_in_sync, timeout=90)
    assert len(running) > 50
