"""What holds for any managed kind: drift, policies, adoption, references and deletion."""

import json
import os
import random

import pytest

from tests.support.cluster import trimtab
from tests.support.identity import EXTERNAL_NAME, PROVIDER, provider
from tests.support.space import condition
from tests.support.waiting import eventually


def cli(identity, *words):
    where = ("-n", identity.realm, "--kubeconfig", identity.api.kubeconfig)
    return trimtab(*words, *where, check=False)


def test_drift_is_put_back_a_removed_field_is_undone_and_the_rest_is_left(identity):
    identity.start()
    fields = {
        "description": "ours",
        "extraConfig": {"team": "a"},
        "pkceCodeChallengeMethod": "S256",
    }
    route = f"clients/{identity.make('Client', 'web', **fields)}"
    edits = {"description": "theirs", "enabled": False, "baseUrl": "https://by.hand"}
    identity.call("PUT", route, identity.has(route) | edits)

    assert cli(identity, "reconcile", "client", "web").stdout.endswith("/web: in sync\n")

    assert [identity.has(route)[name] for name in edits] == ["ours", True, "https://by.hand"]
    assert "baseUrl" not in identity.get("Client", "web")["spec"]["forProvider"]
    identity.make("Client", "web")
    client = identity.has(route)
    assert not client["description"]
    assert not {"team", "pkce.code.challenge.method"} & client["attributes"].keys()


def test_what_is_deleted_in_keycloak_comes_back_with_all_that_hung_on_it(identity):
    identity.start()
    first = identity.make("Client", "web")
    identity.make("Role", "reader", clientIdRef=identity.ref("web"))
    identity.call("DELETE")

    identity.reconcile(("Realm", "realm"))

    def has_moved(obj):
        return obj["status"].get("atProvider", {}).get("clientId", first) != first

    role = identity.wait("Role", "reader", has_moved)
    assert identity.names(f"clients/{role['spec']['forProvider']['clientId']}/roles") == ["reader"]


def test_policies_decide_what_is_written_and_what_is_left(cluster_identity):
    identity = cluster_identity
    identity.start()
    identity.call("POST", "groups", {"name": "seen", "description": "theirs"})
    before, observe = identity.writes(), {"managementPolicies": ["Observe"]}

    identity.make("Group", "seen", description="ours", spec=observe)
    identity.apply("Group", "absent", spec=observe)
    identity.apply("Group", "odd", spec={"managementPolicies": ["Create"]})
    identity.apply("Group", "paused", annotations={"crossplane.io/paused": "true"})

    assert identity.get("Group", "seen")["status"]["atProvider"]["description"] == "theirs"
    identity.failed("Group", "absent", "managed-absent", "external resource does not exist")
    identity.failed("Group", "odd", "managed-invalid", "managementPolicies")
    identity.wait(
        "Group", "paused", lambda o: condition(o, "Synced").get("reason") == "ReconcilePaused"
    )
    identity.remove("Group", "seen")
    assert identity.writes() == before

    orphan = {"deletionPolicy": "Orphan"}
    specs = {
        "deleted": {},
        "orphaned": orphan,
        "kept": {"managementPolicies": ["Observe", "Create"]},
        "overruled": orphan | {"managementPolicies": ["Observe", "Create", "Delete"]},
    }
    for name, spec in specs.items():
        identity.make("Group", name, spec=spec)
        identity.remove("Group", name)
    identity.make("Role", "offline-access", name="offline_access", **{"import": True})
    identity.remove("Role", "offline-access")
    assert identity.names("groups") == ["kept", "orphaned", "seen"]
    assert "offline_access" in identity.names("roles")


def test_init_provider_counts_only_at_the_creation(identity):
    identity.start()
    initial = {"initProvider": {"enabled": False, "firstName": "First"}}
    route = f"users/{identity.make('User', 'carol', spec=initial)}"
    assert (identity.has(route)["enabled"], identity.has(route)["firstName"]) == (False, "First")

    identity.call("PUT", route, identity.has(route) | {"firstName": "Second"})
    identity.reconcile(("User", "carol"))

    assert (identity.has(route)["enabled"], identity.has(route)["firstName"]) == (False, "Second")


def test_an_existing_object_is_adopted_as_it_is_and_a_rename_in_git_deletes_nothing(identity):
    identity.start()
    theirs = {"clientId": "web", "fullScopeAllowed": False, "secret": "from-before"}
    known = identity.call("POST", "clients", theirs)
    before = identity.writes()

    publishing = {"writeConnectionSecretToRef": {"name": "web"}}
    assert identity.make("Client", "web", spec=publishing) == known
    assert identity.secret("web")["clientSecret"] == "from-before"
    for kind, old in (("Client", "web"), ("Realm", "realm")):
        identity.apply(kind, "renamed", **({"clientId": "web"} if kind == "Client" else {}))
        identity.remove(kind, old)
        identity.synced(kind, "renamed")

    assert identity.has(f"clients/{known}")["fullScopeAllowed"] is False
    assert identity.writes() == before
    identity.reconcile(("Client", "renamed"))
    identity.synced("Client", "renamed", warning="Realm/")


