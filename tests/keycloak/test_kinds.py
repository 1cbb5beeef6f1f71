"""Each kind's fields reach Keycloak, come back as they were given, and then cause no write."""

import html
import http.cookiejar
import re
import urllib.request
from urllib.parse import parse_qs, urlencode, urlsplit

import pytest
import yaml

from tests.support import every_field
from tests.support.cluster import Controller, Sandbox, trimtab
from tests.support.components import upstream_crds
from tests.support.identity import AREA_OF, Identity, turn_on
from tests.support.keycloak import claims_of
from tests.support.space import Space


def without_inputs(value):
    """What `status.atProvider` is to show of some parameters."""
    if isinstance(value, list):
        return list(map(without_inputs, value))
    if not isinstance(value, dict):
        return value
    return {k: without_inputs(v) for k, v in value.items() if not k.endswith(("Ref", "Selector"))}


def make_everything(identity, ldap):
    """Returns the parameters of each."""
    identity.space.secret("given", {"value": "a-secret-1", "id": "shop"})
    secret, made = identity.secret_ref("given", "value"), {}

    def make(kind, name, /, **parameters):
        made[kind, name] = parameters
        return identity.make(kind, name, **parameters)

    identity.configure()
    # It names a scope that can come only after it.
    identity.apply("Realm", "realm", **every_field.realm(secret))
    scope = make("ClientScope", "scope", **every_field.CLIENT_SCOPE)
    make("Realm", "realm", **every_field.realm(secret))
    profile = identity.has("users/profile") | {"unmanagedAttributePolicy": "ENABLED"}
    identity.call("PUT", "users/profile", profile)
    acme = identity.call(
        "POST", "organizations", {"name": "acme", "domains": [{"name": "example.com"}]}
    )
    make("oidc/IdentityProvider", "oidc", **every_field.oidc(secret, acme))
    make("saml/IdentityProvider", "saml", **every_field.saml())
    flow = identity.has("authentication/flows")[0]["id"]
    client = make("Client", "web", **every_field.client(secret, flow))
    make("ClientDefaultScopes", "web", clientId=client, defaultScopes=["profile", "scope"])
    make("ClientOptionalScopes", "web", clientId=client, optionalScopes=["address", "roles"])
    mapper = {"protocol": "openid-connect", "protocolMapper": "oidc-hardcoded-claim-mapper"}
    mapper["config"] = {"claim.name": "a", "userinfo.token.claim": "true"}
    make("ProtocolMapper", "of-client", clientId=client, **mapper)
    make("ProtocolMapper", "of-scope", clientScopeId=scope, **mapper)
    described = {"description": "Described", "attributes": {"a": "1##2", "b": "3"}}
    inner = make("Role", "inner", clientId=client, name="a/b c", **described)
    outer = make("Role", "outer", compositeRoles=[inner], **described)
    parent = make("Group", "parent", **described)
    make("Group", "child", parentId=parent, name="parent")
    make("Group", "team", organizationId=acme, **described)
    make("Roles", "parent", groupId=parent, roleIds=sorted([inner, outer]), exhaustive=True)
    make(
        "User",
        "carol",
        **every_field.on("emailVerified"),
        **every_field.off("enabled import"),
        attributes=described["attributes"],
        email="carol@example.org",
        federatedIdentity=[{"identityProvider": "saml", "userId": "7", "userName": "c"}],
        firstName="Carol",
        lastName="Example",
        initialPassword=[{"temporary": False, "valueSecretRef": secret}],
        requiredActions=["UPDATE_PROFILE", "VERIFY_EMAIL"],
    )
    make("Memberships", "parent", groupId=parent, members=["carol"])
    directory = make("UserFederation", "directory", **every_field.federation(secret, ldap))
    fields = every_field.ATTRIBUTE_MAPPER
    make("UserAttributeMapper", "photo", ldapUserFederationId=directory, **fields)
    assert identity.names(f"components?parent={directory}") == ["photo"]
    assert {kind for kind, _ in made} == AREA_OF.keys()
    for (kind, name), parameters in made.items():
        seen, given = identity.get(kind, name)["status"]["atProvider"], without_inputs(parameters)
        # Keycloak adds keys of its own.
        for each in {"attributes", "config"} & given.keys():
            seen[each] = {key: seen[each][key] for key in given[each]}
        assert [(each, seen.get(each)) for each in given if seen.get(each) != given[each]] == []
    return made


