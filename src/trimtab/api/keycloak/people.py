"""Roles, groups and users, and what ties them together."""

from dataclasses import replace

from trimtab.api.keycloak.common import (
    A_CLIENT,
    A_GROUP,
    A_ROLE,
    A_SAML_CLIENT,
    AN_ORGANIZATION,
    ATTRIBUTES,
    IMPORT,
    parent,
    realm,
)
from trimtab.api.managed.forms import SET, SWITCH, TEXT, Form
from trimtab.api.managed.kinds import Mapping
from trimtab.api.managed.params import OWN, Block, Param, Secret, params

# Keycloak stores these in lower case.
_LOWER = replace(TEXT, outward=str.lower)
_USERNAMES = replace(SET, outward=lambda names: sorted(set(map(str.lower, names))))

_LINK = ("identityProvider", "userId", "userName")
_LINKS = Form(
    {
        "type": "array",
        "items": {
            "type": "object",
            "properties": dict.fromkeys(_LINK, TEXT.schema),
            "required": list(_LINK),
        },
    },
    [],
    inward=lambda links: sorted(({name: e.get(name) for name in _LINK} for e in links), key=str),
)

ROLE = Mapping(
    "role",
    "Role",
    "roles",
    "A role of a realm, or of a client.",
    [
        realm(),
        parent("clientId", A_CLIENT),
        parent("samlClientId", A_SAML_CLIENT),
        IMPORT,
        Param("name", required=True),
        Param("description"),
        Param("compositeRoles", SET, refers_to=A_ROLE),
        ATTRIBUTES,
    ],
    natural_key=("realmId", "clientId", "samlClientId", "name"),
)

GROUP = Mapping(
    "group",
    "Group",
    "groups",
    "A group of users.",
    [
        realm(),
        parent("parentId", A_GROUP),
        parent("organizationId", AN_ORGANIZATION),
        Param("name", required=True),
        Param("description"),
        ATTRIBUTES,
    ],
    natural_key=("realmId", "organizationId", "parentId", "name"),
    outputs=[Param("path")],
)

MEMBERSHIPS = Mapping(
    "group",
    "Memberships",
    "memberships",
    "All members of a group. Any other is removed.",
    [
        realm(),
        parent("groupId", A_GROUP, required=True),
        Param("members", _USERNAMES, required=True),
    ],
    natural_key=("realmId", "groupId"),
    relates="members",
)

GROUP_ROLES = Mapping(
    "group",
    "Roles",
    "roles",
    "The roles of a group. Any other is removed, unless `exhaustive` is false.",
    [
        realm(),
        parent("groupId", A_GROUP, required=True),
        Param("roleIds", SET, refers_to=A_ROLE),
        Param("exhaustive", SWITCH, OWN),
    ],
    natural_key=("realmId", "groupId"),
    relates="roleIds",
)

USER = Mapping(
    "user",
    "User",
    "users",
    "A user that Keycloak stores itself.",
    [
        realm(),
        IMPORT,
        Param("username", _LOWER, required=True, immutable=True),
        Param("email", _LOWER),
        *params(TEXT, "firstName lastName"),
        Param("enabled", SWITCH, default=True),
        Param("emailVerified", SWITCH),
        Param("requiredActions", SET),
        Param("federatedIdentity", _LINKS, "federatedIdentities"),
        Block(
            "initialPassword",
            [Secret("value", OWN, required=True), Param("temporary", SWITCH, OWN)],
        ),
        ATTRIBUTES,
    ],
    natural_key=("realmId", "username"),
)
