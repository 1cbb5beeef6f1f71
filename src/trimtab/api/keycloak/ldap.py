"""LDAP federation. Both kinds are Keycloak's "components", with all settings under `config`."""

from collections.abc import Iterator
from typing import Any

from trimtab.api.keycloak.common import parent, realm
from trimtab.api.managed.forms import (
    LIST,
    QUOTED_NUMBER,
    QUOTED_SWITCH,
    SWITCH,
    TEXT,
    Form,
    duration,
    joined,
    one_of,
)
from trimtab.api.managed.kinds import Breach, Mapping, breach
from trimtab.api.managed.params import OWN, Block, Param, Secret, Target, params
from trimtab.api.meta import Json

_CONFIG = "config/"
_MILLISECONDS = duration(1000).then(str, int)
_VENDORS = one_of(OTHER="other", EDIRECTORY="edirectory", AD="ad", RHDS="rhds", TIVOLI="tivoli")


def _config(name: str, form: Form = TEXT, key: str = "", **options: Any) -> Param:
    return Param(name, form, _CONFIG + (key or name), **options)


def _rules(values: Json) -> Iterator[Breach]:
    if bool(values.get("bindDn")) != bool(values.get("bindCredentialSecretRef")):
        yield breach("bindDn", "it goes together with bindCredentialSecretRef", "give both or none")


FEDERATION = Mapping(
    "ldap",
    "UserFederation",
    "userfederations",
    "An LDAP server whose users may log in.",
    [
        realm(),
        Param("name", required=True),
        Param("deleteDefaultMappers", SWITCH, OWN),
        *params(TEXT, "connectionUrl usersDn", _CONFIG, required=True),
        _config("usernameLdapAttribute", key="usernameLDAPAttribute", required=True),
        _config("rdnLdapAttribute", key="rdnLDAPAttribute", required=True),
        _config("uuidLdapAttribute", key="uuidLDAPAttribute", required=True),
        _config("userObjectClasses", joined(LIST, ", "), required=True),
        Secret("bindCredential", "config/bindCredential", is_masked=True),
        *params(TEXT, "bindDn relativeCreateDn customUserSearchFilter debug", _CONFIG),
        _config("krbPrincipalAttribute", stays=True),
        *params(QUOTED_SWITCH, "enabled importEnabled", _CONFIG, default=True, absent=True),
        _config("pagination", QUOTED_SWITCH, default=True),
        *params(
            QUOTED_SWITCH,
            "syncRegistrations startTls connectionPooling usePasswordModifyExtendedOp"
            " validatePasswordPolicy trustEmail",
            _CONFIG,
            initial=False,
        ),
        _config("editMode", one_of("READ_ONLY", "WRITABLE", "UNSYNCED"), default="READ_ONLY"),
        _config("vendor", _VENDORS, default="OTHER"),
        _config("searchScope", one_of(ONE_LEVEL="1", SUBTREE="2"), default="ONE_LEVEL"),
        _config(
            "useTruststoreSpi",
            one_of(ALWAYS="always", ONLY_FOR_LDAPS="ldapsOnly", NEVER="never"),
            default="ONLY_FOR_LDAPS",
        ),
        *params(_MILLISECONDS, "connectionTimeout readTimeout", _CONFIG),
        _config("priority", QUOTED_NUMBER, default=0),
        _config("batchSizeForSync", QUOTED_NUMBER, default=1000),
        *params(QUOTED_NUMBER, "fullSyncPeriod changedSyncPeriod", _CONFIG, default=-1, absent=-1),
        Block(
            "cache",
            [
                Param(
                    "policy",
                    one_of("DEFAULT", "EVICT_DAILY", "EVICT_WEEKLY", "MAX_LIFESPAN", "NO_CACHE"),
                    "cachePolicy",
                    default="DEFAULT",
                ),
                Param("maxLifespan", _MILLISECONDS),
                *params(QUOTED_NUMBER, "evictionDay evictionHour evictionMinute", stays=True),
            ],
            _CONFIG,
        ),
        Block(
            "kerberos",
            [
                *params(TEXT, "kerberosRealm serverPrincipal keyTab", required=True),
                Param("useKerberosForPasswordAuthentication", QUOTED_SWITCH, default=False),
            ],
            _CONFIG,
            switch=_config("allowKerberosAuthentication", QUOTED_SWITCH),
        ),
    ],
    natural_key=("realmId", "name"),
    rules=_rules,
)

ATTRIBUTE_MAPPER = Mapping(
    "ldap",
    "UserAttributeMapper",
    "userattributemappers",
    "Fills an attribute of a federation's users from LDAP.",
    [
        realm(),
        parent("ldapUserFederationId", Target("ldap", "UserFederation"), required=True),
        Param("name", required=True),
        _config("ldapAttribute", key="ldap.attribute", required=True),
        _config("userModelAttribute", key="user.model.attribute", required=True),
        _config("attributeDefaultValue", key="attribute.default.value"),
        _config(
            "attributeForceDefault",
            QUOTED_SWITCH,
            "attribute.force.default",
            default=True,
            absent=True,
        ),
        _config("readOnly", QUOTED_SWITCH, "read.only"),
        _config("alwaysReadValueFromLdap", QUOTED_SWITCH, "always.read.value.from.ldap"),
        _config("isMandatoryInLdap", QUOTED_SWITCH, "is.mandatory.in.ldap"),
        _config("isBinaryAttribute", QUOTED_SWITCH, "is.binary.attribute"),
    ],
    natural_key=("realmId", "ldapUserFederationId", "name"),
)
