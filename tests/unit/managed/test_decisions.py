"""Policies, what is held, which object is meant, and the fields against upstream's CRDs."""

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from tests.support import every_field
from tests.support.components import upstream_crds
from trimtab.api.crds import crd_of
from trimtab.api.keycloak import KEYCLOAK, clients, realms
from trimtab.api.managed import record, settings
from trimtab.api.managed.catalog import kinds_named, managed_kind
from trimtab.api.managed.definitions import served_kinds
from trimtab.api.managed.identity import Claim, claim_of
from trimtab.api.managed.packages import package_of
from trimtab.api.managed.policies import allowed_by
from trimtab.api.meta import Ref
from trimtab.api.upstream import is_crossplanes_controller
from trimtab.problem import ProblemError


@pytest.mark.parametrize(
    ("policies", "deletion", "expected"),
    [
        (None, "Delete", "Create Delete Observe Update"),
        ("*", "Orphan", "Create Observe Update"),
        ("Observe", "Delete", "Observe"),
        ("Observe Create Delete", "Orphan", "Create Delete Observe"),
        ("Observe Update LateInitialize", "Delete", "Observe Update"),
        ("Observe Update Delete", "Delete", None),
        ("Create", "Delete", None),
        ("* Observe", "Delete", None),
    ],
)
def test_policies(policies, deletion, expected):
    obj = {
        "spec": {"managementPolicies": policies and policies.split(), "deletionPolicy": deletion}
    }

    if expected:
        assert " ".join(sorted(allowed_by(obj))) == expected
    else:
        with pytest.raises(ProblemError, match="not supported"):
            allowed_by(obj)


def parts_of(fields):
    return st.sets(st.sampled_from(sorted(fields))).map(lambda some: {e: fields[e] for e in some})


@pytest.mark.parametrize(
    ("mapping", "fields"),
    [(realms.REALM, every_field.realm({})), (clients.CLIENT, every_field.client({}, "flow"))],
    ids=["realm", "client"],
)
@given(data=st.data())
def test_one_write_meets_any_change_of_a_manifest_and_keeps_what_is_not_ours(mapping, fields, data):
    observed, last = {"attributes": {"theirs": "1"}}, None
    for values in data.draw(st.lists(parts_of(fields), min_size=1, max_size=3)):
        held, last = record.to_hold(mapping.members, values, {}, observed, last)
        observed = settings.written_into(observed, held.values())

        again, _ = record.to_hold(mapping.members, values, {}, observed, last)

        assert settings.unmet(held | again, observed) == []
        assert observed["attributes"]["theirs"] == "1"


def test_a_default_is_held_unless_the_object_came_with_another_value():
    def drift(observed, last):
        held, reached = record.to_hold(clients.CLIENT.members, {}, {}, observed, last)
        return settings.unmet(held, observed), reached

    adopted = {"enabled": True, "clientAuthenticatorType": "client-jwt", "fullScopeAllowed": True}
    unmet, last = drift(adopted, None)

    assert unmet == []
    assert drift(adopted | {"enabled": False}, last)[0] == ["enabled"]


def realm(name, wanted, seen=None, config="default", uid="", **spec):
    status = {"atProvider": {"id": seen, "realm": seen}} if seen else {}
    spec |= {"forProvider": {"realm": wanted}, "providerConfigRef": {"name": config}}
    annotations = {"trimtab/managed": str(record.Record(uid=uid))} if uid else {}
    return {"metadata": {"name": name, "annotations": annotations}, "spec": spec, "status": status}


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        (realm("new", "shop", "shop"), Claim.CERTAIN),
        (realm("new", "shop", "shop", config="other-url", uid="a-uid"), Claim.CERTAIN),
        (realm("new", "shop", "shop", config="other-server", uid="another"), Claim.NONE),
        (realm("new", "shop"), Claim.POSSIBLE),
        (realm("new", "shop", config="renamed"), Claim.POSSIBLE),
        (realm("new", "office"), Claim.NONE),
        (realm("new", "office", "office"), Claim.NONE),
        (realm("new", "shop", "shop", managementPolicies=["Observe"]), Claim.NONE),
    ],
)
def test_who_goes_on_managing_a_realm(other, expected):
    kind = managed_kind(Ref("realm.keycloak.crossplane.io", "Realm", "", ""))

    assert claim_of(kind, other, realm("old", "shop", "shop"), "a-uid") is expected


def paths_in(schema, prefix=""):
    """Each with its type."""
    for name, each in schema.get("items", schema).get("properties", {}).items():
        yield prefix + name, each.get("type")
        yield from paths_in(each, f"{prefix}{name}.")


@pytest.mark.parametrize("kind", served_kinds(KEYCLOAK), ids=lambda kind: kind.crd_name)
def test_a_crd_has_upstreams_fields_and_its_status_no_other(kind):
    file = (
        upstream_crds() / "provider-keycloak" / f"{kind.resource.group}_{kind.resource.plural}.yaml"
    )
    crds = (crd_of(kind)["spec"], yaml.load(file.read_text(), yaml.CSafeLoader)["spec"])
    ours, theirs = (each["versions"][-1]["schema"]["openAPIV3Schema"] for each in crds)
    ours, theirs = dict(paths_in(ours)), dict(paths_in(theirs))

    assert [[v["name"] for v in each["versions"]] for each in crds[:1]] == [
        [v["name"] for v in crds[1]["versions"]]
    ]
    assert crds[0]["scope"] == crds[1]["scope"]
    assert {each for each in theirs if each.startswith("spec.")} <= ours.keys()
    assert {each for each in ours if each.startswith("status.")} <= theirs.keys()
    assert [e for e in ours if e in theirs and ours[e] not in (None, theirs[e])] == []


@pytest.mark.parametrize(
    ("word", "areas"),
    [("Realm", "realm"), ("roles", "group role"), ("role", "role"), ("roles.group", "group")],
)
def test_kinds_on_the_command_line(word, areas):
    assert {each.group.split(".")[0] for each in kinds_named(word)} == set(areas.split())


@pytest.mark.parametrize(
    ("image", "args", "expected"),
    [
        ("xpkg.crossplane.io/crossplane/crossplane:v2.2.0", ["core", "start"], True),
        ("xpkg.crossplane.io/crossplane/crossplane:v2.2.0", ["rbac", "start"], False),
        ("mirror.example.com:5000/provider-keycloak@sha256:00", [], True),
        ("example.com/crossplane/dashboard:1", [], False),
    ],
)
def test_crossplanes_own_pods_are_known_by_their_image(image, args, expected):
    pod = {"spec": {"containers": [{"image": image, "args": args}]}}

    assert is_crossplanes_controller({"spec": {"template": pod}}) is expected
    assert package_of({"spec": {"package": image}}) in image