def test_taking_over_from_crossplane_or_from_observing_changes_nothing(identity):
    identity.start()
    group, client = (
        identity.make("Group", "staff"),
        identity.call("POST", "clients", {"clientId": "web"}),
    )
    identity.call("POST", "users", {"username": "carol", "groups": ["/staff"]})
    mine, theirs = (
        identity.has(f"roles/{name}") for name in ("offline_access", "uma_authorization")
    )
    identity.call("POST", f"groups/{group}/role-mappings/realm", [mine, theirs])
    before, observe = identity.writes(), {"managementPolicies": ["Observe"]}
    named = {EXTERNAL_NAME: f"{identity.realm}/group-memberships/{group}"}
    trigger = {"clientSecretRegenerateWhenChanged": {"a": "1"}}

    initial = {"initProvider": {"members": ["someone-else"]}}
    identity.make("Memberships", "staff", groupId=group, annotations=named, spec=initial)
    identity.make("Roles", "staff", groupId=group, spec=observe)
    identity.make("Roles", "staff", groupId=group, roleIds=[mine["id"]], exhaustive=False)
    identity.make("Client", "web", **trigger, spec=observe)

    assert identity.make("Client", "web", **trigger) == client
    assert identity.writes() == before


def test_references_wake_in_any_order_and_why_follows_them(identity):
    identity.configure()
    selector = {"matchLabels": {"for": "staff"}}
    identity.apply("Roles", "staff", groupIdRef=identity.ref("staff"), roleIdsSelector=selector)
    identity.apply("Memberships", "staff", groupIdRef=identity.ref("staff"), members=["Carol"])
    identity.apply("Group", "staff")
    identity.apply("Role", "clerk", labels={"for": "staff"})
    identity.apply("Realm", "realm", sslRequired="sometimes")
    identity.failed("Group", "staff", "managed-reference-pending", "'sometimes' is none of its")

    (cause,) = json.loads(cli(identity, "why", "group/staff", "-o", "json").stdout)["causes"]
    assert (cause["code"], cause["failing"]) == (
        "managed-invalid",
        [f"Realm/{identity.realm}/realm"],
    )
    assert f"Roles/{identity.realm}/staff" in cli(identity, "why").stdout

    identity.apply("Realm", "realm")
    identity.failed("Memberships", "staff", "keycloak-lacks", "has no user carol")
    identity.make("User", "carol")
    identity.make("Role", "cashier", labels={"for": "staff"})
    identity.synced("Memberships", "staff")
    group = identity.get("Group", "staff")["metadata"]["annotations"][EXTERNAL_NAME]
    eventually(
        lambda: identity.names(f"groups/{group}/role-mappings/realm") == ["cashier", "clerk"]
    )
    assert identity.synced("Roles", "staff")["spec"]["forProvider"]["groupId"] == group
    assert cli(identity, "why").returncode == 0

    identity.remove("Role", "cashier")
    identity.wait("Roles", "staff", lambda o: len(o["spec"]["forProvider"]["roleIds"]) == 1)
    identity.make("Role", "clerk")
    eventually(lambda: identity.has(f"groups/{group}/role-mappings/realm") == [])
    identity.delete("ProviderConfig", "config")
    held = identity.wait("ProviderConfig", "config", lambda o: condition(o, "Terminating"))
    assert held["status"]["users"] == 6
    identity.remove("Realm", "realm")
    identity.api.delete("Namespace", identity.realm)
    identity.gone("ProviderConfig", "config")
    assert identity.has() is None


def test_a_field_that_a_manifest_has_is_not_fought_over(space, identity):
    identity.start()
    group = identity.manifest("Group", "staff", realmId="", annotations={EXTERNAL_NAME: "staff"})
    space.push({"app/group.yaml": group})
    space.unit("app", wait=True)
    space.ready("app")

    live = identity.synced("Group", "staff")

    assert (live["metadata"]["generation"], identity.names("groups")) == (1, ["staff"])
    space.push({"app/group.yaml": space.config_map("left")})
    identity.gone("Group", "staff")
    assert identity.names("groups") == []