def test_every_field_is_kept_and_ten_passes_then_neither_write_nor_log_in(
    cluster_identity, keycloak, ldap
):
    identity = cluster_identity
    made = make_everything(identity, ldap)
    # A new connection, whose token lasts for all that follows.
    identity.configure(client_id=keycloak.admin_client(token_seconds=1800))
    identity.reconcile(*made)
    before = len(keycloak.requests())

    for _ in range(10):
        identity.reconcile(*made)

    # What an earlier test has left may still be retrying, in that test's own realm.
    strangers = re.compile(rf"/realms/(?!{identity.realm})t-")
    since = [each for each in keycloak.requests()[before:] if not strangers.search(each[1])]
    assert len(since) >= 10 * len(made)
    assert [each for each in since if each[0] != "GET"] == []

    lists = {"defaultDefaultClientScopes": ["email"], "defaultOptionalClientScopes": ["phone"]}
    identity.make("Realm", "realm", **made["Realm", "realm"] | lists)

    # All that leaves a manifest is undone, or stays, without a complaint.
    needed = {
        ("Realm", "realm"): "organizationsEnabled",
        ("Client", "web"): "",
        ("ClientScope", "scope"): "",
        ("Role", "outer"): "",
        ("Group", "parent"): "",
        ("User", "carol"): "",
        ("oidc/IdentityProvider", "oidc"): "authorizationUrl tokenUrl clientIdSecretRef",
        ("saml/IdentityProvider", "saml"): "entityId singleSignOnServiceUrl",
        ("UserFederation", "directory"): "connectionUrl usersDn userObjectClasses enabled"
        " usernameLdapAttribute rdnLdapAttribute uuidLdapAttribute",
    }
    for (kind, name), fields in reversed(needed.items()):
        identity.make(kind, name, **{each: made[kind, name][each] for each in fields.split()})
    realm = identity.has()
    assert (realm["smtpServer"], realm["bruteForceProtected"]) == ({}, False)
    assert "team" not in realm["attributes"]
    assert "profile" in identity.names("default-default-client-scopes")

    for kind, name in reversed([each for each in made if each[0] != "Realm"]):
        identity.remove(kind, name)
    for route in ("groups", "users", "identity-provider/instances"):
        assert identity.has(route) == []
    assert "web" not in identity.names("clients", "clientId")
    assert "outer" not in identity.names("roles")


@pytest.mark.long
def test_upstreams_crds_take_every_status(git_server, keycloak, ldap, tmp_path):
    folders = (upstream_crds() / each for each in ("crossplane", "provider-keycloak"))
    files = [file for folder in folders for file in folder.glob("*.yaml")]
    with Sandbox(tmp_path / "sandbox") as api:
        for file in (each for each in files if ".keycloak.crossplane.io" not in each.name):
            crd = yaml.load(file.read_text(), yaml.CSafeLoader)
            # Crossplane fills in its webhook, which goes with it.
            crd["spec"].pop("conversion", None)
            api.apply(crd)
        api.has_our_crds = False
        with Controller(api, tmp_path, "--controllers=managed") as controller:
            turn_on(api)
            identity = Identity(Space(api, git_server, controller), keycloak)
            make_everything(identity, ldap)
            identity.remove("Realm", "realm")
        assert not controller.bugs()

        trimtab("install", "--crds-only", "--kubeconfig", api.kubeconfig)
        trimtab("uninstall", "--yes", "--kubeconfig", api.kubeconfig)
        assert "finalizers" not in identity.get("Client", "web")["metadata"]


