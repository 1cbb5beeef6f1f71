"""The example, from Git to tokens; and `up`, from a new repository to the Provider."""

import shutil

import pytest
import yaml

from tests.support.cluster import trimtab
from tests.support.components import ROOT
from tests.support.identity import PATIENCE_SECONDS, PROVIDER
from tests.support.keycloak import claims_of
from tests.support.scaffolds import Platform
from tests.support.space import condition
from tests.support.up import Up
from tests.support.waiting import eventually

EXAMPLE = ROOT / "examples/identity"


def test_one_commit_makes_a_realm_that_lets_its_users_in_and_the_next_takes_it_away(
    space, keycloak, ldap
):
    def here(file):
        text = file.read_text().replace("http://127.0.0.1:8080", keycloak.url)
        text = text.replace('"client_id"', f'"client_timeout": {PATIENCE_SECONDS}, "client_id"')
        return text.replace("ldap://127.0.0.1:3389", ldap)

    files = {f"shop/{file.name}": here(file) for file in (EXAMPLE / "shop").iterdir()}
    space.push(files)
    space.unit("shop", wait=True)
    space.wait("Kustomization", "shop", lambda o: condition(o).get("status") == "True", 200)

    stored = space.api.get("Secret", "storefront", "identity")
    assert stored["type"] == "connection.crossplane.io/v1alpha1"
    secret = yaml.safe_load(f"!!binary {stored['data']['attribute.client_secret']}").decode()
    client = {"client_id": "storefront", "client_secret": secret}
    own = claims_of(keycloak.token("shop", grant_type="client_credentials", **client))
    assert own["azp"] == "storefront"
    for user, name in (("alice", "Alice"), ("bob", "Bob")):
        login = {"grant_type": "password", "username": user, "password": f"{user}-password"}
        claims = claims_of(keycloak.token("shop", **login, **client))
        assert ("clerk" in claims["roles"], "manager" in claims["roles"]) == (True, False)
        assert (claims["given_name"], claims["exp"] - claims["iat"]) == (name, 600)
    scraped = space.controller.http_get("/metrics").decode()
    gvk = 'gvk="role.keycloak.crossplane.io/v1alpha1, Kind=Role"'
    assert f"crossplane_managed_resource_synced{{{gvk}}} 2.0" in scraped
    assert secret not in space.controller.log_file.read_text()

    # The config, its Secret and its namespace go together with all that needs them.
    space.push(dict.fromkeys(files) | {"shop/left.yaml": space.config_map("left")})

    eventually(lambda: keycloak.call("GET", "shop") is None, PATIENCE_SECONDS)
    config = "keycloak.crossplane.io/v1beta1/ProviderConfig"
    eventually(lambda: space.get(config, "default") is None, PATIENCE_SECONDS)


@pytest.mark.long
def test_a_new_repository_gets_the_provider_and_up_holds_a_real_keycloak_back(tmp_path):
    platform = Platform(tmp_path)
    platform.init()
    platform.add("crossplane", "--builtin")
    assert platform.problems() == []

    with Up(tmp_path, platform.root, "--offline") as up:
        seen, api = up.says("Ready: "), up.api()

        (provider,) = api.list(PROVIDER)
        (revision,) = api.list("pkg.crossplane.io/v1/ProviderRevision")
        assert [condition(provider, each)["status"] for each in ("Installed", "Healthy")] == [
            "True",
            "True",
        ]
        assert provider["status"]["currentRevision"] == revision["metadata"]["name"]
        assert condition(revision, "RevisionHealthy")["status"] == "True"
        assert api.get("CustomResourceDefinition", "realms.realm.keycloak.crossplane.io")

        shop = shutil.copytree(EXAMPLE / "shop", tmp_path / "shop")
        config = shop / "config.yaml"
        config.write_text(config.read_text().replace("127.0.0.1:8080", "keycloak.invalid"))
        shop.rename(platform.root / "shop")
        _, unit = yaml.safe_load_all((EXAMPLE / "cluster/identity.yaml").read_text())
        unit["spec"]["dependsOn"] = []
        (entry,) = platform.root.glob("**/infrastructure.yaml")
        with entry.open("a") as file:
            file.write("---\n" + yaml.safe_dump(unit))

        up.says("Keycloak at http://keycloak.invalid is held back", up.says("Held back:", seen))
        told = trimtab("why", "realm/shop", "--kubeconfig", api.kubeconfig, check=False)
        assert "--allow-external" in told.stdout
    assert "error[" not in up.output