def test_a_changed_secret_is_applied_at_once(space, identity, ldap):
    identity.start()
    space.secret("given", {"client": "first-secret", "ldap": "wrong-password"})
    publishing = {"writeConnectionSecretToRef": {"name": "web"}}
    given = identity.secret_ref("given", "client")
    client = identity.make("Client", "web", clientSecretSecretRef=given, spec=publishing)
    identity.make(
        "UserFederation",
        "directory",
        connectionUrl=ldap,
        bindDn="cn=admin,dc=example,dc=com",
        bindCredentialSecretRef=identity.secret_ref("given", "ldap"),
        usersDn="ou=people,dc=example,dc=com",
        userObjectClasses=["inetOrgPerson"],
        **dict.fromkeys(("usernameLdapAttribute", "rdnLdapAttribute", "uuidLdapAttribute"), "uid"),
    )

    space.secret("given", {"client": "second-secret", "ldap": "directory-password"})

    eventually(lambda: identity.secret("web")["clientSecret"] == "second-secret")
    assert identity.has(f"clients/{client}")["secret"] == "second-secret"
    eventually(lambda: identity.names("users?username=bob", "username") == ["bob"])
    space.delete("Secret", "web")
    eventually(lambda: space.get("Secret", "web"))
    stored = [identity.get("Client", "web"), identity.get("UserFederation", "directory")]
    told = json.dumps([stored, space.api.list("Event", space.name)])
    assert '-secret"' not in told.replace('"client-secret"', "")
    assert "directory-password" not in told + space.controller.log_file.read_text()


def test_a_secret_is_regenerated_on_request_and_anothers_is_not_overwritten(space, identity):
    identity.start()
    space.secret("web", {"theirs": "1"})
    publishing = {"writeConnectionSecretToRef": {"name": "web"}}
    identity.apply("Client", "web", clientSecretRegenerateWhenChanged={"a": "1"}, spec=publishing)
    identity.failed("Client", "web", "managed-secret-taken")
    assert identity.secret("web") == {"theirs": "1"}
    space.delete("Secret", "web")
    identity.synced("Client", "web")
    first = identity.secret("web")["clientSecret"]

    identity.reconcile(("Client", "web"))
    assert identity.secret("web")["clientSecret"] == first
    identity.make("Client", "web", clientSecretRegenerateWhenChanged={"a": "2"}, spec=publishing)

    assert identity.secret("web")["clientSecret"] != first


def test_killed_at_random_it_makes_nothing_twice_and_leaves_nothing(own_controller, identity, ldap):
    controller = own_controller()
    identity.start()
    dice = random.Random(int(os.environ.get("KILL_SEED", 1)))
    names = [f"directory-{index}" for index in range(4 * int(os.environ.get("KILL_ROUNDS", 2)))]
    attributes = ("usernameLdapAttribute", "rdnLdapAttribute", "uuidLdapAttribute", "usersDn")
    fields = dict.fromkeys(attributes, "uid") | {"userObjectClasses": ["person"], "enabled": False}
    stores = "components?type=org.keycloak.storage.UserStorageProvider"

    for start in range(0, len(names), 4):
        # Keycloak takes a second component of the same name.
        for name in names[start : start + 4]:
            identity.apply("UserFederation", name, connectionUrl=ldap, **fields)
        awaited = names[start + dice.randrange(4)]
        identity.wait("UserFederation", awaited, lambda obj: obj["metadata"].get("finalizers"))
        controller.kill()
        identity.delete("UserFederation", names[start])
        controller.start()

    for name in names[::4]:
        identity.gone("UserFederation", name)
    for name in (kept := sorted(set(names) - set(names[::4]))):
        identity.synced("UserFederation", name)
    assert identity.names(stores) == kept


@pytest.mark.usefixtures("keycloak")
def test_another_package_is_refused(space):
    other = provider(space.name, "xpkg.upbound.io/upbound/provider-aws-s3:v1")
    space.push({"app/provider.yaml": other})
    space.unit("app", wait=True)

    space.failed("app", "HealthCheckFailed", "install Crossplane for it")

    assert condition(space.get(PROVIDER, space.name), "Installed")["status"] == "False"
    space.close()
    space.delete(PROVIDER, space.name)


def test_it_stands_down_for_crossplane_and_is_off_without_its_provider(space, identity):
    def logged(text):
        return space.controller.log_file.read_text().count(text)

    identity.start()
    lease = space.manifest("coordination.k8s.io/v1/Lease", "crossplane-leader-election-core")
    renewed = "2999-01-01T00:00:00.000000Z"
    lease["spec"] = {"holderIdentity": "core", "leaseDurationSeconds": 60, "renewTime": renewed}
    space.api.apply(lease)
    eventually(lambda: logged("leaving its kinds to crossplane"))
    identity.apply("Group", "staff")
    space.delete(PROVIDER, "provider-keycloak")
    terms = logged("reconciling providers")

    space.delete("coordination.k8s.io/v1/Lease", lease["metadata"]["name"])
    eventually(lambda: logged("reconciling providers") >= terms + 2)

    assert "status" not in identity.get("Group", "staff")
    space.api.apply(provider())
    identity.synced("Group", "staff")