def test_lists_longer_than_a_page(identity):
    names = [f"user-{index:03}" for index in range(120)]
    children = [{"name": f"child-{index:02}"} for index in range(15)]
    realm = {
        "realm": identity.realm,
        "groups": [{"name": "all", "subGroups": children}],
        "users": [{"username": name, "groups": ["/all"]} for name in names],
        "roles": {
            "realm": [{"name": f"a-role-{index}"} for index in range(110)] + [{"name": "role"}]
        },
    }
    identity.keycloak.call("POST", "", realm)
    identity.start()
    group, before = identity.make("Group", "all"), len(identity.writes())

    identity.make("Memberships", "all", groupId=group, members=names[:-1])
    identity.make("Group", "child-14", parentId=group)
    identity.make("Role", "role")

    assert identity.names(f"groups/{group}/members?max=200", "username") == names[:-1]
    assert [method for method, _ in identity.writes()[before:]] == ["DELETE"]


def test_roles_that_are_not_exhaustive_take_off_only_their_own(identity):
    identity.start()
    group = identity.make("Group", "staff")
    a, b, c = (identity.make("Role", name) for name in "abc")
    identity.make("Roles", "first", groupId=group, roleIds=[a, b], exhaustive=False)
    identity.make("Roles", "second", groupId=group, roleIds=[b, c], exhaustive=False)
    route = f"groups/{group}/role-mappings/realm"

    identity.remove("Roles", "first")
    assert identity.names(route) == ["b", "c"]
    identity.make("Roles", "second", groupId=group, roleIds=[a, b], exhaustive=False)

    assert identity.names(route) == ["a", "b"]


def test_what_keycloak_drops_is_a_warning_and_is_not_written_again(identity):
    identity.start()
    identity.apply("User", "carol", attributes={"undeclared": "1"})
    identity.synced("User", "carol", warning="has not kept attributes.undeclared")
    before = identity.writes()

    identity.reconcile(("User", "carol"))

    assert identity.writes() == before


def test_a_second_realm_signs_its_users_in_through_the_first(space, identity, keycloak):
    identity.start()
    second, endpoints = (
        f"{space.name}-2",
        f"{keycloak.url}/realms/{space.name}/protocol/openid-connect",
    )
    space.secret("carol", {"password": "carol-password"})
    password = [{"valueSecretRef": identity.secret_ref("carol", "password")}]
    person = {"email": "carol@example.com", "firstName": "Carol", "lastName": "Example"}
    identity.apply("User", "carol", initialPassword=password, **person)
    browser = {"standardFlowEnabled": True, "validRedirectUris": [f"{keycloak.url}/*"]}
    identity.apply(
        "Client", "broker", **browser, spec={"writeConnectionSecretToRef": {"name": "broker"}}
    )
    identity.apply("Realm", "second", realm=second)
    there = identity.ref("second")
    identity.apply("Client", "app", realmIdRef=there, accessType="public", **browser)
    identity.make(
        "oidc/IdentityProvider",
        "first",
        realmRef=there,
        authorizationUrl=f"{endpoints}/auth",
        tokenUrl=f"{endpoints}/token",
        clientIdSecretRef=identity.secret_ref("broker", "clientID"),
        clientSecretSecretRef=identity.secret_ref("broker", "attribute.client_secret"),
        extraConfig={"clientAuthMethod": "client_secret_post"},
    )
    for each in (("User", "carol"), ("Client", "app")):
        identity.synced(*each)

    # As browsers do on loopback.
    jar = http.cookiejar.CookieJar(http.cookiejar.DefaultCookiePolicy(secure_protocols=("http",)))
    handlers = (urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor(jar))
    visitor = urllib.request.build_opener(*handlers)
    app = {"client_id": "app", "redirect_uri": f"{keycloak.url}/realms/{second}"}
    query = urlencode(app | {"response_type": "code", "scope": "openid", "kc_idp_hint": "first"})
    with visitor.open(
        f"{keycloak.url}/realms/{second}/protocol/openid-connect/auth?{query}"
    ) as page:
        form = html.unescape(re.search(r'action="([^"]+)"', page.read().decode())[1])
    login = urlencode({"username": "carol", "password": "carol-password"}).encode()
    with visitor.open(form, login) as page:
        (code,) = parse_qs(urlsplit(page.url).query)["code"]

    claims = claims_of(keycloak.token(second, grant_type="authorization_code", code=code, **app))
    assert (claims["iss"], claims["email"]) == (f"{keycloak.url}/realms/{second}", person["email"])
